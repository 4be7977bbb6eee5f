"""Puts what a frame holds, and the midnights within it, in order of time."""

import datetime as dt
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import itemgetter
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from models.risk.grading import end_of
from models.risk.model import load_risk_model
from schemas.channels import HUMIDITY, TEMPERATURE
from schemas.config.settings import Config
from schemas.events import Event, Fault, IncidentEvent, Notice, event_id, instant, onset_of
from schemas.frames import Observed
from schemas.packing import Migration, Versioned
from schemas.risk import SiteFactors
from schemas.times import DAY_S
from streams.stages.risk.daily_records import DailyGrader, DailyRecords
from streams.stages.risk.operations import OperationsCounter, Tally, as_factors
from streams.stages.risk.outdoors import Outdoors
from streams.stages.wording import some

_DAY = dt.timedelta(days=1)
_MOST_DAYS_AT_ONCE = 366  # the rest of a longer leap in time gets no grades
_Happening = tuple[float, Callable[[], list[Event] | None]]  # when it arrived, and how to take it in


def _from_version_1(state: dict[str, Any]) -> None:
    state["records"], tally = state.pop("book"), state["tally"]
    state["records"]["days"] = state["records"].pop("pages")
    tally["tested_s"] = dict.fromkeys(sorted(tally.pop("nodes")), tally["counted_to_s"])


class RiskState(Versioned):
    """All that the risk stage remembers of a site."""

    FORMAT: ClassVar[str] = "daily state"
    VERSION: ClassVar[int] = 2
    MIGRATIONS: ClassVar[dict[int, Migration]] = {1: _from_version_1}

    today: dt.date | None = None
    records: DailyRecords = msgspec.field(default_factory=DailyRecords)
    tally: Tally = msgspec.field(default_factory=Tally)
    outdoors: Outdoors = msgspec.field(default_factory=Outdoors)


class RiskStage:
    """Gives each of a site's local days its fire-risk grade, from its factors and from how the site was run."""

    def __init__(self, site: str, config: Config, state: RiskState | None = None) -> None:
        self.state = state = state or RiskState()
        settings = config.site(site)
        self._site, self._zone = site, ZoneInfo(settings.time_zone)
        self._outdoor = settings.outdoor_nodes
        self._counter = OperationsCounter(state.tally, settings, config.risk.walk_test_every_days * DAY_S)
        model = load_risk_model(config.risk.model)
        self._grader = DailyGrader(state.records, site, model, config.risk.rules, settings.factors)
        self._midnight_s = end_of(state.today, self._zone).timestamp() if state.today else math.inf

    def step(self, observed: Observed, events: list[Event]) -> list[Event]:
        happenings: list[_Happening] = []
        if not all(map(self.state.tally.room_of.__contains__, observed.nodes)):
            happenings += self._strangers(observed)
        if events or observed.requests:
            happenings += self._news(observed, events)
        for change in observed.changes:
            now_s = min(change.arrival_s, observed.watermark_s)
            happenings.append((change.arrival_s, partial(self._counter.change, now_s, change)))
        if self.state.today is None:
            first_s = min([observed.watermark_s or math.inf, *(arrival_s for arrival_s, _ in happenings)])
            if first_s == math.inf:
                return []
            self._begin(self._date_at(first_s))
        published: list[Event] = []
        for arrival_s, take_in in sorted(happenings, key=itemgetter(0)):
            published += self._pass_time(min(arrival_s, observed.watermark_s))
            published += take_in() or []
        published += self._pass_time(observed.watermark_s)
        for removal in observed.removals:
            self._counter.remove(observed.watermark_s, removal.nodes)
        return published

    def _strangers(self, observed: Observed) -> Iterator[_Happening]:
        """The first reading of each new indoor node, and every reading of an outdoor one."""
        names, strangers = observed.nodes, {node for node in observed.nodes if node not in self.state.tally.room_of}
        if new := strangers - self._outdoor:
            places, rows = np.unique(observed.node, return_index=True)
            for place, arrival_s in zip(places.tolist(), observed.arrival_s[rows].tolist(), strict=True):
                if names[place] in new:
                    now_s = min(arrival_s, observed.watermark_s)
                    yield arrival_s, partial(self._counter.join, now_s, names[place], observed.rooms[place])
        if strangers & self._outdoor:
            rows = np.flatnonzero(np.array([name in self._outdoor for name in names])[observed.node])
            arrivals_s, values = observed.arrival_s[rows], observed.values[rows]
            times_s = np.where(observed.late[rows], observed.time_s[rows], arrivals_s)
            for reading in np.array([arrivals_s, times_s, values[:, TEMPERATURE], values[:, HUMIDITY]]).T.tolist():
                yield reading[0], partial(self.state.outdoors.add, *reading)

    def _news(self, observed: Observed, events: list[Event]) -> Iterator[_Happening]:
        counter, found_s = self._counter, {finding.fault.id: finding.arrival_s for finding in observed.faults}
        arrivals_s = _arrivals_s(observed, events) if events else {}

        def arrival_of(event: Fault | IncidentEvent) -> float:
            return arrivals_s.get((event.node, event.time), event.time.timestamp())

        for event in events:
            match event:
                case Fault():
                    arrival_s = found_s.get(event.id) or arrival_of(event)
                    yield arrival_s, partial(counter.fault, event)
                case IncidentEvent(maintenance=False) if onset_of(event):
                    yield arrival_of(event), partial(counter.incident, event)
                case Notice(command="maintenance", applied=True, until=dt.datetime() as until):
                    yield event.time.timestamp(), partial(counter.maintain, event.rooms, until.timestamp())
                case Notice(kind="walk-test-node", node=str(node)):
                    yield event.time.timestamp(), partial(counter.pass_test, event.time.timestamp(), node)
        so_far = cache(counter.measures)  # a message may bring hundreds of days
        for request in observed.requests:
            if isinstance(request.body, SiteFactors):
                measures = partial(so_far, request.arrival_s)
                yield request.arrival_s, partial(self._enter, request.body, request.arrival_s, measures)

    def _enter(self, factors: SiteFactors, arrival_s: float, so_far: Callable[[], dict[str, float]]) -> list[Event]:
        assert self.state.today
        time = instant(arrival_s)
        if refusal := self._grader.refusal(factors.date, self.state.today):
            reason = f"The factors of {factors.date} are not used: {refusal}"
            return [
                Notice(
                    id=event_id(factors, time),
                    kind="command",
                    site=self._site,
                    time=time,
                    reason=reason,
                    command="factors",
                    applied=False,
                )
            ]
        self._grader.enter(factors)
        return [*self._grader.publish(factors.date, self.state.today, time, so_far)]

    def _pass_time(self, now_s: float) -> list[Event]:
        events: list[Event] = []
        while (due_s := self._counter.joined_due_s()) < now_s:
            events += [*self._end_days(due_s), self._tell_joined(due_s)]
        return events + self._end_days(now_s)

    def _tell_joined(self, now_s: float) -> Notice:
        """Reports count a node from then on."""
        joined = {node: instant(time_s).isoformat() for node, time_s in self._counter.take_joined().items()}
        name, reason = event_id(self._site, joined), f"New at this site: {some(list(joined))}"
        time, details = instant(now_s), {"joined": joined}
        return Notice(id=name, kind="joined", site=self._site, time=time, reason=reason, details=details)

    def _end_days(self, now_s: float) -> list[Event]:
        if now_s < self._midnight_s:
            return []
        grades: list[Event] = []
        for _ in range(_MOST_DAYS_AT_ONCE):
            grades += self._end_day()
            if now_s < self._midnight_s:
                return grades
        self._begin(self._date_at(now_s) - _DAY)
        self._counter.end_day(0, self._midnight_s - _DAY.total_seconds())
        return grades + self._end_day()

    def _end_day(self) -> list[Event]:
        date = self.state.today
        assert date
        span_s = end_of(date - _DAY, self._zone).timestamp(), self._midnight_s
        operations, measures = self._counter.end_day(*span_s)
        self._grader.end_day(date, self.state.outdoors.end_day(*span_s) | as_factors(operations), operations, measures)
        self._begin(date + _DAY)
        return [
            *self._grader.publish(date, date + _DAY, instant(span_s[1]), partial(self._counter.measures, span_s[1]))
        ]

    def _begin(self, date: dt.date) -> None:
        self.state.today, self._midnight_s = date, end_of(date, self._zone).timestamp()

    def _date_at(self, time_s: float) -> dt.date:
        return dt.datetime.fromtimestamp(time_s, self._zone).date()


def _arrivals_s(observed: Observed, events: list[Event]) -> dict[tuple[str | None, dt.datetime], float]:
    """When the readings behind these events arrived. An event's own time is by its node's clock, which may be off."""
    times_ms = [round(event.time.timestamp() * 1000) for event in events]
    rows = np.flatnonzero(np.isin(np.rint(observed.time_s * 1000), times_ms))[::-1]  # the first of a kind stays
    arrivals_s: dict[tuple[str | None, dt.datetime], float] = {}
    for row in rows.tolist():
        node, time = observed.nodes[observed.node[row]], instant(observed.time_s[row])
        arrivals_s[node, time] = arrivals_s[None, time] = float(observed.arrival_s[row])
    return arrivals_s
