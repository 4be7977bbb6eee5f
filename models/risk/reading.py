"""Users' tables of days: a row for each site and date, and a column for each factor."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from zoneinfo import ZoneInfo

import numpy as np

from models.risk.days import Days, accepted
from models.risk.factors import Factor, numbers
from models.risk.grading import Grading, end_of
from models.risk.model import RiskModel
from models.risk.rules import MEASURES, apply_rules
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.tables import Table
from schemas.names import DEFAULT_SITE
from schemas.packing import Array
from schemas.risk import RiskGrade

_FIRST_DATE, _LAST_DATE = np.datetime64("1900-01-01"), np.datetime64("2200-01-01")
_FORECAST_WORDS = {"": 0.0, "0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0}


def grade_tables(tables: Sequence[Table], model: RiskModel, config: Config) -> list[RiskGrade]:
    """Each site's grades in order of date, as the stream would give them."""
    known, unused, grades = accepted(model.factors), unused_columns(tables, model), []
    for site, days in read_days(tables, list((MEASURES | known).values())).items():
        settings = config.site(site)
        model.check_fixed(site, settings.factors)
        grading = Grading(model, site, without_impossible(days), numbers(known, settings.factors))
        zone, names = ZoneInfo(settings.time_zone), sorted(days.columns)
        impossible = np.isinf([days.columns[name] for name in names]).T.tolist()
        forecasts = days.columns["forecast"].tolist()
        measures = {name: days.columns[name].tolist() for name in MEASURES if name in days.columns}
        for row, date in enumerate(days.dates.tolist()):
            ruled = apply_rules(config.risk.rules, numbers(MEASURES, {name: it[row] for name, it in measures.items()}))
            ignored = list(compress(names, impossible[row]))
            grades.append(grading.event(row, end_of(date, zone), ruled, final=not forecasts[row], ignored=ignored))
            grades[-1].ignored += unused  # not in the reason, which would repeat them on every line
    return grades


def unused_columns(tables: Sequence[Table], model: RiskModel) -> list[str]:
    """Those that neither the model nor the rules read."""
    read = ["site", "date", "forecast", *accepted(model.factors), *MEASURES]
    return sorted({name for table in tables for name in set(table.columns) - set(map(table.name_of, read))})


def read_days(tables: Sequence[Table], factors: Sequence[Factor]) -> dict[str, Days]:
    """Each site's days. Rows of one day add up as on the stream: observed goes before forecast, later before earlier.

    An impossible number is infinite here. The column `forecast` is 1 for a day of which nothing was observed.
    """
    rows = Days.none()
    sites: dict[str, list[int]] = defaultdict(list)
    for table in tables:
        for row, site in enumerate(table.texts("site") if "site" in table else [""] * len(table), start=len(rows)):
            sites[site or DEFAULT_SITE].append(row)
        columns = {factor.name: _column(table, factor) for factor in factors if factor.name in table}
        rows = rows.followed_by(Days(_dates(table), columns | {"forecast": _forecast(table)}))
    if not sites:
        raise InputError(f"{tables[0].path} has no days")
    return {site: _merged(rows.take(np.array(places))) for site, places in sites.items()}


def without_impossible(days: Days) -> Days:
    return Days(days.dates, {name: np.where(np.isinf(column), np.nan, column) for name, column in days.columns.items()})


def refuse_first(table: Table, wrong: Array, column: str, expected: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise table.error(row, f"{column} is {table.texts(column)[row]!r}, not {expected}")


def _dates(table: Table) -> Array:
    if "date" not in table:
        raise InputError(f"{table.path} needs a column named date")
    dates = table.dates("date")
    refuse_first(table, ~((dates >= _FIRST_DATE) & (dates < _LAST_DATE)), "date", "a day from 1900 to 2199")
    return dates


def _forecast(table: Table) -> Array:
    if "forecast" not in table:
        return np.zeros(len(table))
    flags = np.array([_FORECAST_WORDS.get(text.lower(), np.nan) for text in table.texts("forecast")])
    refuse_first(table, np.isnan(flags), "forecast", "true or false")
    return flags


def _column(table: Table, factor: Factor) -> Array:
    if not factor.categories:
        given = table.numbers(factor.name)
        return np.where(np.isnan(given) | factor.allows(given), given, np.inf)
    texts = table.texts(factor.name)
    ranks = {text: factor.number(text) for text in set(texts)}
    column = np.array([ranks[text] for text in texts])
    refuse_first(
        table, np.isnan(column) & (np.array(texts) != ""), factor.name, f"one of {', '.join(factor.categories)}"
    )
    return column


def _merged(rows: Days) -> Days:
    dates, day = np.unique(rows.dates, return_inverse=True)
    columns = {}
    for name, column in rows.columns.items():
        order = np.lexsort((-rows.columns["forecast"], np.isfinite(column), ~np.isnan(column), day))
        columns[name] = column[order[np.cumsum(np.bincount(day)) - 1]]
    return Days(dates, columns)
