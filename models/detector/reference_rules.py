"""The rules that the detector is measured against. Each gives a node's first alarm time, or infinity."""

import numpy as np

from models.detector.recordings import Series
from models.sensors import floor
from schemas.channels import CO, DEVICE_ALARM, SIGNALS, SMOKE, TEMPERATURE
from schemas.packing import Array

_HOLD_S = 10.0


def conventional_s(series: Series) -> float:
    """A smoke and heat detector at its middle setting: the floor, less what such a detector does not have."""
    limits, values = floor.new_nodes(1), series.values.copy()
    limits["dense_smoke_pct_m"], values[:, DEVICE_ALARM] = np.inf, np.nan
    at_start = np.tile(series.first_values[TEMPERATURE], (len(values), len(SIGNALS)))
    reached = floor.reached(limits, np.zeros(len(values), np.int32), series.time_s, values, at_start)
    return float(series.time_s[reached > 0].min(initial=np.inf))


def multi_sensor_s(series: Series) -> float:
    """The sooner of two published kinds of rule: CO times smoke, and fast heating or CO. Their limits are estimates."""
    time_s = series.time_s
    temperature_c, smoke_pct_m, co_ppm = (series.values[:, channel] for channel in (TEMPERATURE, SMOKE, CO))
    co_rise_ppm = co_ppm - series.first_values[CO]
    heating_k = temperature_c - temperature_c[np.maximum(time_s.searchsorted(time_s - 30, "right") - 1, 0)]
    return min(
        _held_s(time_s, smoke_pct_m * co_rise_ppm >= 10), _held_s(time_s, (heating_k >= 6) | (co_rise_ppm >= 17))
    )


def _held_s(time_s: Array, holds: Array) -> float:
    begins = holds & ~np.append(False, holds[:-1])
    since_s = np.maximum.accumulate(np.where(begins, time_s, -np.inf))
    return float(time_s[holds & (time_s - since_s >= _HOLD_S)].min(initial=np.inf))
