"""The period report, for the monthly meeting."""
