"""Takes out values that cannot be true, and notices channels that have stopped telling the truth."""

from typing import Any

import numpy as np
from numba import njit

from schemas.channels import BATTERY, CHANNELS, CO, DESCRIBED, PM25, SIGNALS, SMOKE, TEMPERATURE
from schemas.packing import Array

SOUND, IMPOSSIBLE, STUCK, MISSING, LOW_BATTERY = range(5)  # a channel's condition

POSSIBLE = np.array([channel.possible for channel in DESCRIBED], np.float32)
RESTLESS = np.array([channel.restless for channel in DESCRIBED], np.float32)
# Power-on values and full registers. A fire passes through them too, but not straight from a cool room.
TEMPERATURE_CODES_C = np.array([85, 127, 128, 255, 327.67, 327.68, 655.35, 999, 999.9], np.float32)
WARM_C = 45.0
# An open or unpowered probe. Air does not get there in one step, and the way back would look like a fire.
COLD_CODES_C, NEAR_K = np.array([0, -40, -45, -46.85, -50, -55], np.float32), 10.0
FULL_REGISTERS = np.array([655.35, 3276.7, 6553.5], np.float32)  # of 16 bits, in tenths or hundredths

STRIKES_PER_BAD_VALUE, STRIKES_TO_FAULT = 3, 9  # a good value takes one back
STUCK_AFTER_S = 8 * 3600.0
MISSING_AFTER_S, MISSING_AFTER_READINGS = 3600.0, 10
REGULAR_READINGS, REGULAR_MISSING_AFTER_S = 20, 180.0  # a channel that came with every reading is missed sooner
LOW_BATTERY_PCT, FRESH_BATTERY_PCT = 15.0, 25.0

WARM_UP_STEP_PPM = 10.0  # a CO cell that wakes this far above its last value is warming up
SETTLED_PPM = 2.0
STALLED_AFTER_S = 90.0
SMOKY_PCT_M, SMOKY_UGM3 = 1.5, 300.0

_EACH = (len(CHANNELS),)
HEALTH = np.dtype(
    [
        ("steady_s", "f8"),
        ("last", "f4", _EACH),  # the last value that was passed on
        ("unchanged_s", "f4", _EACH),
        ("absent_s", "f4", _EACH),
        ("absences", "u1", _EACH),
        ("in_a_row", "u1", _EACH),
        ("strikes", "u1", _EACH),
        ("condition", "u1", _EACH),
        ("co_step_s", "f4"),
        ("warm_up_ppm", "f4"),  # the level that a warming cell last fell to; NaN when it is not warming
        ("stalled_s", "f4"),
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, HEALTH)
    nodes["steady_s"] = nodes["last"] = nodes["warm_up_ppm"] = nodes["co_step_s"] = np.nan
    return nodes


@njit(cache=True)
def screen(nodes: Array, node: Array, steady_s: Array, sent: Array) -> tuple[Array, list[tuple[int, int, int]]]:
    """The values with NaN for each bad one, and every (row, channel, condition) at which a condition changes."""
    values = np.full(sent.shape, np.nan, np.float32)
    changes = []
    for row in range(len(node)):
        health = nodes[node[row]]
        step_s = 0.0 if np.isnan(health["steady_s"]) else steady_s[row] - health["steady_s"]
        health["steady_s"] = steady_s[row]
        for channel in range(len(CHANNELS)):
            value = sent[row, channel]
            if np.isnan(value) and np.isnan(health["last"][channel]):
                continue
            health["absent_s"][channel] += step_s
            if np.isnan(value):
                condition = _absent(health, channel)
            else:
                if not _possible(channel, value, health["last"][channel]):
                    strikes = health["strikes"][channel] + STRIKES_PER_BAD_VALUE
                    health["strikes"][channel] = min(strikes, STRIKES_TO_FAULT)
                elif channel != CO or not _warming_up(health, sent[row]):
                    _accept(health, channel, value)
                    values[row, channel] = value
                in_a_row = 0 if health["absences"][channel] else health["in_a_row"][channel]
                health["in_a_row"][channel] = min(in_a_row + 1, REGULAR_READINGS)
                health["absent_s"][channel], health["absences"][channel] = 0, 0
                condition = _present(health, channel)
            if condition != health["condition"][channel]:
                health["condition"][channel] = condition
                changes.append((row, channel, condition))
    return values, changes


@njit(cache=True, inline="always")
def _possible(channel: int, value: float, last: float) -> bool:
    if channel != TEMPERATURE:
        coded = value >= FULL_REGISTERS[0] and value in FULL_REGISTERS
    elif value > WARM_C:
        coded = not last >= WARM_C and value in TEMPERATURE_CODES_C
    else:
        coded = value <= 0 and not last <= value + NEAR_K and value in COLD_CODES_C
    return bool(not coded and POSSIBLE[channel, 0] <= value <= POSSIBLE[channel, 1])


@njit(cache=True, inline="always")
def _accept(health: Any, channel: int, value: float) -> None:
    if value == health["last"][channel] and RESTLESS[channel, 0] <= value <= RESTLESS[channel, 1]:
        health["unchanged_s"][channel] += min(health["absent_s"][channel], MISSING_AFTER_S)
    else:
        health["unchanged_s"][channel] = 0
    health["last"][channel] = value
    if health["strikes"][channel]:
        health["strikes"][channel] -= 1


@njit(cache=True, inline="always")
def _present(health: Any, channel: int) -> int:
    before, strikes = health["condition"][channel], health["strikes"][channel]
    if strikes >= STRIKES_TO_FAULT or (before == IMPOSSIBLE and strikes):
        return IMPOSSIBLE
    if health["unchanged_s"][channel] >= STUCK_AFTER_S:
        return STUCK
    enough_pct = FRESH_BATTERY_PCT if before == LOW_BATTERY else LOW_BATTERY_PCT
    if channel == BATTERY and health["last"][BATTERY] < enough_pct:
        return LOW_BATTERY
    return SOUND


@njit(cache=True, inline="always")
def _absent(health: Any, channel: int) -> int:
    health["absences"][channel] = min(health["absences"][channel] + 1, MISSING_AFTER_READINGS)
    patience_s = REGULAR_MISSING_AFTER_S if health["in_a_row"][channel] == REGULAR_READINGS else MISSING_AFTER_S
    long_gone = health["absences"][channel] == MISSING_AFTER_READINGS and health["absent_s"][channel] >= patience_s
    if long_gone and channel in SIGNALS:
        return MISSING
    return int(health["condition"][channel])


@njit(cache=True)
def _warming_up(health: Any, sent: Array) -> bool:
    """An unpowered CO cell wakes high and falls. A fire does not fall, so a rise or a standstill ends the wait."""
    co_ppm, step_s = sent[CO], health["absent_s"][CO]
    rest_ppm = 0.0 if np.isnan(health["last"][CO]) else health["last"][CO]
    woke = np.isnan(health["co_step_s"]) or step_s > max(60.0, 2.5 * health["co_step_s"])
    health["co_step_s"] = step_s
    if np.isnan(health["warm_up_ppm"]):
        hot = _possible(TEMPERATURE, sent[TEMPERATURE], health["last"][TEMPERATURE]) and sent[TEMPERATURE] >= WARM_C
        burning = hot or sent[SMOKE] >= SMOKY_PCT_M or sent[PM25] >= SMOKY_UGM3
        if woke and not burning and co_ppm > rest_ppm + WARM_UP_STEP_PPM:
            health["warm_up_ppm"], health["stalled_s"] = co_ppm, 0
    elif co_ppm < 0.97 * health["warm_up_ppm"] and co_ppm > rest_ppm + SETTLED_PPM:
        health["warm_up_ppm"], health["stalled_s"] = co_ppm, 0
    else:
        health["stalled_s"] += step_s
        rising = co_ppm > 1.05 * health["warm_up_ppm"] + WARM_UP_STEP_PPM / 2
        if rising or co_ppm <= rest_ppm + SETTLED_PPM or health["stalled_s"] >= STALLED_AFTER_S:
            health["warm_up_ppm"] = np.nan
    return not np.isnan(health["warm_up_ppm"])
