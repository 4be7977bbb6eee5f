"""The features of many series at once, for training, and the simulated series to train on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from models.detector import features
from models.detector.recordings import Series
from models.detector.variants import after_other_weather
from models.sensors import floor
from models.simulation.scenes import HEAT_K, Dice, Scene
from models.simulation.sensors import any_sensor
from schemas.channels import CHANNELS, CO, SMOKE, TEMPERATURE
from schemas.packing import Array

_MOST_ROWS = 500  # of a simulated series: a long scene gets a slow sensor


@dataclass(frozen=True)
class Extracted:
    """The rows of all the series, one series after another."""

    count: int
    series: Array
    time_s: Array
    features: Array
    floor: Array

    @classmethod
    def of(cls, nodes: Sequence[Series]) -> Self:
        series = np.repeat(np.arange(len(nodes), dtype=np.int32), [len(node.time_s) for node in nodes])
        time_s, values = np.concatenate([n.time_s for n in nodes]), np.concatenate([n.values for n in nodes])
        found, baselines = features.extract(features.new_nodes(len(nodes)), series, time_s, values)
        floors = floor.new_nodes(len(nodes))
        return cls(len(nodes), series, time_s, found, floor.reached(floors, series, time_s, values, baselines))

    def first_s(self, holds: Array) -> Array:
        """For each series, the time of its first row that `holds`, or infinity."""
        first_s = np.full(self.count, np.inf)
        np.minimum.at(first_s, self.series[holds], self.time_s[holds])
        return first_s


def simulated(kind: Callable[[Dice], Scene], dice: Dice) -> Series:
    """A scene of this kind, which begins at time 0, through any sensor at any pace."""
    scene = kind(dice)
    interval_s = max(
        dice.one_of(1, 2, 2, 2, 5, 5, 10, 10, 10, 30, 60, dice.scale(1, 300)), scene.duration_s / _MOST_ROWS
    )
    switched_on_s = -interval_s * dice.scale(5, 60)
    # Some nodes start in mid-scene. Not in a draught: with no memory of warmer air, its end is the same as a fire.
    if dice.chance(0.04) and scene.air(np.array([mid_s := dice.between(0, scene.duration_s)]))[0, HEAT_K] >= 0:
        switched_on_s = mid_s
    time_s = np.arange(switched_on_s, scene.duration_s + 4 * interval_s, interval_s)
    if dice.chance(0.2):
        time_s += dice.random.uniform(0, interval_s / 2, len(time_s))
    series = Series("simulated", time_s, any_sensor(dice).read(time_s, scene.air(time_s), dice))
    return in_any_weather(series, dice)


def in_any_weather(series: Series, dice: Dice) -> Series:
    """Baselines are slow, so an event seldom finds a node at them."""
    if dice.chance(0.5):
        return series
    since_then = np.zeros(len(CHANNELS), np.float32)
    since_then[[TEMPERATURE, SMOKE, CO]] = dice.between(-6, 7), dice.between(0, 0.15), dice.between(0, 1.5)
    return after_other_weather(series, since_then)
