"""A user's table."""

from pathlib import Path

import numpy as np
import polars as pl

from schemas.packing import Array


class Table:
    def __init__(self, path: Path, cells: pl.DataFrame) -> None:
        self.path, self._cells, self.columns = path, cells, cells.columns

    def __len__(self) -> int:
        return self._cells.height

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def line(self, row: int) -> int:
        return row + 2

    def texts(self, column: str) -> list[str]:
        return self._cells[column].fill_null("").to_list()

    def numbers(self, column: str) -> Array:
        return self._cells[column].cast(pl.Float64).to_numpy(writable=True)

    def dates(self, column: str) -> Array:
        return np.array(self.texts(column), "datetime64[D]")

    def times(self, column: str, time_zone: str = "UTC") -> Array:
        if "T" in (self._cells[column][0] or ""):
            return self._cells[column].str.to_datetime(time_zone="UTC").dt.epoch("us").to_numpy() / 1e6
        return self.numbers(column)


def read_table(path: Path) -> Table:
    return Table(path, pl.read_csv(path, infer_schema=False).rename(lambda name: name.strip().lower()))
