"""Which rooms have nodes but no sound one, so that a sink can tell their faults from the rest."""

from collections import defaultdict

import numpy as np

from schemas.channels import DESCRIBED
from schemas.events import BLINDING, Fault
from schemas.frames import NodeChange, Observed
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.nodes import Nodes
from streams.stages.features.silence import SILENCE
from streams.stages.wording import some

_OF_A_NODE = {*BLINDING, "unreliable-link", "no-fire-channel", "device-fault"}
_OF_A_CHANNEL = {"impossible-value", "implausible-value", "stuck-channel", "missing-channel"}
_FIRE_CHANNELS = {channel.name for channel in DESCRIBED if channel.shows_fire}
_SILENT, _UNSOUND = "silent", "unsound\0"  # a cause, and what begins the subjects of the faults raised here

Move = tuple[int, str, str, str]  # a row, its node, the room that this leaves (none if it is new), and its new one


def moves_in(observed: Observed, earlier_rooms: dict[str, str]) -> list[Move]:
    """`earlier_rooms` is where some nodes were before the frame. The others have stayed."""
    room_of, moves = earlier_rooms.copy(), []
    moving = {
        node for node, room in zip(observed.nodes, observed.rooms, strict=True) if room_of.get(node, room) != room
    }
    for row in np.flatnonzero(np.array([node in moving for node in observed.nodes], bool)[observed.node]).tolist():
        node, room = observed.nodes[observed.node[row]], observed.rooms[observed.node[row]]
        if room_of[node] != room:
            moves.append((row, node, room_of[node], room))
            room_of[node] = room
    return moves


class Coverage:
    """Marks the faults that leave a room with no sound node. Where a retiring or a move does so, it raises its own."""

    def __init__(self, nodes: Nodes, faults: OpenFaults) -> None:
        self._room_of, self._faults = nodes.room_of, faults
        self._causes: dict[str, set[str]] = {}  # by node that is not sound: its faults' ids, and _SILENT
        silent = np.flatnonzero(nodes.roster["heartbeat"]["silent"]).tolist()
        self._set_cause([nodes.roster.names[slot] for slot in silent], _SILENT, True)
        for subject, fault in faults.by_subject.items():
            if _impairs(fault) and not subject.startswith(SILENCE):
                self._set_cause(fault.nodes, fault.fault, True)
        self._raised = {fault.room for subject, fault in faults.by_subject.items() if subject.startswith(_UNSOUND)}

    def follow(self, observed: Observed, moves: list[Move], silences: list[NodeChange], offline: set[str]) -> None:
        """`offline` has the ids of last wills' faults. A fault of silence outlasts that of its first node back."""
        found = [finding for finding in observed.faults if _impairs(finding.fault)]
        if not (found or silences or (moves and (self._raised or any(left for _, _, left, _ in moves)))):
            return
        steps: dict[tuple[int, float], list[Move | NodeChange | Fault]] = defaultdict(list)
        for move in moves:
            steps[move[0], float(observed.arrival_s[move[0]])].append(move)
        for change in silences:
            steps[change.before_row, change.arrival_s].append(change)
        for finding in found:
            steps[finding.before_row, finding.arrival_s].append(finding.fault)

        room_of = self._room_of | {node: left for _, node, left, _ in reversed(moves)}  # as the frame began
        nodes_in, marked = _by_room(room_of), dict[str, list[str]]()
        for (row, now_s), step in sorted(steps.items()):
            moved, touched = set[str](), set[str]()
            for news in step:
                if isinstance(news, tuple):
                    _, node, left, room_of[node] = news
                    nodes_in[left].discard(node)
                    nodes_in[room_of[node]].add(node)
                    moved.update(filter(None, (left, room_of[node])))
                    continue
                touched.update(room_of.get(node, "") for node in news.nodes)
                if isinstance(news, NodeChange):
                    self._set_cause(news.nodes, _SILENT, news.change == "silent")
                elif news.kind not in BLINDING or news.fault in offline:
                    self._set_cause(news.nodes, news.fault, news.change == "raised")
            for fault in (news for news in step if isinstance(news, Fault)):
                if fault.change == "raised":
                    marked[fault.fault] = [room for room in fault.rooms if not self._has_sound(nodes_in[room])]
                    moved.difference_update(marked[fault.fault])
                fault.unwatched_rooms = marked.get(fault.fault, fault.unwatched_rooms)
            events = self._settle(moved | (touched & self._raised), nodes_in, now_s, "after a change of rooms")
            observed.faults += findings(row, now_s, events)

    def forget(self, nodes: list[str], rooms: set[str], cleared: list[Fault], now_s: float, told: bool) -> list[Fault]:
        """These nodes have gone from these rooms, and some faults with them. Unless `told`, nothing is raised."""
        self._set_cause(nodes, _SILENT, False)
        for fault in cleared:
            self._set_cause(fault.nodes, fault.fault, False)
        return self._settle(rooms if told else rooms & self._raised, _by_room(self._room_of), now_s, "after a retiring")

    def _set_cause(self, nodes: list[str], cause: str, stands: bool) -> None:
        for node in nodes:
            causes = self._causes.pop(node, set()) - {cause}
            if stands or causes:
                self._causes[node] = causes | {cause} if stands else causes

    def _has_sound(self, nodes: set[str]) -> bool:
        return not self._causes.keys() >= nodes

    def _settle(self, rooms: set[str], nodes_in: dict[str, set[str]], now_s: float, when: str) -> list[Fault]:
        events = []
        for room in sorted(rooms):
            subject, nodes = f"{_UNSOUND}{room}", nodes_in[room]
            if not nodes or self._has_sound(nodes):
                self._raised.discard(room)
                events += self._faults.clear(subject, now_s, f"Room {room} has {'a sound' if nodes else 'no'} node now")
            elif room not in self._raised:
                self._raised.add(room)
                names = sorted(nodes)
                reason = f"Room {room} is not watched: {when} it has only silent or faulty nodes: {some(names)}"
                where = {"room": room, "rooms": [room], "nodes": names, "unwatched_rooms": [room]}
                events += self._faults.raise_fault(subject, "unwatched-room", now_s, reason, **where)
        return events


def _by_room(room_of: dict[str, str]) -> dict[str, set[str]]:
    nodes_in = defaultdict(set)
    for node, room in room_of.items():
        nodes_in[room].add(node)
    return nodes_in


def _impairs(fault: Fault) -> bool:
    return fault.kind in _OF_A_NODE or (fault.kind in _OF_A_CHANNEL and fault.channel in _FIRE_CHANNELS)
