"""Forgetting nodes: on a command, when names that were heard once expire, and when the site is full."""

from itertools import islice

import msgspec
import numpy as np

from models.sensors import heartbeat
from schemas.commands import Retire
from schemas.frames import Observed, Removal
from schemas.packing import Array
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.clashes import Clashes
from streams.stages.features.coverage import Coverage
from streams.stages.features.nodes import Nodes
from streams.stages.features.rooms import UnwatchedRooms
from streams.stages.features.silence import CHANGING_NAMES, SILENCE, Silence

CROWDED = "crowded"
SPARE = 1000  # nodes past the limit that are kept. Every reading is judged before its node can give way
EXPIRE_AFTER_S, EXPIRE_EVERY_S = 25 * 3600.0, 3600.0  # a device that reports daily must get its second chance


class RemovalState(msgspec.Struct):
    expire_s: float = 0.0


class Removals:
    """Decides which nodes go at the end of a frame, and clears their faults."""

    def __init__(
        self,
        nodes: Nodes,
        faults: OpenFaults,
        state: RemovalState,
        silence: Silence,
        rooms: UnwatchedRooms,
        clashes: Clashes,
        coverage: Coverage,
        most_nodes: int,
    ) -> None:
        self._nodes, self._faults, self._state, self._most = nodes, faults, state, most_nodes
        self._silence, self._rooms, self._clashes, self._coverage = silence, rooms, clashes, coverage

    def count(self, observed: Observed, slot: Array, known: int) -> None:
        """Raise or clear the fault of a full site. Before this frame it had `known` nodes."""
        if known <= self._most and (now_s := float(observed.arrival_s.min(initial=observed.watermark_s))):
            observed.faults += findings(0, now_s, self._faults.clear(CROWDED, now_s, "The site is within its limit"))
        if len(self._nodes.room_of) <= self._most or CROWDED in self._faults.by_subject:
            return
        beyond = self._nodes.roster.slots(list(islice(self._nodes.room_of, max(self._most, known), None)))
        for row in np.flatnonzero(np.isin(slot, beyond))[:1].tolist():
            reason = (
                f"Node {observed.nodes[observed.node[row]]} is past the site's limit of {self._most} nodes. New ones "
                "may be checked only against the fixed limits, and not missed when silent; retire some, or raise "
                "limits.nodes_per_site"
            )
            now_s = float(observed.arrival_s[row])
            observed.faults += findings(row, now_s, self._faults.raise_fault(CROWDED, "too-many-nodes", now_s, reason))

    def make_room(self, observed: Observed) -> None:
        nodes, now_s = self._nodes, observed.watermark_s
        if CHANGING_NAMES in self._faults.by_subject and now_s >= self._state.expire_s:
            self._state.expire_s, names = now_s + EXPIRE_EVERY_S, self._silence.under(CHANGING_NAMES)
            expired = now_s - nodes.roster["heartbeat"]["heard_s"][nodes.roster.slots(names)] > EXPIRE_AFTER_S
            if expired.any():
                gone = [names[place] for place in np.flatnonzero(expired).tolist()]
                self._remove(observed, None, gone, now_s, "Names that were heard once have expired")
        if len(nodes.room_of) > self._most + SPARE:
            excess = len(nodes.room_of) - self._most - SPARE // 2
            self._remove(observed, None, self._first_to_give_way(excess), now_s, "Nodes have given way to newer ones")

    def retire(self, observed: Observed, command: Retire, now_s: float) -> None:
        nodes, rooms = self._named(command)
        if not nodes and not rooms:
            return
        reason = f"Node {nodes[0]} is retired" if len(nodes) == 1 else f"{len(nodes)} nodes are retired"
        # A room needs no node if it was only a node's own name, or only ever named in passing.
        beats = self._nodes.roster["heartbeat"][self._nodes.roster.slots(nodes)]
        passing = (heartbeat.heard_once(beats) & ~beats["listed"] & (command.node is None)).tolist()
        room_of = self._nodes.room_of
        real = {room_of[node] for node, once in zip(nodes, passing, strict=True) if not once and room_of[node] != node}
        left = self._remove(observed, command, nodes, now_s, reason)
        faults = self._rooms.retire(rooms, now_s) + self._rooms.vacate(
            sorted(real.intersection(left) - {*rooms}), now_s
        )
        observed.faults += findings(len(observed), now_s, faults)
        observed.removals[-1].rooms = sorted({*left, *rooms})

    def _named(self, command: Retire) -> tuple[list[str], list[str]]:
        """The nodes and the rooms that a command retires."""
        room_of, beats = self._nodes.room_of, self._nodes.roster["heartbeat"]
        if command.node:
            return [command.node] if command.node in room_of else [], []
        if command.room:
            nodes = sorted(node for node, room in room_of.items() if room == command.room)
            return nodes, [command.room] if nodes or command.room in self._rooms else []
        if command.gateway in self._nodes.gateways:
            return self._names(beats["silent"] & (beats["gateway"] == self._nodes.gateways.index(command.gateway))), []
        for subject, fault in self._faults.by_subject.items():
            if fault.fault != command.fault:
                continue
            if subject == CROWDED:
                return self._names(heartbeat.heard_once(beats) & ~beats["listed"]), []
            if subject == CHANGING_NAMES or subject.startswith(SILENCE):
                return self._silence.under(subject), []
            rooms = [room for room in fault.rooms if room in self._rooms] if fault.kind == "unwatched-room" else []
            return [node for node in fault.nodes if node in room_of], rooms
        return [], []

    def _names(self, chosen: Array) -> list[str]:
        return sorted(self._nodes.roster.names[slot] for slot in np.flatnonzero(chosen).tolist())

    def _first_to_give_way(self, count: int) -> list[str]:
        """Names heard once, the oldest first, then the newest of the others; last, any that is past a fixed limit."""
        roster, names = self._nodes.roster, list(self._nodes.room_of)
        slots = roster.slots(names)
        beats, limits = roster["heartbeat"], roster["floor"]
        once = heartbeat.heard_once(beats)[slots]
        past = (roster["confirmation"]["waiting"] | limits["heat_limit"] | limits["smoke_limit"]) > 0
        past |= limits["device_at_s"] > -np.inf
        age = np.arange(len(names))
        order = np.lexsort((np.where(once, age, -age), np.where(once, 0, 1) + 2 * past[slots]))
        spared = beats["listed"][slots] | (~once & (age < self._most))
        return [names[place] for place in order[~spared[order]][:count].tolist()]

    def _remove(
        self, observed: Observed, command: Retire | None, nodes: list[str], now_s: float, why: str
    ) -> list[str]:
        gone, room_of = set(nodes), self._nodes.room_of
        rooms = {room_of[node] for node in nodes}
        cleared = self._silence.release(nodes, now_s, why) + self._clashes.forget(gone, now_s, why)
        for subject, fault in list(self._faults.by_subject.items()):
            if fault.node in gone or (fault.gateway and gone.issuperset(fault.nodes or [""])):
                cleared += self._faults.clear(subject, now_s, why)
        self._nodes.forget(nodes)
        cleared += self._coverage.forget(nodes, rooms, cleared, now_s, told=command is not None)
        if len(room_of) <= self._most:
            cleared += self._faults.clear(CROWDED, now_s, "The site is within its limit")
        if not room_of:
            self._silence.start_afresh(now_s)
        left = sorted(rooms.difference(room_of.values()))
        observed.faults += findings(len(observed), now_s, cleared)
        observed.removals.append(Removal(command, nodes, left))
        return left
