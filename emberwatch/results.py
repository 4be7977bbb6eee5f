"""Putting a command's results in a file or a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from schemas.errors import InputError


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    """Before the work starts, so that neither it nor an input is lost."""
    if path.resolve() in [given.resolve() for given in inputs]:
        raise InputError(f"{path} is one of the inputs; write to another file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def check_picture(path: Path, inputs: Sequence[Path]) -> None:
    check_output(path, inputs)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"a picture is written to a .png, .svg or .pdf file, not to {path}")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table's lines, and an empty one.

    >>> list(aligned([["method", "RMSE"], ["BP", "0.25"]]))
    ['method  RMSE', '    BP  0.25', '']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
    yield ""
