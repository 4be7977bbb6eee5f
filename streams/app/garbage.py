"""Python's garbage collector, set for a process that reads in large rounds."""

import gc


def collect_rarely() -> None:
    """A round makes tens of thousands of short-lived objects, and the collector would walk them again and again."""
    gc.freeze()
    gc.set_threshold(200_000, 5, 10)
