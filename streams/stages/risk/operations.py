"""What a manager can act on: how well the site was watched through the day, and what kept it busy."""

import math
from itertools import islice

import msgspec

from schemas.config.sites import Site
from schemas.events import Fault, IncidentEvent, onset_of
from schemas.frames import NodeChange
from schemas.risk import Operations, RoomWarnings

_MOST_WARNED, _MOST_ROOMS = 5, 2000
_FIRST_NODES_WITHIN_S = 3600.0  # a node that comes later has joined the site
_JOINED_TOLD_AFTER_S, _MOST_JOINED = 900.0, 1000  # in one notice


class Tally(msgspec.Struct):
    counted_to_s: float = 0.0
    began_s: float = 0.0  # when the site last got its first node
    watched_s: float = 0.0  # of this day
    tested_s: dict[str, float] = {}  # of every indoor node: when it last passed a walk test, or else was first known
    room_of: dict[str, str] = {}  # of those that have been heard
    faults: dict[str, list[str]] = {}  # those that are open; a tally stored without `silent` has its nodes here
    silent: set[str] = set()  # indoor nodes
    empty_rooms: dict[str, list[str]] = {}  # by the fault that says that they have no node
    maintenance_until_s: dict[str, float] = {}  # of every room that has been in maintenance this day
    warnings: int = 0
    alarms: int = 0
    warnings_by_room: dict[str, int] = {}
    joined_s: dict[str, float] = {}  # of nodes that no notice has named yet, the oldest first


class OperationsCounter:
    """Keeps a site's tally. It is told of everything in order of time."""

    def __init__(self, tally: Tally, settings: Site, test_every_s: float) -> None:
        self._tally, self._settings, self._test_every_s = tally, settings, test_every_s
        self._outdoor = settings.outdoor_nodes
        self._silent = tally.silent
        self._silent.update(node for nodes in tally.faults.values() for node in nodes)
        tally.faults = {fault: [] for fault in tally.faults}
        for node in self._outdoor:
            self._forget(node)

    def join(self, now_s: float, node: str, room: str) -> None:
        self._count(now_s)
        self._know(now_s, node)
        self._tally.room_of.setdefault(node, room)

    def joined_due_s(self) -> float:
        return next(iter(self._tally.joined_s.values()), math.inf) + _JOINED_TOLD_AFTER_S

    def take_joined(self) -> dict[str, float]:
        taken = dict(islice(self._tally.joined_s.items(), _MOST_JOINED))
        self._tally.joined_s = dict(islice(self._tally.joined_s.items(), _MOST_JOINED, None))
        return taken

    def remove(self, now_s: float, nodes: list[str]) -> None:
        self._count(now_s)
        for node in nodes:
            self._forget(node)

    def fault(self, fault: Fault) -> None:
        self._tally.faults.pop(fault.fault, None)
        self._tally.empty_rooms.pop(fault.fault, None)
        if fault.change == "raised":
            self._tally.faults[fault.fault] = []
            if fault.kind == "unwatched-room":
                self._tally.empty_rooms[fault.fault] = fault.rooms

    def change(self, now_s: float, change: NodeChange) -> None:
        self._count(now_s)
        if change.change == "heard":
            self._silent.difference_update(change.nodes)
        elif change.change == "silent":
            for node in [node for node in change.nodes if node not in self._outdoor]:
                self._know(now_s, node)  # a listed node may never have been heard
                self._silent.add(node)

    def maintain(self, rooms: list[str], until_s: float) -> None:
        self._tally.maintenance_until_s |= dict.fromkeys(rooms, until_s)

    def pass_test(self, now_s: float, node: str) -> None:
        if node in self._tally.tested_s:
            self._tally.tested_s[node] = now_s

    def incident(self, event: IncidentEvent) -> None:
        tally = self._tally
        if onset_of(event) == "alarm":
            tally.alarms += 1
            return
        tally.warnings += 1
        if event.room in tally.warnings_by_room or len(tally.warnings_by_room) < _MOST_ROOMS:
            tally.warnings_by_room[event.room] = tally.warnings_by_room.get(event.room, 0) + 1

    def measures(self, now_s: float) -> dict[str, float]:
        """The day so far, under the names of the rules. Nothing for a site that has no nodes."""
        tally, listed = self._tally, self._settings.node
        if not tally.tested_s:
            return {}
        room_of = {node: listed(node).room or tally.room_of.get(node, node) for node in tally.tested_s}
        watched = {room for node, room in room_of.items() if node not in self._silent}
        return {
            "unwatched_rooms": len(set(room_of.values()).union(*tally.empty_rooms.values()) - watched),
            "open_faults": len(tally.faults),
            "alarms": tally.alarms,
            "warnings": tally.warnings,
            "repeated_warnings": max(tally.warnings_by_room.values(), default=0),
            "rooms_in_maintenance": len(tally.maintenance_until_s),
            "overdue_tests": sum(now_s - tested_s > self._test_every_s for tested_s in tally.tested_s.values()),
        }

    def end_day(self, start_s: float, end_s: float) -> tuple[Operations, dict[str, float]]:
        """The day's operations, and its measures for the rules."""
        self._count(end_s)
        tally, measures = self._tally, self.measures(end_s)
        if measures:  # the hours before a new site's first reading are not held against it
            measures["watched_share"] = _share(tally.watched_s, end_s - max(start_s, tally.began_s))
        most_warned = sorted(tally.warnings_by_room.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_WARNED]
        operations = Operations(
            watched_share=_share(tally.watched_s, end_s - start_s),
            open_faults=len(tally.faults),
            rooms_in_maintenance=sorted(tally.maintenance_until_s)[:_MOST_ROOMS],
            warnings=tally.warnings,
            alarms=tally.alarms,
            most_warned_rooms=[RoomWarnings(room, warnings) for room, warnings in most_warned],
            unwatched_rooms=int(measures.get("unwatched_rooms", 0)),
            overdue_tests=int(measures.get("overdue_tests", 0)),
        )
        tally.watched_s, tally.warnings, tally.alarms, tally.warnings_by_room = 0.0, 0, 0, {}
        tally.maintenance_until_s = {room: until for room, until in tally.maintenance_until_s.items() if until > end_s}
        return operations, measures

    def _know(self, now_s: float, node: str) -> None:
        if not self._tally.tested_s:
            self._tally.began_s = now_s
        if node not in self._tally.tested_s and now_s - self._tally.began_s > _FIRST_NODES_WITHIN_S:
            self._tally.joined_s.setdefault(node, now_s)
        self._tally.tested_s.setdefault(node, now_s)

    def _forget(self, node: str) -> None:
        self._tally.tested_s.pop(node, None)
        self._tally.room_of.pop(node, None)
        self._tally.joined_s.pop(node, None)
        self._silent.discard(node)

    def _count(self, now_s: float) -> None:
        tally = self._tally
        if now_s > tally.counted_to_s:
            watching = max(len(tally.tested_s) - len(self._silent), 0) / max(len(tally.tested_s), 1)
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


def _share(part_s: float, whole_s: float) -> float:
    return round(min(part_s / whole_s, 1), 4) if whole_s > 0 else 1.0
