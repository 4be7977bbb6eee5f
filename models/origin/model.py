"""A trained model, and its answer for three walls."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from models.origin.bagging import Bag
from models.origin.features import views
from models.origin.gaps import MOST_HIDDEN, filled, objects
from models.origin.interface import nine_features
from models.origin.pattern import Regression
from models.origin.rooms import WALLS, Room
from models.origin.scenes import Medium, Scene, soot_of
from models.origin.screening import flaw
from schemas.packing import Array, Versioned, load

Method = Literal["pattern", "paper"]
METHODS: tuple[Method, ...] = ("pattern", "paper")
SHIPPED_MODEL = Path(__file__).with_name("origin.model")

_OTHER_ROOM_WIDENING = {"grids": 2.0, "pictures": 1.5}
# How much more one side of a room is scaled than another. Past the first, the radius grows in proportion.
_CHECKED_DISTORTION, _MOST_DISTORTION = 1.6, 3
_CLEARLY_NEARER = 0.8
_MUCH_HIDDEN = 0.1  # of all three walls: from here on the radius is wholly that of walls with gaps


class Estimate(NamedTuple):
    origin_m: Array
    radius_m: float
    doubt: str | None  # where there is one, the answer is "cannot tell", and the rest is only for scoring
    hidden: Array  # the cells that were not read


class Calibration(msgspec.Struct, frozen=True):
    """How far to trust an estimate, learned from locations that were left out."""

    least_novelty: float
    most_novelty: float
    radius_per_novelty_m: float

    def radius_m(self, novelty: float) -> float:
        return self.radius_per_novelty_m * max(novelty, self.least_novelty)


class Reader(msgspec.Struct, frozen=True, eq=False):
    """What is particular to one medium."""

    regression: Regression
    calibration: Calibration
    paper_radius_m: float
    with_gaps: Calibration | None = None  # none in a model that was trained on bare walls alone


class OriginModel(Versioned):
    FORMAT = "origin model"
    VERSION = 1

    room: Room
    cases: int
    only_shipped_runs: bool
    readers: dict[Medium, Reader]
    bag: Bag

    def locate(self, scene: Scene, method: Method = "pattern") -> Estimate:
        reader, (room, medium, walls) = self.readers[scene.medium], scene
        hidden = np.isnan(walls) | (medium == "pictures" and objects(soot_of(walls, medium)))
        shares = hidden.mean(axis=(1, 2))
        # With too much hidden there is no answer, and the walls as they are show best why not.
        walls = filled(walls if shares.max() > MOST_HIDDEN else np.where(hidden, np.nan, walls))
        if unreadable := flaw(walls, medium):
            walls = walls + 1e-12  # blank walls must still divide
        swapped, upside_down = walls[::-1], walls[:, ::-1]
        origins, novelties = reader.regression.predict(views(np.array([walls, swapped, upside_down]), medium))
        if method == "paper":
            origin, radius_m = self.bag.predict(nine_features(soot_of(walls, medium)))[0], reader.paper_radius_m
        else:
            origin, radius_m = origins[0], reader.calibration.radius_m(float(novelties[0]))
        if reader.with_gaps:
            widening = reader.with_gaps.radius_m(novelties[0]) / reader.calibration.radius_m(novelties[0])
            radius_m *= float(1 + max(widening - 1, 0) * min(1, (shares.mean() / _MUCH_HIDDEN) ** 0.5))

        scales = room.scales_from(self.room)
        distortion = scales.max() / scales.min()
        if room != self.room:
            radius_m *= float(
                _OTHER_ROOM_WIDENING[medium] * scales[:2].max() * max(1, distortion / _CHECKED_DISTORTION)
            )
        calibration = reader.with_gaps if hidden.any() and reader.with_gaps else reader.calibration
        doubt = unreadable or _unfamiliarity(novelties, calibration.most_novelty)
        if shares.max() > MOST_HIDDEN:
            doubt = doubt or f"over half of the {WALLS[shares.argmax()]} wall is hidden"
        elif hidden.any() and not reader.with_gaps:
            doubt = doubt or f"something hides a part of the {WALLS[shares.argmax()]} wall; train this model anew"
        if distortion > _MOST_DISTORTION:
            doubt = f"the room's shape is too far from the {self.room} that the model has seen"
        return Estimate(room.metres(origin), radius_m, doubt, hidden)

    def caveats(self, room: Room) -> list[str]:
        seen = f"The model has seen {self.cases} cases, all in a room of {self.room}."
        if self.only_shipped_runs:
            seen = f"The model has seen only coarse simulations of one room type ({self.room}), and no real fire scene."
        scaled = f"This room is {room}, so the pattern was scaled to it and the radius widened."
        return [seen] if room == self.room else [seen, scaled]


def load_origin_model(path: Path | None) -> OriginModel:
    return load(path or SHIPPED_MODEL, OriginModel)


def _unfamiliarity(novelties: Array, most: float) -> str | None:
    given, swapped, upside_down = novelties
    if upside_down < min(most, _CLEARLY_NEARER * given):
        return "the walls look upside down"
    if swapped < min(most, _CLEARLY_NEARER * given):
        return "the left and right walls look swapped; left is as seen on entering by the door"
    return None if given <= most else "the pattern is unlike any that the model was trained on"
