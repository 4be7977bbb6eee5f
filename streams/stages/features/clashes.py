"""Two devices under one name. Mixed, the calm one would contradict every reading of the other's fire."""

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.config.sites import Site
from schemas.events import Fault
from schemas.frames import Finding, Readings
from schemas.names import MAX_NAME_LENGTH
from streams.bounded import remember
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.nodes import Nodes

RETURN_WITHIN_S = 3 * 3600.0
REMEMBERED = 10_000  # nodes that have moved lately
MOST_ROOMS = 8  # of each


class Moves(msgspec.Struct):
    left_s: dict[str, float] = {}  # by room
    returned_s: float = -np.inf


class ClashState(msgspec.Struct):
    moves: dict[str, Moves] = {}  # by node
    home_of: dict[str, str] = {}  # of a shared name: the room whose device keeps it


class Clashes:
    """A node that twice returns to a room that it has just left is several devices. The others become NAME@ROOM."""

    def __init__(self, nodes: Nodes, faults: OpenFaults, state: ClashState, site: Site) -> None:
        self._site = site
        self._nodes, self._faults, self._moves, self._home_of = nodes, faults, state.moves, state.home_of

    def separate(self, readings: Readings) -> tuple[Readings, list[Finding]]:
        named: dict[str, str] = {}  # the room that each node named last
        movers = set()
        for node, room, _ in readings.senders:
            if (
                room
                and named.setdefault(node, self._home_of.get(node) or self._nodes.named_room(node, self._site) or room)
                != room
            ):
                movers.add(node)
        if not movers:
            return readings, []

        senders, sender, found = [*readings.senders], readings.sender.copy(), []
        last = {node: self._nodes.named_room(node, self._site) for node in movers}
        renamed: dict[int, int] = {}
        moving = np.array([node in movers and bool(room) for node, room, _ in senders])
        for row in np.flatnonzero(moving[sender]).tolist():
            place, now_s = int(sender[row]), float(readings.arrival_s[row])
            node, room, gateway = senders[place]
            if (
                node not in self._home_of
                and last[node] not in ("", room)
                and self._clashes(node, last[node], room, now_s)
            ):
                self._home_of[node] = last[node]
                found += findings(row, now_s, self._raise(node, room, now_s))
            last[node] = room
            if self._home_of.get(node, room) != room:
                if place not in renamed:
                    renamed[place] = len(senders)
                    senders.append((_own_name(node, room), room, gateway))
                sender[row] = renamed[place]
        return replace(readings, senders=senders, sender=sender).take(slice(None)), found

    def report_mixed(self, node: str, room: str, now_s: float) -> list[Fault]:
        """For devices that name no rooms, so that only their values tell them apart."""
        reason = (
            f"Node {node} passes a fixed limit in turn with calm readings, as two devices under one name would; "
            "give each its own name, then retire this one"
        )
        where = {"node": node, "room": room, "nodes": [node], "rooms": [room]}
        return self._faults.raise_fault(f"clash\0{node}", "name-clash", now_s, reason, **where)

    def forget(self, nodes: set[str], now_s: float, reason: str) -> list[Fault]:
        """A clash is over when either of its nodes is retired."""
        cleared = []
        for node in sorted(self._home_of):
            if not nodes.isdisjoint(self._faults.by_subject[f"rooms\0{node}"].nodes):
                del self._home_of[node]
                cleared += self._faults.clear(f"rooms\0{node}", now_s, reason)
        return cleared

    def _clashes(self, node: str, left: str, entered: str, now_s: float) -> bool:
        moves = self._moves.get(node) or Moves()
        remember(self._moves, node, moves, REMEMBERED)
        remember(moves.left_s, left, now_s, MOST_ROOMS)
        if now_s - moves.left_s.get(entered, -np.inf) > RETURN_WITHIN_S:
            return False
        earlier_s, moves.returned_s = moves.returned_s, now_s
        if now_s - earlier_s > RETURN_WITHIN_S:
            return False
        del self._moves[node]
        return True

    def _raise(self, node: str, room: str, now_s: float) -> list[Fault]:
        home, other = self._home_of[node], _own_name(node, room)
        reason = (
            f"Two devices report as node {node}, from rooms {home} and {room}. The second is watched as {other}; "
            "give each its own name, then retire the old ones"
        )
        where = {"nodes": [node, other], "rooms": sorted([home, room])}
        return self._faults.raise_fault(f"rooms\0{node}", "name-clash", now_s, reason, **where)


def _own_name(node: str, room: str) -> str:
    return f"{node[: MAX_NAME_LENGTH // 2]}@{room}"[:MAX_NAME_LENGTH]
