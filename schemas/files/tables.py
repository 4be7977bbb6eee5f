"""A user's table, with its columns as numbers, texts, dates or times."""

import re
from collections.abc import Callable
from copy import copy
from math import inf, isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from schemas.errors import InputError
from schemas.files.blocks import read_blocks
from schemas.files.cells import Cells, read_cells
from schemas.messages.numbers import AmbiguousError, quantity
from schemas.messages.stamps import epoch_s, is_local, parse_stamp, seconds, shows_day_first
from schemas.messages.values import spelled
from schemas.messages.vocabulary import NO_VALUE_WORDS, squash
from schemas.messages.wall_clocks import WallClocks
from schemas.names import quoted
from schemas.packing import Array
from schemas.times import DAY_S

_SERIAL_OF_1970, _SERIAL_DAYS = 25_569, (10_000, 73_051)  # a spreadsheet's count of days, from 1927 to 2100
_FIRST_ROWS = 20  # that show what a column holds
_MINUTES = (
    r"^(?<hour>[^:]*[ T]\d\d?):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?(?<zone>[^\d:,].*)?$"
)
_RFC_3339 = r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+]\d\d:\d\d)$"
_DECIMAL_MARK = r"^[-+]?(\d+M(\d\d?|\d{4,})|(0|\d{4,})M\d+|\d+(G\d{3})+M\d+)([eE][-+]?\d+)?[^\d.,]*$"


class Table:
    def __init__(self, path: Path, cells: Cells) -> None:
        self.path, self.header, self.broken, self.lines = path, cells.header, cells.broken, cells.lines
        self.columns = [name for name in cells.header.names if name]
        self.decimal: str | None = None  # these two are taken from the cells where they show them
        self.day_first: bool | None = None
        self.time_zone: str | None = None  # tells what an abbreviation such as CST means
        self._columns = cells.columns
        firsts = (next(iter(column.head(_FIRST_ROWS).drop_nulls()), "") for column in cells.columns)
        self.firsts = {name: cell for name, cell in zip(cells.header.names, firsts, strict=False) if name and cell}
        # Even between commas or in a workbook, 1.200 is no decimal where most columns are written as 12,5.
        marks = [found[1] for cell in self.firsts.values() if (found := re.fullmatch(r"-?\d+([.,])\d\d?", cell))]
        self._prefers_commas = marks.count(",") > marks.count(".")
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(cells.header.names):
            self._places.setdefault(name, []).append(place)
        for name in self.columns:
            self._places.setdefault(squash(name), self._places[name])

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return self.name_of(column) is not None

    def name_of(self, column: str) -> str | None:
        """The column's name in this table, which may differ in case, spaces and punctuation."""
        places = self._places.get(column.strip().lower()) or self._places.get(squash(column))
        return self.header.names[places[0]] if places and column else None

    def take(self, rows: Array) -> "Table":
        """The rows where a mask is true."""
        if rows.all():
            return self
        part = copy(self)
        part.lines, part._columns = self.lines[rows], [column.filter(rows) for column in self._columns]
        return part

    def unit(self, column: str) -> str:
        return self.header.units[self._place(column)]

    def line(self, row: int) -> int:
        return int(self.lines[row])

    def row(self, row: int) -> list[str]:
        return [column[row] or "" for column in self._columns if row < len(self)]

    def cells(self, column: str) -> pl.Series:
        return self._columns[self._place(column)]

    def distinct(self, column: str) -> list[str]:
        return self.cells(column).drop_nulls().unique(maintain_order=True).to_list()

    def equals(self, column: str, value: object) -> Array:
        alike = [text for text in self.distinct(column) if spelled(text) == spelled(value)]
        return self.cells(column).is_in(alike).fill_null(False).to_numpy()

    def texts(self, column: str) -> list[str]:
        return self.cells(column).fill_null("").str.normalize("NFC").to_list()  # accents as a keyboard types them

    def numbers(self, column: str) -> Array:
        """NaN where a cell is empty. A unit beside a number must be the one that ends the column's name."""

        def read(text: str, decimal: str | None) -> float:
            if text.lower() in NO_VALUE_WORDS or text.lower() == "nan":
                return nan
            number, unit = quantity(text, decimal)
            if not isfinite(number) or not squash(column).endswith(unit):
                raise ValueError("is not a number")
            return number

        return self.read_numbers(column, read)

    def read_numbers(
        self, column: str, read: Callable[[str, str | None], float], convert: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """Bare numbers all go through `convert`, and each other distinct text through `read`."""
        cells, decimal = self.cells(column), self.decimal
        numbers = cells.cast(pl.Float64, strict=False)
        if self.header.separator != "," or numbers.null_count() > cells.null_count() or self._prefers_commas:
            decimal = decimal or self._decimal_mark(cells)
        if decimal == ",":
            numbers = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
            numbers = numbers.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        bare = numbers.to_numpy(writable=True)
        odd = ~np.isfinite(bare) & cells.is_not_null().to_numpy()
        with np.errstate(all="ignore"):
            result = convert(bare)
        if odd.any():
            result[odd] = self._each(column, cells, odd, lambda text: read(text, decimal))
        return result

    def dates(self, column: str) -> Array:
        """The days as written, whatever the time and offset beside them."""
        cells = self.cells(column)
        if cells.null_count():
            raise self.error(cells.is_null().arg_max(), f"column {column!r} is empty")
        self._learn_order(column, cells)

        def read(text: str) -> float:
            stamp = parse_stamp(f"{text[:4]}-{text[4:6]}-{text[6:]}" if _is_compact(text) else text, self.day_first)
            if not isinstance(stamp, float):
                return seconds(stamp.replace(tzinfo=None)) // DAY_S
            if _SERIAL_DAYS[0] <= stamp < _SERIAL_DAYS[1]:
                return stamp // 1 - _SERIAL_OF_1970
            raise ValueError("is not a date")

        return self._each(column, cells, np.ones(len(self), bool), read).astype(np.int64).astype("datetime64[D]")

    def times(self, column: str, time_zone: str = "UTC") -> Array:
        """Epoch seconds, and NaN where a cell is empty. Times with no offset are in `time_zone`."""
        time_s, local = self.stamps(column)
        for row in np.flatnonzero(np.isinf(time_s))[:1].tolist():
            raise self._cell_error(column, row, "is not a date or time")
        wall_s = time_s[local]
        time_s[local] = WallClocks().instants(wall_s, time_zone, wall_s * nan, np.zeros(len(wall_s)))
        return time_s

    def stamps(self, column: str, cells: pl.Series | None = None) -> tuple[Array, Array]:
        """Seconds as the cells show them, infinite where they cannot be read; and which of them are local times."""
        cells = self.cells(column) if cells is None else cells
        given = cells.is_not_null().to_numpy()
        time_s, local = cells.cast(pl.Float64, strict=False).to_numpy(writable=True), np.zeros(len(self), bool)
        numeric = np.isfinite(time_s)
        if not numeric.any() and cells.head(1).str.contains(_RFC_3339).any():  # the usual form, several times faster
            instants = cells.str.to_datetime("%+", time_unit="us", strict=False).dt.epoch("us").to_numpy() / 1e6
            time_s = np.where(instants > 0, instants, nan)
        if (left := given & ~np.isfinite(time_s)).any():
            # Only the distinct hours are parsed one by one; Polars adds the minutes and seconds.
            parts = cells.str.extract_groups(_MINUTES).struct.unnest()
            hours = pl.select(pl.coalesce(parts["hour"] + ":00" + parts["zone"].fill_null(""), cells)).to_series()
            self._learn_order(column, hours)
            time_s[left], local[left], numeric[left] = self._each(column, hours, left, self._stamp).T
            past_hour_s = 60 * parts["minutes"].cast(float) + parts["seconds"].cast(float).fill_null(0)
            time_s[left] += past_hour_s.fill_null(0).to_numpy()[left]
        if _are_serial_days(time_s[numeric]):
            time_s[numeric], local[numeric] = np.round((time_s[numeric] - _SERIAL_OF_1970) * DAY_S, 2), True
        else:
            time_s[numeric] = np.nan_to_num(epoch_s(time_s[numeric]), nan=inf)
        return time_s, local

    def error(self, row: int | None, text: str) -> InputError:
        """An error in a row, or with None in the header."""
        sheet = f", sheet {self.header.sheet!r}" if self.header.sheet else ""
        return InputError(f"{self.path}{sheet}, line {self.header.line if row is None else self.line(row)}: {text}")

    def _cell_error(self, column: str, row: int, complaint: str) -> InputError:
        return self.error(row, f"{self.cells(column)[row][:60]!r} in column {column!r} {complaint}")

    def _stamp(self, text: str) -> tuple[float, bool, bool]:
        try:
            stamp = parse_stamp(text, self.day_first, self.time_zone)
        except AmbiguousError:
            raise
        except ValueError:
            return nan if text.lower() in NO_VALUE_WORDS else inf, False, False
        return seconds(stamp), is_local(stamp), isinstance(stamp, float)

    def _place(self, column: str) -> int:
        if (name := self.name_of(column)) is None:
            raise InputError(f"{self.path} has no column {column!r}; it has {quoted(self.columns)}")
        if len(self._places[name]) > 1:
            raise self.error(None, f"there is more than one column {name!r}")
        return self._places[name][0]

    def _each(self, column: str, cells: pl.Series, rows: Array, read: Callable[[str], Any]) -> Array:
        """Some rows' cells, each distinct text read only once."""
        chosen, results = cells.filter(rows), []
        distinct = chosen.unique(maintain_order=True)
        for text in distinct.to_list():
            try:
                results.append(read(text))
            except ValueError as error:
                row = int(np.argmax(rows & cells.eq_missing(text).to_numpy()))
                raise self._cell_error(column, row, str(error)) from None
        return np.array(results, np.float64).take(chosen.cast(pl.Enum(distinct)).to_physical().to_numpy(), axis=0)

    def _decimal_mark(self, cells: pl.Series) -> str | None:
        """The mark that this column's numbers show beyond doubt, or else another column's."""
        for column in (cells, *self._columns):
            marks = [mark for mark, group in (".,", ",.") if _shows(column, mark, group)]
            if marks:
                return marks[0] if len(marks) == 1 else None
        return None

    def _learn_order(self, column: str, cells: pl.Series) -> None:
        """From the cells, or from a header such as `Time (DD/MM/YYYY)`."""
        if self.day_first is None:
            self.day_first = shows_day_first(cells.drop_nulls().unique(maintain_order=True))
        if self.day_first is None and (form := re.search(r"\b([dmy])\1*[-/][dm]+[-/][dy]+", column.lower())):
            self.day_first = form[1] == "d"


def read_table(path: Path) -> Table:
    """A whole table, less a last row of totals. Every row must be sound.

    Of a workbook, it is the largest sheet together with those that have the same columns.
    """
    parts = list(read_cells(path, read_blocks(path)))
    header = max(parts, key=lambda part: len(part.lines) * len(part.columns) if part.header.sheet else 0).header
    parts = [part for part in parts if not part.header.sheet or part.header.names == header.names]
    for part in parts:
        for line, reason, _ in part.broken:
            raise InputError(f"{path}, line {line}: {reason}")
        if part.header.names != header.names:
            raise InputError(f"{path}, line {part.header.line}: a second table with other columns begins")
    columns = [pl.concat(column) for column in zip(*(part.columns for part in parts), strict=True)]
    table = Table(path, Cells(header, columns, np.concatenate([part.lines for part in parts]), []))
    has_totals = len(table) > 1 and squash(columns[0][-1] or "") in ("total", "totals", "grandtotal")
    return table.take(np.arange(len(table)) < len(table) - 1) if has_totals else table


def _shows(cells: pl.Series, mark: str, group: str) -> bool:
    pattern = _DECIMAL_MARK.replace("M", f"[{mark}]").replace("G", f"[{group}]")
    return cells.filter(cells.str.contains(mark, literal=True)).head(2000).str.contains(pattern).any()


def _is_compact(text: str) -> bool:
    return len(text) == len("20270131") and text.isdecimal()


def _are_serial_days(numbers: Array) -> bool:
    """Seconds from the start of a test can be as large, but they do not stop at fractions of a millisecond."""
    in_range = (numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])
    return bool(in_range.all() and (numbers != numbers.round(3)).any())
