"""The simulated mall's rooms, what can happen in them, and the story that plays out by itself."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from models.material.simulated import DEMO_MODEL
from models.simulation import fires
from models.simulation.scenes import Scene, pulse
from schemas.config.loading import load_config
from schemas.config.settings import Config

SITE = "demo-mall"
BUILDING = load_config(Path(__file__).with_name("building") / "mall.toml").site(SITE)
GATEWAY_OF = {node.room: node.gateway for node in BUILDING.nodes.values() if node.room and node.gateway}

What = Literal["flaming", "smoldering", "cooking", "steam", "dead-gateway"]


class Happening(NamedTuple):
    label: str
    told: str
    scene: Scene = Scene(0)
    fuel: str | None = None
    spreads: bool = False


HAPPENINGS: dict[What, Happening] = {
    "flaming": Happening("Flaming fire", "Cardboard and wood catch fire in {room}.", fires.flaming(150), "wood", True),
    "smoldering": Happening("Smouldering fire", "A cable smoulders in {room}.", fires.smoldering(300, 0.25), "cable"),
    "cooking": Happening(
        "Cooking fumes",
        "A pan smokes in {room}. It is no fire, so no alarm should follow.",
        Scene(300, heat_k=pulse(2, 90, 240, 90), smoke_pct_m=pulse(3, 60, 240, 60), co_ppm=pulse(1.5, 90, 240, 90)),
    ),
    "steam": Happening(
        "Steam",
        "Steam fills {room}. It is no fire, so no alarm should follow.",
        Scene(
            240, heat_k=pulse(2, 60, 180, 90), smoke_pct_m=pulse(4, 30, 180, 40), humidity_pct=pulse(45, 30, 180, 90)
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
    return replace(config, sites={SITE: BUILDING}, detection=detection, mappings=())
