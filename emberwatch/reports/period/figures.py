"""What happened at one site in a span of local days."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from emberwatch.reports.history import History, Standing
from emberwatch.reports.period.shadow import Comparison
from schemas.config.settings import Config
from schemas.events import BLINDING, IncidentEvent, Level, instant, onset_of
from schemas.risk import RiskGrade
from schemas.times import DAY_S, YEAR_S
from streams.kafka.history import Span, joined

LISTED = 10  # of the worst rooms and nodes, and of the longest faults


class Count(msgspec.Struct):
    name: str
    alarms: int
    warnings: int


class FalseAlarms(msgspec.Struct):
    """Rates are for 100 detector-years. An alarm is false once a person has closed it as a nuisance."""

    count: int
    unjudged: int
    rate: float | None
    rate_with_unjudged: float | None
    rate_at_most: float | None  # the upper 95% bound of the latter
    budget: float


class Response(msgspec.Struct):
    """From an alarm's call for attention until a person acknowledged or closed it."""

    calls: int
    unanswered: int
    median_s: float | None
    longest_s: float | None


class Availability(msgspec.Struct):
    node: str
    room: str
    heard_share: float  # of its time in the period
    faultless_share: float


class FaultKind(msgspec.Struct):
    kind: str
    count: int
    standing: int  # as the period ended
    median_s: float
    longest_s: float


class LongFault(msgspec.Struct):
    kind: str
    raised: dt.datetime
    stood_s: float
    standing: bool
    reason: str


class Outage(msgspec.Struct):
    began: dt.datetime
    lasted_s: float


class Overdue(msgspec.Struct):
    node: str
    room: str
    last_passed: dt.datetime | None


class Period(msgspec.Struct, kw_only=True, tag_field="type", tag="period-report"):
    site: str
    first_day: dt.date = msgspec.field(name="from")
    last_day: dt.date = msgspec.field(name="to")
    time_zone: str
    nodes: int
    detector_years: float
    alarms: int
    warnings: int
    in_maintenance: int  # further alarms and warnings, which count nowhere else
    by_verdict: list[Count]
    by_cause: list[Count]
    by_day: list[Count]
    by_hour: list[Count]
    worst_rooms: list[Count]
    worst_nodes: list[Count]
    false_alarms: FalseAlarms
    response: Response
    heard_share: float | None  # of all nodes, and while the service was running
    outages: list[Outage]
    availability: list[Availability]  # the worst first
    faults: list[FaultKind]
    longest_faults: list[LongFault]
    walk_tests: int
    walk_test_every_days: float
    overdue_tests: list[Overdue]
    never_tested: int  # nodes, overdue or not
    grades: list[RiskGrade]
    conventional: Comparison | None = None


class _Onset(NamedTuple):
    level: Level
    event: IncidentEvent
    last: IncidentEvent  # of its incident, which holds the verdict that stands
    local: dt.datetime


def period(history: History, config: Config, first_day: dt.date, last_day: dt.date) -> Period:
    time_zone = config.site(history.site).time_zone
    zone, days = ZoneInfo(time_zone), [first_day + dt.timedelta(n) for n in range((last_day - first_day).days + 1)]
    start_s = dt.datetime.combine(first_day, dt.time.min, zone).timestamp()
    end_s = dt.datetime.combine(last_day, dt.time.max, zone).timestamp()
    every = [
        _Onset(level, event, events[-1], event.time.astimezone(zone))
        for events in history.incidents.values()
        for event in events
        if (level := onset_of(event)) and start_s <= event.time.timestamp() <= end_s
    ]
    onsets = [onset for onset in every if not onset.event.maintenance]
    alarms = [onset for onset in onsets if onset.level == "alarm"]
    faults = [
        fault._replace(end_s=min(fault.end_s, end_s), cleared=fault.cleared and fault.end_s <= end_s)
        for fault in history.faults
        if fault.start_s <= end_s and fault.end_s >= start_s
    ]
    outages = _common(joined(history.outages()), [(start_s, end_s)])
    availability, heard_s, watched_s = _availability(history, faults, outages, (start_s, end_s))
    tests = [test for test in history.walk_tests() if test.started.timestamp() <= end_s]
    passed = {node.node: node.time for test in tests for node in test.nodes if node.time}
    due_s = min(end_s, history.end_s) - config.risk.walk_test_every_days * DAY_S
    outdoor = config.site(history.site).outdoor_nodes
    present = {
        it.node: it
        for it in history.nodes
        if it.start_s <= end_s and it.end_s >= min(end_s, history.end_s) and it.node not in outdoor
    }
    grades = {grade.date: grade for grade in sorted(history.grades, key=lambda grade: grade.revision)}
    return Period(
        site=history.site,
        first_day=first_day,
        last_day=last_day,
        time_zone=time_zone,
        nodes=len(availability),
        detector_years=heard_s / YEAR_S,
        alarms=len(alarms),
        warnings=len(onsets) - len(alarms),
        in_maintenance=len(every) - len(onsets),
        by_verdict=_counts(onsets, [onset.last.verdict or "none" for onset in onsets]),
        by_cause=_counts(onsets, [(onset.last.cause or "").strip().lower() for onset in onsets]),
        by_day=_counts(onsets, [str(onset.local.date()) for onset in onsets], map(str, days)),
        by_hour=_counts(onsets, [f"{onset.local:%H}" for onset in onsets], (f"{hour:02}" for hour in range(24))),
        worst_rooms=_counts(onsets, [onset.event.room for onset in onsets])[:LISTED],
        worst_nodes=_counts(onsets, [onset.event.node for onset in onsets])[:LISTED],
        false_alarms=_false_alarms(alarms, heard_s, config.detection.false_alarms_per_100_node_years),
        response=_response(history, start_s, end_s),
        heard_share=heard_s / watched_s if watched_s else None,
        outages=[Outage(instant(began_s), ended_s - began_s) for began_s, ended_s in outages],
        availability=availability,
        faults=_fault_kinds(faults),
        longest_faults=[
            LongFault(it.fault.kind, instant(it.start_s), it.end_s - it.start_s, not it.cleared, it.fault.reason)
            for it in sorted(faults, key=lambda it: it.start_s - it.end_s)[:LISTED]
        ],
        walk_tests=sum(test.started.timestamp() >= start_s for test in tests),
        walk_test_every_days=config.risk.walk_test_every_days,
        overdue_tests=[
            Overdue(node, it.room, passed.get(node))
            for node, it in sorted(present.items())
            if (passed[node].timestamp() if node in passed else it.start_s) < due_s  # as in the daily grade
        ],
        never_tested=len(present.keys() - passed.keys()),
        grades=[grades[day] for day in days if day in grades],
    )


def _counts(onsets: list[_Onset], names: list[str], order: Iterable[str] | None = None) -> list[Count]:
    """In the given order, or else the worst first."""
    count = Counter((name, onset.level) for name, onset in zip(names, onsets, strict=True))
    counts = [Count(name, count[name, "alarm"], count[name, "warning"]) for name in order or sorted(set(names) - {""})]
    return counts if order else sorted(counts, key=lambda it: (-it.alarms, -it.warnings))


def _false_alarms(alarms: list[_Onset], heard_s: float, budget: float) -> FalseAlarms:
    from scipy.special import gammaincinv  # slow to import, and the console may never need it

    verdicts = Counter(onset.last.verdict for onset in alarms)
    count, unjudged = verdicts["nuisance"], verdicts[None]
    counts = count, count + unjudged, float(gammaincinv(count + unjudged + 1, 0.95))
    rate, with_unjudged, at_most = (100 * each * YEAR_S / heard_s if heard_s else None for each in counts)
    return FalseAlarms(count, unjudged, rate, with_unjudged, at_most, budget)


def _response(history: History, start_s: float, end_s: float) -> Response:
    calls = [call for events in history.incidents.values() for call in _calls(events) if start_s <= call[0] <= end_s]
    waits_s = [max(answered_s - called_s, 0) for called_s, answered_s in calls if answered_s]
    return Response(
        len(calls), len(calls) - len(waits_s), *((median(waits_s), max(waits_s)) if waits_s else (None,) * 2)
    )


def _calls(events: list[IncidentEvent]) -> Iterator[tuple[float, float | None]]:
    """When an alarm began to wait for a person, and when one came. A late one's time says nothing of the wait."""
    called_s = None
    for event in events:
        if called_s and event.by:
            yield called_s, event.time.timestamp()
            called_s = None
        waits = event.level == "alarm" and not event.acknowledged and event.change != "closed"
        if waits and not (called_s or event.late or event.test or event.maintenance):
            called_s = event.time.timestamp()
    if called_s:
        yield called_s, None


def _availability(
    history: History, faults: list[Standing], outages: list[Span], span: Span
) -> tuple[list[Availability], float, float]:
    """Each node's, then the seconds for which all were heard and judged, and for which they should have been."""
    spans: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for it in faults:
        for node in it.fault.nodes:
            spans[node, "faulty"].append((it.start_s, it.end_s))
            if it.fault.kind in BLINDING:
                spans[node, "silent"].append(((it.fault.last_heard or it.fault.time).timestamp(), it.end_s))
    rooms = {it.node: it.room for it in history.nodes}
    for node, _, start_s, end_s in history.nodes:
        spans[node, "watched"] += _common([(start_s, end_s)], [span])
    nodes, all_heard_s, all_watched_s = [], 0.0, 0.0
    for node, room in rooms.items():
        if watched := joined(spans[node, "watched"]):
            silent = spans[node, "silent"]
            watched_s, silent_s, faulty_s, lost_s = (
                sum(end_s - start_s for start_s, end_s in _common(joined(some), watched))
                for some in (watched, silent, silent + spans[node, "faulty"], silent + outages)
            )
            nodes.append(Availability(node, room, 1 - silent_s / watched_s, 1 - faulty_s / watched_s))
            all_heard_s, all_watched_s = all_heard_s + watched_s - lost_s, all_watched_s + watched_s
    return sorted(nodes, key=lambda it: (it.heard_share, it.faultless_share, it.node)), all_heard_s, all_watched_s


def _common(some: list[Span], others: list[Span]) -> list[Span]:
    overlaps = ((max(one[0], other[0]), min(one[1], other[1])) for one in some for other in others)
    return [(start_s, end_s) for start_s, end_s in overlaps if start_s < end_s]


def _fault_kinds(faults: list[Standing]) -> list[FaultKind]:
    by_kind = defaultdict(list)
    for it in faults:
        by_kind[it.fault.kind].append(it)
    kinds = []
    for kind, alike in sorted(by_kind.items(), key=lambda pair: -len(pair[1])):
        stood_s = [it.end_s - it.start_s for it in alike]
        kinds.append(FaultKind(kind, len(alike), sum(not it.cleared for it in alike), median(stood_s), max(stood_s)))
    return kinds
