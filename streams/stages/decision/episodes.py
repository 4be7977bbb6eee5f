"""Each node's level and kind of fire. Rows pass at compiled speed until one changes what a person should be told."""

import numpy as np
from numba import njit

from schemas.channels import CHANNELS, FIRE_SIGNALS, SIGNALS, TEMPERATURE
from schemas.frames import ALARM, CALM, UNKNOWN
from schemas.packing import Array

NOTHING, ROSE, CHANGED_KIND, CALMED = range(4)
AT_FLOOR = ALARM + 1  # as a level: a fixed limit is news even in an alarm
LATE = 4  # a bit beside the level: so is the first live reading of what only late ones have shown
KIND_SETTLES_S = 20.0
FADED = 0.8  # of a signal's highest rise
FRESH_S = 900.0
NOTABLE_RISES = tuple(float(signal.notable_rise) for signal in FIRE_SIGNALS)

EPISODE = np.dtype(
    [
        ("steady_s", "f8"),
        ("normal_s", "f8"),  # when no signal last stood notably above its baseline
        ("calm_since_s", "f8"),
        ("same_fire_s", "f8"),  # when the kind of fire was last the one held
        ("values", "f4", (len(CHANNELS),)),
        ("values_s", "f4", (len(CHANNELS),)),  # true to a minute or two, which tells fresh from stale
        ("baselines", "f4", (len(SIGNALS),)),
        ("peaks", "f4", (len(SIGNALS),)),  # the highest rises since the level rose from calm
        ("unseen_since", "u1", (len(SIGNALS),)),  # stood high, and has not been measured since the level fell
        ("level", "i1"),  # rises at once, and falls only after a calm spell
        ("fire", "i1"),
        ("late", "?"),
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, EPISODE)
    nodes["values"] = nodes["normal_s"] = np.nan
    return nodes


def fresh_values(episode: np.void) -> Array:
    return np.where(episode["steady_s"] - episode["values_s"].astype(float) <= FRESH_S, episode["values"], np.nan)


@njit(cache=True)
def follow(
    nodes: Array,
    node: Array,
    steady_s: Array,
    values: Array,
    baselines: Array,
    severity: Array,
    fire: Array,
    start: int,
    stop: int,
    calm_after_s: float,
) -> tuple[int, int]:
    """Take in rows from `start` through the first that changes its node, and give the next row and the change."""
    for row in range(start, stop):
        episode, now_s = nodes[node[row]], steady_s[row]
        level, late = severity[row] & ~LATE, severity[row] & LATE != 0
        calm = level == CALM
        episode["steady_s"] = now_s
        for channel in range(len(CHANNELS)):
            if not np.isnan(values[row, channel]):
                episode["values"][channel], episode["values_s"][channel] = values[row, channel], now_s
        normal, blind, fading, heating = True, False, False, False
        for signal in range(len(SIGNALS)):
            rise, peak = episode["values"][SIGNALS[signal]] - baselines[row, signal], episode["peaks"][signal]
            high = rise >= NOTABLE_RISES[signal]
            episode["peaks"][signal] = 0 if episode["level"] == CALM else rise if high and rise > peak else peak
            fading = fading or (peak > 0 and rise < FADED * peak)
            heating = heating or (SIGNALS[signal] == TEMPERATURE and high and rise >= FADED * peak)
            unseen = episode["unseen_since"][signal] > 0 and np.isnan(values[row, SIGNALS[signal]]) if calm else high
            episode["baselines"][signal], episode["unseen_since"][signal] = baselines[row, signal], unseen
            normal, blind = normal and not high, blind or unseen
        if normal or np.isnan(episode["normal_s"]):
            episode["normal_s"] = now_s
        episode["calm_since_s"] = min(episode["calm_since_s"], now_s) if calm and not blind else np.inf
        # Clearing air says nothing of the kind of fire, but flames may thin the smoke as they heat the room.
        if calm or fire[row] == episode["fire"] or fire[row] == UNKNOWN or (fading and not heating):
            episode["same_fire_s"] = now_s

        caught_up = episode["late"] and not late and not calm and level >= min(episode["level"], ALARM)
        if level > episode["level"] or caught_up:
            if episode["level"] < ALARM:
                episode["fire"], episode["same_fire_s"] = fire[row], now_s
            episode["level"], episode["late"] = level, late
            return row + 1, ROSE
        if now_s - episode["same_fire_s"] > KIND_SETTLES_S:
            episode["fire"], episode["same_fire_s"] = fire[row], now_s
            return row + 1, CHANGED_KIND
        if episode["level"] != CALM and now_s - episode["calm_since_s"] >= calm_after_s:
            episode["level"] = CALM
            return row + 1, CALMED
    return stop, NOTHING
