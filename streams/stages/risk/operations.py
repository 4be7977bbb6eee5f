"""What a manager can act on: how well the site was watched through the day, and what kept it busy."""

from collections import Counter

import msgspec

from schemas.events import BLINDING, Fault, IncidentEvent, onset_of
from schemas.risk import Operations, RoomWarnings

_MOST_WARNED, _MOST_ROOMS = 5, 2000


class Tally(msgspec.Struct):
    counted_to_s: float = 0.0
    watched_s: float = 0.0  # of this day
    nodes: set[str] = set()  # indoors
    faults: dict[str, list[str]] = {}  # those that are open, each with the indoor nodes that it silences
    maintenance_until_s: dict[str, float] = {}  # of every room that has been in maintenance this day
    warnings: int = 0
    alarms: int = 0
    warnings_by_room: dict[str, int] = {}


class Overseer:
    """Keeps a tally. It is told of everything in order of time."""

    def __init__(self, tally: Tally, outdoor: set[str]) -> None:
        self._tally, self._outdoor = tally, outdoor
        tally.nodes -= outdoor
        self._silent = Counter(node for nodes in tally.faults.values() for node in nodes)

    def join(self, now_s: float, node: str) -> None:
        self._count(now_s)
        self._tally.nodes.add(node)

    def retire(self, now_s: float, node: str) -> None:
        self._count(now_s)
        self._tally.nodes.discard(node)

    def fault(self, now_s: float, fault: Fault) -> None:
        self._count(now_s)
        for node in self._tally.faults.pop(fault.fault, []):
            self._silent[node] -= 1
            if not self._silent[node]:
                del self._silent[node]
        if fault.change == "raised":
            silenced = [node for node in fault.nodes if node not in self._outdoor] if fault.kind in BLINDING else []
            self._tally.faults[fault.fault] = silenced
            self._tally.nodes.update(silenced)  # a listed node may never have been heard
            self._silent.update(silenced)

    def maintain(self, rooms: list[str], until_s: float) -> None:
        self._tally.maintenance_until_s |= dict.fromkeys(rooms, until_s)

    def incident(self, event: IncidentEvent) -> None:
        tally = self._tally
        if onset_of(event) == "alarm":
            tally.alarms += 1
            return
        tally.warnings += 1
        if event.room in tally.warnings_by_room or len(tally.warnings_by_room) < _MOST_ROOMS:
            tally.warnings_by_room[event.room] = tally.warnings_by_room.get(event.room, 0) + 1

    def end_day(self, start_s: float, end_s: float) -> Operations:
        self._count(end_s)
        tally = self._tally
        most_warned = sorted(tally.warnings_by_room.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_WARNED]
        operations = Operations(
            watched_share=round(min(tally.watched_s / max(end_s - start_s, 1), 1), 4),
            open_faults=len(tally.faults),
            rooms_in_maintenance=sorted(tally.maintenance_until_s)[:_MOST_ROOMS],
            warnings=tally.warnings,
            alarms=tally.alarms,
            most_warned_rooms=[RoomWarnings(room, warnings) for room, warnings in most_warned],
        )
        tally.watched_s, tally.warnings, tally.alarms, tally.warnings_by_room = 0.0, 0, 0, {}
        tally.maintenance_until_s = {room: until for room, until in tally.maintenance_until_s.items() if until > end_s}
        return operations

    def _count(self, now_s: float) -> None:
        tally = self._tally
        if now_s > tally.counted_to_s:
            watching = max(len(tally.nodes) - len(self._silent), 0) / max(len(tally.nodes), 1)
            tally.watched_s += (now_s - tally.counted_to_s) * watching
            tally.counted_to_s = now_s


def as_factors(operations: Operations) -> dict[str, float]:
    """Under the names by which a factor table can declare them."""
    return {
        "watched_share": operations.watched_share,
        "open_faults": operations.open_faults,
        "rooms_in_maintenance": len(operations.rooms_in_maintenance),
        "warnings": operations.warnings,
        "alarms": operations.alarms,
    }
