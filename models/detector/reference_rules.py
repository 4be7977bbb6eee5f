"""The rules that the detector is measured against. Each gives a node's first alarm time, or infinity."""

import numpy as np

from models.detector.recordings import Series
from models.sensors import floor
from schemas.channels import CO, DEVICE_ALARM, SIGNALS, SMOKE, TEMPERATURE
from schemas.packing import Array

_HOLD_S = 10.0


def new_nodes(count: int) -> dict[str, Array]:
    """What the conventional rule remembers of nodes."""
    limits = floor.new_nodes(count)
    limits["dense_smoke_pct_m"] = np.inf
    return {"floor": limits, "start_c": np.full(count, np.nan, np.float32)}


def conventional(limits: Array, start_c: Array, node: Array, time_s: Array, values: Array) -> Array:
    """Where a smoke and heat detector at its middle setting alarms: the floor, less what such a detector lacks."""
    firsts = np.flatnonzero(np.isnan(start_c[node]) & np.isfinite(values[:, TEMPERATURE]))[::-1]
    start_c[node[firsts]] = values[firsts, TEMPERATURE]
    values = values.copy()
    values[:, DEVICE_ALARM] = np.nan
    return np.asarray(floor.reached(limits, node, time_s, values, np.tile(start_c[node, None], len(SIGNALS))) > 0)


def conventional_s(series: Series) -> float:
    limits, start_c = new_nodes(1).values()
    start_c[0], node = series.first_values[TEMPERATURE], np.zeros(len(series.time_s), np.int32)
    return float(series.time_s[conventional(limits, start_c, node, series.time_s, series.values)].min(initial=np.inf))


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
