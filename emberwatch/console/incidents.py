"""Open incidents and the history of closed ones, rebuilt from their events."""

from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime
from itertools import chain, islice
from typing import Literal

import msgspec

from schemas.commands import Verdict
from schemas.events import Fire, IncidentEvent, Level, Measurement, Notice
from streams.bounded import remember
from streams.closings import Closings

CLOSED_KEPT = 10_000
EVENTS_KEPT = 100  # of one incident: after its first fifty, the oldest updates and reminders give way
NODES_LISTED = 200
ANNOUNCING = ("raised", "escalated", "reminded")
FINDING = ("raised", "escalated", "updated")

Status = Literal["unacknowledged", "acknowledged", "closed"]


class Summary(msgspec.Struct, kw_only=True):
    """An incident as one row of a list."""

    incident: str
    site: str
    room: str
    nodes: list[str]
    level: Level
    fire: Fire
    status: Status
    raised: datetime
    acknowledged: datetime | None
    acknowledged_by: str | None
    closed: datetime | None
    closed_by: str | None
    verdict: Verdict | None
    cause: str | None
    withdrawn: bool
    reason: str
    material: str | None
    material_confidence: float | None
    subsided: bool
    floor: bool
    late: bool
    maintenance: bool
    node_count: int
    storey: str | None
    zone: str | None
    label: str | None
    directions: str | None
    origin_room: str
    origin_incident: str
    doubt: str | None
    learned: bool
    test: bool
    acknowledged_verified: bool
    closed_verified: bool
    reason_time: datetime
    worsened: bool  # it has grown worse since it was acknowledged
    announcement: str  # changes whenever the incident should sound again
    peaks: dict[str, Measurement]

    @property
    def muted(self) -> bool:
        return self.test or (self.maintenance and not self.floor)

    @property
    def sounds(self) -> bool:
        return self.status == "unacknowledged" and not self.muted


class Incident:
    """One incident's events. Its summary is made on demand, since most past events are never looked at."""

    def __init__(self, first: IncidentEvent, published_s: float) -> None:
        self.published_s = published_s  # when its first event was written, which is where its beliefs are found again
        self.events: dict[str, IncidentEvent] = {}
        self.last = first
        self.peaks: dict[str, Measurement] = {}
        self.withdrawal: Notice | None = None
        self._summary: Summary | None = None

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = _summarize(list(self.events.values()), self.withdrawal, self.peaks)
        return self._summary

    @property
    def origin(self) -> str:
        return self.last.origin_incident or self.last.incident

    def take(self, event: IncidentEvent) -> None:
        if event.id in self.events:  # a repeat must not undo what followed it
            return
        if len(self.last.nodes) > NODES_LISTED and self.events:  # only the newest list is needed whole
            self.events[self.last.id] = msgspec.structs.replace(self.last, nodes=self.last.nodes[:NODES_LISTED])
        self.events[event.id] = self.last = event
        if len(self.events) > EVENTS_KEPT:
            later = list(islice(self.events.values(), EVENTS_KEPT // 2, EVENTS_KEPT))
            del self.events[min(later, key=lambda each: (each.change != "updated", each.change != "reminded")).id]
        if event.peaks:
            for channel, peak in event.peaks.items():
                if self.is_peak(channel, peak.value):
                    self.peaks[channel] = peak
        self._summary = None

    def is_peak(self, channel: str, value: float) -> bool:
        return channel not in self.peaks or value > self.peaks[channel].value

    def withdraw(self, notice: Notice) -> None:
        self.withdrawal, self._summary = notice, None


class IncidentLog:
    """Every open incident, and the last closed ones."""

    def __init__(self) -> None:
        self.open: dict[str, Incident] = {}
        self.closed: OrderedDict[str, Incident] = OrderedDict()  # a plain dict is slow to give up its oldest
        self.open_in: dict[str, dict[str, Incident]] = {}  # by site and room
        self.orphans: set[str] = set()  # open incidents whose events Kafka has lost
        self.told: OrderedDict[str, dict[str, Notice]] = OrderedDict()  # messages to contacts, by incident
        self._withdrawals: dict[str, Notice] = {}  # apart from the incidents, since either may be read first
        self._closings = Closings()

    def get(self, name: str) -> Incident | None:
        return self.open.get(name) or self.closed.get(name)

    def take(self, event: IncidentEvent, published_s: float) -> Incident:
        name = event.incident
        incident = self.get(name) or Incident(event, published_s)
        if not self._closings.admit(event):
            return incident
        incident.take(event)
        incident.withdrawal = self._withdrawals.get(name)
        if self.orphans:
            self.orphans.discard(name)
            if (earlier := self.open_in.get(event.site, {}).get(event.room)) and earlier.last.incident in self.orphans:
                self._drop(earlier)
        if incident.last.change == "closed":
            self._drop(incident)
            remember(self.closed, name, incident, CLOSED_KEPT)
        else:
            self.closed.pop(name, None)
            self.open[name] = self.open_in.setdefault(event.site, {})[event.room] = incident
        return incident

    def take_notice(self, notice: Notice) -> None:
        name = str(notice.details.get("incident"))
        if notice.kind == "told":
            for each in map(str, notice.details.get("incidents", [])):
                remember(self.told, each, self.told.get(each, {}), CLOSED_KEPT)
                remember(self.told[each], notice.id, notice, EVENTS_KEPT)
        elif notice.applied and notice.command == "withdraw":
            remember(self._withdrawals, name, notice, CLOSED_KEPT)
            if incident := self.get(name):
                incident.withdraw(notice)
        elif notice.applied is False and name in self.orphans and name in self.open:
            self._drop(self.open[name])

    def _drop(self, incident: Incident) -> None:
        last = incident.last
        if self.open.pop(last.incident, None) and self.open_in[last.site].get(last.room) is incident:
            del self.open_in[last.site][last.room]

    def by_urgency(self) -> list[Summary]:
        """Open incidents: muted ones last, alarms first, and of those the ones that nobody has seen, newest on top."""
        return sorted(
            (incident.summary for incident in self.open.values()),
            key=lambda row: (
                row.test,
                row.muted,
                row.level != "alarm",
                row.status != "unacknowledged",
                -row.raised.timestamp(),
            ),
        )

    def summaries(self) -> list[Summary]:
        return [incident.summary for incident in chain(self.closed.values(), self.open.values())]

    def fires(self, origins: Iterable[str]) -> dict[str, list[Summary]]:
        """Those of these fires that have spread, each with its incidents from the origin on."""
        members: dict[str, list[Summary]] = {origin: [] for origin in origins}
        for incident in chain(self.closed.values(), self.open.values()) if members else ():
            if incident.origin in members:
                members[incident.origin].append(incident.summary)
        return {
            origin: sorted(rows, key=lambda row: (row.incident != row.origin_incident, row.raised))
            for origin, rows in members.items()
            if len(rows) > 1
        }


def _summarize(events: list[IncidentEvent], withdrawal: Notice | None, peaks: dict[str, Measurement]) -> Summary:
    last = events[-1]
    newest = {event.change: event for event in events}
    closing = last if last.change == "closed" else None
    # A withdrawal and a correction are `closed` events too.
    judging = next((event for event in reversed(events) if event.verdict), closing) if closing else None
    seen = newest.get("acknowledged") if last.acknowledged else None
    finding = next((event for event in reversed(events) if event.change in FINDING), last)
    announcements = [event.id for event in events if event.change in ANNOUNCING]
    turns = [event.change for event in events if event.change in ("acknowledged", "escalated")]
    return Summary(
        incident=last.incident,
        site=last.site,
        room=last.room,
        nodes=last.nodes or [last.node],
        level=last.level,
        fire=last.fire,
        status="closed" if closing else "acknowledged" if last.acknowledged else "unacknowledged",
        raised=last.raised,
        acknowledged=seen.time if seen else None,
        acknowledged_by=seen.by if seen else None,
        closed=next(event.time for event in events if event.change == "closed") if closing else None,
        closed_by=judging.by if judging else None,
        verdict=last.verdict,
        cause=last.cause,
        withdrawn=withdrawal is not None and (last.verdict is None or withdrawal.time >= last.time),
        reason=finding.reason,
        material=last.material,
        material_confidence=last.material_confidence,
        subsided=last.subsided,
        floor=last.floor,
        late=last.late,
        maintenance=last.maintenance,
        node_count=last.node_count or len(last.nodes) or 1,
        storey=last.storey,
        zone=last.zone,
        label=last.label,
        directions=last.directions,
        origin_room=last.origin_room or last.room,
        origin_incident=last.origin_incident or last.incident,
        doubt=last.doubt,
        learned=last.learned,
        test=last.test,
        acknowledged_verified=bool(seen and seen.verified),
        closed_verified=bool(judging and judging.verified),
        reason_time=finding.time,
        worsened=not closing and "acknowledged" in turns and turns[-1] == "escalated",
        announcement=announcements[-1] if announcements else last.incident,
        peaks=peaks,
    )
