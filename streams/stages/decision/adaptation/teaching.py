"""How verdicts become lessons, and how people take them back."""

import math

import numpy as np
from msgspec.structs import replace

from models.adaptation import normal
from models.adaptation.lessons import Lesson
from schemas.commands import Close
from schemas.events import IncidentEvent
from schemas.frames import CALM
from schemas.times import DAY_S
from streams.stages.decision.adaptation import reports
from streams.stages.decision.adaptation.feedback import LessonStore, Pending, SignatureRange
from streams.stages.decision.state import DecisionState

LOOKS_AGAIN_S = 300.0  # whether a room with a pending verdict is calm


class Teaching:
    """A room is busy during an incident or a pending verdict: it then keeps signatures, not its normal."""

    def __init__(self, state: DecisionState, lessons: LessonStore) -> None:
        self._nodes, self._rooms, self._ledger, self._lessons = state.nodes, state.rooms, state.ledger, lessons
        self._pending, self._unjudged = state.learned.pending, state.learned.unjudged
        # Incidents may have come and gone while adaptation was off.
        for room in {*self._ledger.open, *(self._rooms.names[slot] for slot in np.flatnonzero(self._rooms["busy"]))}:
            if self._rooms["busy"][self._rooms.slot(room)] != self._is_busy(room):
                self._clear_range(room)
                self._mark(room)

    def follow(self, event: IncidentEvent) -> None:
        if pending := self._pending.get(event.room):
            pending.nodes = list(dict.fromkeys([*pending.nodes, *event.nodes]))
        if event.change == "closed" and not (event.verdict or event.by) and (shown := self._range(event.room)):
            self._unjudged[event.incident] = shown
            while (oldest := next(iter(self._unjudged))) not in self._ledger.unjudged:
                del self._unjudged[oldest]
            if pending and pending.lesson.verdict == "nuisance":  # it covers only what a person has seen
                self._lessons.add(self._pending.pop(event.room).lesson)
        self._mark(event.room)

    def take_verdict(self, closed: IncidentEvent, command: Close, now_s: float, was_open: bool) -> str:
        """Learn from a person's closing of an incident, and say what comes of it."""
        room, kept = closed.room, self._unjudged.pop(closed.incident, None)
        shown = self._range(room) if was_open else kept
        earlier = self._pending.pop(room, None) if was_open else None
        if earlier and earlier.lesson.verdict == "fire" and command.verdict != "fire":
            self._pending[room] = earlier
            return "it teaches nothing, because the same event was called a fire"
        if command.verdict == "test":
            return ""
        if closed.maintenance:
            return "it teaches nothing, because the room was under maintenance"
        if closed.late:
            return "it teaches nothing, because it was not seen live"
        if shown is None:
            return "it teaches nothing, because what it showed was not kept"
        if command.verdict == "nuisance" and (shown.at_floor or closed.floor):
            return "it teaches nothing, because it reached a fixed limit"

        agreeing = earlier.lesson.incidents if earlier and earlier.lesson.verdict == command.verdict else []
        lesson = Lesson(
            room=room,
            incidents=[*agreeing[-19:], closed.incident],
            verdict=command.verdict,
            cause=(command.cause or command.why)[:80],
            by=command.by,
            time_s=now_s,
            least=shown.least,
            most=shown.most,
            normal=self._rooms["normal"]["normal"][self._rooms.slot(room)].copy(),
        )
        nodes = earlier.nodes if earlier else closed.nodes
        if was_open and not self._are_calm(nodes):
            self._pending[room] = Pending(lesson, nodes, now_s + LOOKS_AGAIN_S)
            return "the room will learn from it once it is calm"
        self._lessons.add(lesson)
        return "the room has learned from it"

    def withdraw(self, incident: str) -> str | None:
        """The room that had learned from this incident, if any."""
        for lesson in [*self._lessons.lessons, *(pending.lesson for pending in self._pending.values())]:
            if incident in lesson.incidents:
                if lesson.room in self._pending and self._pending[lesson.room].lesson is lesson:
                    del self._pending[lesson.room]
                else:  # for the verdict that takes its place
                    self._unjudged[incident] = SignatureRange(lesson.least, lesson.most, at_floor=False)
                self._lessons.remove([lesson])
                self._mark(lesson.room)
                return lesson.room
        return None

    def reset(self, room: str) -> str:
        own, slot = self._lessons.of(room), self._rooms.slot(room)
        forgotten = len(own) + (self._pending.pop(room, None) is not None)
        self._lessons.remove(own)
        self._rooms["sums"][slot], self._rooms["normal"][slot] = normal.new_tallies(1)[0], normal.new_normals(1)[0]
        self._rooms["signatures"]["quieted"][slot] = 0
        self._mark(room)
        return reports.reset(room, forgotten, len(self._lessons.weighted(room)))

    def inspect(self, room: str) -> reports.Account:
        slot, pending = self._rooms.slot(room), self._pending.get(room)
        return reports.inspection(
            room,
            self._rooms["normal"][slot],
            self._lessons.of(room),
            self._lessons.weighted(room),
            pending.lesson if pending else None,
            int(self._rooms["signatures"]["quieted"][slot]),
            self._is_busy(room),
        )

    def next_due_s(self) -> float:
        looks_s = min(pending.due_s for pending in self._pending.values()) if self._pending else math.inf
        return min(looks_s, self._lessons.next_expiry_s())

    def meet_due(self) -> None:
        now_s = self.next_due_s()
        if now_s == self._lessons.next_expiry_s():
            self._lessons.remove(self._lessons.lessons[:1])
            return
        room = min(room for room, pending in self._pending.items() if pending.due_s == now_s)
        pending = self._pending[room]
        if room in self._ledger.open or not self._are_calm(pending.nodes):
            pending.due_s = now_s + LOOKS_AGAIN_S
            if now_s - pending.lesson.time_s < DAY_S:
                return
        elif (shown := self._range(room)) and (pending.lesson.verdict == "fire" or not shown.at_floor):
            self._lessons.add(replace(pending.lesson, least=shown.least, most=shown.most))
        del self._pending[room]
        self._mark(room)

    def _are_calm(self, nodes: list[str]) -> bool:
        levels = self._nodes["episode"]["level"]
        return all(levels[self._nodes.slot(node)] == CALM for node in nodes if node in self._nodes)

    def _is_busy(self, room: str) -> bool:
        return room in self._ledger.open or room in self._pending

    def _mark(self, room: str) -> None:
        slot, busy = self._rooms.slot(room), self._is_busy(room)
        if self._rooms["busy"][slot] and not busy:
            self._clear_range(room)
        self._rooms["busy"][slot] = busy

    def _range(self, room: str) -> SignatureRange | None:
        seen = self._rooms["signatures"][self._rooms.slot(room)]
        if np.isinf(seen["least"]).any():
            return None
        return SignatureRange(seen["least"].tolist(), seen["most"].tolist(), bool(seen["at_floor"]))

    def _clear_range(self, room: str) -> None:
        seen = self._rooms["signatures"][self._rooms.slot(room)]
        seen["least"], seen["most"], seen["at_floor"] = np.inf, 0, False
