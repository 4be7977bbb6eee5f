"""The rises of VOC and hydrogen. No model is trained on them, and cleaning or charging raises them too: they only warn.

Metal-oxide sensors have no absolute scale, so a rise counts only where it is also a multiple of the baseline.
"""

from typing import Any, NamedTuple

import numpy as np

from models.compiling import helper, max, min
from schemas.channels import H2, VOC
from schemas.packing import Array


class Gas(NamedTuple):
    channel: int
    first_day_rise: float  # warns in a room with no past
    least_rise: float  # warns in a room that has shown nothing like it
    other_sources: str


GASES = (Gas(VOC, 1500, 1000, "cleaning, paint or perfume"), Gas(H2, 10, 3, "charging batteries"))
FIELDS = [
    ("gas_time_s", "f8", (len(GASES),)),
    ("gas_newest", "f4", (len(GASES),)),
    ("gas_level", "f4", (len(GASES),)),  # the lower of the last two readings, so that a spike never counts
    ("gas_baseline", "f4", (len(GASES),)),
]
_CHANNELS = np.array([gas.channel for gas in GASES])
_LEAST_RATIO = 4.0
_FOLLOWING_S, _RISEN_S = 2 * 3600.0, 12 * 3600.0  # time constants of the baseline
_FRESH_S = 1000.0


@helper
def rise(state: Any, gas: int, now_s: float, values: Array) -> float:
    """Take in a row's values, and give the gas's rise over its baseline."""
    value, interval_s = values[_CHANNELS[gas]], now_s - state.gas_time_s[gas]
    if np.isnan(value) and interval_s > _FRESH_S:
        return 0.0
    level, baseline = state.gas_level[gas], state.gas_baseline[gas]
    if not np.isnan(value):
        if interval_s > _FOLLOWING_S:
            level, baseline = value, np.nan
        elif np.isnan(baseline):
            level = baseline = max(value, state.gas_newest[gas], 0.0)  # many report 0 while they start up
        else:
            level = min(value, state.gas_newest[gas])
            horizon_s = _RISEN_S if level > _LEAST_RATIO * baseline else _FOLLOWING_S
            baseline += (max(level, 0.0) - baseline) * interval_s / horizon_s
        state.gas_time_s[gas], state.gas_newest[gas] = now_s, value
        state.gas_level[gas], state.gas_baseline[gas] = level, baseline
    return float(level - baseline) if level > _LEAST_RATIO * baseline else 0.0
