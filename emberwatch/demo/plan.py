"""The simulated mall's rooms, what can happen in them, and the story that plays out by itself."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from models.material.simulated import DEMO_MODEL
from models.simulation import fires
from models.simulation.scenes import Scene, spell
from schemas.config.settings import Config
from schemas.config.sites import Room, Site

SITE = "demo-mall"
ROOMS_BEHIND = {
    "ground-floor": (
        *("Atrium", "Bakery", "Bank", "Café", "Electronics", "Entrance north", "Entrance south", "Florist"),
        *("Jeweller", "Optician", "Pharmacy", "Supermarket"),
    ),
    "first-floor": (
        *("Bookshop", "Cinema foyer", "Fashion", "Food court", "Furniture", "Grill", "Gym", "Hairdresser"),
        *("Noodle bar", "Shoes", "Sports", "Toys"),
    ),
    "basement": (
        *("Bin store", "Car park A", "Car park B", "Laundry", "Lift motor room", "Loading bay", "Plant room"),
        *("Server room", "Stock room 1", "Stock room 2", "Stock room 3", "Switch room"),
    ),
}
GATEWAY_OF = {room: gateway for gateway, rooms in ROOMS_BEHIND.items() for room in rooms}
LARGE_ROOMS = ("Atrium", "Supermarket", "Food court", "Car park A", "Car park B")  # with a second node
_PROFILES = {
    **dict.fromkeys(("Bakery", "Grill"), Room("kitchen")),
    **dict.fromkeys(("Car park A", "Car park B", "Loading bay"), Room("car-park")),
}

What = Literal["flaming", "smoldering", "cooking", "steam", "dead-gateway"]


class Happening(NamedTuple):
    label: str
    told: str
    scene: Scene = Scene(0)
    fuel: str | None = None


HAPPENINGS: dict[What, Happening] = {
    "flaming": Happening("Flaming fire", "Cardboard and wood catch fire in {room}.", fires.flaming(150), "wood"),
    "smoldering": Happening("Smouldering fire", "A cable smoulders in {room}.", fires.smoldering(300, 0.25), "cable"),
    "cooking": Happening(
        "Cooking fumes",
        "A pan smokes in {room}. It is no fire, so no alarm should follow.",
        Scene(300, heat_k=spell(2, 90, 240, 90), smoke_pct_m=spell(3, 60, 240, 60), co_ppm=spell(1.5, 90, 240, 90)),
    ),
    "steam": Happening(
        "Steam",
        "Steam fills {room}. It is no fire, so no alarm should follow.",
        Scene(
            240, heat_k=spell(2, 60, 180, 90), smoke_pct_m=spell(4, 30, 180, 40), humidity_pct=spell(45, 30, 180, 90)
        ),
    ),
    "dead-gateway": Happening("Dead gateway", "The {gateway} gateway, which serves {room}, loses power."),
}

# Seconds from the moment that the demo opens; the ordinary day before it is played at once.
LEAD_IN_S = 1200
STORY: tuple[tuple[float, What, str], ...] = (
    (-420, "cooking", "Noodle bar"),
    (-240, "smoldering", "Stock room 2"),
    (180, "flaming", "Furniture"),
)


def with_the_mall(config: Config) -> Config:
    """The settings for the demo's own stages, which see no other site."""
    detection = replace(config.detection, material_model=config.detection.material_model or DEMO_MODEL)
    return replace(config, sites={SITE: Site(rooms=_PROFILES)}, detection=detection, mappings=())
