"""Readings past a fixed limit that no second reading has confirmed yet. A second channel confirms as well."""

from typing import Any

import numpy as np

from models.compiling import helper, kernel, max, min
from models.sensors import floor, plausibility
from schemas.channels import CO, DESCRIBED, FIRE_SIGNALS, PM25, SIGNALS, SMOKE, TEMPERATURE
from schemas.config.sites import Room
from schemas.packing import Array

# What a row shows, as bits. The first seven also say what its node still waits to have confirmed.
HOT, SMOKY, GASSY, HELD_HEAT, HELD_CO = 1, 2, 4, 8, 16
JUMPED = 32  # short of any limit, but too far up in one step to pass in silence if nothing follows
HELD_SMOKE = 64
DENSE = 128  # the smoke needs only a second reading, however soon
DOUBTED = 256  # a value was held back that cannot be told from a fire
FAILED = 512  # a channel that waits has sent an error
SETTLED = 1024  # nothing waits any more
FELL = 2048  # a jump is taken back in one step
LONE = HOT | SMOKY | GASSY
WAITING = LONE | HELD_HEAT | HELD_SMOKE | HELD_CO | JUMPED

CO_PPM, CAR_PARK_CO_PPM = 30.0, 150.0  # a rise that confirms heat or smoke
CO_ALONE = 5.0  # times that is worth a warning by itself
UGM3_PER_SMOKE = 250.0  # a PM sensor saturates early, so this stands for 1 %/m
JUMP_SHARE = 0.4  # of the limit on a rise of heat. Smoke and CO jump by what would confirm heat
SLOW_S = 65.0  # a node that reports less often may not get to send a second reading, so any notable rise is a jump
FELL_SHARE = 0.75
LEAST_SHARE = 0.1  # of a jump; the shares of several channels add up
SPIKE_K, SPIKE_K_S = 20.0, 3.0  # heat this sudden is confirmed only by a channel that has jumped with it
TOGETHER_S = 120.0  # channels that come in messages of their own confirm each other within this time

_HEAT, _SMOKE, _CO, _PM = map(SIGNALS.index, (TEMPERATURE, SMOKE, CO, PM25))
_LEAST_PPM, _MOST_PPM = DESCRIBED[CO].possible
_MOST_PCT_M = DESCRIBED[SMOKE].possible[1]
_NOTABLE_RISES = np.array([signal.notable_rise for signal in FIRE_SIGNALS])
_WARNS = plausibility.PLATEAU | plausibility.CREEP_RISING | plausibility.CO_PLATEAU | plausibility.CO_WARMING
_WARNS |= plausibility.SMOKE_PLATEAU | plausibility.PM_PLATEAU | plausibility.SECOND_LEAP | plausibility.FAHRENHEIT

CONFIRMATION = np.dtype(
    [
        ("seen_s", "f8", (4,)),  # heat, smoke, CO and PM
        ("rise", "f4", (4,)),
        ("step_s", "f4", (4,)),
        ("co_ppm", "f4"),
        ("waiting", "u1"),
        ("jumped", "u1"),  # a bit for each of the four
        ("spiked", "?"),
    ]
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, CONFIRMATION)
    nodes["seen_s"], nodes["step_s"], nodes["co_ppm"] = -np.inf, np.inf, CO_PPM
    return nodes


def set_limits(nodes: Array, which: Array, room: Room) -> None:
    nodes["co_ppm"][which] = CAR_PARK_CO_PPM if room.profile == "car-park" else CO_PPM


def confirm(
    nodes: Array,
    floors: Array,
    node: Array,
    steady_s: Array,
    sent: Array,
    values: Array,
    baselines: Array,
    flags: Array,
) -> tuple[Array, Array, Array]:
    """Each row's limit as in `floor.reached`, what it shows, and that channel's last two steps of time."""
    limit, shows = np.zeros(len(node), np.int8), np.zeros(len(node), np.uint32)
    steps_s = np.zeros((len(node), 2), np.float32)  # the shorter first
    _confirm(nodes, floors, node, steady_s, sent, values, baselines, flags, limit, shows, steps_s)
    return limit, shows, steps_s


@kernel
def _confirm(
    nodes: Array,
    floors: Array,
    node: Array,
    steady_s: Array,
    sent: Array,
    values: Array,
    baselines: Array,
    flags: Array,
    limit: Array,
    shows: Array,
    steps_s: Array,
) -> None:
    for row in range(len(node)):
        state, limits, now_s, flag = nodes[node[row]], floors[node[row]], steady_s[row], flags[row]
        limit[row] = floor.take(limits, now_s, values, row, baselines[row, _HEAT])
        before, new, answered, failed = state["waiting"], 0, 0, 0
        jump, heat_jump, fall, jumped, doubted = 0.0, 0.0, 0.0, 0, flag & _WARNS != 0
        for place, signal, channel, bit, held in (
            (0, _HEAT, TEMPERATURE, HOT, HELD_HEAT),
            (1, _SMOKE, SMOKE, SMOKY, HELD_SMOKE),
            (2, _CO, CO, GASSY, HELD_CO),
            (3, _PM, PM25, 0, 0),
        ):
            if np.isnan(sent[row, channel]):
                continue
            rise, last_rise = values[row, channel] - baselines[row, signal], state["rise"][place]
            step_s, past = now_s - state["seen_s"][place], False
            slow = SLOW_S < state["step_s"][place] < np.inf and SLOW_S < step_s <= 2.5 * state["step_s"][place]
            if is_off_scale(channel, sent[row, channel]):
                past, doubted = True, doubted or slow or before & held != 0
            elif channel == TEMPERATURE:
                past = flag & plausibility.KNOWN_ERROR != 0 if np.isnan(rise) else limits["heat_since_s"] < np.inf
            elif channel == SMOKE:
                past = not np.isnan(rise) and floor.is_smoky(limits)
            elif channel == CO and np.isnan(rise):
                past = flag & plausibility.CO_WOKE != 0 and sent[row, CO] >= CO_ALONE * state["co_ppm"]
            elif channel == CO:
                with_smoke = values[row, SMOKE] - baselines[row, _SMOKE] >= limits["smoke_with_heat_pct_m"]
                past = rise >= (1 if with_smoke else CO_ALONE) * state["co_ppm"] > last_rise
            if past:
                new |= held if np.isnan(rise) else bit
            full_jump = _full_jump(state, limits, channel)
            if state["jumped"] & 1 << place and rise < last_rise:
                fall += (last_rise - rise) / full_jump
            share = min(rise, rise - last_rise) / (_NOTABLE_RISES[signal] if slow else full_jump)
            share = share if rise > 0 and step_s < np.inf else 0.0  # a first reading has not jumped
            if share > LEAST_SHARE:
                jump, jumped = jump + share, jumped | 1 << place
            if channel == TEMPERATURE:
                heat_jump, state["spiked"] = jump, rise - last_rise > max(SPIKE_K, SPIKE_K_S * step_s)
            if past or share > LEAST_SHARE:
                steps_s[row, 0] = max(steps_s[row, 0], min(step_s, state["step_s"][place]))
                steps_s[row, 1] = max(steps_s[row, 1], step_s, state["step_s"][place])
            if not np.isnan(rise) or (channel == CO and _LEAST_PPM <= sent[row, CO] <= _MOST_PPM):  # or it warms up
                answered |= bit | held
                state["jumped"] &= ~(1 << place)
            else:
                failed |= (before & bit) | (state["jumped"] & 1 << place)
            trusted = not np.isnan(rise) and not (
                (channel == TEMPERATURE and flag & plausibility.WILD) or (channel == CO and flag & plausibility.CO_WOKE)
            )
            state["seen_s"][place], state["step_s"][place], state["rise"][place] = now_s, step_s, rise if trusted else 0

        if jump - heat_jump >= 1 or (state["spiked"] and before & JUMPED):
            state["spiked"] = False
        if limit[row] or new:
            state["jumped"] = 0
        elif jump >= 1:
            state["jumped"], new = state["jumped"] | jumped, JUMPED
        answered |= 0 if state["jumped"] else JUMPED
        waiting = 0 if limit[row] else (before & ~answered) | new
        if before | new | flag:
            crept_hot = flag & plausibility.CREEP and sent[row, TEMPERATURE] >= limits["temperature_c"]
            shows[row] = (DOUBTED if doubted or crept_hot else 0) | (SETTLED if before and not waiting else 0)
            if not limit[row]:
                dense = DENSE if new & SMOKY and limits["dense_readings"] else 0
                shows[row] |= new | dense | (FAILED if failed else 0) | (FELL if fall >= FELL_SHARE else 0)
                limit[row] = _second_channel(state, limits, now_s, waiting)
        state["waiting"] = waiting


@helper
def is_off_scale(channel: int, value: float) -> bool:
    """An error code, or more than the sensor can measure. No thermometer's or PM sensor's scale nears our range."""
    return (channel == SMOKE and _MOST_PCT_M < value < np.inf) or (channel == CO and _MOST_PPM < value < np.inf)


@helper
def _full_jump(state: Any, limits: Any, channel: int) -> float:
    if channel == TEMPERATURE:
        return float(JUMP_SHARE * limits["temperature_rise_k"])
    if channel == CO:
        return float(state["co_ppm"])
    return float(limits["smoke_with_heat_pct_m"] * (UGM3_PER_SMOKE if channel == PM25 else 1))


@helper
def _second_channel(state: Any, limits: Any, now_s: float, waiting: int) -> int:
    heat_k, smoke_pct_m = _recent_rise(state, 0, now_s), _recent_rise(state, 1, now_s)
    co_ppm, pm_ugm3 = _recent_rise(state, 2, now_s), _recent_rise(state, 3, now_s)
    heat_k = 0 if state["spiked"] else heat_k
    gassy = co_ppm >= state["co_ppm"]
    smoky = max(smoke_pct_m, pm_ugm3 / UGM3_PER_SMOKE) >= limits["smoke_with_heat_pct_m"]
    if waiting & HOT and heat_k > 0 and (smoky or gassy):
        return floor.HEAT + floor.BY_CHANNEL
    heating = min(heat_k, limits["heating_k"]) >= floor.HEATING_ALONE_K
    past_limit = limits["lasting_smoke_since_s"] < np.inf or limits["dense_readings"]
    gassy = gassy and (limits["dense_readings"] > 0 or co_ppm >= 2 * state["co_ppm"])  # lighter smoke often passes
    if waiting & SMOKY and smoke_pct_m > 0 and (gassy or (past_limit and heating)):
        if not past_limit:
            return floor.SMOKE_WITH_HEAT + floor.BY_CHANNEL
        return (floor.DENSE_SMOKE if limits["dense_readings"] else floor.LASTING_SMOKE) + floor.BY_CHANNEL
    return floor.NONE


@helper
def _recent_rise(state: Any, place: int, now_s: float) -> Any:
    return state["rise"][place] if now_s - state["seen_s"][place] <= TOGETHER_S else 0.0
