"""From a site's days to their grades, with the reasons. The stream and the `grade` command both come through here."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from models.risk.days import CALENDAR, YEAR_DAYS, Days, completed
from models.risk.model import RiskModel
from schemas.events import event_id
from schemas.packing import Array
from schemas.risk import GRADE_NAMES, Concern, Driver, RiskGrade

_LEAST_COVERAGE = 0.25  # of the importance of the factors that are not of the calendar
_LEAST_EFFECT, _MOST_DRIVERS = 0.05, 3
_PERCENTILE_SHARES = np.linspace(0, 1, 101)
_BLOCK_DAYS = 64  # explained at once


def end_of(date: dt.date, zone: ZoneInfo) -> dt.datetime:
    """When a local day ends. Where the clocks skip midnight, that is the moment of the skip."""
    return dt.datetime.combine(date + dt.timedelta(days=1), dt.time(), zone).astimezone(dt.UTC)


class Grading:
    """A site's days under a model. A day's grade depends only on that day and earlier ones."""

    def __init__(self, model: RiskModel, site: str, given: Days, fixed: Mapping[str, float]) -> None:
        self.model, self.site, self._version = model, site, model.version
        self.days = completed(given, model.factors, fixed)
        self.values = self.days.matrix(model.factors)
        self._scaled = model.scaling.scaled(self.values)
        # Rounded, so that equal days tie exactly, whichever rows they were computed with.
        self._outputs = np.where(self._enough_data(fixed), model.outputs(self._scaled).round(9), np.nan)
        self._year_starts = np.searchsorted(given.dates, given.dates - np.timedelta64(YEAR_DAYS, "D"))
        self._explained: dict[int, tuple[list[float], list[float]]] = {}

    def score(self, row: int) -> float | None:
        """An expert's grade as it is. Expected fires become the day's place among the site's past year, in fifths.

        Days that the site lacks for a whole year are made up from the training days.
        """
        output = float(self._outputs[row])
        if math.isnan(output):
            return None
        if self.model.target == "grades":
            return round(min(max(output, 1), 5), 2)
        past = self._outputs[self._year_starts[row] : row]
        safer = (np.count_nonzero(past < output) + np.count_nonzero(past <= output)) / 2
        lacking = YEAR_DAYS - np.count_nonzero(past > -np.inf)
        safer += lacking * np.interp(output, self.model.percentiles, _PERCENTILE_SHARES)
        return round(0.5 + 5 * float(safer) / YEAR_DAYS, 2)

    def event(
        self,
        row: int,
        time: dt.datetime,
        ruled: tuple[int | None, list[Concern]],
        *,
        final: bool,
        revision: int = 1,
        ignored: Sequence[str] = (),
    ) -> RiskGrade:
        """The worse of the model's grade and that of the rules, with the reasons for both."""
        date, score, factors = self.days.dates[row].item(), self.score(row), self.model.factors
        values, scaled = self.values[row].tolist(), self._scaled[row].tolist()
        model_grade, (rules_grade, concerns) = None if score is None else grade_of(score), ruled
        grade = max(model_grade or 0, rules_grade or 0) or None
        event = RiskGrade(
            id=event_id(self.site, date, revision),
            site=self.site,
            date=date,
            time=time,
            grade=grade,
            score=float(grade) if grade and grade != model_grade else score,
            final=final,
            revision=revision,
            reason="",
            factors={f.name: f.shown(value) for f, value in zip(factors, values, strict=True) if not math.isnan(value)},
            missing=[f.name for f, value in zip(factors, values, strict=True) if math.isnan(value)],
            out_of_range=[f.name for f, share in zip(factors, scaled, strict=True) if share < 0 or share > 1],
            ignored=list(ignored),
            model=self._version,
            model_grade=model_grade,
            rules_grade=rules_grade,
            concerns=concerns,
        )
        if score is not None:
            event.drivers = self._drivers(row, event.factors)
            event.relative_risk = round(max(float(self._outputs[row]), 0), 3) if self.model.target == "fires" else None
        event.reason = self._reason(event)
        return event

    def _enough_data(self, fixed: Mapping[str, float]) -> Array:
        names, known = [factor.name for factor in self.model.factors], ~np.isnan(self.values)
        importance = np.where([name in CALENDAR for name in names], 0, self.model.importance)
        of_the_day = known[:, [name not in CALENDAR and name not in fixed for name in names]].any(axis=1)
        return np.asarray(of_the_day & (known @ importance >= _LEAST_COVERAGE * importance.sum()))

    def _drivers(self, row: int, shown: dict[str, float | str]) -> list[Driver]:
        if row not in self._explained:
            rows = np.arange(row, min(row + _BLOCK_DAYS, len(self.days)))
            effects, usual = self._effects(rows)
            self._explained = dict(zip(rows.tolist(), zip(effects.tolist(), usual.tolist(), strict=True), strict=True))
        parts = sorted(zip(self.model.factors, *self._explained[row], strict=True), key=lambda part: -abs(part[1]))
        return [
            Driver(
                factor.name,
                shown[factor.name],
                factor.unit,
                effect,
                None if factor.categories else float(f"{usual:.3g}"),
            )
            for factor, effect, usual in parts[:_MOST_DRIVERS]
            if abs(effect) >= _LEAST_EFFECT
        ]

    def _effects(self, rows: Array) -> tuple[Array, Array]:
        """Effects in grades, and usual values. Where a grade is a place in the past year, usual is that year's."""
        model, usual, grades_per_output = self.model, np.tile(self.model.scaling.mean, (len(rows), 1)), 1.0
        if model.target == "fires":
            first = self._year_starts[rows[0]]
            offsets = np.nan_to_num(self._scaled[first : rows[-1]] - usual[0])
            sums = np.cumsum(np.vstack([np.zeros_like(usual[0]), offsets]), axis=0)
            usual = usual + (sums[rows - first] - sums[self._year_starts[rows] - first]) / YEAR_DAYS
            grades_per_output = 4 / max(model.percentiles[90] - model.percentiles[10], 1e-6)
        effects = grades_per_output * model.effects(self._scaled[rows], usual.clip(0, 1))
        return effects.round(2), model.scaling.unscaled(usual)

    def _reason(self, event: RiskGrade) -> str:
        labels = {factor.name: factor.label or factor.name for factor in self.model.factors}

        def phrase(driver: Driver) -> str:
            if isinstance(driver.value, str):
                return f"{labels[driver.factor]} ({driver.value})"
            amount = f"{float(f'{driver.value:.3g}'):g} {driver.unit}".strip()
            return f"{labels[driver.factor]} ({amount}, usually {driver.usual:g})"

        parts = {
            "Raised by": [phrase(driver) for driver in event.drivers if driver.effect > 0],
            "Lowered by": [phrase(driver) for driver in event.drivers if driver.effect < 0],
            "Beyond the training data:": [labels[name] for name in event.out_of_range],
            "Missing:": [labels[name] for name in event.missing if event.model_grade or not event.grade],
            "Ignored as unknown or impossible:": event.ignored,
        }
        verdict = f"{GRADE_NAMES[event.grade].capitalize()} risk." if event.grade else "Too little data for a grade."
        reasons = [f"{lead} {', '.join(items)}." for lead, items in parts.items() if items]
        return " ".join([verdict, *_both_parts(event), *reasons])


def _both_parts(event: RiskGrade) -> list[str]:
    if not event.rules_grade:
        return []
    causes = ", ".join(f"{concern.rule.replace('_', ' ')} ({concern.value:g})" for concern in event.concerns)
    return [
        *(f"First: {concern.action[0].lower()}{concern.action[1:]}." for concern in event.concerns[:1]),
        f"By the site's rules, which are judgement: {event.rules_grade}{f', for {causes}' if causes else ''}.",
        f"By the learned model: {event.model_grade or 'too little data'}.",
    ]


def grade_of(score: float) -> int:
    return min(int(score + 0.5), 5)
