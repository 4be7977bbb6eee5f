"""An excursion is a run of readings that would warn on a first day. Its signature is the most it has shown.

Signatures are in physical units, so they mean the same under any detector model.
"""

import numpy as np

from models.compiling import kernel, max, min
from models.detector.features import CO_LEVEL, HEAT_RISE, HUMIDITY_RISE, PM_SHARE, SMOKE_LEVEL
from schemas.frames import CALM
from schemas.packing import Array

MEASURES = ("heat_k", "smoke_pct_m", "co_ppm", "pm_share", "humidity_pct", "lasted_s")
HEAT_K, SMOKE_PCT_M, CO_PPM, PM, HUMIDITY_PCT, LASTED_S = range(len(MEASURES))
_COLUMNS = np.array([HEAT_RISE, SMOKE_LEVEL, CO_LEVEL, PM_SHARE, HUMIDITY_RISE])
ENDS_AFTER_S = 300.0
OUTSIDE, INSIDE, PAST_FLOOR = range(3)  # a row: calm, in an excursion, or in one that has reached a fixed limit


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, [("began_s", "f8"), ("calm_since_s", "f8"), ("peaks", "f4", (LASTED_S,)), ("phase", "i1")])
    nodes["began_s"] = np.nan
    return nodes


def new_rooms(count: int) -> Array:
    """The least and the most that the signatures of a room's present excursions have been."""
    one_each = "f4", (len(MEASURES),)
    rooms = np.zeros(count, [("least", *one_each), ("most", *one_each), ("quieted", "u4"), ("at_floor", "u1")])
    rooms["least"] = np.inf
    return rooms


def follow(nodes: Array, node: Array, steady_s: Array, features: Array, phase: Array, signatures: Array) -> Array:
    """Fill in the signatures, and carry PAST_FLOOR on. Gives 1 where an excursion begins, and -1 where one ends."""
    edges = np.zeros(len(node), np.int8)
    _follow(nodes, node, steady_s, features, _COLUMNS, phase, signatures, edges)
    return edges


def going_on(nodes: Array, edges: Array) -> Array:
    """How many excursions there were at each row, from the nodes and the edges as `follow` has left them."""
    return np.asarray(np.count_nonzero(np.isfinite(nodes["began_s"])) - edges.sum() + edges.cumsum())


@kernel
def _follow(
    nodes: Array,
    node: Array,
    steady_s: Array,
    features: Array,
    columns: Array,
    phase: Array,
    signatures: Array,
    edges: Array,
) -> None:
    for row in range(len(node)):
        excursion, now_s = nodes[node[row]], steady_s[row]
        if phase[row] == OUTSIDE:
            # Calm has to be measured: a gap in the readings does not end an excursion.
            excursion["calm_since_s"] = min(excursion["calm_since_s"], now_s)
            if now_s - excursion["calm_since_s"] >= ENDS_AFTER_S and not np.isnan(excursion["began_s"]):
                excursion["began_s"], edges[row] = np.nan, -1
            continue
        begins = np.isnan(excursion["began_s"])
        if begins:
            excursion["began_s"], edges[row] = now_s, 1
        excursion["calm_since_s"] = np.inf
        excursion["phase"] = phase[row] = phase[row] if begins else max(phase[row], excursion["phase"])
        for measure in range(LASTED_S):
            peak = max(features[row, columns[measure]], 0 if begins else excursion["peaks"][measure])
            excursion["peaks"][measure] = signatures[row, measure] = peak
        signatures[row, LASTED_S] = now_s - excursion["began_s"]


@kernel
def gather(rooms: Array, busy: Array, room: Array, phase: Array, signatures: Array, level: Array) -> None:
    """Widen each room's range of signatures. A new excursion starts it afresh, unless the room is `busy`."""
    for row in range(len(room)):
        if phase[row] != OUTSIDE:
            seen = rooms[room[row]]
            afresh = signatures[row, LASTED_S] == 0 and not busy[room[row]]
            seen["quieted"] += afresh and level[row] == CALM
            seen["at_floor"] = phase[row] == PAST_FLOOR or (seen["at_floor"] != 0 and not afresh)
            for measure in range(len(MEASURES)):
                value = signatures[row, measure]
                seen["least"][measure] = value if afresh else min(seen["least"][measure], value)
                seen["most"][measure] = value if afresh else max(seen["most"][measure], value)
