"""Sites, their rooms and their nodes. Nothing has to be listed: these only change the defaults."""

from typing import Literal

from schemas.config.section import Positive, Section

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


class Node(Section, frozen=True):
    room: str | None = None
    gateway: str | None = None
    interval_s: Positive | None = None  # learned where not given
    outdoor: bool = False  # gives the daily grade its weather; only the floor can raise its incidents


class Site(Section, frozen=True):
    time_zone: str = "UTC"
    rooms: dict[str, Room] = {}
    nodes: dict[str, Node] = {}
    factors: dict[str, float | str] = {}

    @property
    def outdoor_nodes(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node.outdoor}

    def room(self, name: str) -> Room:
        return self.rooms.get(name, _ANY_ROOM)

    def node(self, name: str) -> Node:
        return self.nodes.get(name, _ANY_NODE)


_ANY_ROOM, _ANY_NODE = Room(), Node()
