"""What is known of a site's recent and coming days, and which revision of each grade has been published."""

import datetime as dt
import math
from collections.abc import Callable

import msgspec
import numpy as np

from models.risk.days import YEAR_DAYS, Days, accepted
from models.risk.factors import numbers
from models.risk.grading import Grading
from models.risk.model import RiskModel
from models.risk.rules import MEASURES, apply_rules
from schemas.config.risk import Rules
from schemas.events import event_id
from schemas.risk import Operations, RiskGrade, SiteFactors

OPEN_DAYS, FORECAST_DAYS = 62, 45
_MOST_IGNORED = 10


class DayRecord(msgspec.Struct, omit_defaults=True):
    """One day. What was observed goes before what the site measured, and that before the forecast."""

    observed: dict[str, float | str] = {}
    measured: dict[str, float] = {}
    forecast: dict[str, float | str] = {}
    rule_measures: dict[str, float] = {}  # the site's own, which no value that is sent can better
    ignored: list[str] = []
    operations: Operations | None = None
    revision: int = 0
    published: str = ""  # a digest of what that revision rests on


class DailyRecords(msgspec.Struct):
    days: dict[dt.date, DayRecord] = {}
    closed: dt.date | None = None  # this day and earlier ones can no longer be corrected
    archive: Days = msgspec.field(default_factory=Days.none)  # the last year of them, which later days are ranked in


class DailyGrader:
    """Enters a site's factors, and publishes a day's grade whenever what it rests on has changed."""

    def __init__(
        self, records: DailyRecords, site: str, model: RiskModel, rules: Rules, fixed: dict[str, float | str]
    ) -> None:
        self._records, self._site, self._model, self._rules = records, site, model, rules
        self._accepted = accepted(model.factors)
        self._fixed = numbers(self._accepted, fixed)
        self._badly_fixed = sorted(fixed.keys() - self._fixed.keys())

    def refusal(self, date: dt.date, today: dt.date) -> str | None:
        if self._records.closed and date <= self._records.closed:
            return f"only the last {OPEN_DAYS} days can be corrected, which are those after {self._records.closed}"
        if (date - today).days > FORECAST_DAYS:
            return f"a forecast can be at most {FORECAST_DAYS} days ahead"
        return None

    def enter(self, given: SiteFactors) -> None:
        """A value that cannot be used leaves the one before it standing."""
        day = self._records.days.setdefault(given.date, DayRecord())
        values = day.forecast if given.forecast else day.observed
        ignored = set(day.ignored) - given.factors.keys()
        for name, value in given.factors.items():
            if value is None:
                values.pop(name, None)
            elif numbers(MEASURES | self._accepted, {name: value}):
                values[name] = value
            else:
                ignored.add(name)
        day.ignored = sorted(ignored)[:_MOST_IGNORED]

    def end_day(
        self, date: dt.date, measured: dict[str, float], operations: Operations, measures: dict[str, float]
    ) -> None:
        day = self._records.days.setdefault(date, DayRecord())
        day.measured, day.operations, day.rule_measures = numbers(self._accepted, measured), operations, measures

    def publish(
        self, since: dt.date, today: dt.date, time: dt.datetime, so_far: Callable[[], dict[str, float]]
    ) -> list[RiskGrade]:
        """A new revision for each day from `since` on that has changed. Today's measures are those so far."""
        records, dates = self._records, sorted(self._records.days)
        grading = Grading(self._model, self._site, records.archive.followed_by(self._days(dates)), self._fixed)
        grades = []
        for row, date in enumerate(dates, start=len(records.archive)):
            day, final = records.days[date], date < today
            if date < since:
                continue
            sent = numbers(MEASURES, day.forecast | day.observed)
            ruled = apply_rules(self._rules, sent, so_far() if date == today else day.rule_measures)
            digest = event_id(grading.values[row].tolist(), final, day.ignored, ruled)
            if digest != day.published:
                day.revision, day.published = day.revision + 1, digest
                ignored = sorted({*day.ignored, *self._badly_fixed})
                event = grading.event(row, time, ruled, final=final, revision=day.revision, ignored=ignored)
                grades.append(msgspec.structs.replace(event, operations=day.operations))
        self._close([date for date in dates if date < today][:-OPEN_DAYS], grading.days)
        return grades

    def _days(self, dates: list[dt.date]) -> Days:
        days = map(self._records.days.__getitem__, dates)
        rows = [numbers(self._accepted, {**day.forecast, **day.measured, **day.observed}) for day in days]
        columns = {name: np.array([row.get(name, math.nan) for row in rows]) for name in self._accepted}
        return Days(np.array(dates, "datetime64[D]"), columns)

    def _close(self, dates: list[dt.date], completed: Days) -> None:
        records = self._records
        for date in dates:
            day, records.closed = records.days.pop(date), date
            if day.observed or day.measured or day.forecast:
                closed = completed.take(completed.dates == np.datetime64(date))
                records.archive = records.archive.followed_by(closed).take(slice(-YEAR_DAYS, None))
