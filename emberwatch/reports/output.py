"""What reports share: checking a file before long work is spent on it, and lining up a table."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from schemas.errors import InputError


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is one of the inputs; write to another file")


def check_plot(path: Path, inputs: Iterable[Path]) -> None:
    check_output(path, inputs)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {path}")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Right-aligned columns, then an empty line.

    >>> list(aligned([["fires", "rooms"], ["12", "3"]]))
    ['fires  rooms', '   12      3', '']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
    yield ""
