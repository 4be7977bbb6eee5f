"""One site as the console knows it: its nodes, the state of its rooms, its faults and its grades."""

import datetime as dt
import re
from collections import OrderedDict
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from emberwatch.console.incidents import Summary
from emberwatch.console.signals import Signals
from schemas.channels import CHANNELS
from schemas.config.sites import Site
from schemas.events import BLINDING, Fault, Measurement, Notice, instant
from schemas.frames import Beliefs
from schemas.packing import Array
from schemas.risk import RiskGrade
from schemas.walk_tests import WalkTest, WalkTestLog
from streams.bounded import remember

RoomState = Literal["alarm", "warning", "blind", "fault", "test", "maintenance", "unknown", "normal"]
ROOM_STATES: tuple[RoomState, ...] = get_args(RoomState)  # the most urgent first
DAYS_KEPT = 60
WALK_TESTS_KEPT = 200
RETIRED_KEPT = 100_000
PRESENT_S = 60  # a value this much older than a room's newest is not one of its present values


class SiteView:
    """A room is normal only while a node of its own is heard."""

    def __init__(self, settings: Site, signals: Signals) -> None:
        self.settings = settings
        self.faults: dict[str, Fault] = {}
        self.maintenance: dict[str, Notice] = {}
        self.walk_tests = WalkTestLog()
        self.site_wide: dict[str, Notice] = {}  # by signal: rises that many rooms show at once
        self.inspections: dict[str, Notice] = {}  # by room
        self.grades: dict[dt.date, RiskGrade] = {}
        self.room_of: dict[str, str] = {}
        self.nodes_in: dict[str, set[str]] = {}
        self._signals = signals
        self.slot_of: dict[str, int] = {}
        self._retired_s: OrderedDict[str, float] = OrderedDict()  # so that an older frame does not bring one back
        self._silent_since_s: dict[str, float] = {}
        self._sorted_rooms: list[str] | None = None
        self._faulty: dict[str, RoomState] | None = None
        self._configured = {*settings.rooms, *(node.room for node in settings.nodes.values() if node.room)}

    def slot(self, node: str) -> int:
        if node not in self.slot_of:
            self.slot_of[node] = self._signals.new_slot()
        return self.slot_of[node]

    def forget_events(self) -> None:
        self.faults, self.maintenance, self.site_wide, self.walk_tests = {}, {}, {}, WalkTestLog()
        self._faulty = None

    def take_beliefs(self, beliefs: Beliefs) -> None:
        if len(beliefs):
            self._take_rows(beliefs)
        if beliefs.silent:
            self.await_nodes(beliefs.silent, beliefs.watermark_s)
        if beliefs.forgotten:
            self.retire(beliefs.forgotten, beliefs.watermark_s)

    def take_fault(self, fault: Fault) -> None:
        """A fault that clears makes no node heard: only a reading does."""
        self._faulty = None
        if fault.change == "cleared":
            self.faults.pop(fault.fault, None)
            for node in set(nodes_of(fault)).difference(self.room_of):
                self._silent_since_s.pop(node, None)
        else:
            self.faults[fault.fault] = fault
            if fault.kind in (*BLINDING, "unreliable-link"):
                self.await_nodes(nodes_of(fault), fault.time.timestamp())

    def await_nodes(self, nodes: Iterable[str], since_s: float) -> None:
        """Count nodes as silent until they are heard after a time."""
        heard_s, slot_of = self._signals.heard_s, self.slot_of
        unheard = (node for node in nodes if node not in slot_of or heard_s[slot_of[node]] <= since_s)
        self._silent_since_s |= dict.fromkeys(unheard, since_s)
        self._faulty = None

    def take_notice(self, notice: Notice) -> None:
        rooms = notice.rooms or ([notice.room] if notice.room else [])
        self.walk_tests.take(notice)
        if len(self.walk_tests.tests) > WALK_TESTS_KEPT:
            self.walk_tests.tests.pop(
                next((test.id for test in self.walk_tests.tests.values() if test.ended), ""), None
            )
        if notice.kind == "maintenance-ended" or (notice.applied and notice.command == "maintenance"):
            for room in rooms:
                if notice.kind == "command" and notice.until and notice.until > notice.time:
                    self.maintenance[room] = notice
                else:
                    self.maintenance.pop(room, None)
        elif notice.applied and notice.command == "retire":
            self.retire([notice.node] if notice.node else notice.details.get("nodes", []), notice.time.timestamp())
        elif notice.applied and notice.command == "reset":
            self.inspections.pop(notice.room or "", None)
        elif notice.command == "inspect" and notice.room:
            self.inspections[notice.room] = notice
        elif notice.kind == "site-wide":
            self.site_wide[str(notice.details.get("signal"))] = notice

    def take_grade(self, grade: RiskGrade) -> None:
        standing = self.grades.get(grade.date)
        if standing is None or grade.revision >= standing.revision:
            self.grades[grade.date] = grade
        if len(self.grades) > DAYS_KEPT:
            del self.grades[min(self.grades)]

    def heard_rooms(self) -> list[str]:
        if self._sorted_rooms is None:
            self._sorted_rooms = sorted(self.nodes_in, key=natural_order)
        return self._sorted_rooms

    def running_tests(self) -> list[WalkTest]:
        return [test for test in self.walk_tests.tests.values() if not test.ended]

    def silent_nodes(self) -> set[str]:
        lone = (nodes_of(fault) for fault in self.faults.values() if fault.kind == "silent-node")
        return {nodes[0] for nodes in lone if len(nodes) == 1}.union(self._silent_since_s)

    def exceptions(self, incidents: Iterable[Summary]) -> dict[str, RoomState]:
        """The rooms that are not simply normal, each in the most urgent of its states."""
        incidents = sorted(incidents, key=lambda row: row.level == "alarm")
        states: dict[str, RoomState] = dict.fromkeys(self.maintenance, "maintenance")
        states |= {room: "test" for test in self.running_tests() for room in test.rooms}
        states |= {incident.room: "test" for incident in incidents if incident.test}
        states |= {room: "unknown" for room in (*self._configured, *states) if room not in self.nodes_in}
        states |= self._faulty_rooms()
        return states | {incident.room: incident.level for incident in incidents if not incident.test}

    def present(self, room: str) -> dict[str, Measurement]:
        """By channel, the highest of the latest values of a room's nodes, with the time at which it came."""
        nodes = list(self.nodes_in.get(room, ()))
        slots = list(map(self.slot, nodes))
        values, times_s = self._signals.latest[slots], self._signals.latest_s[slots]
        known = np.isfinite(values)
        fresh = known & (times_s >= np.where(known, times_s, 0).max(axis=0, initial=0) - PRESENT_S)
        highest = np.where(fresh, values, -np.inf).argmax(axis=0) if nodes else []
        return {
            CHANNELS[at]: Measurement(round(float(values[row, at]), 3), instant(times_s[row, at]), nodes[row])
            for at, row in enumerate(highest)
            if known[row, at]
        }

    def left_unwatched(self, nodes: Collection[str]) -> list[str]:
        """The rooms that would have no node that reports, if these were retired."""
        leaving = set(nodes)
        rooms = {self.room_of.get(node) or self.settings.node(node).room for node in leaving}
        unplaced = {node for node in leaving if node not in self.room_of and not self.settings.node(node).room}
        for fault in self.faults.values() if unplaced else ():
            if not unplaced.isdisjoint(nodes_of(fault)):
                rooms.update(self.rooms_of(fault))
        gone = leaving | self._unseeing_nodes()
        return sorted((room for room in rooms if room and gone >= self.nodes_in.get(room, set())), key=natural_order)

    def rooms_of(self, fault: Fault) -> Iterable[str]:
        if fault.kind in ("model-failed", "stage-failed", "quiet-site") and not fault.rooms:
            return self.nodes_in
        return fault.rooms or filter(None, [fault.room])

    def _take_rows(self, beliefs: Beliefs) -> None:
        if list(map(self.room_of.get, beliefs.nodes)) != beliefs.rooms:
            for node, room in zip(beliefs.nodes, beliefs.rooms, strict=True):
                if self.room_of.get(node) != room and beliefs.watermark_s > self._retired_s.get(node, -1.0):
                    self._move(node, room)
        slots: Array = np.fromiter(map(self.slot, beliefs.nodes), np.int32, len(beliefs.nodes))
        self._signals.take(beliefs, slots[beliefs.node])
        if self._silent_since_s:
            for node in map(beliefs.nodes.__getitem__, np.unique(beliefs.node).tolist()):
                if beliefs.watermark_s >= self._silent_since_s.get(node, np.inf):
                    del self._silent_since_s[node]
                    self._faulty = None

    def _unseeing_nodes(self) -> set[str]:
        unable = (nodes_of(fault) for fault in self.faults.values() if fault.kind == "no-fire-channel")
        return self.silent_nodes().union(*unable)

    def _faulty_rooms(self) -> dict[str, RoomState]:
        if self._faulty is None:
            unseeing = self._unseeing_nodes()
            rooms = {room for fault in self.faults.values() for room in self.rooms_of(fault)}
            rooms.update(self.room_of[node] for node in unseeing if node in self.room_of)
            nothing = any(fault.kind == "quiet-site" and not fault.nodes for fault in self.faults.values())
            faulty: dict[str, RoomState] = {
                room: "blind" if nothing or unseeing.issuperset(self.nodes_in.get(room, ())) else "fault"
                for room in rooms
            }
            self._faulty = faulty
        return self._faulty

    def retire(self, nodes: list[str], time_s: float) -> None:
        freed = []
        for node in nodes:
            remember(self._retired_s, node, time_s, RETIRED_KEPT)
            if node not in self.slot_of or self._signals.heard_s[self.slot_of[node]] <= time_s:
                self._silent_since_s.pop(node, None)
                self._move(node, None)
                freed += [self.slot_of.pop(node)] if node in self.slot_of else []
        self._signals.free(freed)

    def _move(self, node: str, room: str | None) -> None:
        if (old := self.room_of.pop(node, None)) is not None:
            self.nodes_in[old].discard(node)
            if not self.nodes_in[old]:
                del self.nodes_in[old]
        if room is not None:
            self.room_of[node] = room
            self.nodes_in.setdefault(room, set()).add(node)
        self._sorted_rooms = self._faulty = None


def nodes_of(fault: Fault) -> list[str]:
    return fault.nodes or ([fault.node] if fault.node else [])


@lru_cache(maxsize=50_000)  # every view sorts the same rooms, each second
def natural_order(name: str) -> str:
    """
    >>> sorted(["Shop 10", "shop 9"], key=natural_order)
    ['shop 9', 'Shop 10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
