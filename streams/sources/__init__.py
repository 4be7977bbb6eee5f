"""Carrying other systems' messages to the input topics."""
