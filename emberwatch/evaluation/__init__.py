"""Measuring the detector through the service's own pipeline, for `evaluate detector`."""
