"""Rooms that should have a node and have none: configured but never heard of, or left by their last one."""

import math
from collections import Counter
from difflib import get_close_matches

import msgspec
import numpy as np

from schemas.config.sites import Site
from schemas.events import Fault
from schemas.frames import Observed
from schemas.names import quoted
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.coverage import Move
from streams.stages.features.nodes import Nodes

PATIENCE_S = 900.0  # for a configured room's first reading
REGROUP_AFTER_S = 60.0  # a fault of many rooms is replaced at most this often as they come back
MANY = 10  # more rooms than this share one fault
HINTS = 5
_EMPTY = "room\0"  # begins the subjects of these faults


class RoomState(msgspec.Struct):
    vacated: set[str] = set()
    retired: set[str] = set()  # configured, but known to have no node
    due_s: float = math.inf


class UnwatchedRooms:
    """Keeps every such room under an `unwatched-room` fault until a node reports from it or it is retired."""

    def __init__(self, nodes: Nodes, faults: OpenFaults, state: RoomState, site: Site) -> None:
        self._nodes, self._faults, self._state, self._configured = nodes, faults, state, site.rooms.keys()
        state.retired &= self._configured
        listed = {settings.room or node for node, settings in site.nodes.items()}  # these are missed as silent nodes
        self._expected = self._configured - listed
        self._empty = (state.vacated | (self._expected - state.retired)) - set(nodes.room_of.values())
        named = ((subject, fault) for subject, fault in faults.by_subject.items() if subject.startswith(_EMPTY))
        self._subject_of = {room: subject for subject, fault in named for room in fault.rooms}
        self._unplanned = self._empty != self._subject_of.keys() and state.due_s == math.inf

    def __contains__(self, room: str) -> bool:
        return room in self._empty

    def follow(self, observed: Observed, moves: list[Move]) -> None:
        if self._unplanned and len(observed):
            self._state.due_s, self._unplanned = float(observed.arrival_s[0]) + PATIENCE_S, False
        if any(left in self._expected for _, _, left, _ in moves):
            self._follow_moves(observed, moves)
        elif self._empty and not self._empty.isdisjoint(observed.rooms):
            places, rows = np.unique(observed.node, return_index=True)
            for row, place in sorted(zip(rows.tolist(), places.tolist(), strict=True)):
                self._hear(observed, row, observed.rooms[place])
        self._pass_time(observed, observed.watermark_s)

    def vacate(self, rooms: list[str], now_s: float) -> list[Fault]:
        self._state.vacated.update(rooms)
        self._empty.update(rooms)
        return self._raise(rooms, now_s)

    def retire(self, rooms: list[str], now_s: float) -> list[Fault]:
        """Stop expecting a node in these."""
        self._state.retired.update(self._configured & rooms)
        return [fault for room in rooms for fault in self._fill(room, now_s, f"Room {room} is retired")]

    def _hear(self, observed: Observed, row: int, room: str) -> None:
        if room in self._empty:
            now_s = float(observed.arrival_s[row])
            self._pass_time(observed, min(now_s, observed.watermark_s))
            observed.faults += findings(row, now_s, self._fill(room, now_s, f"A node reports from room {room}"))

    def _follow_moves(self, observed: Observed, moves: list[Move]) -> None:
        """A configured room whose last node now names another, as after a renaming, is missed as a new one is."""
        counts = Counter(self._nodes.room_of.values())
        counts.update(left for _, _, left, _ in moves)
        counts.subtract(room for *_, room in moves)
        for row, _, left, room in moves:
            self._hear(observed, row, room)
            counts.update({left: -1, room: 1})
            if not counts[left] and left in self._expected and left not in self._state.retired:
                now_s = float(observed.arrival_s[row])
                self._pass_time(observed, min(now_s, observed.watermark_s))
                self._empty.add(left)
                self._state.due_s = min(self._state.due_s, now_s + PATIENCE_S)

    def _fill(self, room: str, now_s: float, reason: str) -> list[Fault]:
        self._empty.discard(room)
        self._state.vacated.discard(room)
        if (subject := self._subject_of.get(room)) is None:
            return []
        if any(other in self._empty for other in self._faults.by_subject[subject].rooms):
            self._state.due_s = min(self._state.due_s, now_s + REGROUP_AFTER_S)
            return []
        return self._clear(subject, now_s, reason)

    def _pass_time(self, observed: Observed, now_s: float) -> None:
        if (due_s := self._state.due_s) >= now_s:
            return
        self._state.due_s = math.inf
        outdated = {subject for room, subject in self._subject_of.items() if room not in self._empty}
        cleared = [f for subject in sorted(outdated) for f in self._clear(subject, due_s, "Its rooms have changed")]
        raised = self._raise(sorted(self._empty - self._subject_of.keys()), due_s)
        observed.faults += findings(int(observed.arrival_s.searchsorted(due_s, "right")), due_s, raised + cleared)

    def _clear(self, subject: str, now_s: float, reason: str) -> list[Fault]:
        for room in self._faults.by_subject[subject].rooms:
            if self._subject_of.get(room) == subject:
                del self._subject_of[room]
        return self._faults.clear(subject, now_s, reason)

    def _raise(self, rooms: list[str], now_s: float) -> list[Fault]:
        raised = []
        for group in [rooms] if len(rooms) > MANY else [[room] for room in rooms]:
            subject, room = f"{_EMPTY}{now_s}\0{group[0]}", group[0] if len(group) == 1 else None
            self._subject_of |= dict.fromkeys(group, subject)
            raised += self._faults.raise_fault(
                subject, "unwatched-room", now_s, self._reason(group), room=room, rooms=group
            )
        return raised

    def _reason(self, rooms: list[str]) -> str:
        unheard = [room for room in rooms if room not in self._state.vacated][:HINTS]
        others = set(self._nodes.room_of.values()) - self._configured if unheard else set()
        folded = {other.casefold(): other for other in sorted(others)}
        hints = [
            f"; readings come from {folded[near]!r}, which does not get the settings of {room!r}"
            for room in unheard
            for near in get_close_matches(room.casefold(), folded, n=1)
        ]
        if len(rooms) > 1:
            return f"{len(rooms)} rooms have no node and are not watched: {quoted(rooms, HINTS)}{''.join(hints)}"
        why = "it is in the configuration, but no reading names it" if unheard else "its last node was retired"
        return f"Room {rooms[0]} is not watched: {why}{''.join(hints)}"
