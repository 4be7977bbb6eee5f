"""A spell is a run of readings that the detector alone would not call calm. Its outline is the most it has shown.

Outlines are in physical units, so they mean the same under any detector model.
"""

import numpy as np
from numba import njit

from models.detector.features import CO_LEVEL, HEAT_RISE, HUMIDITY_RISE, PM_SHARE, SMOKE_LEVEL
from schemas.frames import CALM
from schemas.packing import Array

MEASURES = ("heat_k", "smoke_pct_m", "co_ppm", "pm_share", "humidity_pct", "lasted_s")
HEAT_K, SMOKE_PCT_M, CO_PPM, PM, HUMIDITY_PCT, LASTED_S = range(len(MEASURES))
_COLUMNS = np.array([HEAT_RISE, SMOKE_LEVEL, CO_LEVEL, PM_SHARE, HUMIDITY_RISE])
ENDS_AFTER_S = 300.0
STILL, STIRRED, PAST_FLOOR = range(3)  # a row: calm, in a spell, or in one that has reached a fixed limit


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, [("began_s", "f8"), ("calm_since_s", "f8"), ("peaks", "f4", (LASTED_S,)), ("stir", "i1")])
    nodes["began_s"] = np.nan
    return nodes


def new_rooms(count: int) -> Array:
    """The least and the most that the outlines of a room's present trouble have been."""
    one_each = "f4", (len(MEASURES),)
    rooms = np.zeros(count, [("least", *one_each), ("most", *one_each), ("quieted", "u4"), ("at_floor", "u1")])
    rooms["least"] = np.inf
    return rooms


def outline(nodes: Array, node: Array, steady_s: Array, features: Array, stir: Array, outlines: Array) -> Array:
    """Fill in each stirred row's outline, and carry PAST_FLOOR on. Gives 1 where a spell begins, -1 where one ends."""
    turns = np.zeros(len(node), np.int8)
    _outline(nodes, node, steady_s, features, _COLUMNS, stir, outlines, turns)
    return turns


def going_on(nodes: Array, turns: Array) -> Array:
    """How many spells there were at each row, from the nodes and the turns as `outline` has left them."""
    return np.asarray(np.count_nonzero(np.isfinite(nodes["began_s"])) - turns.sum() + turns.cumsum())


@njit(cache=True)
def _outline(
    nodes: Array,
    node: Array,
    steady_s: Array,
    features: Array,
    columns: Array,
    stir: Array,
    outlines: Array,
    turns: Array,
) -> None:
    for row in range(len(node)):
        spell, now_s = nodes[node[row]], steady_s[row]
        if stir[row] == STILL:
            # Calm has to be measured: a gap in the readings does not end a spell.
            spell["calm_since_s"] = min(spell["calm_since_s"], now_s)
            if now_s - spell["calm_since_s"] >= ENDS_AFTER_S and not np.isnan(spell["began_s"]):
                spell["began_s"], turns[row] = np.nan, -1
            continue
        begins = np.isnan(spell["began_s"])
        if begins:
            spell["began_s"], turns[row] = now_s, 1
        spell["calm_since_s"] = np.inf
        spell["stir"] = stir[row] = stir[row] if begins else max(stir[row], spell["stir"])
        for measure in range(LASTED_S):
            peak = max(features[row, columns[measure]], 0 if begins else spell["peaks"][measure])
            spell["peaks"][measure] = outlines[row, measure] = peak
        outlines[row, LASTED_S] = now_s - spell["began_s"]


@njit(cache=True)
def gather(rooms: Array, busy: Array, room: Array, stir: Array, outlines: Array, level: Array) -> None:
    """Widen each room's range of outlines. A new spell starts it afresh, unless the room is `busy` with an incident."""
    for row in range(len(room)):
        if stir[row] != STILL:
            seen = rooms[room[row]]
            afresh = outlines[row, LASTED_S] == 0 and not busy[room[row]]
            seen["quieted"] += afresh and level[row] == CALM
            seen["at_floor"] = stir[row] == PAST_FLOOR or (seen["at_floor"] != 0 and not afresh)
            for measure in range(len(MEASURES)):
                value = outlines[row, measure]
                seen["least"][measure] = value if afresh else min(seen["least"][measure], value)
                seen["most"][measure] = value if afresh else max(seen["most"][measure], value)
