"""What reports are made from: a site's events, each once, and the spans of time that they mark out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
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
        """Count these nodes, and those that only events name, from their starts until they were retired."""
        began_s = min(self._began_s(), *starts_s.values(), end_s)
        named: dict[str, str] = {}
        retired_s: dict[str, float] = {}
        for event in (events[-1] for events in self.incidents.values()):
            named |= dict.fromkeys(event.nodes, event.room)
        for it in self.faults:
            room = it.fault.rooms[0] if len(it.fault.rooms) == 1 else ""
            named |= {node: room or named.get(node, "") for node in it.fault.nodes}
        for notice in self.notices:
            if notice.command == "retire" and notice.applied:
                retired_s |= dict.fromkeys(notice.details.get("nodes", [notice.node]), notice.time.timestamp())
        known = {it.node for it in self.nodes}
        for node, room in ({node: room for node, room in named.items() if node not in known} | room_of).items():
            is_back = node in room_of and node not in starts_s
            self.nodes.append(
                Watched(node, room, starts_s.get(node, began_s), end_s if is_back else retired_s.get(node, end_s))
            )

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

    def _began_s(self) -> float:
        firsts = [events[0] for events in self.incidents.values()], self.notices, self.grades
        times_s = [event.time.timestamp() for events in firsts for event in events]
        return min([*times_s, *(it.start_s for it in self.faults if it.fault.site == self.site)], default=inf)


def _once(events: Iterable[Event]) -> Iterable[Event]:
    """Delivery is at least once, and a repeat may come after later changes."""
    firsts: dict[str, Event] = {}
    for event in events:
        firsts.setdefault(event.id, event)
    return filter(Closings().admit, firsts.values())
