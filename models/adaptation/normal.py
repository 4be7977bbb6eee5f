"""Each room's normal level and noise of temperature, smoke, CO and PM, and the test for a lasting change in them.

Readings are summed at compiled speed. River sees one figure a day for each statistic, since a day's swing is no change.
Noise is the mean distance of the readings from their node's baseline.
"""

import math
from typing import NamedTuple

import numpy as np

from models.compiling import kernel, max, min
from schemas.channels import FIRE_SIGNALS, SIGNALS
from schemas.packing import Array
from schemas.times import DAY_S

LEVEL, NOISE, COUNT = range(3)
BATCH_S = 1800.0  # a batch of readings counts only when the one after it was calm too
LEAST_BATCHES = 12  # that make a day
SETTLING_DAYS, DAYS_KEPT = 3, 7
TURN_S, TURNS = 300.0, 48  # rooms end their days in turns, so that a large site never does it all at once

_NORMALS = [signal.normal for signal in FIRE_SIGNALS]
BOUNDS = np.array([(normal.highest_level, normal.highest_noise) for normal in _NORMALS], float).T
_WILDEST = np.array([normal.wildest for normal in _NORMALS], float)
_LEAST_CHANGE = [float(normal.least_change) for normal in _NORMALS]
_SLIGHT_NOISE = np.array([normal.slight_noise for normal in _NORMALS], float)
_UNLIKE_LEVELS = np.array([normal.unlike_levels for normal in _NORMALS], float)
_UNLIKE_NOISES = math.log(5)
_SLACK, _MOST_STEPS, _THRESHOLD, _WEIGHT_OF_NORMAL = 0.5, 1.5, 2.0, 14  # so that no change shows in under three days

_SUMS = ("f4", (3, len(SIGNALS)))
_TALLY = np.dtype(
    [
        ("batch_s", "f8"),  # when the newest batch began; in the future after an excursion
        ("due_s", "f8"),  # the end of the room's day
        ("newest", *_SUMS),
        ("waiting", *_SUMS),
        ("day", *_SUMS),
        ("batches", "u2"),
        ("has_turn", "u1"),
    ]
)
_NORMAL = np.dtype(
    [
        ("normal", "f4", (2, len(SIGNALS))),
        ("recent", "f2", (2, len(SIGNALS), DAYS_KEPT)),  # days since the last change, the newest last
        ("days", "u2", (len(SIGNALS),)),
    ]
)


class Change(NamedTuple):
    statistic: int  # LEVEL or NOISE
    signal: int
    before: float
    after: float
    at_bound: bool


def new_tallies(count: int) -> Array:
    tallies = np.zeros(count, _TALLY)
    tallies["batch_s"], tallies["due_s"] = -np.inf, np.inf
    return tallies


def new_normals(count: int) -> Array:
    normals = np.zeros(count, _NORMAL)
    normals["normal"] = normals["recent"] = np.nan
    return normals


@kernel
def take_in(
    tallies: Array,
    busy: Array,
    turn: int,
    room: Array,
    arrival_s: Array,
    values: Array,
    baselines: Array,
    ignored: Array,
    phase: Array,
) -> int:
    """Add calm rows to their rooms' sums, and give the next free turn. An excursion voids the waiting batches."""
    for row in range(len(room)):
        if ignored[row]:
            continue
        tally, now_s = tallies[room[row]], arrival_s[row]
        disturbed = phase[row] != 0 or busy[room[row]]
        if disturbed or now_s >= tally["batch_s"] + BATCH_S:
            waited = False
            for kind in range(3):
                for signal in range(len(SIGNALS)):
                    if not disturbed:
                        tally["day"][kind, signal] += tally["waiting"][kind, signal]
                        waited = waited or tally["waiting"][kind, signal] != 0
                    tally["waiting"][kind, signal] = 0 if disturbed else tally["newest"][kind, signal]
                    tally["newest"][kind, signal] = 0
            tally["batches"] += waited
            tally["batch_s"] = now_s + BATCH_S if disturbed else now_s
        if tally["due_s"] == np.inf:
            tally["due_s"] = (now_s // TURN_S + (0 if tally["has_turn"] else turn)) * TURN_S + DAY_S
            turn, tally["has_turn"] = turn if tally["has_turn"] else (turn + 1) % TURNS, 1
        if now_s >= tally["batch_s"]:
            for signal in range(len(SIGNALS)):
                rise = values[row, SIGNALS[signal]] - baselines[row, signal]
                if not np.isnan(rise):
                    rise = min(max(rise, -_WILDEST[signal]), _WILDEST[signal])
                    tally["newest"][LEVEL, signal] += baselines[row, signal] + rise
                    tally["newest"][NOISE, signal] += abs(rise)
                    tally["newest"][COUNT, signal] += 1
    return turn


def earliest_end_s(now_s: float) -> float:
    """Of a day that begins now or later."""
    return now_s // TURN_S * TURN_S + DAY_S


def end_day(tally: np.void, room: np.void) -> list[Change]:
    """Learn from a room's day, and re-base what has changed for good. A day that is too short runs on."""
    tally["due_s"] = np.inf
    if tally["batches"] < LEAST_BATCHES:
        return []
    sums, bounds, changes = tally["day"].tolist(), BOUNDS.tolist(), []
    tally["day"], tally["batches"] = 0, 0
    normal, recent, days = room["normal"], room["recent"], room["days"]
    for signal, count in enumerate(sums[COUNT]):
        if not count:
            continue
        days[signal] = min(int(days[signal]) + 1, 9999)
        recent[:, signal, :-1] = recent[:, signal, 1:]
        for statistic in (LEVEL, NOISE):
            figures, bound = recent[statistic, signal], bounds[statistic][signal]
            figures[-1] = min(sums[statistic][signal] / count, bound)
            known = [figure for figure in figures.tolist() if not math.isnan(figure)]
            if days[signal] <= SETTLING_DAYS:
                normal[statistic, signal] = _mean(known)
            elif _has_drifted(_in_steps(known, statistic, signal, *normal[:, signal].tolist())):
                after = _mean(known[-SETTLING_DAYS:])
                changes.append(Change(statistic, signal, float(normal[statistic, signal]), after, after >= bound))
                normal[statistic, signal], figures[:] = after, np.nan
    return changes


def fit(normal: Array, others: Array) -> Array:
    """How like one normal each of the others is, from 0 to 1, by the signals that both know. NaN where there are none.

    >>> shop = np.array([[21, 0.05, 0.5, np.nan], [1, 0.03, 0.2, np.nan]])
    >>> fit(shop, np.array([shop, shop + [[0, 0, 9, 0], [0, 0, 2, 0]], shop * np.nan])).round(2)
    array([1.  , 0.05,  nan])
    """
    levels = (others[:, LEVEL] - normal[LEVEL]) / _UNLIKE_LEVELS
    noises = np.log((others[:, NOISE] + _SLIGHT_NOISE) / (normal[NOISE] + _SLIGHT_NOISE)) / _UNLIKE_NOISES
    return np.asarray(np.exp(-np.fmax.reduce(levels**2 + noises**2, axis=1)))


def _in_steps(figures: list[float], statistic: int, signal: int, level: float, noise: float) -> list[float]:
    """Each day's distance from the normal, where 1 is a change worth telling."""
    if statistic == LEVEL:
        return [(figure - level) / max(_LEAST_CHANGE[signal], 2 * noise) for figure in figures]
    slight = float(_SLIGHT_NOISE[signal])
    return [math.log2((figure + slight) / (noise + slight)) for figure in figures]


def _has_drifted(steps: list[float]) -> bool:
    """Page and Hinkley's test, rebuilt from the stored days."""
    if len(steps) < SETTLING_DAYS or min(map(abs, steps[-SETTLING_DAYS:])) <= _SLACK:
        return False
    from river.drift import PageHinkley  # takes half a second, and most days never get here

    detector = PageHinkley(min_instances=1, delta=_SLACK, threshold=_THRESHOLD, alpha=1.0)
    for step in [0.0] * _WEIGHT_OF_NORMAL + steps:
        detector.update(min(max(step, -_MOST_STEPS), _MOST_STEPS))
        if detector.drift_detected:
            return True
    return False


def _mean(figures: list[float]) -> float:
    from river.stats import Mean

    mean = Mean()
    for figure in figures:
        mean.update(figure)
    return mean.get()
