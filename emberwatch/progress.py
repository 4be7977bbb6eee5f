"""Progress of long work, on standard error so that results stay clean."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from models.progress import Report


@contextmanager
def progress_bars() -> Iterator[Report]:
    """One bar for each named step; where there is no terminal, one line as each step begins."""
    console = Console(stderr=True, markup=False, highlight=False)
    tasks = {}
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:

        def report(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
                if not console.is_terminal:
                    console.print(f"{step}...")
            bars.update(tasks[step], completed=done, total=total)

        yield report
