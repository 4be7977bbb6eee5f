"""The days to learn from: their factors, and their fires or an expert's grades."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from models.risk.days import CALENDAR, YEAR_DAYS, accepted, completed
from models.risk.factors import Factor, numbers
from models.risk.model import Target
from models.risk.reading import read_days, refuse_first, without_impossible
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.tables import Table
from schemas.packing import Array

LEAST_DAYS, LEAST_FIRES = 60, 30
_BLOCK_DAYS = 14  # neighbouring days share their weather, so they are held out together


class History(NamedTuple):
    """The days of any number of sites whose outcome is known."""

    target: Target
    factors: tuple[Factor, ...]
    site: Array  # a number for each
    dates: Array
    values: Array
    outcomes: Array  # grades, or fires over the site's daily mean in the year before

    def take(self, rows: Array) -> Self:
        return self._replace(
            site=self.site[rows], dates=self.dates[rows], values=self.values[rows], outcomes=self.outcomes[rows]
        )

    def only(self, factors: Sequence[Factor]) -> Self:
        return self._replace(factors=tuple(factors), values=self.values[:, [self.factors.index(f) for f in factors]])

    def learnable(self) -> Self:
        """Without the factors that are hardly ever known or never change."""
        if len(self.dates) < LEAST_DAYS:
            what = "a grade" if self.target == "grades" else f"a fire count, at sites with {LEAST_FIRES} fires or more"
            raise InputError(f"training needs {LEAST_DAYS} days with {what}, but there are {len(self.dates)}")
        if np.ptp(self.outcomes) == 0:
            raise InputError(f"all the training days have the same {self.target}, so there is nothing to learn")
        known = (column[~np.isnan(column)] for column in self.values.T)
        factors = [
            f for f, seen in zip(self.factors, known, strict=True) if len(seen) >= LEAST_DAYS / 2 and np.ptp(seen)
        ]
        if all(factor.name in CALENDAR for factor in factors):
            names = ", ".join(factor.name for factor in self.factors if factor.name not in CALENDAR)
            raise InputError(f"training needs a factor beyond the calendar that varies; the table declares: {names}")
        return self.only(factors)

    @property
    def blocks(self) -> Array:
        """Fortnights; or single days, where all fall within a few."""
        days = self.dates.astype(int)
        return np.asarray(days // _BLOCK_DAYS if len(np.unique(days)) >= LEAST_DAYS else np.arange(len(days)))


def read_history(
    tables: Sequence[Table], factors: Sequence[Factor], target: Target, column: str, config: Config
) -> History:
    """The days on which `column` is given, with each site's fixed factors from the configuration."""
    known, column = accepted(factors), column.strip().lower()
    if column in known:
        raise InputError(f"{column} cannot be both a factor and what is learned")
    low, high, expected = (1, 5, "a grade from 1 to 5") if target == "grades" else (0, 1e9, "a number of fires")
    for table in tables:
        if column not in table:
            raise InputError(f"{table.path} has no column {column}; name the one to learn with --fires or --grades")
        outcomes = table.numbers(column)
        refuse_first(table, (outcomes < low) | (outcomes > high), column, expected)
    parts = []
    for number, (site, days) in enumerate(read_days(tables, [*known.values(), Factor(column)]).items()):
        values = completed(without_impossible(days), factors, numbers(known, config.site(site).factors)).matrix(factors)
        given = np.isfinite(days.column(column))
        dates, outcomes = days.dates[given], days.column(column)[given]
        outcomes = relative_fires(dates, outcomes) if target == "fires" else outcomes
        parts.append((np.full(len(dates), number), dates, values[given], outcomes))
    whole = History(target, tuple(factors), *map(np.concatenate, zip(*parts, strict=True)))
    return whole.take(~np.isnan(whole.outcomes))


def relative_fires(dates: Array, fires: Array) -> Array:
    """Each day's fires over the daily mean of the year before, which takes out a site's size and slow trend.

    The first year is compared with itself, and a year of few fires is replaced by all the days. NaN with too few.
    """
    if fires.sum() < LEAST_FIRES:
        return np.full(len(fires), np.nan)
    year = np.timedelta64(YEAR_DAYS, "D")
    ends = np.maximum(dates, dates[0] + year)
    first, last = np.searchsorted(dates, ends - year), np.searchsorted(dates, ends)
    sums = np.append(0, np.cumsum(fires))
    in_year = sums[last] - sums[first]
    return np.asarray(fires / np.where(in_year >= LEAST_FIRES, in_year / np.maximum(last - first, 1), fires.mean()))
