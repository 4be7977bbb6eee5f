"""One site as the console knows it: its nodes, the state of its rooms, its faults and its grades."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from emberwatch.console.incidents import Summary
from emberwatch.console.signals import Signals
from schemas.config.sites import Site
from schemas.events import BLINDING, Fault, Notice
from schemas.frames import Beliefs
from schemas.packing import Array
from schemas.risk import RiskGrade

RoomState = Literal["alarm", "warning", "blind", "fault", "maintenance", "unknown", "normal"]
ROOM_STATES: tuple[RoomState, ...] = get_args(RoomState)  # the most urgent first
DAYS_KEPT = 60


class SiteView:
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
        self._sorted_rooms: list[str] | None = None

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

    def take_fault(self, fault: Fault) -> None:
        if fault.change == "raised":
            self.faults[fault.fault] = fault
        else:
            self.faults.pop(fault.fault, None)

    def take_notice(self, notice: Notice) -> None:
        if notice.room and notice.kind == "maintenance-ended":
            self.maintenance.pop(notice.room, None)
        elif notice.room and notice.applied and notice.command == "maintenance":
            if notice.until and notice.until > notice.time:
                self.maintenance[notice.room] = notice
            else:
                self.maintenance.pop(notice.room, None)
        elif notice.node and notice.applied and notice.command == "retire":
            self._retired_s[notice.node] = notice.time.timestamp()
            slot = self.slot(notice.node)
            if self._signals.heard_s[slot] <= self._retired_s[notice.node]:
                self._signals.latest[slot] = np.nan
                self._move(notice.node, None)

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

    def exceptions(self, incidents: Iterable[Summary]) -> dict[str, RoomState]:
        """The rooms that are not simply normal, each in the most urgent of its states."""
        configured = {*self.settings.rooms, *(node.room for node in self.settings.nodes.values() if node.room)}
        states: dict[str, RoomState] = {room: "unknown" for room in configured if room not in self.nodes_in}
        states |= dict.fromkeys(self.maintenance, "maintenance")
        lost = {node for fault in self.faults.values() if fault.kind in BLINDING for node in nodes_of(fault)}
        for room in {room for fault in self.faults.values() for room in self.rooms_of(fault)}:
            states[room] = "blind" if lost and lost.issuperset(self.nodes_in.get(room, ())) else "fault"
        if any(fault.kind == "quiet-site" for fault in self.faults.values()):
            states |= dict.fromkeys(self.nodes_in, "blind")
        for incident in sorted(incidents, key=lambda row: row.level == "alarm"):
            states[incident.room] = incident.level
        return states

    def rooms_of(self, fault: Fault) -> Iterable[str]:
        if fault.kind in ("model-failed", "stage-failed", "quiet-site") and not fault.rooms:
            return self.nodes_in
        return fault.rooms or filter(None, [fault.room])

    def _move(self, node: str, room: str | None) -> None:
        if (old := self.room_of.pop(node, None)) is not None:
            self.nodes_in[old].discard(node)
            if not self.nodes_in[old]:
                del self.nodes_in[old]
        if room is not None:
            self.room_of[node] = room
            self.nodes_in.setdefault(room, set()).add(node)
        self._sorted_rooms = None


def nodes_of(fault: Fault) -> Iterable[str]:
    return fault.nodes or filter(None, [fault.node])


def natural_order(name: str) -> str:
    """
    >>> sorted(["Shop 10", "shop 9"], key=natural_order)
    ['shop 9', 'Shop 10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
