"""The incident report, for the insurer and the brigade."""
