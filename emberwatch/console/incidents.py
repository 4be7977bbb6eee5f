"""Open incidents and the history of closed ones, rebuilt from their events."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from schemas.commands import Verdict
from schemas.events import Fire, IncidentEvent, Level, Notice
from streams.bounded import remember

CLOSED_KEPT = 10_000
EVENTS_KEPT = 100  # of one incident: its first and its last fifty
ANNOUNCING = ("raised", "escalated", "reminded")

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
    announcement: str  # changes whenever the incident should sound again


@dataclass
class Incident:
    published_s: float  # when its first event was written, which is where its beliefs are found again
    events: dict[str, IncidentEvent] = field(default_factory=dict)
    summary: Summary = field(init=False)

    def take(self, event: IncidentEvent) -> None:
        self.events[event.id] = event  # a repeat keeps its place, so it cannot undo what followed it
        if len(self.events) > EVENTS_KEPT:
            del self.events[list(self.events)[EVENTS_KEPT // 2]]
        self.summary = _summarize(list(self.events.values()))


class Search(msgspec.Struct, forbid_unknown_fields=True):
    text: str = ""
    level: Level | None = None
    outcome: Literal["open", "fire", "nuisance", "test"] | None = None
    since: datetime | None = None
    before: datetime | None = None

    def matches(self, row: Summary) -> bool:
        return (
            self.level in (None, row.level)
            and self.outcome in (None, row.verdict if row.closed else "open")
            and (self.since is None or row.raised.timestamp() >= self.since.timestamp())
            and (self.before is None or row.raised.timestamp() < self.before.timestamp())
            and (not self.text or self._found_in(row))
        )

    def _found_in(self, row: Summary) -> bool:
        names = (row.incident, row.site, row.room, *row.nodes, row.acknowledged_by, row.closed_by)
        fire = "smoldering smouldering" if row.fire == "smoldering" else row.fire
        texts = " ".join(filter(None, (*names, fire, row.reason, row.cause, row.material, row.verdict))).casefold()
        return all(word in texts for word in self.text.casefold().split())


class IncidentLog:
    def __init__(self) -> None:
        self.open: dict[str, Incident] = {}
        self.closed: dict[str, Incident] = {}
        self.withdrawals: dict[str, Notice] = {}  # apart from the incidents, since either may be read first

    def get(self, name: str) -> Incident | None:
        return self.open.get(name) or self.closed.get(name)

    def take(self, event: IncidentEvent, published_s: float) -> Incident:
        incident = self.get(event.incident) or Incident(published_s)
        incident.take(event)
        incident.summary.withdrawn = event.incident in self.withdrawals
        if incident.summary.closed:
            self.open.pop(event.incident, None)
            remember(self.closed, event.incident, incident, CLOSED_KEPT)
        else:
            self.closed.pop(event.incident, None)
            self.open[event.incident] = incident
        return incident

    def take_withdrawal(self, notice: Notice) -> None:
        name = str(notice.details.get("incident"))
        remember(self.withdrawals, name, notice, CLOSED_KEPT)
        if incident := self.get(name):
            incident.summary.withdrawn = True

    def by_urgency(self) -> list[Summary]:
        """Open incidents: alarms first, and of those the ones that nobody has seen, the newest on top."""
        rows = [incident.summary for incident in self.open.values()]
        return sorted(rows, key=lambda row: (row.level != "alarm", row.status != "unacknowledged", -_raised_s(row)))

    def search(self, search: Search) -> list[Summary]:
        rows = (incident.summary for incident in (self.closed | self.open).values())
        return sorted(filter(search.matches, rows), key=_raised_s, reverse=True)


def _raised_s(row: Summary) -> float:
    return row.raised.timestamp()


def _summarize(events: list[IncidentEvent]) -> Summary:
    last = events[-1]
    newest = {event.change: event for event in events}
    closing = last if last.change == "closed" else None
    seen = newest.get("acknowledged") if last.acknowledged else None
    findings = [event for event in events if event.change in ("raised", "escalated", "updated")]
    announcements = [event.id for event in events if event.change in ANNOUNCING]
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
        closed_by=closing.by if closing else None,
        verdict=last.verdict,
        cause=last.cause,
        withdrawn=False,
        reason=(findings or events)[-1].reason,
        material=last.material,
        material_confidence=last.material_confidence,
        subsided=last.subsided,
        floor=last.floor,
        late=last.late,
        maintenance=last.maintenance,
        announcement=announcements[-1] if announcements else last.incident,
    )
