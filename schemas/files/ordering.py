"""Any number of rows put in order of arrival, in bounded memory."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Self

import numpy as np

from schemas.files.rows import ROW
from schemas.packing import Array

WINDOW_ROWS = 32_768
_PAGE_ROWS = 1024
_BYTES_IN_MEMORY = 32_000_000
_OPAQUE = np.dtype((np.void, ROW.itemsize))  # numpy copies these whole, and records field by field


class Sorter:
    """A merge sort through a temporary file. Each batch is sorted on its own and stored in pages.

    Pages are read back in the order of their first rows, so all that lies before the next page's first row is
    complete. No more than a page of each batch is ever left waiting.
    """

    def __init__(self) -> None:
        self.count = 0
        self._pages: list[tuple[float, float, int, int]] = []  # the first row's key, the offset and the size

    def __enter__(self) -> Self:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, rows: Array) -> None:
        rows["key"].imag = np.arange(self.count, self.count + len(rows))
        rows = _sorted(rows)
        for start in range(0, len(rows), _PAGE_ROWS):
            key, size = complex(rows["key"][start]), min(_PAGE_ROWS, len(rows) - start) * ROW.itemsize
            self._pages.append((key.real, key.imag, (self.count + start) * ROW.itemsize, size))
        self._file.write(rows.view(np.uint8).data)
        self.count += len(rows)

    def windows(self) -> Iterator[Array]:
        """All rows in order. Rows that arrived together stay in one window, unless they are more than it holds."""
        waiting, loaded = bytearray(), 0
        for arrival_s, place, offset, size in sorted(self._pages):
            if loaded >= max(WINDOW_ROWS * ROW.itemsize, len(waiting) / 2):
                rows = _sorted(np.frombuffer(waiting, ROW))
                complete = int(np.searchsorted(rows["key"], complex(arrival_s, place)))
                while complete > WINDOW_ROWS:
                    end = _window_end(rows)
                    yield rows[:end]
                    rows, complete = rows[end:], complete - end
                waiting, loaded = bytearray(rows.view(np.uint8).data), 0
            self._file.seek(offset)
            waiting += self._file.read(size)
            loaded += size
        rows = _sorted(np.frombuffer(waiting, ROW))
        while len(rows):
            end = _window_end(rows)
            yield rows[:end]
            rows = rows[end:]


def _sorted(rows: Array) -> Array:
    keys = rows["key"]
    if (keys[1:] > keys[:-1]).all():
        return rows
    return rows.view(_OPAQUE).take(keys.argsort(kind="stable")).view(ROW)


def _window_end(rows: Array) -> int:
    if len(rows) <= WINDOW_ROWS:
        return len(rows)
    arrival_s = rows["key"].real[: WINDOW_ROWS + 1]
    return int(np.searchsorted(arrival_s, arrival_s[-1])) or WINDOW_ROWS
