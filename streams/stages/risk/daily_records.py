"""What is known of a site's recent and coming days, and which revision of each grade has been published."""

import datetime as dt
import math

import msgspec
import numpy as np

from models.risk.days import YEAR_DAYS, Days, accepted
from models.risk.factors import numbers
from models.risk.grading import Grading
from models.risk.model import RiskModel
from schemas.events import event_id
from schemas.risk import Operations, RiskGrade, SiteFactors

OPEN_DAYS, FORECAST_DAYS = 62, 45
_MOST_IGNORED = 10


class Page(msgspec.Struct, omit_defaults=True):
    """One day. What was observed goes before what the site measured, and that before the forecast."""

    observed: dict[str, float | str] = {}
    measured: dict[str, float] = {}
    forecast: dict[str, float | str] = {}
    ignored: list[str] = []
    operations: Operations | None = None
    revision: int = 0
    published: str = ""  # a digest of what that revision rests on


class Book(msgspec.Struct):
    pages: dict[dt.date, Page] = {}
    closed: dt.date | None = None  # this day and earlier ones can no longer be corrected
    archive: Days = msgspec.field(default_factory=Days.none)  # the last year of them, which later days are ranked in


class Bookkeeper:
    def __init__(self, book: Book, site: str, model: RiskModel, fixed: dict[str, float | str]) -> None:
        self._book, self._site, self._model = book, site, model
        self._accepted = accepted(model.factors)
        self._fixed = numbers(self._accepted, fixed)
        self._badly_fixed = sorted(fixed.keys() - self._fixed.keys())

    def refusal(self, date: dt.date, today: dt.date) -> str | None:
        if self._book.closed and date <= self._book.closed:
            return f"only the last {OPEN_DAYS} days can be corrected, which are those after {self._book.closed}"
        if (date - today).days > FORECAST_DAYS:
            return f"a forecast can be at most {FORECAST_DAYS} days ahead"
        return None

    def enter(self, given: SiteFactors) -> None:
        """A value that cannot be used leaves the one before it standing."""
        page = self._book.pages.setdefault(given.date, Page())
        values = page.forecast if given.forecast else page.observed
        ignored = set(page.ignored) - given.factors.keys()
        for name, value in given.factors.items():
            if value is None:
                values.pop(name, None)
            elif numbers(self._accepted, {name: value}):
                values[name] = value
            else:
                ignored.add(name)
        page.ignored = sorted(ignored)[:_MOST_IGNORED]

    def end_day(self, date: dt.date, measured: dict[str, float], operations: Operations) -> None:
        page = self._book.pages.setdefault(date, Page())
        page.measured, page.operations = numbers(self._accepted, measured), operations

    def publish(self, since: dt.date, today: dt.date, time: dt.datetime) -> list[RiskGrade]:
        """A new revision for each day from `since` on whose factors, running ones included, have changed."""
        book, dates = self._book, sorted(self._book.pages)
        grading = Grading(self._model, self._site, book.archive.followed_by(self._days(dates)), self._fixed)
        grades = []
        for row, date in enumerate(dates, start=len(book.archive)):
            page, final = book.pages[date], date < today
            if date < since:
                continue
            digest = event_id(grading.values[row].tolist(), final, page.ignored)
            if digest != page.published:
                page.revision, page.published = page.revision + 1, digest
                ignored = sorted({*page.ignored, *self._badly_fixed})
                grades.append(
                    grading.event(
                        row, time, final=final, revision=page.revision, ignored=ignored, operations=page.operations
                    )
                )
        self._close([date for date in dates if date < today][:-OPEN_DAYS], grading.days)
        return grades

    def _days(self, dates: list[dt.date]) -> Days:
        pages = map(self._book.pages.__getitem__, dates)
        rows = [numbers(self._accepted, {**page.forecast, **page.measured, **page.observed}) for page in pages]
        columns = {name: np.array([row.get(name, math.nan) for row in rows]) for name in self._accepted}
        return Days(np.array(dates, "datetime64[D]"), columns)

    def _close(self, dates: list[dt.date], completed: Days) -> None:
        book = self._book
        for date in dates:
            page, book.closed = book.pages.pop(date), date
            if page.observed or page.measured or page.forecast:
                closed = completed.take(completed.dates == np.datetime64(date))
                book.archive = book.archive.followed_by(closed).take(slice(-YEAR_DAYS, None))
