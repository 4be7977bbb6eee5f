"""What air can do. A temperature, smoke or CO level within its range is still held back if air could not have given it.

The first reading of a rise is passed on: nothing alarms on it alone, and a real fire loses no time. The next tells
whether it was air. What is held back comes with a flag, so that it can warn instead.
"""

from typing import Any

import numpy as np

from models.compiling import helper, max, min

# A row's flags.
PLATEAU = 1  # the temperature has leapt and stands still
KNOWN_ERROR = 2  # it has leapt to the very value from which it came straight back before
CREEP = 4  # it has crept up while the air has not dried
CREEP_RISING = 8  # and now rises fast
LEAP = 16  # it is the first reading of a leap
HUGE = 32  # that leap is beyond what a housed sensor survives
WILD = 64  # and faster than air heats
SHIFT = 128  # a probe has come back to room temperature, so its past is void
CO_PLATEAU = 256
CO_WARMING = 512  # as after a restart, but no reading was missed or it still rises, or it has long been high
CO_WOKE = 1024  # it has leapt across a gap in the readings
SMOKE_PLATEAU = 2048
PM_PLATEAU = 4096  # at a full scale that is too low to warn by its level
SECOND_LEAP = 1 << 13  # the temperature has leapt from one leap to another
FAHRENHEIT = 1 << 14  # it has been that of a room in °F from the start
CO_BIT, CO_WAS_ZERO = 1 << 15, 1 << 16  # CO is 1, and has never been anything but 0 and 1

PASS, PASS_ONCE, HOLD, BAD, BROKEN = range(5)  # of a value; the last three keep it back, PASS_ONCE and BAD are strikes

ROOM_C, WARM_C = 20.0, 45.0
HOT_C = 82.0  # above the range of most housed sensors. A lower plateau alarms, since a missed fire is worse
LEAP_K, HUGE_K, WILD_K_S = 30.0, 200.0, 5.0
COOLING_K_S = 2.0  # faster than air falls back from a leap
FROM_REST = 15.0  # a leap is this many times the step before it
FLAT_SHARE, HUGE_FLAT_SHARE = 0.0005, 0.02  # of the leap: air that has risen so far does not then stand so still
LAST_DIGIT_K = 0.11  # may flicker at full scale
FROST_C = 2.0  # below zero an unsigned register wraps round, and goes on following the air
KNOWN_ERROR_S = 120.0
DROP_K, DEAD_FLAT_K = 12.0, 0.07
AIRED_C, AIRED_IN_S = 15.0, 60.0  # a warm room can cool to this between two readings so far apart
NEAR_ZERO_C, BOTTOM_OF_SCALE_C, COLD_C, ORDINARY_C, SETTLED_K = 0.1, -35.0, 5.0, 35.0, 0.5

USUAL_AIR_S = 86_400.0
SUSPECT_C, SUSPECT_K, SUSPECT_S = 30.0, 5.0, 1800.0  # far longer than a humidity sensor lags
CREPT_C, RECOVERED_S = 40.0, 600.0  # muggy weather may be suspect, but does not get this far
DRIES_WITHIN_S = 3600.0  # of the diagnosis, if it was a fire after all; later, a dying sensor's humidity falls too
UNDRIED, DRIED = 0.25, 0.35  # shares of the fall in humidity that the heating must cause
RECENT_S, RISING_K = 600.0, 5.0
STUCK_OVER_K = 10.0  # a dying sensor's humidity wavers. One that stands through this rise, 1 K a reading, says nothing

HOT_FROM_F, ROOM_F, RISING_F = 57.0, (40.0, 104.0), 4.0
UNHEATED_PCT = 15.0  # a room's air that is heated to 57 °C is drier

LOW_FULL_SCALE_UGM3 = 499.0, 900.0
OPAQUE_PCT_M, CLEAR_PCT_M, UNWARMED_K = 60.0, 1.5, 2.0

WAKING_STEP_PPM = 10.0  # a CO cell that wakes this far above its last value is warming up
LEAP_PPM, FULL_SCALE_PPM, SETTLED_PPM = 50.0, 490.0, 2.0
RISES_FOR_S = 60.0  # after a gap, before it falls
WARMS_FOR_S = 600.0
STALLED_AFTER_S, UNANNOUNCED_STALLED_AFTER_S = 90.0, 25.0

UNKNOWN_AT_FIRST = (
    "rest_c",  # the last temperature before any leap
    "leap_c",  # where a leap or a drop has landed
    "error_c",
    "usual_c",
    "usual_pct",
    "recent_c",
    "still_pct",  # the last humidity, and the temperature beside it
    "still_c",
    "leap_pct_m",
    "clear_c",  # the temperature before the smoke leapt
    "co_step_s",
    "awake_s",  # since a gap in the CO, until it first falls
    "rest_ppm",
    "leap_ppm",
    "warm_up_ppm",  # the level that a warming cell last fell to
)
FIELDS = [
    *(
        (name, "f4")
        for name in (*UNKNOWN_AT_FIRST, "rise_k", "leap_s", "suspect_s", "crept_s", "stalled_s", "warming_s", "still_k")
    ),
    *((name, "?") for name in ("wild", "known", "returned", "crept", "unannounced", "in_f", "co_zero", "co_level")),
]


@helper
def judge_temperature(state: Any, value: float, step_s: float, burning: bool) -> tuple[int, int]:
    """What to do with a temperature, and its flags. `burning` is whether another channel shows fire."""
    first = np.isnan(state["rest_c"])
    rest = ROOM_C if first else state["rest_c"]
    landed, moved_on = state["leap_c"], False
    if not np.isnan(landed):
        size, moved = landed - rest, value - landed
        state["leap_s"] += step_s
        if size < 0:
            if abs(moved) <= (DEAD_FLAT_K if first else -HUGE_FLAT_SHARE * size):
                return BAD, 0
            moved_on = -DROP_K < moved < -size / 2
        elif value < min(rest + size / 2, HOT_C):
            state["error_c"] = landed
        elif not burning and _leaps_again(state, value, size, moved, step_s):
            state["error_c"], state["leap_c"] = landed, value
            return BAD, SECOND_LEAP
        elif burning or _moves_like_air(state, size, moved):
            moved_on = True
        else:
            huge = HUGE if size > HUGE_K else 0
            state["leap_c"] = value if huge else landed
            if state["known"] and state["leap_s"] < KNOWN_ERROR_S:
                return BAD, KNOWN_ERROR | huge
            return BROKEN, PLATEAU | huge
        state["leap_c"] = np.nan

    size, flags = value - rest, 0
    if not moved_on and value >= HOT_C and size >= max(LEAP_K, FROM_REST * state["rise_k"]):
        state["wild"] = size > max(HUGE_K, WILD_K_S * step_s)
        flags = LEAP | (HUGE if size > HUGE_K else 0) | (WILD if state["wild"] else 0)
        if not burning:
            state["leap_c"], state["leap_s"] = value, 0
            state["known"] = abs(value - state["error_c"]) <= FLAT_SHARE * size
            return (BAD, flags | KNOWN_ERROR) if state["known"] else (PASS_ONCE, flags)
    elif not moved_on and _looks_dead(state, value, step_s, first):
        state["leap_c"] = value
        return BAD, 0

    if state["returned"] and abs(size) <= SETTLED_K:
        flags |= SHIFT
    was_still = not first and abs(state["rise_k"]) <= SETTLED_K
    state["returned"] = was_still and rest < COLD_C and size >= DROP_K and value <= ORDINARY_C
    state["rest_c"], state["rise_k"] = value, 0 if first else size
    return PASS, flags


@helper
def _leaps_again(state: Any, value: float, size: float, moved: float, step_s: float) -> bool:
    """From one error code to another, or back to the one before."""
    if value < HOT_C or abs(moved) < LEAP_K:
        return False
    return bool(
        moved > max(HUGE_K, size, WILD_K_S * step_s) or moved < -COOLING_K_S * step_s or value == state["error_c"]
    )


@helper
def _moves_like_air(state: Any, size: float, moved: float) -> bool:
    if size <= HUGE_K and not abs(state["rest_c"]) < FROST_C:
        return bool(abs(moved) > max(FLAT_SHARE * size, LAST_DIGIT_K))
    return bool(moved > HUGE_FLAT_SHARE * size or (moved < -HUGE_FLAT_SHARE * size and not state["wild"]))


@helper
def _looks_dead(state: Any, value: float, step_s: float, first: bool) -> bool:
    """An open or unpowered probe reads zero or the bottom of its scale, and its way back would look like a fire."""
    if first:
        return bool(abs(value) < NEAR_ZERO_C or value <= BOTTOM_OF_SCALE_C)
    if state["rest_c"] >= WARM_C:  # flames come and go, but leave no frost
        return bool(value < COLD_C)
    if value >= AIRED_C and step_s >= AIRED_IN_S:
        return False
    spike_k = max(state["rise_k"], 0)  # the way back from it is no drop
    return bool(state["rest_c"] - value >= max(DROP_K + spike_k, -4 * state["rise_k"]))


@helper
def is_fahrenheit(state: Any, value: float, humidity_pct: float, step_s: float, burning: bool) -> bool:
    """Hot from the first reading on, yet steady and as humid as a room. Once it is anything else, it is believed."""
    if state["in_f"]:
        state["recent_c"] += (value - state["recent_c"]) * min(step_s / RECENT_S, 0.5)
    elif np.isnan(state["rest_c"]) and np.isnan(state["leap_c"]) and value >= HOT_FROM_F:
        state["in_f"], state["recent_c"] = humidity_pct >= UNHEATED_PCT, value
    if state["in_f"] and (burning or not ROOM_F[0] <= value <= min(ROOM_F[1], state["recent_c"] + RISING_F)):
        state["in_f"], state["rest_c"] = False, value
    return bool(state["in_f"])


@helper
def has_crept(state: Any, value: float, humidity_pct: float, step_s: float) -> bool:
    """Heated air dries. A sensor whose supply is failing reads ever warmer while its humidity stays as it was."""
    stuck = _humidity_is_stuck(state, value, humidity_pct)
    if state["crept"]:
        sound = humidity_pct > 1 and -DROP_K <= value - state["usual_c"] <= SUSPECT_K
        state["suspect_s"] = state["suspect_s"] - min(step_s, RECOVERED_S / 3) if sound else RECOVERED_S
        state["crept_s"] += step_s
        warm = humidity_pct > 1 and value > state["usual_c"] + SUSPECT_K
        dried = warm and state["crept_s"] <= DRIES_WITHIN_S and _drying(state, value, humidity_pct) >= DRIED
        if dried or stuck or state["suspect_s"] <= 0:
            state["crept"], state["suspect_s"], state["leap_c"], state["rest_c"] = False, 0, np.nan, value
        return bool(state["crept"])
    if stuck or not humidity_pct > 1:
        return False
    if np.isnan(state["usual_c"]):
        if COLD_C <= value < HOT_C:
            state["usual_c"], state["usual_pct"] = value, humidity_pct
        return False

    step_s = min(step_s, SUSPECT_S / 2)
    warm = value >= max(SUSPECT_C, state["usual_c"] + SUSPECT_K)
    # Steam wets the air, and is no fault of the sensor.
    if warm and humidity_pct <= state["usual_pct"] + 20 and _drying(state, value, humidity_pct) < UNDRIED:
        if state["suspect_s"] >= SUSPECT_S and value >= CREPT_C:
            state["crept"], state["crept_s"], state["recent_c"] = True, 0, state["rest_c"]
        elif value < HOT_C:
            state["suspect_s"] = min(state["suspect_s"] + step_s, 2 * SUSPECT_S)
    else:
        state["suspect_s"] = max(state["suspect_s"] - step_s, 0)
        if value < HOT_C:
            state["usual_c"] += (value - state["usual_c"]) * step_s / USUAL_AIR_S
            state["usual_pct"] += (humidity_pct - state["usual_pct"]) * step_s / USUAL_AIR_S
    return bool(state["crept"])


@helper
def _humidity_is_stuck(state: Any, value: float, humidity_pct: float) -> bool:
    if humidity_pct != state["still_pct"]:
        state["still_k"] = 0
    elif value < HOT_C:
        state["still_k"] = max(state["still_k"] + max(min(value - state["still_c"], 1.0), -1.0), 0.0)
    state["still_pct"], state["still_c"] = humidity_pct, value
    return bool(state["still_k"] >= STUCK_OVER_K)


@helper
def _drying(state: Any, value: float, humidity_pct: float) -> float:
    """1 if the usual air has been heated to this temperature, and 0 if its humidity has not moved. By Magnus's law."""
    needed = 17.62 * (value / (243.12 + value) - state["usual_c"] / (243.12 + state["usual_c"]))
    return float(np.log(state["usual_pct"] / humidity_pct) / needed)


@helper
def creep_flags(state: Any, value: float, step_s: float) -> int:
    rising = value - state["recent_c"] >= RISING_K
    state["recent_c"] += (value - state["recent_c"]) * min(step_s / RECENT_S, 1.0)
    return CREEP | (CREEP_RISING if rising else 0)


@helper
def judge_smoke(state: Any, value: float, last: float, temperature_c: float, co_ppm: float) -> tuple[int, int]:
    """No fire turns clear air opaque in one step and gives neither heat nor CO. A node with neither is believed."""
    if value == state["leap_pct_m"]:
        blind = np.isnan(temperature_c) and np.isnan(co_ppm)
        if not (blind or temperature_c - state["clear_c"] >= UNWARMED_K or co_ppm >= WAKING_STEP_PPM):
            return BROKEN, SMOKE_PLATEAU
    state["leap_pct_m"] = value if last < CLEAR_PCT_M and value >= OPAQUE_PCT_M else np.nan
    state["clear_c"] = state["rest_c"]
    return PASS, 0


@helper
def judge_co(state: Any, value: float, step_s: float, burning: bool) -> tuple[int, int]:
    """An unpowered CO cell wakes high, or rises for a minute, and falls. A later rise or a standstill ends the wait."""
    rest, landed = 0.0 if np.isnan(state["rest_ppm"]) else state["rest_ppm"], state["leap_ppm"]
    gap = np.isnan(state["co_step_s"]) or step_s > 2.5 * state["co_step_s"] > 0
    woke = np.isnan(state["co_step_s"]) or (gap and step_s > 60)
    state["co_step_s"], state["leap_ppm"] = step_s, np.nan
    state["awake_s"] = 0 if gap and np.isnan(state["warm_up_ppm"]) else state["awake_s"] + step_s
    state["warming_s"] = 0 if np.isnan(state["warm_up_ppm"]) else state["warming_s"] + step_s
    may_rise = 0 < state["awake_s"] <= RISES_FOR_S and rest < WAKING_STEP_PPM
    if burning:
        state["warm_up_ppm"] = np.nan
    elif not np.isnan(state["warm_up_ppm"]):
        if value == state["warm_up_ppm"] >= FULL_SCALE_PPM:
            return BROKEN, CO_PLATEAU
        if may_rise and value > state["warm_up_ppm"]:
            state["warm_up_ppm"], state["stalled_s"] = value, state["stalled_s"] + step_s
            return HOLD, CO_WARMING
        if _still_warming(state, value, rest, step_s):
            return HOLD, CO_WARMING if state["warming_s"] >= WARMS_FOR_S and value >= rest + LEAP_PPM else 0
    elif value == landed >= FULL_SCALE_PPM:
        state["leap_ppm"] = landed
        return BROKEN, CO_PLATEAU
    elif rest + (landed - rest) / 5 < value < 0.995 * landed:
        state["warm_up_ppm"], state["stalled_s"], state["awake_s"] = value, 0, np.nan
        return HOLD, CO_WARMING if state["unannounced"] else 0
    elif woke and np.isnan(landed) and value > rest + WAKING_STEP_PPM:
        state["warm_up_ppm"], state["stalled_s"], state["unannounced"] = value, 0, False
        return HOLD, CO_WOKE
    elif may_rise and state["awake_s"] < 2.5 * step_s and value >= rest + LEAP_PPM / 2:
        state["warm_up_ppm"], state["stalled_s"], state["unannounced"] = value, state["awake_s"], False
        return HOLD, CO_WARMING
    elif np.isnan(landed) and rest < WAKING_STEP_PPM and value >= rest + LEAP_PPM:
        state["leap_ppm"], state["unannounced"] = value, not gap
        return PASS, CO_WOKE if gap else 0
    state["rest_ppm"] = value
    return PASS, 0


@helper
def co_bit_flags(state: Any, value: float) -> int:
    state["co_zero"] |= value == 0
    state["co_level"] |= value != 0 and value != 1
    return 0 if state["co_level"] or value != 1 else CO_BIT | CO_WAS_ZERO * state["co_zero"]


@helper
def _still_warming(state: Any, value: float, rest: float, step_s: float) -> bool:
    if rest + SETTLED_PPM < value < 0.97 * state["warm_up_ppm"]:
        state["warm_up_ppm"], state["stalled_s"], state["awake_s"] = value, 0, np.nan
        return True
    state["stalled_s"] += step_s
    stalled = state["stalled_s"] >= (UNANNOUNCED_STALLED_AFTER_S if state["unannounced"] else STALLED_AFTER_S)
    if stalled or value <= rest + SETTLED_PPM or value > 1.05 * state["warm_up_ppm"] + WAKING_STEP_PPM / 2:
        state["warm_up_ppm"] = np.nan
    return not np.isnan(state["warm_up_ppm"])
