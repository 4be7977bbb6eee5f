"""One site as the console knows it: its nodes, the state of its rooms, its faults and its grades."""

import datetime as dt
import re
from collections.abc import Collection, Iterable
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

RoomState = Literal["alarm", "warning", "blind", "fault", "test", "maintenance", "unknown", "normal"]
ROOM_STATES: tuple[RoomState, ...] = get_args(RoomState)  # the most urgent first
DAYS_KEPT = 60
PRESENT_S = 60  # a value this much older than a room's newest is not one of its present values


class SiteView:
    """A room is normal only while a node of its own is heard."""

    def __init__(self, settings: Site, signals: Signals) -> None:
        self.settings = settings
        self.faults: dict[str, Fault] = {}
        self.maintenance: dict[str, Notice] = {}
        self.grades: dict[dt.date, RiskGrade] = {}
        self.room_of: dict[str, str] = {}
        self.nodes_in: dict[str, set[str]] = {}
        self._signals = signals
        self._slot_of: dict[str, int] = {}
        self._retired_s: dict[str, float] = {}
        self._emptied: set[str] = set()  # rooms whose last node was retired
        self._unheard_since_s: dict[
            str, float
        ] = {}  # nodes that were lost together, and have not each been heard since
        self._sorted_rooms: list[str] | None = None
        self._faulty: dict[str, RoomState] | None = None
        self._configured = {*settings.rooms, *(node.room for node in settings.nodes.values() if node.room)}

    def slot(self, node: str) -> int:
        if node not in self._slot_of:
            self._slot_of[node] = self._signals.new_slot()
        return self._slot_of[node]

    def take_beliefs(self, beliefs: Beliefs) -> None:
        if list(map(self.room_of.get, beliefs.nodes)) != beliefs.rooms:
            for node, room in zip(beliefs.nodes, beliefs.rooms, strict=True):
                self.slot(node)
                if self.room_of.get(node) != room and beliefs.watermark_s > self._retired_s.get(node, -1.0):
                    self._move(node, room)
        slots: Array = np.fromiter(map(self._slot_of.__getitem__, beliefs.nodes), np.int32, len(beliefs.nodes))
        self._signals.take(beliefs, slots[beliefs.node])
        for node in self._unheard_since_s.keys() & beliefs.nodes if self._unheard_since_s else ():
            if beliefs.watermark_s > self._unheard_since_s[node]:
                del self._unheard_since_s[node]
                self._faulty = None

    def take_fault(self, fault: Fault) -> None:
        self._faulty = None
        if fault.change == "raised":
            self.faults[fault.fault] = fault
        elif (raised := self.faults.pop(fault.fault, None)) and raised.kind in BLINDING and len(raised.nodes) > 1:
            self.await_nodes(raised.nodes, raised.time.timestamp())  # one node's return says nothing of the others

    def await_nodes(self, nodes: Iterable[str], since_s: float) -> None:
        """Count nodes as silent until they are heard after a time."""
        heard_s, slot_of = self._signals.heard_s, self._slot_of
        unheard = (node for node in nodes if node not in slot_of or heard_s[slot_of[node]] <= since_s)
        self._unheard_since_s |= dict.fromkeys(unheard, since_s)
        self._faulty = None

    def take_notice(self, notice: Notice) -> None:
        rooms = [notice.room] if notice.room else notice.details.get("rooms", [])
        if notice.kind == "maintenance-ended" or (notice.applied and notice.command == "maintenance"):
            for room in rooms:
                if notice.kind == "command" and notice.until and notice.until > notice.time:
                    self.maintenance[room] = notice
                else:
                    self.maintenance.pop(room, None)
        elif notice.applied and notice.command == "retire":
            self._emptied.update(notice.details.get("rooms", []))
            for node in [notice.node] if notice.node else notice.details.get("nodes", []):
                self._retire(node, notice.time.timestamp())
        elif notice.applied and notice.command == "reset":
            self._emptied.difference_update(rooms)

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

    def silent_nodes(self) -> set[str]:
        blinding = (fault for fault in self.faults.values() if fault.kind in BLINDING)
        return {node for fault in blinding for node in nodes_of(fault)}.union(self._unheard_since_s)

    def exceptions(self, incidents: Iterable[Summary]) -> dict[str, RoomState]:
        """The rooms that are not simply normal, each in the most urgent of its states."""
        incidents = sorted(incidents, key=lambda row: row.level == "alarm")
        states: dict[str, RoomState] = dict.fromkeys(self.maintenance, "maintenance")
        states |= {incident.room: "test" for incident in incidents if incident.test}
        states |= {room: "unknown" for room in (*self._configured, *states) if room not in self.nodes_in}
        states |= self._faulty_rooms()
        states |= {room: "blind" for room in self._emptied if room not in self.nodes_in}
        return states | {incident.room: incident.level for incident in incidents if not incident.test}

    def present(self, room: str) -> dict[str, Measurement]:
        """By channel, the highest of the latest values of a room's nodes, with the time at which it came."""
        nodes = list(self.nodes_in.get(room, ()))
        slots = [self._slot_of[node] for node in nodes]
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
        gone = leaving | self.silent_nodes()
        return sorted((room for room in rooms if room and gone >= self.nodes_in.get(room, set())), key=natural_order)

    def rooms_of(self, fault: Fault) -> Iterable[str]:
        if fault.kind in ("model-failed", "stage-failed", "quiet-site") and not fault.rooms:
            return self.nodes_in
        return fault.rooms or filter(None, [fault.room])

    def _faulty_rooms(self) -> dict[str, RoomState]:
        if self._faulty is None:
            silent = self.silent_nodes()
            rooms = {room for fault in self.faults.values() for room in self.rooms_of(fault)}
            rooms.update(self.room_of[node] for node in self._unheard_since_s if node in self.room_of)
            nothing = any(fault.kind == "quiet-site" and not fault.nodes for fault in self.faults.values())
            self._faulty = {
                room: "blind" if nothing or (silent and silent >= self.nodes_in.get(room, set())) else "fault"
                for room in rooms
            }
        return self._faulty

    def _retire(self, node: str, time_s: float) -> None:
        self._retired_s[node] = time_s
        slot = self.slot(node)
        if self._signals.heard_s[slot] <= time_s:
            self._signals.latest[slot] = np.nan
            self._unheard_since_s.pop(node, None)
            room = self.room_of.get(node) or self.settings.node(node).room
            self._move(node, None)
            if room and room not in self.nodes_in:
                self._emptied.add(room)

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


def natural_order(name: str) -> str:
    """
    >>> sorted(["Shop 10", "shop 9"], key=natural_order)
    ['shop 9', 'Shop 10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
