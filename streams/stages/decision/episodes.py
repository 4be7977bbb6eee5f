"""Each node's level, kind of fire and values. Rows pass at compiled speed until one changes what to tell a person."""

from typing import Any

import numpy as np

from models.compiling import helper, kernel, max, min
from models.sensors.floor import DEVICE, HEAT, RULE
from schemas.channels import CHANNELS, FIRE_SIGNALS, SIGNALS, TEMPERATURE
from schemas.frames import ALARM, CALM, UNKNOWN, WARNING
from schemas.packing import Array

# What a row has changed. The last four are of values alone: back after a lull, far above what is known, a new high,
# any other move.
NOTHING, ROSE, CHANGED_KIND, CALMED, RETURNED, SURGED, PEAKED, MOVED = range(8)
AT_FLOOR = ALARM + 1  # as a level: a fixed limit is news even in an alarm
LATE = 4  # a bit beside the level, since the first live reading of what only late ones have shown is news too
EXCUSED = 8  # another: it is calm only by a habit, a lesson or a site-wide rise
DEVICE_LIMIT, HEAT_LIMIT, SMOKE_LIMIT = 1, 2, 4  # bits
KIND_SETTLES_S = 20.0
FADED = 0.8  # of a signal's highest rise
FRESH_S = 900.0
NOTABLE_RISES = tuple(float(signal.notable_rise) for signal in FIRE_SIGNALS)
MOVE_SHARE, MOVES_APART_S = 0.1, 10.0  # a move is a notable rise or fall, and at least this share of the rise so far
SURGE_SHARE, SURGE_NOTABLE_RISES = 0.5, 5.0
CLEARED_SHARE, CLEARING_S = 0.15, 180.0  # of a rise; the models remember a fire so long after it has cleared
OVER_AFTER_S = 60.0  # of calm and normal air, after which a closed warning no longer lingers
LULL_S = 60.0  # of clear air in an incident: people then take the fire to be out
KNOWN_FOR_S = 1800.0  # a level that a signal has not reached for this long is no longer what people know of

_BY_SIGNAL = (len(SIGNALS),)
EPISODE = np.dtype(
    [
        ("steady_s", "f8"),
        ("time_s", "f8"),
        ("normal_s", "f8"),  # when no signal last stood notably above its baseline
        ("calm_since_s", "f8"),
        ("same_fire_s", "f8"),  # when the kind of fire was last the one held
        ("alarm_s", "f8"),  # of the last row at alarm level
        ("moved_s", "f8"),
        ("recent_since_s", "f8"),
        ("clearing_until_s", "f8"),  # after its incident was closed
        ("clear_since_s", "f8"),
        ("highest_s", "f8", _BY_SIGNAL),
        ("values", "f4", (len(CHANNELS),)),
        ("values_s", "f4", (len(CHANNELS),)),  # true to a minute or two, which tells fresh from stale
        ("baselines", "f4", _BY_SIGNAL),
        ("peaks", "f4", _BY_SIGNAL),  # the highest notable rises since the level rose from calm
        ("highest", "f4", _BY_SIGNAL),  # and the highest values
        ("told", "f4", _BY_SIGNAL),  # the values at the last move
        ("known", "f4", _BY_SIGNAL),  # the values at the alarm or its last surge, or the recent ones if lower
        ("recent", "f4", _BY_SIGNAL),  # the highest values since `recent_since_s`
        ("clear_below", "f4", _BY_SIGNAL),  # until then, values under these are what the closed fire has left
        ("unseen_since", "u1", _BY_SIGNAL),  # stood high, and has not been measured since the level fell
        ("limits", "u1"),  # those reached in this alarm
        ("level", "i1"),  # rises at once, and falls only after `calm_after_s`
        ("fire", "i1"),
        ("late", "?"),
        ("excused", "?"),  # and what stood high then has not been measured since
        ("closed", "?"),  # its level outlasts its incident, and `known` holds the lowest values since
        ("over", "?"),  # and what was closed has gone
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, EPISODE)
    for field in ("values", "time_s", "normal_s", "highest", "told", "known", "recent"):
        nodes[field] = np.nan
    nodes["clearing_until_s"], nodes["clear_since_s"] = -np.inf, np.inf
    return nodes


def fresh_values(episode: np.void) -> Array:
    return np.where(episode["steady_s"] - episode["values_s"].astype(float) <= FRESH_S, episode["values"], np.nan)


def share_left(episode: np.void) -> float:
    """How much of its highest rise is left, of the signal that has fallen least and is still notably high."""
    rises = episode["values"][list(SIGNALS)] - episode["baselines"]
    high = rises >= NOTABLE_RISES
    return float((rises[high] / np.fmax(episode["highest"] - episode["baselines"], rises)[high]).max(initial=0))


def close(episodes: Array, slots: Array) -> None:
    """A verdict covers a warning that lingers and air that is clearing. Anything else raises a new incident."""
    own = episodes[slots]
    level_now = own["values"][:, list(SIGNALS)] + NOTABLE_RISES
    own["clear_below"] = np.fmin(level_now, own["baselines"] + np.maximum(CLEARED_SHARE * own["peaks"], NOTABLE_RISES))
    own["clearing_until_s"] = np.where((own["peaks"] > 0).any(axis=1), own["steady_s"] + CLEARING_S, -np.inf)
    own["level"], own["highest"] = own["level"].clip(max=WARNING), np.nan
    own["closed"], own["over"], own["known"] = True, False, own["values"][:, list(SIGNALS)]
    episodes[slots] = own


@helper
def limit_bit(floor: int) -> int:
    rule = floor & RULE
    return 0 if rule == 0 else DEVICE_LIMIT if rule == DEVICE else HEAT_LIMIT if rule == HEAT else SMOKE_LIMIT


@kernel
def follow(
    nodes: Array,
    node: Array,
    time_s: Array,
    steady_s: Array,
    values: Array,
    baselines: Array,
    floor: Array,
    severity: Array,
    fire: Array,
    start: int,
    stop: int,
    calm_after_s: float,
) -> tuple[int, int]:
    """Take in rows from `start` through the first that changes its node, and give the next row and the change."""
    for row in range(start, stop):
        episode, now_s = nodes[node[row]], steady_s[row]
        level, late = severity[row] & ~(LATE | EXCUSED), severity[row] & LATE != 0
        excused = severity[row] & EXCUSED != 0 and episode["level"] == CALM
        calm, was_in_alarm = level == CALM, episode["alarm_s"] == episode["steady_s"]
        episode["steady_s"], episode["time_s"] = now_s, time_s[row]
        for channel in range(len(CHANNELS)):
            if not np.isnan(values[row, channel]):
                episode["values"][channel], episode["values_s"][channel] = values[row, channel], now_s
        normal, cleared, blind, fading, heating = True, True, False, False, False
        for signal in range(len(SIGNALS)):
            rise, peak = episode["values"][SIGNALS[signal]] - baselines[row, signal], episode["peaks"][signal]
            high = rise >= NOTABLE_RISES[signal]
            episode["peaks"][signal] = 0 if episode["level"] == CALM else rise if high and rise > peak else peak
            fading = fading or (peak > 0 and rise < FADED * peak)
            heating = heating or (SIGNALS[signal] == TEMPERATURE and high and rise >= FADED * peak)
            unseen = episode["unseen_since"][signal] > 0 and np.isnan(values[row, SIGNALS[signal]])
            unseen = unseen if calm and not excused else high
            episode["baselines"][signal], episode["unseen_since"][signal] = baselines[row, signal], unseen
            normal, blind = normal and not high, blind or unseen
            cleared = cleared and not (high and rise >= CLEARED_SHARE * peak)
            if episode["values"][SIGNALS[signal]] >= episode["clear_below"][signal]:
                episode["clearing_until_s"] = -np.inf
        if level == ALARM and now_s < episode["clearing_until_s"]:
            level = WARNING
        episode["excused"] = excused or (episode["excused"] and blind and calm)
        if normal or np.isnan(episode["normal_s"]):
            episode["normal_s"] = now_s
        episode["calm_since_s"] = min(episode["calm_since_s"], now_s) if calm and not blind else np.inf
        # Clearing air says nothing of the kind of fire, but flames may thin the smoke as they heat the room.
        if calm or fire[row] == episode["fire"] or fire[row] == UNKNOWN or (fading and not heating):
            episode["same_fire_s"] = now_s
        if calm and episode["level"] == CALM:
            continue

        if episode["closed"] and _has_returned(episode, calm, normal):
            episode["level"] = CALM
            for signal in range(len(SIGNALS)):
                episode["peaks"][signal] = 0
        if level >= ALARM or (calm and blind and was_in_alarm):
            episode["alarm_s"] = now_s
        _keep_highest(episode, values[row])
        limit = limit_bit(floor[row]) if level == AT_FLOOR else 0
        # An alarm stored before limits were kept has reached one without saying which.
        new_limit = episode["limits"] != 0 and limit & ~episode["limits"] != 0
        episode["limits"] = limit if episode["level"] < ALARM else limit | episode["limits"]
        lulled = _has_lulled(episode, not limit and (cleared or (calm and not blind)))
        caught_up = episode["late"] and not late and not calm and level >= min(episode["level"], ALARM)
        if level > episode["level"] or caught_up or new_limit:
            if episode["level"] < ALARM:
                episode["fire"], episode["same_fire_s"], episode["clear_since_s"] = fire[row], now_s, np.inf
                _take_as_known(episode)
            episode["level"], episode["late"], episode["closed"] = level, late, False
            _take_as_told(episode)
            return row + 1, ROSE
        if now_s - episode["same_fire_s"] > KIND_SETTLES_S:
            episode["fire"], episode["same_fire_s"] = fire[row], now_s
            return row + 1, CHANGED_KIND
        if now_s - episode["calm_since_s"] >= calm_after_s:
            episode["level"] = CALM
            return row + 1, CALMED
        if (episode["level"] >= ALARM or lulled) and (_has_surged(episode) or (lulled and limit != 0)) and not calm:
            episode["clear_since_s"] = np.inf
            _take_as_known(episode)
            _take_as_told(episode)
            return row + 1, RETURNED if lulled else SURGED
        change = _move(episode)
        if change != NOTHING and now_s - episode["moved_s"] >= MOVES_APART_S:
            _take_as_told(episode)
            return row + 1, change
    return stop, NOTHING


@helper
def _keep_highest(episode: Any, values: Array) -> None:
    for signal in range(len(SIGNALS)):
        value = values[SIGNALS[signal]]
        if episode["level"] == CALM or not (np.isnan(value) or value <= episode["highest"][signal]):
            episode["highest"][signal], episode["highest_s"][signal] = value, episode["time_s"]


@helper
def _take_as_told(episode: Any) -> None:
    episode["moved_s"] = episode["steady_s"]
    for signal in range(len(SIGNALS)):
        episode["told"][signal] = episode["values"][SIGNALS[signal]]


@helper
def _take_as_known(episode: Any) -> None:
    episode["recent_since_s"] = episode["steady_s"]
    for signal in range(len(SIGNALS)):
        value, known = episode["values"][SIGNALS[signal]], episode["known"][signal]
        episode["known"][signal] = value if episode["level"] < ALARM else np.fmax(known, value)
        episode["recent"][signal] = value


@helper
def _is_far_above_known(episode: Any, signal: int) -> bool:
    known = episode["known"][signal]
    least = max(SURGE_NOTABLE_RISES * NOTABLE_RISES[signal], SURGE_SHARE * (known - episode["baselines"][signal]))
    return bool(episode["values"][SIGNALS[signal]] - known >= least)


@helper
def _has_returned(episode: Any, calm: bool, normal: bool) -> bool:
    """Whether a closed node shows more than what lingers: a fire may begin as a nuisance clears."""
    now_s, risen = episode["steady_s"], False
    episode["over"] = episode["over"] or (normal and now_s - episode["calm_since_s"] >= OVER_AFTER_S)
    for signal in range(len(SIGNALS)):
        episode["known"][signal] = np.fmin(episode["known"][signal], episode["values"][SIGNALS[signal]])
        risen = risen or _is_far_above_known(episode, signal)
    return not calm and (risen or (episode["over"] and now_s >= episode["clearing_until_s"]))


@helper
def _has_lulled(episode: Any, is_clear: bool) -> bool:
    """A reading stands until the next, since many devices report only changes. A lull stands until the fire is back."""
    is_open = episode["level"] > CALM and not episode["closed"]
    lulled = is_open and episode["steady_s"] - episode["clear_since_s"] >= LULL_S
    if lulled:  # what people know of is now the clear air
        for signal in range(len(SIGNALS)):
            episode["known"][signal] = np.fmin(episode["known"][signal], episode["told"][signal])
    elif is_clear and is_open:
        episode["clear_since_s"] = min(episode["clear_since_s"], episode["steady_s"])
    else:
        episode["clear_since_s"] = np.inf
    return bool(lulled)


@helper
def _has_surged(episode: Any) -> bool:
    surged, expired = False, episode["steady_s"] - episode["recent_since_s"] >= KNOWN_FOR_S
    for signal in range(len(SIGNALS)):
        value, known = episode["values"][SIGNALS[signal]], episode["known"][signal]
        recent = np.fmax(episode["recent"][signal], value)
        surged = surged or _is_far_above_known(episode, signal)
        if expired or np.isnan(known):
            episode["known"][signal], recent = np.fmin(known, recent), value
        episode["recent"][signal] = recent
    if expired:
        episode["recent_since_s"] = episode["steady_s"]
    return surged


@helper
def _move(episode: Any) -> int:
    moved, peaked = False, False
    for signal in range(len(SIGNALS)):
        value, told = episode["values"][SIGNALS[signal]], episode["told"][signal]
        least = max(NOTABLE_RISES[signal], MOVE_SHARE * (told - episode["baselines"][signal]))
        if abs(value - told) >= least or (np.isnan(told) and not np.isnan(value)):
            moved = True
            peaked = peaked or (value > told and episode["highest_s"][signal] > episode["time_s"] - MOVES_APART_S)
    return PEAKED if peaked else MOVED if moved else NOTHING
