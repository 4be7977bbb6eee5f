"""Sites, their rooms and their nodes. Nothing has to be listed: these only change the defaults."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from schemas.config.section import Positive, Section
from schemas.errors import InputError
from schemas.names import Name, Text

Profile = Literal["standard", "kitchen", "car-park", "sensitive"]
Coordinate = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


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
    ceiling_m: Annotated[float, msgspec.Meta(gt=0, le=100)] | None = None
    neighbours: tuple[Name, ...] = ()  # it holds both ways: see `Site.neighbours`
    directions: Text | None = None  # or hazards, for whoever responds


class Node(Section, frozen=True):
    room: str | None = None
    gateway: str | None = None
    interval_s: Positive | None = None  # learned where not given
    outdoor: bool = False  # gives the daily grade its weather; only the floor can raise its incidents
    label: Name | None = None
    x_m: Coordinate | None = None  # from the left edge of its storey's plan
    y_m: Coordinate | None = None  # and from the top
    x: Coordinate | None = None  # the same in the picture's own units; with its scale, these give the two above
    y: Coordinate | None = None


class Storey(Section, frozen=True):
    """Its files are not a `Path`, which must exist: a missing drawing must not keep a worker from starting."""

    plan: str | None = None  # SVG, PNG or JPEG
    outlines: str | None = None  # GeoJSON
    width_m: Positive | None = None  # of the whole plan
    bounds: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None  # in the outlines' coordinates

    def __post_init__(self) -> None:
        if self.bounds and (self.bounds[0] == self.bounds[2] or self.bounds[1] == self.bounds[3]):
            raise InputError("bounds are the picture's left, bottom, right and top edges, and must enclose an area")


class Site(Section, frozen=True):
    """Once loaded, `rooms` and `nodes` also hold what `devices` and the storeys' outlines say."""

    time_zone: str = "UTC"
    devices: Path | None = None  # the installer's spreadsheet
    rooms: dict[str, Room] = {}
    nodes: dict[str, Node] = {}
    storeys: dict[str, Storey] = {}
    factors: dict[str, float | str] = {}

    @property
    def outdoor_nodes(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node.outdoor}

    def storey_names(self) -> list[str]:
        """Those with settings of their own in that order, then the others as rooms first name them."""
        return list(dict.fromkeys([*self.storeys, *(room.storey for room in self.rooms.values() if room.storey)]))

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
