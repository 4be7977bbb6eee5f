"""The nodes of one site: where each is, and all that is remembered of it."""

from collections import defaultdict
from itertools import repeat

import msgspec
import numpy as np

from models.detector import features
from models.sensors import clocks, drift, floor, health, heartbeat
from schemas.config.sites import Node, Room, Site
from schemas.frames import Readings, Sender
from schemas.packing import Array
from streams.stages.roster import Roster, backlog_of

REFUSED = -1
MOST_ROOMS_OF_A_NODE = 100  # one that names yet another stays where it is, since every room costs memory

Seat = tuple[int, str | None, str]  # a node's slot, the room that it last named, and the room that it is in
_NO_SEAT: Seat = REFUSED, None, ""


def _no_nodes() -> Roster:
    return Roster.of(
        clock=clocks.new_nodes(1),
        health=health.new_nodes(1),
        pulse=heartbeat.new_nodes(1),
        floor=floor.new_nodes(1),
        features=features.new_nodes(1),
        wear=drift.new_nodes(1),
    )


class Nodes(msgspec.Struct, dict=True):
    roster: Roster = msgspec.field(default_factory=_no_nodes)
    room_of: dict[str, str] = {}
    moved_to: dict[str, list[str]] = {}  # by node
    gateways: list[str] = msgspec.field(default_factory=lambda: [""])  # by number

    def __post_init__(self) -> None:
        self.roster.bring_forward(_no_nodes())
        # Starts empty, so that a restart lays its configuration over each node anew.
        self._seats: dict[str, Seat] = {}
        self._gateway_numbers = {name: number for number, name in enumerate(self.gateways)}

    def admit(self, readings: Readings, site: Site, most: int) -> tuple[list[str], Array, list[str]]:
        """Each sender's node, slot and room. A new node past the limit is REFUSED."""
        senders = readings.senders
        nodes, named = [sender[0] for sender in senders], [sender[1] for sender in senders]
        seats = list(map(self._seats.get, nodes, repeat(_NO_SEAT)))
        if [seat[1] for seat in seats] == named:
            return nodes, np.array([seat[0] for seat in seats], np.int32), [seat[2] for seat in seats]
        changed = {node for node, room, seat in zip(nodes, named, seats, strict=True) if seat[1] != room}
        last_rows = np.zeros(len(senders), int)
        np.maximum.at(last_rows, readings.sender, np.arange(len(readings)))
        if len(self.room_of) < most < len(self.room_of) + len(changed):  # first come, first served
            self.place([senders[place] for place in dict.fromkeys(readings.sender.tolist())], site, most)
        places = [place for place in last_rows.argsort().tolist() if nodes[place] in changed]
        room_at = dict(zip(places, self.place([senders[place] for place in places], site, most), strict=True))
        slots = [self.roster.slot(node) if node in self.room_of else REFUSED for node in nodes]
        rooms = [room_at.get(at) or self.room_of[node] for at, node in enumerate(nodes)]
        return nodes, np.array(slots, np.int32), rooms

    def place(self, senders: list[Sender], site: Site, most: int) -> list[str]:
        """Put nodes in their rooms, one after the other, under the settings that hold there."""
        rooms, placed = [], {}
        for node, room, _ in senders:
            if node in self.room_of or len(self.room_of) < most or node in site.nodes:
                self.room_of[node] = site.node(node).room or self._room_for(node, room)
                placed[node] = room
            rooms.append(self.room_of.get(node, node))

        alike: dict[tuple[Room, Node], list[int]] = defaultdict(list)
        for node, slot in zip(placed, self.roster.slots(list(placed)).tolist(), strict=True):
            self._seats[node] = slot, placed[node], self.room_of[node]
            alike[site.room(self.room_of[node]), site.node(node)].append(slot)
        pulses = self.roster["pulse"]
        for (settings, listed), slots in alike.items():
            floor.set_limits(self.roster["floor"], np.array(slots), settings)
            heartbeat.configure(pulses, np.array(slots), listed.interval_s or 0)
            pulses["has_listed_gateway"][slots] = bool(listed.gateway)
            if listed.gateway:
                pulses["gateway"][slots] = self._number(listed.gateway)
        return rooms

    def gateway_numbers(self, senders: list[Sender], most: int) -> Array:
        """Past the limit, a new gateway counts as none."""
        names, numbers = [sender[2] for sender in senders], self._gateway_numbers
        try:
            return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            found = [self._number(name) if len(numbers) <= most else numbers.get(name, 0) for name in names]
            return np.array(found, np.int32)

    def behind(self, gateway: str) -> list[str]:
        slots = np.flatnonzero(self.roster["pulse"]["gateway"] == self._gateway_numbers.get(gateway, -1))
        return [self.roster.names[slot] for slot in slots.tolist()]

    def backlog_slots(self, slots: Array, site: Site) -> Array:
        live, place = np.unique(slots, return_inverse=True)
        nodes = [self.roster.names[slot] for slot in live.tolist()]
        apart = self.roster.slots([backlog_of(node) for node in nodes])
        for index, node in enumerate(nodes):
            floor.set_limits(self.roster["floor"], apart[index : index + 1], site.room(self.room_of[node]))
        return apart[place]

    def forget(self, node: str) -> None:
        for name in (node, backlog_of(node)):
            self._seats.pop(self.roster.names[-1] if name in self.roster else name, None)  # it takes the free slot
            self.roster.remove(name)
        for known in (self.room_of, self.moved_to, self._seats):
            known.pop(node, None)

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
