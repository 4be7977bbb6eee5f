"""The same recording as other sensors would have made it."""

from dataclasses import replace

import numpy as np

from models.detector.features import PM_FULL_SCALE_UGM3
from models.detector.recordings import Series
from models.simulation.sensors import PM_PER_SMOKE, lagged
from schemas.channels import PM25, SMOKE, TEMPERATURE
from schemas.packing import Array


def _with(series: Series, channel: int, column: Array | float) -> Series:
    values = series.values.copy()
    values[:, channel] = column
    return replace(series, values=values)


def with_gain(series: Series, channel: int, gain: float) -> Series:
    return _with(series, channel, series.values[:, channel] * gain)


def without(series: Series, channel: int) -> Series:
    return _with(series, channel, np.nan)


def housed(series: Series, lag_s: float) -> Series:
    """With the thermal lag of a sensor in a housing."""
    return _with(series, TEMPERATURE, lagged(series.time_s, series.values[:, [TEMPERATURE]].astype(float), lag_s)[:, 0])


def seen_as_pm(series: Series, gain: float = 1.0) -> Series:
    """With a PM sensor in place of the smoke sensor, whose noise would fill its whole scale and is smoothed away."""
    smoke = series.values[:, [SMOKE]].astype(float)
    if np.isnan(smoke).all():
        return series
    above_noise = lagged(series.time_s, smoke, 20.0)[:, 0] - 2 * np.nanmean(smoke[np.isfinite(smoke)][:30])
    return _with(without(series, SMOKE), PM25, (above_noise * PM_PER_SMOKE * gain).clip(0, PM_FULL_SCALE_UGM3))


def thinned(series: Series, every_s: float, first: int = 0) -> Series:
    """Reporting no more often than `every_s`, from its reading `first` on."""
    following = np.searchsorted(series.time_s, series.time_s + every_s).tolist()
    kept, row = [], first
    while row < len(following):
        kept.append(row)
        row = max(following[row], row + 1)
    return series.take(np.array(kept, int))


def with_lead_in(series: Series, seconds: float = 600) -> Series:
    """Fire tests are recorded from ignition, but a node in service has seen calm air: repeat its first values."""
    interval_s = max(float(np.median(np.diff(series.time_s))), 1.0) if len(series.time_s) > 1 else 10.0
    before_s = series.time_s[0] - interval_s * np.arange(max(seconds // interval_s, 3), 0, -1)
    calm = np.tile(series.first_values, (len(before_s), 1))
    return Series(series.node, np.concatenate([before_s, series.time_s]), np.concatenate([calm, series.values]))


def after_other_weather(series: Series, since_then: Array) -> Series:
    """As if the baselines had been learned hours ago, when each channel was lower by `since_then`."""
    earlier_s = series.time_s[0] - 7200 + np.arange(3.0)
    earlier = np.tile(np.sort(series.values[:3], axis=0)[len(series.values[:3]) // 2] - since_then, (3, 1))
    values = np.concatenate([earlier, series.values], dtype=np.float32)
    return Series(series.node, np.concatenate([earlier_s, series.time_s]), values)
