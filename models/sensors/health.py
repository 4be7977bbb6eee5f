"""Takes out values that cannot be true, and notices channels that have stopped telling the truth."""

from typing import Any

import numpy as np

from models.compiling import append, helper, kernel, min, new_triples
from models.sensors import plausibility
from models.sensors.plausibility import BAD, BROKEN, HOLD, HOT_C, PASS, PASS_ONCE, WARM_C
from schemas.channels import BATTERY, CHANNELS, CO, DESCRIBED, DEVICE_ALARM, HUMIDITY, PM25, SMOKE, TEMPERATURE
from schemas.config.sites import Profile
from schemas.packing import Array

SOUND, IMPOSSIBLE, STUCK, MISSING, LOW_BATTERY, CREPT, NO_FIRE_CHANNEL, FAHRENHEIT = range(8)  # a channel's condition
WHOLE_NODE = -1  # in place of a channel

POSSIBLE = np.array([channel.possible for channel in DESCRIBED], np.float32)
RESTLESS = np.array([channel.restless for channel in DESCRIBED], np.float32)
SHOWS_FIRE = np.array([channel.shows_fire for channel in DESCRIBED])
IS_PM = np.array([name.startswith("pm") for name in CHANNELS])
SHOWS_FIRE_IN_KITCHEN = SHOWS_FIRE & ~IS_PM

STRIKES_PER_BAD_VALUE, STRIKES_TO_FAULT = 3, 9  # a good value takes one back
MOST_RELAPSES = 5  # each makes it take four times as many good values to end the fault
STUCK_AFTER_S = 8 * 3600.0
MISSING_AFTER_S, MISSING_AFTER_READINGS = 3600.0, 10
REGULAR_READINGS, REGULAR_MISSING_AFTER_S = 20, 180.0  # a channel that came with every reading is missed sooner
REGULAR_CLEAR_BITS = 5  # in a row. Many devices send their alarm bit only when it changes, or while it is set
NO_FIRE_CHANNEL_AFTER_S = 600.0
LOW_BATTERY_PCT, FRESH_BATTERY_PCT = 15.0, 25.0
SMOKY_PCT_M, SMOKY_UGM3, GASSY_PPM, FRESH_S = 1.5, 300.0, 50.0, 660.0  # with these, air is believed whatever it does

_EACH = (len(CHANNELS),)
HEALTH = np.dtype(
    [
        ("steady_s", "f8"),
        ("last", "f4", _EACH),  # the last value that was passed on
        ("unchanged_s", "f4", _EACH),
        ("absent_s", "f4", _EACH),
        ("probation", "u2", _EACH),  # good values that must come before any strike is taken back
        ("no_fire_channel_s", "f4"),  # how long it has reported without one; NaN once one has come
        *plausibility.FIELDS,
        ("absences", "u1", _EACH),
        ("in_a_row", "u1", _EACH),
        ("strikes", "u1", _EACH),
        ("condition", "u1", _EACH),
        ("relapses", "u1"),
        ("in_kitchen", "?"),  # where particles alone never warn
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, HEALTH)
    for field in ("steady_s", "last", *plausibility.UNKNOWN_AT_FIRST):
        nodes[field] = np.nan
    return nodes


def set_profile(nodes: Array, which: Array, profile: Profile) -> None:
    moved = which[nodes["in_kitchen"][which] != (profile == "kitchen")]
    moved = moved[np.isnan(nodes["no_fire_channel_s"][moved])]
    nodes["in_kitchen"][which], nodes["no_fire_channel_s"][moved] = profile == "kitchen", 0


def resume(nodes: Array) -> None:
    """Records stored without a resting temperature and CO level go on from their last values."""
    for rest, leap, channel in (("rest_c", "leap_c", TEMPERATURE), ("rest_ppm", "leap_ppm", CO)):
        lacking = np.isnan(nodes[rest]) & np.isnan(nodes[leap]) & np.isnan(nodes["warm_up_ppm"])
        nodes[rest][lacking] = nodes["last"][lacking, channel]


def screen(nodes: Array, node: Array, steady_s: Array, sent: Array) -> tuple[Array, list[list[int]], Array]:
    """The values with NaN for each bad one, every (row, channel, condition) that is new, and the rows' flags."""
    values, flags = np.empty(sent.shape, np.float32), np.zeros(len(node), np.uint32)
    changes = new_triples(len(node) * (len(CHANNELS) + 1))
    count = _screen(nodes, node, steady_s, sent, values, flags, changes)
    return values, changes[:count].tolist(), flags


@kernel
def _screen(
    nodes: Array, node: Array, steady_s: Array, sent: Array, values: Array, flags: Array, changes: Array
) -> int:
    count = 0
    for row in range(len(node)):
        health = nodes[node[row]]
        step_s = 0.0 if np.isnan(health["steady_s"]) else steady_s[row] - health["steady_s"]
        health["steady_s"] = steady_s[row]
        for channel in range(len(CHANNELS) - 1, -1, -1):  # the temperature last, since it is judged by the others
            value, values[row, channel] = sent[row, channel], np.nan
            if np.isnan(value) and np.isnan(health["last"][channel]) and not health["in_a_row"][channel]:
                continue
            health["absent_s"][channel] += step_s
            if np.isnan(value):
                condition = _absent(health, channel)
            else:
                verdict, flag = PASS, 0
                if not POSSIBLE[channel, 0] <= value <= POSSIBLE[channel, 1]:
                    verdict = BAD
                elif channel == TEMPERATURE:
                    verdict, flag = _judge_temperature(health, value)
                elif channel == SMOKE:
                    heat_c = _fresh(health, TEMPERATURE) if np.isnan(sent[row, TEMPERATURE]) else sent[row, TEMPERATURE]
                    last = health["last"][SMOKE]
                    verdict, flag = plausibility.judge_smoke(health, value, last, heat_c, _fresh(health, CO))
                elif channel == CO:
                    burning = _burns_beside_co(health, sent[row, TEMPERATURE], sent[row, SMOKE])
                    verdict, flag = plausibility.judge_co(health, value, health["absent_s"][CO], burning)
                    flag |= plausibility.co_bit_flags(health, value)
                elif channel == PM25 and value == health["last"][PM25] and not health["in_kitchen"]:
                    lowest, highest = plausibility.LOW_FULL_SCALE_UGM3
                    flag = plausibility.PM_PLATEAU if lowest <= value < highest else 0
                flags[row] |= flag
                if verdict <= PASS_ONCE:
                    _accept(health, channel, value, verdict)
                    values[row, channel] = value
                if verdict != PASS and verdict != HOLD:
                    _strike(health, channel, verdict)
                in_a_row = 0 if health["absences"][channel] else health["in_a_row"][channel]
                counts = channel != DEVICE_ALARM or value != 1 or not in_a_row
                health["in_a_row"][channel] = min(in_a_row + counts, REGULAR_READINGS)
                health["absent_s"][channel], health["absences"][channel] = 0, 0
                condition = _present(health, channel)
            if condition != health["condition"][channel]:
                health["relapses"] += health["condition"][channel] == IMPOSSIBLE and health["relapses"] < MOST_RELAPSES
                health["condition"][channel] = condition
                count = append(changes, count, row, channel, condition)
        if not np.isnan(health["no_fire_channel_s"]):
            was_faulty = health["no_fire_channel_s"] >= NO_FIRE_CHANNEL_AFTER_S
            health["no_fire_channel_s"] += np.nan if _has_fire_channel(health) else step_s
            if was_faulty != (health["no_fire_channel_s"] >= NO_FIRE_CHANNEL_AFTER_S):
                count = append(changes, count, row, WHOLE_NODE, SOUND if was_faulty else NO_FIRE_CHANNEL)
    return count


@helper
def _has_fire_channel(health: Any) -> bool:
    found = False
    for channel in range(len(CHANNELS)):
        shows_fire = SHOWS_FIRE_IN_KITCHEN[channel] if health["in_kitchen"] else SHOWS_FIRE[channel]
        found |= shows_fire and health["in_a_row"][channel] > 0
    return found


@helper
def _fresh(health: Any, channel: int) -> float:
    return float(health["last"][channel] if health["absent_s"][channel] <= FRESH_S else np.nan)


@helper
def _judge_temperature(health: Any, value: float) -> tuple[int, int]:
    step_s = health["absent_s"][TEMPERATURE]
    gassy = _fresh(health, CO) >= GASSY_PPM and np.isnan(health["leap_ppm"]) and np.isnan(health["warm_up_ppm"])
    burning = gassy or _fresh(health, SMOKE) >= SMOKY_PCT_M or _fresh(health, PM25) >= SMOKY_UGM3
    humidity_pct = np.nan if health["condition"][HUMIDITY] == IMPOSSIBLE else _fresh(health, HUMIDITY)
    if plausibility.is_fahrenheit(health, value, humidity_pct, step_s, burning):
        return HOLD, plausibility.FAHRENHEIT
    if plausibility.has_crept(health, value, humidity_pct, step_s):
        flags = plausibility.creep_flags(health, value, step_s)
        return (PASS, 0) if burning else (HOLD, flags)
    return plausibility.judge_temperature(health, value, step_s, burning)


@helper
def _burns_beside_co(health: Any, temperature_c: float, smoke_pct_m: float) -> bool:
    """A restart can upset the thermometer too, so a leap of the temperature does not count."""
    hot = WARM_C <= temperature_c < HOT_C or (health["rest_c"] >= WARM_C and temperature_c >= WARM_C)
    smoky = SMOKY_PCT_M <= smoke_pct_m <= POSSIBLE[SMOKE, 1] or _fresh(health, SMOKE) >= SMOKY_PCT_M
    return bool(hot or smoky or _fresh(health, PM25) >= SMOKY_UGM3)


@helper
def _accept(health: Any, channel: int, value: float, verdict: int) -> None:
    if value == health["last"][channel] and RESTLESS[channel, 0] <= value <= RESTLESS[channel, 1]:
        health["unchanged_s"][channel] += min(health["absent_s"][channel], MISSING_AFTER_S)
    else:
        health["unchanged_s"][channel] = 0
    health["last"][channel] = value
    if health["strikes"][channel] and verdict == PASS:
        if health["probation"][channel]:
            health["probation"][channel] -= 1
        else:
            health["strikes"][channel] -= 1


@helper
def _strike(health: Any, channel: int, verdict: int) -> None:
    strikes = health["strikes"][channel] + STRIKES_PER_BAD_VALUE
    if verdict == BROKEN or strikes >= STRIKES_TO_FAULT:
        times = 1 << 2 * health["relapses"]
        strikes, health["probation"][channel] = STRIKES_TO_FAULT, STRIKES_TO_FAULT * (times - 1)
    health["strikes"][channel] = strikes


@helper
def _present(health: Any, channel: int) -> int:
    before, strikes = health["condition"][channel], health["strikes"][channel]
    if channel == TEMPERATURE and (health["crept"] or health["in_f"]):
        return CREPT if health["crept"] else FAHRENHEIT
    if channel == HUMIDITY and health["crept"]:  # the same sensor, and the same fault
        return int(before)
    if strikes >= STRIKES_TO_FAULT or (before == IMPOSSIBLE and strikes):
        return IMPOSSIBLE
    if health["unchanged_s"][channel] >= STUCK_AFTER_S:
        return STUCK
    enough_pct = FRESH_BATTERY_PCT if before == LOW_BATTERY else LOW_BATTERY_PCT
    if channel == BATTERY and health["last"][BATTERY] < enough_pct:
        return LOW_BATTERY
    return SOUND


@helper
def _absent(health: Any, channel: int) -> int:
    health["absences"][channel] = min(health["absences"][channel] + 1, MISSING_AFTER_READINGS)
    patience_s = REGULAR_MISSING_AFTER_S if health["in_a_row"][channel] == REGULAR_READINGS else MISSING_AFTER_S
    long_gone = health["absences"][channel] == MISSING_AFTER_READINGS and health["absent_s"][channel] >= patience_s
    return MISSING if long_gone and _is_missed(health, channel) else int(health["condition"][channel])


@helper
def _is_missed(health: Any, channel: int) -> bool:
    if channel == DEVICE_ALARM:
        return bool(health["in_a_row"][channel] >= REGULAR_CLEAR_BITS)
    if IS_PM[channel] and channel != PM25 and not np.isnan(health["last"][PM25]):  # one sensor, and one fault
        return False
    return bool(SHOWS_FIRE[channel] and not np.isnan(health["last"][channel]))
