"""What a node reports of the air: its channels, gains, lag, noise, rounding and glitches."""

from dataclasses import dataclass

import numba
import numpy as np

from models.simulation.scenes import Dice
from schemas.channels import CHANNELS, CO, HUMIDITY, PM25, SMOKE, TEMPERATURE
from schemas.packing import Array

PM_PER_SMOKE = 1150.0  # ug/m3 for each %/m, at the 8.7 m2/g of soot
_COLUMNS = [TEMPERATURE, SMOKE, CO, HUMIDITY, PM25]  # the order of a sensor's tuples
_LOWEST, _HIGHEST = np.array([-40, 0, 0, 0, 0]), np.array([125, 100, 1000, 100, 1000])
_GLITCHES = np.array([85, 14, 120, 100, 1000])
Five = tuple[float, float, float, float, float]


@dataclass(frozen=True)
class Sensor:
    """Each tuple is of temperature, smoke, CO, humidity and PM2.5."""

    channels: tuple[int, ...] = (TEMPERATURE, SMOKE, CO)
    rest: Five = (21.0, 0.05, 0.5, 45.0, 10.0)
    gain: Five = (1.0, 1.0, 1.0, 1.0, 1.0)
    noise: Five = (0.05, 0.04, 0.2, 0.3, 2.0)
    resolution: Five = (0.01, 0.01, 0.1, 0.1, 1.0)
    noise_memory_s: float = 0.0
    flicker: float = 0.0  # noise of the smoke reading, as a share of it
    lag_s: float = 0.0  # of the temperature, in a housing
    glitch_share: float = 0.0

    def read(self, time_s: Array, air: Array, dice: Dice) -> Array:
        """A row of all channels for each time, from the air's change at that time (`Scene.air`)."""
        change = np.column_stack([air, air[:, 1] * PM_PER_SMOKE]) * self.gain
        change[:, :1] = lagged(time_s, np.ascontiguousarray(change[:, :1]), self.lag_s)
        noise = dice.random.standard_normal(change.shape)
        if self.noise_memory_s:
            noise[0] = 0
            noise = lagged(time_s, noise, self.noise_memory_s)
            noise /= noise.std() + 1e-9
        change[:, 1] *= 1 + self.flicker * noise[:, 1]
        seen = self.rest + change + noise * self.noise
        if self.glitch_share:
            for row in range(int(dice.between(0, 1 / self.glitch_share)), len(seen), int(1 / self.glitch_share)):
                column = int(dice.between(0, len(_COLUMNS)))
                seen[row, column] = _GLITCHES[column] * dice.one_of(0, 1, dice.between(0, 1))
        seen = (np.round(seen / self.resolution) * self.resolution).clip(_LOWEST, _HIGHEST)
        values = np.full((len(seen), len(CHANNELS)), np.nan, np.float32)
        values[:, self.channels] = seen[:, [_COLUMNS.index(channel) for channel in self.channels]]
        return values


def any_sensor(dice: Dice) -> Sensor:
    """From the best to the worst that would still be left in service."""
    aerosol = PM25 if dice.chance(0.2) else SMOKE
    shares = {TEMPERATURE: 0.93, aerosol: 0.88, CO: 0.8, HUMIDITY: 0.35}
    channels = tuple(channel for channel, share in shares.items() if dice.chance(share)) or (TEMPERATURE,)
    smoke_gain, co_gain = dice.scale(0.85, 1.15), dice.scale(0.85, 1.15)
    if dice.chance(0.15):
        smoke_gain = dice.one_of(0.5, 2, dice.scale(0.5, 2))
    elif dice.chance(0.18):
        co_gain = dice.one_of(0.5, 2, dice.scale(0.5, 2))
    coarse = dice.chance(0.2)
    return Sensor(
        channels,
        rest=(dice.between(8, 31), dice.one_of(0, dice.between(0, 0.5)), dice.between(0, 3), dice.between(25, 60), 20),
        gain=(1, smoke_gain, co_gain, 1, dice.scale(0.3, 2)),
        noise=(dice.scale(0.02, 0.3), dice.scale(0.02, 0.9), dice.scale(0.05, 1.2), 0.4, dice.scale(1, 20)),
        resolution=(dice.one_of(0.25, 0.5, 1), dice.one_of(0.1, 0.5), 1, 1, 1) if coarse else Sensor.resolution,
        noise_memory_s=dice.one_of(0, 0, dice.scale(2, 20)),
        flicker=dice.one_of(0, dice.between(0, 0.15)),
        lag_s=dice.one_of(0, 0, dice.scale(3, 60)),
        glitch_share=dice.one_of(0, 0, 0, dice.scale(0.005, 0.05)),
    )


@numba.njit(cache=True)
def lagged(time_s: Array, signals: Array, lag_s: float) -> Array:
    """Each column through a first-order lag, taking it as straight between readings. A NaN is passed over."""
    late = signals.copy()
    for column in range(signals.shape[1] if lag_s else 0):
        last = -1
        for row in range(len(signals)):
            if np.isnan(signals[row, column]):
                continue
            if last >= 0:
                spans = max(time_s[row] - time_s[last], 1e-6) / lag_s
                step, behind = signals[row, column] - signals[last, column], late[last, column] - signals[last, column]
                late[row, column] += behind * np.exp(-spans) + step * np.expm1(-spans) / spans
            last = row
    return late
