"""The nodes of one site: where each is, and all that is remembered of it."""

from collections import defaultdict
from typing import Self

import msgspec
import numpy as np

from models.detector import features
from models.sensors import clocks, floor, health, pulse, wear
from schemas.config.sites import Room, Site
from schemas.frames import Sender
from schemas.packing import Array
from streams.stages.roster import Roster, backlog_of

REFUSED = -1


class Nodes(msgspec.Struct, dict=True):
    roster: Roster
    room_of: dict[str, str] = {}
    gateway_of: dict[str, str] = {}

    def __post_init__(self) -> None:
        # Starts empty, so that a restart lays its configuration over each node anew.
        self._slot_of: dict[Sender, int] = {}
        self._last_sender: dict[str, Sender] = {}

    @classmethod
    def none(cls) -> Self:
        return cls(
            Roster.of(
                clock=clocks.new_nodes(1),
                health=health.new_nodes(1),
                pulse=pulse.new_nodes(1),
                floor=floor.new_nodes(1),
                features=features.new_nodes(1),
                wear=wear.new_nodes(1),
            )
        )

    def admit(self, senders: list[Sender], site: Site, most: int) -> tuple[Array, list[str]]:
        """Each sender's slot and room. A new node past the limit is REFUSED."""
        try:
            slots = np.fromiter(map(self._slot_of.__getitem__, senders), np.int32, len(senders))
            return slots, [self.room_of[node] for node, _, _ in senders]
        except KeyError:
            return self._place(senders, site, most)

    def backlog_slots(self, slots: Array, site: Site) -> Array:
        live, place = np.unique(slots, return_inverse=True)
        nodes = [self.roster.names[slot] for slot in live.tolist()]
        apart = self.roster.slots([backlog_of(node) for node in nodes])
        for index, node in enumerate(nodes):
            floor.set_limits(self.roster["floor"], apart[index : index + 1], site.room(self.room_of[node]))
        return apart[place]

    def forget(self, node: str) -> None:
        self.roster.remove(node)
        self.roster.remove(backlog_of(node))
        del self.room_of[node], self.gateway_of[node]
        self.__post_init__()

    def _place(self, senders: list[Sender], site: Site, most: int) -> tuple[Array, list[str]]:
        rooms, moved = [], {}
        for sender in senders:
            node, room, gateway = sender
            known = node in self.room_of
            if sender not in self._slot_of and (known or len(self.room_of) < most or node in site.nodes):
                listed = site.node(node)
                self.room_of[node] = listed.room or room or self.room_of.get(node, node)
                self.gateway_of[node] = listed.gateway or gateway or self.gateway_of.get(node, "")
                self._slot_of.pop(self._last_sender.get(node, sender), None)
                moved[node] = self._last_sender[node] = sender
            rooms.append(self.room_of.get(node, node))

        alike: dict[tuple[Room, float], list[int]] = defaultdict(list)
        for (node, sender), slot in zip(moved.items(), self.roster.slots(list(moved)).tolist(), strict=True):
            self._slot_of[sender] = slot
            alike[site.room(self.room_of[node]), site.node(node).interval_s or 0].append(slot)
        for (settings, interval_s), slots in alike.items():
            floor.set_limits(self.roster["floor"], np.array(slots), settings)
            pulse.configure(self.roster["pulse"], np.array(slots), interval_s)
        found = [self.roster.slot(node) if node in self.room_of else REFUSED for node, _, _ in senders]
        return np.array(found, np.int32), rooms
