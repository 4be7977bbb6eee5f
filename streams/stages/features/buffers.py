"""Buffers that are sent newest first. In that order a fire would look like a room that cools."""

from heapq import nlargest

import numpy as np
from msgspec.structs import asdict, replace

from models.sensors.clocks import TOGETHER_S
from models.sensors.confirmation import CO_PPM, JUMP_SHARE
from models.sensors.floor import FRESH_S, PROFILE_LIMITS
from schemas.channels import CO, DESCRIBED, SMOKE, TEMPERATURE
from schemas.frames import Observed, Readings
from schemas.packing import Array
from streams.bounded import remember
from streams.stages.features.doubts import REMEMBERED

LEAST_STEPS_BACK = 2  # one is a clock that was set back, or a backlog after a live reading
_LIMITS = asdict(PROFILE_LIMITS["standard"])
_RISES = {TEMPERATURE: JUMP_SHARE * _LIMITS["temperature_rise_k"], SMOKE: _LIMITS["smoke_with_heat_pct_m"], CO: CO_PPM}

LaterValues = dict[str, dict[int, list[tuple[float, float]]]]  # by node and channel, each with its time


def oldest_first(readings: Readings, slots: Array) -> Readings:
    """Turn round those that came in one burst. A node's rows only swap places. `slots` has one for each sender."""
    if len(readings) <= LEAST_STEPS_BACK:
        return readings
    node = slots[readings.sender]
    places = node.argsort(kind="stable")
    steps_s = np.diff(readings.stamp_s[places])
    goes_on = (steps_s <= 0) & (np.diff(node[places]) == 0) & (np.diff(readings.arrival_s[places]) < TOGETHER_S)
    goes_back = goes_on & (steps_s < 0)
    if np.count_nonzero(goes_back) < LEAST_STEPS_BACK:
        return readings
    run = np.r_[0, np.cumsum(~goes_on)]
    is_turned = (np.bincount(run[1:], goes_back, run[-1] + 1) >= LEAST_STEPS_BACK)[run]
    rows = np.empty_like(places)
    rows[places] = places[np.lexsort((np.where(is_turned, readings.stamp_s[places], 0), run))]
    return replace(
        readings,
        sender=readings.sender[rows],
        stamp_s=readings.stamp_s[rows],
        sequence=readings.sequence[rows],
        values=readings.values[rows],
        flags=readings.flags and readings.flags.take(rows),
    )


def doubt_rises(observed: Observed, goes_back: Array, later: LaterValues) -> None:
    """One that trickles in cannot be turned round, so a rise in it cannot be told from a fire."""
    for row in np.flatnonzero(goes_back & observed.backlog).tolist():
        node, time_s = observed.nodes[observed.node[row]], float(observed.time_s[row])
        remember(later, node, by_channel := later.get(node, {}), REMEMBERED)
        for channel, rise in _RISES.items():
            if np.isnan(value := float(observed.values[row, channel])):
                continue
            values = [each for each in by_channel.get(channel, []) if 0 < each[1] - time_s <= FRESH_S]
            highest = nlargest(2, values)  # one alone may be a spike
            if len(highest) == 2 and highest[1][0] - value >= rise:
                label, top = DESCRIBED[channel].label, DESCRIBED[channel].said(highest[0][0])
                observed.doubts[row] = f"{label} then rose to {top}, in old readings that came newest first"
            by_channel[channel] = [*highest, (value, time_s)]
