"""Weeks in a mall: most rooms are still, and some have habits while it is open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from models.simulation.days import ordinary_air
from models.simulation.nuisances import NUISANCES
from models.simulation.scenes import Dice, Scene
from models.simulation.sensors import Sensor
from schemas.packing import Array
from schemas.times import DAY_S

HABITS = (
    *("warm air", "door heater", "oven door", "steam", "aerosol spray", "vaping"),
    *("frying", "burnt toast", "gas burners", "tobacco", "diesel exhaust", "petrol exhaust"),
)
CALM_EVERY_S, _EVENT_EVERY_S, _CLEARS_S = 300.0, 10.0, 600.0  # nodes report on change

Happening = tuple[float, Scene]  # with when it begins


@dataclass(frozen=True)
class OpeningHours:
    opens_h: float
    closes_h: float

    @classmethod
    def drawn(cls, dice: Dice) -> Self:
        return cls(dice.between(7, 11), dice.between(18, 23))

    @property
    def midday_s(self) -> float:
        return 3600 * (self.opens_h + self.closes_h) / 2


def any_habits(dice: Dice) -> list[Callable[[Dice], Scene]]:
    return [NUISANCES[name] for name in dice.random.choice(HABITS, 2, replace=False)]


def happenings(
    habits: Sequence[Callable[[Dice], Scene]], hours: OpeningHours, days: int, dice: Dice
) -> list[Happening]:
    """From midnight of the first day, about one in two hours while the mall is open. None overlap."""
    found = []
    for day in range(days if habits else 0):
        at_s = day * DAY_S + 3600 * hours.opens_h
        while (at_s := at_s + dice.random.exponential(5400)) < day * DAY_S + 3600 * hours.closes_h:
            found.append((at_s, scene := habits[int(dice.between(0, len(habits)))](dice)))
            at_s += scene.duration_s + 2 * _CLEARS_S
    return found


def readings(happened: Sequence[Happening], days: float, dice: Dice) -> tuple[Array, Array]:
    """The times and values of a room's node."""
    calm_s = np.arange(dice.between(0, CALM_EVERY_S) // 1, days * DAY_S, CALM_EVERY_S)
    spans_s = [np.arange(at_s // 1 - 60, at_s + it.duration_s + _CLEARS_S, _EVENT_EVERY_S) for at_s, it in happened]
    time_s = np.unique(np.concatenate([calm_s, *spans_s]))
    time_s = time_s[(time_s >= 0) & (time_s < days * DAY_S)]
    air = ordinary_air(time_s, dice, swing_k=dice.between(0.5, 3))
    for at_s, scene in happened:
        rows = slice(*time_s.searchsorted([at_s, at_s + scene.duration_s + _CLEARS_S]))
        since_s = time_s[rows] - at_s
        air[rows] += scene.air(since_s) * np.minimum(1 - (since_s[:, None] - scene.duration_s) / _CLEARS_S, 1) ** 2
    return time_s, Sensor().read(time_s, air, dice)
