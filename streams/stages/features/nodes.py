"""The nodes of one site: where each is, and all that is remembered of it."""

from collections import defaultdict
from itertools import repeat

import msgspec
import numpy as np

from models.detector import features
from models.sensors import clocks, confirmation, drift, floor, health, heartbeat
from schemas.config.sites import Room, Site
from schemas.frames import Readings, Sender
from schemas.packing import Array
from streams.stages.roster import Roster, backlog_of

MOST_ROOMS_OF_A_NODE = 100  # one that names yet another stays where it is, since every room costs memory

Seat = tuple[int, str | None, str]  # a node's slot, the room that it last named, and the room that it is in
Placed = tuple[list[str], Array, list[str]]  # each sender's node, slot and room
_NO_SEAT: Seat = -1, None, ""


def _no_nodes() -> Roster:
    return Roster.of(
        clock=clocks.new_nodes(1),
        health=health.new_nodes(1),
        heartbeat=heartbeat.new_nodes(1),
        floor=floor.new_nodes(1),
        confirmation=confirmation.new_nodes(1),
        features=features.new_nodes(1),
        drift=drift.new_nodes(1),
    )


class Nodes(msgspec.Struct, dict=True):
    """Every node's room, gateway and records. `room_of` is in the order in which they were first heard."""

    roster: Roster = msgspec.field(default_factory=_no_nodes)
    room_of: dict[str, str] = {}
    moved_to: dict[str, list[str]] = {}  # by node
    gateways: list[str] = msgspec.field(default_factory=lambda: [""])  # by number

    def __post_init__(self) -> None:
        self.roster.bring_forward(_no_nodes())
        health.resume(self.roster["health"])
        # Starts empty, so that a restart lays its configuration over each node anew.
        self._seats: dict[str, Seat] = {}
        self._gateway_numbers = {name: number for number, name in enumerate(self.gateways)}

    def look_up(self, senders: list[Sender]) -> Placed | None:
        """None if any of them is new, or names another room than it did last."""
        nodes = [sender[0] for sender in senders]
        seats = list(map(self._seats.get, nodes, repeat(_NO_SEAT)))
        if [seat[1] for seat in seats] != [sender[1] for sender in senders]:
            return None
        return nodes, np.array([seat[0] for seat in seats], np.int32), [seat[2] for seat in seats]

    def admit(self, readings: Readings, site: Site) -> Placed:
        senders = readings.senders
        nodes = [sender[0] for sender in senders]
        changed = {node for node, room, _ in senders if self._seats.get(node, _NO_SEAT)[1] != room}
        for place in dict.fromkeys(readings.sender.tolist()):  # new nodes join in the order of their first readings
            self.room_of.setdefault(nodes[place], senders[place][1] or nodes[place])
        last_rows = np.zeros(len(senders), int)
        np.maximum.at(last_rows, readings.sender, np.arange(len(readings)))
        places = [place for place in last_rows.argsort().tolist() if nodes[place] in changed]
        room_at = dict(zip(places, self.place([senders[place] for place in places], site), strict=True))
        return nodes, self.roster.slots(nodes), [room_at.get(at) or self.room_of[node] for at, node in enumerate(nodes)]

    def place(self, senders: list[Sender], site: Site) -> list[str]:
        """Put nodes in their rooms, one after the other, under the settings that hold there."""
        rooms, placed, names = [], {}, dict[str, str]()
        for node, named, _ in senders:
            room = site.node(node).room or self._room_for(node, named)
            # A room's nodes share one copy of its name.
            self.room_of[node], placed[node] = names.setdefault(room, room), names.setdefault(named, named)
            rooms.append(self.room_of[node])

        alike: dict[tuple[Room, float, str | None, bool], list[int]] = defaultdict(list)
        for node, slot in zip(placed, self.roster.slots(list(placed)).tolist(), strict=True):
            self._seats[node], listed = (slot, placed[node], self.room_of[node]), site.node(node)
            alike[site.room(self.room_of[node]), listed.interval_s or 0, listed.gateway, node in site.nodes].append(
                slot
            )
        beats = self.roster["heartbeat"]
        for (room_settings, interval_s, gateway, is_listed), slots in alike.items():
            self._set_limits(np.array(slots), room_settings)
            heartbeat.configure(beats, np.array(slots), interval_s)
            beats["listed"][slots], beats["has_listed_gateway"][slots] = is_listed, bool(gateway)
            if gateway:
                beats["gateway"][slots] = self._number(gateway)
        return rooms

    def named_room(self, node: str, site: Site) -> str:
        """Where a node last said that it is, if it is known to have said so."""
        if site.node(node).room:
            return self._seats.get(node, _NO_SEAT)[1] or ""
        return "" if (room := self.room_of.get(node, node)) == node else room

    def gateway_numbers(self, senders: list[Sender], most: int) -> Array:
        """Past the limit, a new gateway counts as none."""
        names, numbers = [sender[2] for sender in senders], self._gateway_numbers
        try:
            return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            found = [self._number(name) if len(numbers) <= most else numbers.get(name, 0) for name in names]
            return np.array(found, np.int32)

    def behind(self, gateway: str) -> list[str]:
        slots = np.flatnonzero(self.roster["heartbeat"]["gateway"] == self._gateway_numbers.get(gateway, -1))
        return [self.roster.names[slot] for slot in slots.tolist()]

    def backlog_slots(self, slots: Array, site: Site) -> Array:
        live, place = np.unique(slots, return_inverse=True)
        nodes = [self.roster.names[slot] for slot in live.tolist()]
        apart = self.roster.slots([backlog_of(node) for node in nodes])
        for index, node in enumerate(nodes):
            self._set_limits(apart[index : index + 1], site.room(self.room_of[node]))
        return apart[place]

    def forget(self, nodes: list[str]) -> None:
        for moved in self.roster.remove(*nodes, *map(backlog_of, nodes)):
            self._seats.pop(moved, None)
        for node in nodes:
            for known in (self.room_of, self.moved_to, self._seats):
                known.pop(node, None)

    def _set_limits(self, slots: Array, room: Room) -> None:
        floor.set_limits(self.roster["floor"], slots, room)
        confirmation.set_limits(self.roster["confirmation"], slots, room)
        health.set_profile(self.roster["health"], slots, room.profile)

    def _room_for(self, node: str, named: str) -> str:
        present = self.room_of.get(node, named or node)
        if named in ("", present):
            return present
        visited = self.moved_to.setdefault(node, [])
        if named not in visited and len(visited) < MOST_ROOMS_OF_A_NODE:
            visited.append(named)
        return named if named in visited else present

    def _number(self, gateway: str) -> int:
        if gateway not in self._gateway_numbers:
            self._gateway_numbers[gateway] = len(self.gateways)
            self.gateways.append(gateway)
        return self._gateway_numbers[gateway]
