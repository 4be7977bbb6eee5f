"""Ordinary days in a shop: the daily swing, opening hours and the heating's cycle."""

import numpy as np

from models.simulation.scenes import Dice
from schemas.packing import Array
from schemas.times import DAY_S


def ordinary_air(time_s: Array, dice: Dice, swing_k: float = 3.0) -> Array:
    """As `Scene.air`, for times in epoch seconds; the afternoon is `swing_k` above the mean. Add events to it."""
    hour = time_s % DAY_S / 3600
    warmth = np.cos(2 * np.pi * (hour - dice.between(14, 16)) / 24)
    weather = np.sin(2 * np.pi * time_s / (DAY_S * dice.between(4, 9)) + dice.between(0, 7))
    thermostat = np.sin(2 * np.pi * time_s / dice.between(900, 2400) + dice.between(0, 7))
    crowd = np.sin(np.pi * np.clip((hour - 9) / 12, 0, 1)) ** 2
    heat_k = swing_k * (warmth + weather / 2) + dice.between(0.1, 0.6) * thermostat
    return np.column_stack(
        [heat_k, dice.between(0.005, 0.03) * crowd, dice.between(0.2, 1.5) * crowd, 5 * crowd - 1.5 * heat_k]
    )
