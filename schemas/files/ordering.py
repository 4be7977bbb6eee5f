"""Any number of rows put in order of arrival, in bounded memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from schemas.files.rows import ROW
from schemas.packing import Array

WINDOW_ROWS = 32_768
_SAMPLE_STEP = 64


class Sorter:
    """Keeps rows in a file, and their times and places as Parquet, in which Polars finds and sorts each span."""

    def __init__(self, folder: Path) -> None:
        self.count, self._folder = 0, folder
        self._samples_s: list[Array] = []

    def add(self, rows: Array) -> None:
        if not len(rows):
            return
        rows = rows.take(rows["arrival_s"].argsort(kind="stable"))  # so that a span's rows lie together
        with (self._folder / "rows").open("ab") as file:
            file.write(rows.data)
        index = pl.DataFrame({"arrival_s": rows["arrival_s"], "place": self.count + np.arange(len(rows))})
        index.write_parquet(self._folder / f"{self.count:015}.parquet", compression="uncompressed")
        self._samples_s.append(rows["arrival_s"][::_SAMPLE_STEP].copy())
        self.count += len(rows)

    def windows(self) -> Iterator[Array]:
        """All rows in order. Rows that arrived together stay in one window, unless they are more than it holds."""
        index = pl.scan_parquet(sorted(self._folder.glob("*.parquet")), glob=False)
        starts_s = np.unique(np.sort(np.concatenate(self._samples_s))[:: max(1, 3 * WINDOW_ROWS // _SAMPLE_STEP)])
        for start_s, end_s in pairwise([*starts_s, np.inf]):
            span = index.filter(pl.col("arrival_s").is_between(start_s, end_s, closed="left")).collect()
            places = span.sort("arrival_s", maintain_order=True)["place"].to_numpy()
            rows = np.asarray(np.memmap(self._folder / "rows", ROW, "r")).take(places)  # mapped anew, to free its pages
            while len(rows):
                arrival_s = rows["arrival_s"][: WINDOW_ROWS + 1]
                end = arrival_s.searchsorted(arrival_s[-1]) or WINDOW_ROWS if len(rows) > WINDOW_ROWS else len(rows)
                yield rows[:end]
                rows = rows[end:]
