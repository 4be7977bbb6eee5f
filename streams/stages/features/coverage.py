"""Which rooms a fault leaves with no sound node, so that a sink can tell those faults from the rest."""

from collections import Counter, defaultdict

import numpy as np

from schemas.channels import DESCRIBED
from schemas.events import BLINDING, Fault
from schemas.frames import Finding, Observed
from streams.stages.faults import OpenFaults

_OF_A_NODE = {*BLINDING, "unreliable-link", "no-fire-channel", "device-fault"}
_OF_A_CHANNEL = {"impossible-value", "implausible-value", "stuck-channel", "missing-channel"}
_FIRE_CHANNELS = {channel.name for channel in DESCRIBED if channel.shows_fire}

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


def mark_unwatched_rooms(observed: Observed, faults: OpenFaults, room_of: dict[str, str], moves: list[Move]) -> None:
    """`faults` and `room_of` are as the frame has left them, so it is first undone and then gone through again."""
    if not (findings := [finding for finding in observed.faults if _impairs(finding.fault)]):
        return
    standing = {fault.fault: fault for fault in faults.by_subject.values() if _impairs(fault)}
    for fault in (finding.fault for finding in reversed(findings)):
        if not standing.pop(fault.fault, None):
            standing[fault.fault] = fault
    impaired = Counter(node for fault in standing.values() for node in fault.nodes)
    moves = moves[::-1]
    room_of = room_of | {node: left for _, node, left, _ in moves}
    sound = defaultdict(int, Counter(room for node, room in room_of.items() if node not in impaired))
    for finding in findings:
        while moves and _precedes(moves[-1], finding, observed):
            _, node, left, room_of[node] = moves.pop()
            sound[left] -= not impaired[node]
            sound[room_of[node]] += not impaired[node]
        fault = finding.fault
        for node in fault.nodes:
            sound[room_of.get(node, "")] -= not impaired[node]
            impaired[node] += 1 if fault.change == "raised" else -1
            sound[room_of.get(node, "")] += not impaired[node]
        if fault.change == "raised":
            fault.unwatched_rooms = [room for room in fault.rooms if sound[room] <= 0]
        else:
            fault.unwatched_rooms = standing.get(fault.fault, fault).unwatched_rooms
        standing[fault.fault] = fault


def _precedes(move: Move, finding: Finding, observed: Observed) -> bool:
    row, node, _, _ = move
    is_its_row = row == finding.before_row and node == finding.fault.node
    return row < finding.before_row or (is_its_row and observed.arrival_s[row] <= finding.arrival_s)


def _impairs(fault: Fault) -> bool:
    return fault.kind in _OF_A_NODE or (fault.kind in _OF_A_CHANNEL and fault.channel in _FIRE_CHANNELS)
