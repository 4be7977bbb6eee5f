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
    """Keeps rows as Parquet in a folder. Polars reads them back a window at a time, by the row groups' ranges."""

    def __init__(self, folder: Path) -> None:
        self.count, self._folder = 0, folder
        self._samples_s: list[Array] = []

    def add(self, rows: Array) -> None:
        words = rows.view(np.uint32).reshape(len(rows), ROW.itemsize // 4)
        batch = pl.DataFrame({"arrival_s": rows["arrival_s"], "row": words}).sort("arrival_s", maintain_order=True)
        if len(rows):
            batch.write_parquet(self._folder / f"{self.count:015}", compression="uncompressed", row_group_size=8192)
        self._samples_s.append(batch["arrival_s"].gather_every(_SAMPLE_STEP).to_numpy())
        self.count += len(rows)

    def windows(self) -> Iterator[Array]:
        """All rows in order. Rows that arrived together stay in one window, unless they are more than it holds."""
        stored = pl.scan_parquet(sorted(self._folder.iterdir()), glob=False)
        starts_s = np.unique(np.sort(np.concatenate(self._samples_s))[:: max(1, 3 * WINDOW_ROWS // _SAMPLE_STEP)])
        for start_s, end_s in pairwise([*starts_s, np.inf]):
            span = stored.filter(pl.col("arrival_s").is_between(start_s, end_s, closed="left")).collect()
            rows = span.sort("arrival_s", maintain_order=True)["row"].to_numpy(writable=True).view(ROW)[:, 0]
            while len(rows):
                arrival_s = rows["arrival_s"][: WINDOW_ROWS + 1]
                end = arrival_s.searchsorted(arrival_s[-1]) or WINDOW_ROWS if len(rows) > WINDOW_ROWS else len(rows)
                yield rows[:end]
                rows = rows[end:]
