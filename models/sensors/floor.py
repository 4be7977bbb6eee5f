"""The fixed limits of a conventional smoke and heat detector. They always alarm, whatever any model says."""

from typing import Any

import numpy as np
from msgspec.structs import asdict

from models.compiling import helper, kernel, min
from schemas.channels import DEVICE_ALARM, SMOKE, TEMPERATURE
from schemas.config.sites import FloorLimits, Profile, Room
from schemas.packing import Array

NONE, DEVICE, HEAT, SMOKE_WITH_HEAT, DENSE_SMOKE, LASTING_SMOKE = range(6)
RULE = 7  # a mask: added to a limit, the following say what has confirmed it in place of a second reading
BY_CHANNEL, BY_NODE, BY_RECURRING = 8, 16, 24
_RULE_NAMES = {
    DEVICE: "the device's own alarm is on",
    HEAT: "the heat limit is reached",
    SMOKE_WITH_HEAT: "the limit for smoke with fast heating is reached",
    DENSE_SMOKE: "the limit for dense smoke is reached",
    LASTING_SMOKE: "the limit for lasting smoke is reached",
}
_CONFIRMED = {
    0: "",
    BY_CHANNEL: ", and another channel confirms it",
    BY_NODE: ", and another node of the room confirms it",
    BY_RECURRING: " again and again, between calm readings that may be another device's",
}
LIMIT_NAMES = {rule + by: name + how for rule, name in _RULE_NAMES.items() for by, how in _CONFIRMED.items()}

_STANDARD = FloorLimits(
    smoke_pct_m=8, dense_smoke_pct_m=15, smoke_with_heat_pct_m=2.3, temperature_c=60, temperature_rise_k=25
)
PROFILE_LIMITS: dict[Profile, FloorLimits] = {
    "standard": _STANDARD,
    "car-park": _STANDARD,
    "kitchen": FloorLimits(
        smoke_pct_m=15, dense_smoke_pct_m=25, smoke_with_heat_pct_m=8, temperature_c=75, temperature_rise_k=40
    ),
    "sensitive": FloorLimits(
        smoke_pct_m=5, dense_smoke_pct_m=15, smoke_with_heat_pct_m=1.5, temperature_c=57, temperature_rise_k=20
    ),
}
LASTING_SMOKE_S, SMOKE_WITH_HEAT_S, HEAT_S = 40.0, 10.0, 2.0  # how long each must hold
DENSE_SMOKE_S = 0.9  # two readings confirm dense smoke, but not those of one puff at a high rate
HEATING_WINDOW_S = 60.0
HEATING_WITH_SMOKE_K, HEATING_ALONE_K = 4.999, 9.999  # 5 and 10 within that window, less float32's rounding
FRESH_S = 660.0  # a channel that comes in messages of its own counts for this long
SPACING_S, KEPT = 3.9, 18  # enough past temperatures to span the window

FLOOR = np.dtype(
    [
        *((f"{rule}_since_s", "f8") for rule in ("lasting_smoke", "smoke_with_heat", "heat", "dense")),
        *((f"{channel}_at_s", "f8") for channel in ("smoke", "temperature", "device", "kept")),
        *((limit, "f4") for limit in FloorLimits.__struct_fields__),
        ("past_c", "f4", (KEPT,)),  # a ring, with the time from each entry back to the one before
        ("past_step_s", "f4", (KEPT,)),
        ("heating_k", "f4"),
        ("newest", "u1"),
        ("dense_readings", "u1"),
        ("smoke_limit", "u1"),
        ("heat_limit", "u1"),
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, FLOOR)
    for field in FLOOR.names or ():
        if field.endswith(("_since_s", "_at_s")):
            nodes[field] = np.inf if field.endswith("_since_s") else -np.inf
    nodes["past_step_s"] = np.inf
    set_limits(nodes, slice(None), Room())
    return nodes


def set_limits(nodes: Array, which: Array | slice, room: Room) -> None:
    for name, limit in asdict(PROFILE_LIMITS[room.profile]).items():
        nodes[name][which] = getattr(room.floor, name) or limit


def forget_heating(nodes: Array, slot: int) -> None:
    nodes["past_step_s"][slot], nodes["kept_at_s"][slot], nodes["heating_k"][slot] = np.inf, -np.inf, 0


def reached(nodes: Array, node: Array, steady_s: Array, values: Array, baselines: Array) -> Array:
    """For each row, the limit that its node stands at, or NONE. Only a new value of a channel confirms that channel."""
    limit = np.zeros(len(node), np.int8)
    _reach(nodes, node, steady_s, values, baselines, limit)
    return limit


@kernel
def _reach(nodes: Array, node: Array, steady_s: Array, values: Array, baselines: Array, limit: Array) -> None:
    for row in range(len(node)):
        limit[row] = take(nodes[node[row]], steady_s[row], values, row, baselines[row, 0])


@helper
def take(floor: Any, now_s: float, values: Array, row: int, baseline_c: float) -> int:
    if not np.isnan(values[row, TEMPERATURE]):
        _take_temperature(floor, now_s, values[row, TEMPERATURE], baseline_c)
    if not np.isnan(values[row, SMOKE]):
        _take_smoke(floor, now_s, values[row, SMOKE])
    if not np.isnan(values[row, DEVICE_ALARM]):
        floor["device_at_s"] = now_s if values[row, DEVICE_ALARM] else -np.inf

    if now_s - floor["device_at_s"] <= FRESH_S:
        return DEVICE
    if floor["heat_limit"] and now_s - floor["temperature_at_s"] <= FRESH_S:
        return HEAT
    return int(floor["smoke_limit"]) if now_s - floor["smoke_at_s"] <= FRESH_S else NONE


@helper
def is_smoky(floor: Any) -> bool:
    """Whether the last smoke was past a limit, confirmed or not."""
    return bool(
        floor["dense_readings"] or min(floor["lasting_smoke_since_s"], floor["smoke_with_heat_since_s"]) < np.inf
    )


@helper
def _take_temperature(floor: Any, now_s: float, temperature_c: float, baseline_c: float) -> None:
    if now_s - floor["kept_at_s"] >= SPACING_S:
        floor["newest"] = (floor["newest"] + 1) % KEPT
        floor["past_c"][floor["newest"]] = temperature_c
        floor["past_step_s"][floor["newest"]] = now_s - floor["kept_at_s"]
        floor["kept_at_s"] = now_s
    entry, age_s = int(floor["newest"]), now_s - floor["kept_at_s"]
    while age_s < HEATING_WINDOW_S and np.isfinite(floor["past_step_s"][entry]):
        age_s += floor["past_step_s"][entry]
        entry = (entry - 1) % KEPT
    # Across an outage the difference is the weather's, not a rate.
    floor["heating_k"] = temperature_c - floor["past_c"][entry] if age_s <= 2 * FRESH_S else 0.0

    climbing = temperature_c - baseline_c >= floor["temperature_rise_k"] and floor["heating_k"] >= HEATING_ALONE_K
    hot = temperature_c >= floor["temperature_c"] or climbing
    floor["heat_since_s"] = min(floor["heat_since_s"], now_s) if hot else np.inf
    floor["heat_limit"], floor["temperature_at_s"] = now_s - floor["heat_since_s"] >= HEAT_S, now_s


@helper
def _take_smoke(floor: Any, now_s: float, smoke_pct_m: float) -> None:
    heating = floor["heating_k"] >= HEATING_WITH_SMOKE_K and now_s - floor["temperature_at_s"] <= FRESH_S
    with_heat = heating and smoke_pct_m >= floor["smoke_with_heat_pct_m"]
    lasting = smoke_pct_m >= floor["smoke_pct_m"]
    floor["smoke_with_heat_since_s"] = min(floor["smoke_with_heat_since_s"], now_s) if with_heat else np.inf
    floor["lasting_smoke_since_s"] = min(floor["lasting_smoke_since_s"], now_s) if lasting else np.inf
    floor["dense_readings"] = min(floor["dense_readings"] + 1, 2) if smoke_pct_m >= floor["dense_smoke_pct_m"] else 0
    floor["dense_since_s"] = min(floor["dense_since_s"], now_s) if floor["dense_readings"] else np.inf
    floor["smoke_at_s"] = now_s
    if now_s - floor["smoke_with_heat_since_s"] >= SMOKE_WITH_HEAT_S:
        floor["smoke_limit"] = SMOKE_WITH_HEAT
    elif floor["dense_readings"] == 2 and not 0 < now_s - floor["dense_since_s"] < DENSE_SMOKE_S:
        floor["smoke_limit"] = DENSE_SMOKE
    else:
        floor["smoke_limit"] = LASTING_SMOKE if now_s - floor["lasting_smoke_since_s"] >= LASTING_SMOKE_S else NONE
