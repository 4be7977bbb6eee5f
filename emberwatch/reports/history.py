"""What reports are made from: a site's events, each once, and the spans of time that they mark out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import NamedTuple

from schemas.events import EVERY_SITE, Event, Fault, IncidentEvent, Notice, Reject
from schemas.risk import RiskGrade
from schemas.walk_tests import WalkTest, WalkTestLog
from streams.closings import Closings


class Standing(NamedTuple):
    """A fault, from when it was raised until it was cleared."""

    fault: Fault
    start_s: float
    end_s: float
    cleared: bool


class Maintenance(NamedTuple):
    room: str
    by: str | None
    start_s: float
    end_s: float


class Watched(NamedTuple):
    """A node, for as long as it belonged to the site."""

    node: str
    room: str
    start_s: float
    end_s: float


@dataclass
class History:
    """One site's past, until `end_s`."""

    site: str
    end_s: float = 0.0
    incidents: dict[str, list[IncidentEvent]] = field(default_factory=lambda: defaultdict(list))
    faults: list[Standing] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    grades: list[RiskGrade] = field(default_factory=list)
    nodes: list[Watched] = field(default_factory=list)

    def add(self, events: Iterable[Event], end_s: float) -> None:
        """Take in one recording, or all that the topics hold. Faults that still stand are counted to its end."""
        self.end_s, raised, cleared = max(self.end_s, end_s), {}, {}
        own = (event for event in events if not isinstance(event, Reject) and event.site in (self.site, EVERY_SITE))
        for event in _once(own):
            match event:
                case IncidentEvent():
                    self.incidents[event.incident].append(event)
                case Fault(change="raised"):
                    raised[event.fault] = event
                case Fault():
                    cleared[event.fault] = event.time.timestamp()
                case Notice():
                    self.notices.append(event)
                case RiskGrade():
                    self.grades.append(event)
        for name, fault in raised.items():
            start_s = fault.time.timestamp()
            self.faults.append(Standing(fault, start_s, max(start_s, cleared.get(name, end_s)), name in cleared))

    def watch(self, room_of: dict[str, str], starts_s: dict[str, float], end_s: float) -> None:
        """Count these nodes, and those that only events name, from their start or joining to their retirement."""
        began_s = min(self._began_s(), *starts_s.values(), end_s)
        named: dict[str, str] = {}
        for event in (events[-1] for events in self.incidents.values()):
            named |= dict.fromkeys(event.nodes, event.room)
        for it in self.faults:
            room = it.fault.rooms[0] if len(it.fault.rooms) == 1 else ""
            named |= {node: room or named.get(node, "") for node in it.fault.nodes}
        known, changes = {it.node for it in self.nodes}, self._comings_and_goings()
        for node, room in ({node: room for node, room in named.items() if node not in known} | room_of).items():
            own = sorted(it for it in changes.get(node, ()) if starts_s.get(node, -inf) <= it[0] <= end_s)
            is_there, since_s = node in starts_s or not (own and own[0][1]), starts_s.get(node, began_s)
            for time_s, joins in own:
                if joins != is_there:
                    self.nodes += [Watched(node, room, since_s, time_s)] * is_there
                    is_there, since_s = joins, time_s
            if is_there or (node in room_of and node not in starts_s):  # the latter is back, with no notice yet
                self.nodes.append(Watched(node, room, since_s, end_s))

    def outages(self) -> list[tuple[float, float]]:
        """When the service did not judge readings as they came."""
        return [(it.time.timestamp(), it.until.timestamp()) for it in self.notices if it.kind == "outage" and it.until]

    def maintenance(self) -> list[Maintenance]:
        """A later command moves the end of what is going on, also to the present."""
        found: list[Maintenance] = []
        place_of: dict[str, int] = {}
        for notice in self.notices:
            if notice.command == "maintenance" and notice.applied:
                now_s, until_s = notice.time.timestamp(), (notice.until or notice.time).timestamp()
                for room in notice.rooms or filter(None, [notice.room]):
                    if room in place_of and found[place_of[room]].end_s >= now_s:
                        found[place_of[room]] = found[place_of[room]]._replace(end_s=until_s)
                    elif until_s > now_s:
                        place_of[room] = len(found)
                        found.append(Maintenance(room, notice.by, now_s, until_s))
        return found

    def walk_tests(self) -> list[WalkTest]:
        log = WalkTestLog()
        for notice in self.notices:
            log.take(notice)
        return list(log.tests.values())

    def _comings_and_goings(self) -> dict[str, list[tuple[float, bool]]]:
        """By node: each time, and whether it joined then or was retired."""
        changes = defaultdict(list)
        for notice in self.notices:
            if notice.command == "retire" and notice.applied:
                for node in notice.details.get("nodes", [notice.node]):
                    changes[node].append((notice.time.timestamp(), False))
            for node, time in notice.details.get("joined", {}).items():
                changes[node].append((datetime.fromisoformat(time).timestamp(), True))
        return changes

    def _began_s(self) -> float:
        firsts = [events[0] for events in self.incidents.values()], self.notices, self.grades
        times_s = [event.time.timestamp() for events in firsts for event in events if event.site == self.site]
        return min([*times_s, *(it.start_s for it in self.faults if it.fault.site == self.site)], default=inf)


def _once(events: Iterable[Event]) -> Iterable[Event]:
    """Delivery is at least once, and a repeat may come after later changes."""
    firsts: dict[str, Event] = {}
    for event in events:
        firsts.setdefault(event.id, event)
    return filter(Closings().admit, firsts.values())
