"""How long work tells its caller where it stands."""

from collections.abc import Callable

Report = Callable[[str, int, int], None]  # the step's name, how much is done, and of how much


def silent(step: str, done: int, total: int) -> None:
    """For callers that show no progress."""
