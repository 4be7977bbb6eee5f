"""One fire, through all the rooms that it reached."""

import datetime as dt
from itertools import pairwise

import msgspec
import numpy as np

from emberwatch.reports.history import History
from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.events import EVERY_SITE, Fault, IncidentEvent, Masses, Measurement, instant
from schemas.traces import BEFORE_S, Trace, rounded


class RoomFire(msgspec.Struct):
    incident: str
    room: str
    storey: str | None
    zone: str | None
    level: str
    fire: str
    material: str | None
    raised: dt.datetime
    delay_s: float  # after the first room
    alarmed: dt.datetime | None
    acknowledged: dt.datetime | None  # for the first time
    closed: dt.datetime | None
    verdict: str | None
    cause: str | None
    nodes: list[str]
    peaks: dict[str, Measurement]


class Step(msgspec.Struct):
    time: dt.datetime
    room: str | None
    what: str  # an incident's change, "told", "not reached", "refused" or "outage"
    level: str | None
    who: str | None
    verified: bool
    reason: str


class Decision(msgspec.Struct):
    """The evidence as a level was reached."""

    time: dt.datetime
    room: str
    node: str
    level: str
    floor: bool
    learned: bool
    doubt: str | None
    model: str
    fused: Masses | None
    evidence: dict[str, Masses]


class Condition(msgspec.Struct):
    """A fault, maintenance or walk test at the time."""

    kind: str
    start: dt.datetime
    end: dt.datetime | None
    in_these_rooms: bool
    reason: str


class Signals(msgspec.Struct):
    room: str
    node: str
    time_s: list[float]
    channels: dict[str, list[float]]  # null where there is no value
    belief: list[float]  # in fire, fused


class FireRecord(msgspec.Struct, kw_only=True, tag_field="type", tag="incident-report"):
    incident: str
    site: str
    time_zone: str
    origin_room: str
    rooms: list[RoomFire]  # in the order in which it reached them
    timeline: list[Step]
    decisions: list[Decision]
    conditions: list[Condition]
    signals: list[Signals]


def same_fire(history: History, incident: str) -> list[list[IncidentEvent]]:
    """The events of each incident that shares this one's origin, the origin's first."""
    origin = history.incidents[incident][-1].origin_incident or incident
    fire = [events for name, events in history.incidents.items() if origin in (name, events[-1].origin_incident)]
    return sorted(fire, key=lambda events: (events[0].incident != origin, events[0].raised))


def fire_record(history: History, config: Config, incident: str, traces: list[Trace]) -> FireRecord:
    fire = same_fire(history, incident)
    rooms, events = [_room_fire(each, fire[0][0].raised) for each in fire], [event for each in fire for event in each]
    return FireRecord(
        incident=incident,
        site=history.site,
        time_zone=config.site(history.site).time_zone,
        origin_room=rooms[0].room,
        rooms=rooms,
        timeline=sorted([*_changes(fire), *_messages(history, rooms)], key=lambda step: step.time),
        decisions=[
            Decision(
                it.time, it.room, it.node, it.level, it.floor, it.learned, it.doubt, it.model, it.masses, it.evidence
            )
            for it in sorted(events, key=lambda event: event.time)
            if it.change in ("raised", "escalated")
        ],
        conditions=_conditions(history, rooms, events),
        signals=list(map(_signals, traces)),
    )


def _room_fire(events: list[IncidentEvent], began: dt.datetime) -> RoomFire:
    last = events[-1]
    return RoomFire(
        **{name: getattr(last, name) for name in RoomFire.__struct_fields__ if name in _AS_IN_THE_LAST_EVENT},
        delay_s=(last.raised - began).total_seconds(),
        alarmed=next((event.time for event in events if event.level == "alarm"), None),
        acknowledged=next((event.time for event in events if event.change == "acknowledged"), None),
        closed=next((event.time for event in events if event.change == "closed"), None),
    )


_AS_IN_THE_LAST_EVENT = set(IncidentEvent.__struct_fields__) - {"acknowledged"}


def _changes(fire: list[list[IncidentEvent]]) -> list[Step]:
    """An update that only brings fresh readings is left to the charts."""
    kept = [events[0] for events in fire]
    for before, event in (pair for events in fire for pair in pairwise(events)):
        is_refresh = event.change == "updated" and event.readings_time != before.readings_time
        is_refresh &= " lost" not in event.reason  # no field tells of a node that the fire may have destroyed
        if not is_refresh or (event.fire, event.nodes, event.floor) != (before.fire, before.nodes, before.floor):
            kept.append(event)
    return [Step(it.time, it.room, it.change, it.level, it.by, it.verified, it.reason) for it in kept]


def _messages(history: History, rooms: list[RoomFire]) -> list[Step]:
    """Those of an outage of the service too: they explain why others came late."""
    names, steps = {room.incident for room in rooms}, []
    start_s = min(room.raised for room in rooms).timestamp() - BEFORE_S
    end_s = max(room.closed.timestamp() if room.closed else history.end_s for room in rooms)
    for it in history.notices:
        is_outage = it.site == EVERY_SITE and it.time.timestamp() <= end_s
        is_outage &= (it.until or it.time).timestamp() >= start_s
        if not is_outage and names.isdisjoint([it.details.get("incident"), *it.details.get("incidents", ())]):
            continue
        if it.kind == "told":
            what = "told" if it.details.get("delivered") else "not reached"
            steps.append(Step(it.time, it.room, what, None, it.details.get("contact"), False, it.reason))
        elif it.kind == "outage":
            steps.append(Step(it.time, None, "outage", None, None, False, it.reason))
        elif it.applied is False:
            steps.append(Step(it.time, it.room, "refused", None, it.by, it.verified, it.reason))
    return steps


def _conditions(history: History, rooms: list[RoomFire], events: list[IncidentEvent]) -> list[Condition]:
    """From a little before the fire until its last sign, and anywhere in the site, but its own rooms' first."""
    names = {room.room for room in rooms}
    start_s = min(room.raised for room in rooms).timestamp() - BEFORE_S
    end_s = max(event.time for event in events if not event.by and event.change != "reminded").timestamp()

    def fault(it: Fault, end_s: float | None) -> Condition:
        blinds_them = not it.rooms or not names.isdisjoint(it.rooms)
        return Condition(it.kind, it.time, instant(end_s) if end_s else None, blinds_them, it.reason)

    found = [fault(it.fault, it.end_s if it.cleared else None) for it in history.faults]
    for room, by, since_s, until_s in history.maintenance():
        reason = f"Room {room}, by {by}"
        found.append(Condition("maintenance", instant(since_s), instant(until_s), room in names, reason))
    for test in history.walk_tests():
        reason, near = f"Of {test.area}, by {test.by}", not names.isdisjoint(test.rooms)
        found.append(Condition("walk test", test.started, test.ended or test.until, near, reason))
    during = [it for it in found if it.start.timestamp() <= end_s and (not it.end or it.end.timestamp() >= start_s)]
    return sorted(during, key=lambda it: (not it.in_these_rooms, it.start))


def _signals(trace: Trace) -> Signals:
    columns = zip(CHANNELS, trace.values.T, strict=False)
    channels = {name: rounded(column) for name, column in columns if np.isfinite(column).any()}
    return Signals(trace.room, trace.node, trace.time_s.tolist(), channels, rounded(trace.fused[:, :2].sum(axis=1)))
