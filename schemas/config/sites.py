"""Sites, their rooms and their nodes. Nothing has to be listed: these only change the defaults."""

from pathlib import Path
from typing import Literal

from schemas.config.section import Positive, Section
from schemas.names import Name, Text

Profile = Literal["standard", "kitchen", "car-park", "sensitive"]


class FloorLimits(Section, frozen=True):
    """Fixed limits that always alarm. One that is left out is the profile's."""

    smoke_pct_m: Positive | None = None
    dense_smoke_pct_m: Positive | None = None
    smoke_with_heat_pct_m: Positive | None = None
    temperature_c: Positive | None = None
    temperature_rise_k: Positive | None = None


class Room(Section, frozen=True):
    profile: Profile = "standard"
    floor: FloorLimits = FloorLimits()
    storey: Name | None = None
    zone: Name | None = None
    ceiling_m: Positive | None = None
    neighbours: tuple[Name, ...] = ()  # it holds both ways: see `Site.neighbours`
    directions: Text | None = None  # or hazards, for whoever responds


class Node(Section, frozen=True):
    room: str | None = None
    gateway: str | None = None
    interval_s: Positive | None = None  # learned where not given
    outdoor: bool = False  # gives the daily grade its weather; only the floor can raise its incidents
    label: Name | None = None
    x_m: float | None = None  # from the left edge of its storey's plan
    y_m: float | None = None  # and from the top


class Storey(Section, frozen=True):
    plan: Path | None = None  # SVG, PNG or JPEG


class Site(Section, frozen=True):
    time_zone: str = "UTC"
    rooms: dict[str, Room] = {}
    nodes: dict[str, Node] = {}
    storeys: dict[str, Storey] = {}
    factors: dict[str, float | str] = {}

    @property
    def outdoor_nodes(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node.outdoor}

    def neighbours(self) -> dict[str, set[str]]:
        """The rooms that each room adjoins, whichever of the two lists the other."""
        adjoining: dict[str, set[str]] = {}
        for name, room in self.rooms.items():
            for other in room.neighbours:
                adjoining.setdefault(name, set()).add(other)
                adjoining.setdefault(other, set()).add(name)
        return adjoining

    def room(self, name: str) -> Room:
        return self.rooms.get(name, _ANY_ROOM)

    def node(self, name: str) -> Node:
        return self.nodes.get(name, _ANY_NODE)


_ANY_ROOM, _ANY_NODE = Room(), Node()
