"""One site's days in columns, and the factors that follow from the date or from earlier days."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from models.risk.factors import Factor
from schemas.packing import Array

YEAR_DAYS = 365
_WET_MM = 1.0
_HUMIDITY_MEMORY = 0.7
_LONGEST_GAP_DAYS = 7  # a running factor carries on over a shorter gap, and starts again after a longer one


class Days(msgspec.Struct):
    dates: Array  # datetime64[D], rising
    columns: dict[str, Array]  # float64: NaN where not known, a category as its rank

    def __len__(self) -> int:
        return len(self.dates)

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, "datetime64[D]"), {})

    def column(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.dates[rows], {name: column[rows] for name, column in self.columns.items()})

    def followed_by(self, later: Self) -> Self:
        columns = {name: np.append(self.column(name), later.column(name)) for name in self.columns | later.columns}
        return type(self)(np.append(self.dates, later.dates), columns)

    def matrix(self, factors: Sequence[Factor]) -> Array:
        return np.column_stack([self.column(factor.name) for factor in factors])


class _Running(NamedTuple):
    source: Factor
    advance: Callable[[float, float], float]  # the value so far (NaN at first) and the day's source -> the day's value


def _dry_days(so_far: float, precipitation_mm: float) -> float:
    if precipitation_mm >= _WET_MM:
        return 0
    return 1 if math.isnan(so_far) else so_far + 1


def _effective_humidity(so_far: float, humidity_pct: float) -> float:
    return humidity_pct if math.isnan(so_far) else humidity_pct + _HUMIDITY_MEMORY * (so_far - humidity_pct)


RUNNING = {
    "dry_days": _Running(Factor("precipitation_mm", possible=(0, math.inf)), _dry_days),
    "effective_humidity_pct": _Running(Factor("humidity_mean_pct", possible=(0, 105)), _effective_humidity),
}
CALENDAR: dict[str, Callable[[Array], Array]] = {
    "weekend": lambda dates: ~np.is_busday(dates),
    "season_cos": lambda dates: np.cos(2 * np.pi * dates.astype(int) / 365.2425),  # 1 at New Year
    "season_sin": lambda dates: np.sin(2 * np.pi * dates.astype(int) / 365.2425),
}


def accepted(factors: Sequence[Factor]) -> dict[str, Factor]:
    """All that is of use to a table, by name: its factors, and those from which its running ones follow."""
    sources = [RUNNING[factor.name].source for factor in factors if factor.name in RUNNING]
    return {factor.name: factor for factor in (*sources, *factors)}


def completed(days: Days, factors: Sequence[Factor], fixed: Mapping[str, float]) -> Days:
    """The days with each unknown factor filled in: by its fixed value, or else derived where it can be.

    >>> rain = Days(np.arange("2027-01-01", "2027-01-05", dtype="M8[D]"), {"precipitation_mm": np.array([0, 0, 5, 0])})
    >>> completed(rain, [Factor("dry_days"), Factor("weekend")], {}).columns
    {'dry_days': array([1., 2., 0., 1.]), 'weekend': array([0., 1., 1., 0.])}
    """
    columns = {}
    for name in (factor.name for factor in factors):
        column = days.column(name)
        if name in fixed:
            column = np.where(np.isnan(column), fixed[name], column)
        elif name in CALENDAR:
            column = np.where(np.isnan(column), CALENDAR[name](days.dates), column)
        elif name in RUNNING:
            column = _run(RUNNING[name], days, column.tolist())
        columns[name] = column
    return Days(days.dates, columns)


def _run(running: _Running, days: Days, values: list[float]) -> Array:
    so_far, last_day = math.nan, 0
    sources = days.column(running.source.name).tolist()
    for row, (day, source) in enumerate(zip(days.dates.astype(int).tolist(), sources, strict=True)):
        if math.isnan(values[row]) and not math.isnan(source):
            values[row] = running.advance(so_far if day - last_day <= _LONGEST_GAP_DAYS else math.nan, source)
        if not math.isnan(values[row]):
            so_far, last_day = values[row], day
    return np.array(values, float)
