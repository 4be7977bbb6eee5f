"""Checkpoints: what a partition has stored, and when it is written."""
