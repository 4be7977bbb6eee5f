"""Heat, smoke or CO that rises in a large share of a site's rooms at once: the heating, or smoke from outdoors.

A room that shows no more than the others do is part of it. That holds back its warnings, and never an alarm.
"""

from typing import Any

import numpy as np

from models.compiling import append, helper, kernel, max, new_triples
from models.detector.features import CO_LEVEL, HEAT_RISE, SMOKE_LEVEL
from models.detector.levels import ALARM_BELIEF
from schemas.packing import Array

SIGNALS = ("heat", "smoke", "CO")
_HEAT, _SMOKE, _CO, _HEARD = range(4)
_COLUMNS = np.array([HEAT_RISE, SMOKE_LEVEL, CO_LEVEL])
_UNUSUAL = np.array([2.5, 1.0, 4.0])  # K, %/m and ppm: the least that a warning needs
_RISEN = 0.6 * _UNUSUAL  # so that rooms are counted before the first of them warns
LEAST_ROOMS, LEAST_SHARE = 20, 0.1
_SPREAD = 2.0  # how far above the geometric mean of the risen rooms one may be, and still be one of them
_PERIOD_S = 600.0  # rooms are counted in this period and the one before
_AFTER_ALARM_S = 1800.0


def new_rooms(count: int) -> Array:
    return np.zeros(count, [("period", "i4"), ("peaks", "f4", (len(SIGNALS),))])


def new_sites(count: int) -> Array:
    sites = np.zeros(
        count,
        [
            ("period", "i4"),
            ("rooms", "i4", (2, len(SIGNALS) + 1)),  # risen, and heard at all; the present period first
            ("log_peaks", "f8", (2, len(SIGNALS))),  # their sum
            ("alarm_s", "f8"),
            ("after_alarm", "u1"),  # smoke that spreads after an alarm is the fire's
            ("announced", "u1", (len(SIGNALS),)),
        ],
    )
    sites["alarm_s"] = -np.inf
    return sites


def follow(
    sites: Array,
    rooms: Array,
    room: Array,
    arrival_s: Array,
    features: Array,
    belief: Array,
    warns: Array,
    floor: Array,
    ignored: Array,
) -> tuple[Array, list[list[int]]]:
    """Which rows are part of a site-wide rise, and each change to announce: its row, signal and rooms (0 at an end)."""
    shared, changes = np.zeros(len(room), np.bool_), new_triples(len(room) * (len(SIGNALS) + 1))
    count = _follow(sites, rooms, room, arrival_s, features, belief, warns, floor, ignored, shared, changes)
    return shared, changes[:count].tolist()


@kernel
def _follow(
    sites: Array,
    rooms: Array,
    room: Array,
    arrival_s: Array,
    features: Array,
    belief: Array,
    warns: Array,
    floor: Array,
    ignored: Array,
    shared: Array,
    changes: Array,
) -> int:
    site, count = sites[0], 0
    for row in range(len(room)):
        if ignored[row]:
            continue
        period = int(arrival_s[row] // _PERIOD_S)
        if period > site.period:
            _begin_period(site, period)
            for signal in range(len(SIGNALS)):
                if site.announced[signal] and not _common_level(site, signal):
                    site.announced[signal] = False
                    count = append(changes, count, row, signal, 0)
        if not _count(site, rooms[room[row]], features[row]) and not floor[row]:
            continue
        alarms = floor[row] != 0 or belief[row] >= ALARM_BELIEF
        if alarms:
            _leave_out(site, rooms[room[row]])
        if not (_common_level(site, _SMOKE) or _common_level(site, _CO)):
            site.alarm_s = arrival_s[row] if alarms else site.alarm_s
            site.after_alarm = arrival_s[row] - site.alarm_s < _AFTER_ALARM_S
        signal = _shared_signal(site, features[row])
        shared[row] = signal >= 0
        if shared[row] and warns[row] and not alarms and not site.announced[signal]:
            site.announced[signal] = True
            count = append(changes, count, row, signal, max(site.rooms[0, signal], site.rooms[1, signal]))
    return count


@helper
def _begin_period(site: Any, period: int) -> None:
    follows = period == site.period + 1
    for column in range(len(SIGNALS) + 1):
        site.rooms[1, column], site.rooms[0, column] = site.rooms[0, column] * follows, 0
    for signal in range(len(SIGNALS)):
        site.log_peaks[1, signal], site.log_peaks[0, signal] = site.log_peaks[0, signal] * follows, 0.0
    site.period = period


@helper
def _count(site: Any, room: Any, features: Array) -> bool:
    """Whether any signal has risen. A room counts once in a period, with its peak."""
    if room.period != site.period:
        room.period = site.period
        site.rooms[0, _HEARD] += 1
        for signal in range(len(SIGNALS)):
            room.peaks[signal] = 0
    risen = False
    for signal in range(len(SIGNALS)):
        value, peak = features[_COLUMNS[signal]], room.peaks[signal]
        if value >= _RISEN[signal]:
            risen = True
            if value > peak:
                site.rooms[0, signal] += peak == 0
                site.log_peaks[0, signal] += np.log(value / peak if peak else value)
                room.peaks[signal] = value
    return risen


@helper
def _leave_out(site: Any, room: Any) -> None:
    """For the rest of the period. Rooms that burn are no sign of a harmless cause in the next one."""
    for signal in range(len(SIGNALS)):
        if 0 < room.peaks[signal] < np.inf:
            site.rooms[0, signal] -= 1
            site.log_peaks[0, signal] -= np.log(room.peaks[signal])
        room.peaks[signal] = np.inf


@helper
def _common_level(site: Any, signal: int) -> float:
    """Or 0 where too few rooms have risen."""
    least, level = max(LEAST_ROOMS, LEAST_SHARE * max(site.rooms[0, _HEARD], site.rooms[1, _HEARD])), 0.0
    for period in range(2):
        if site.rooms[period, signal] >= least:
            level = max(level, np.exp(site.log_peaks[period, signal] / site.rooms[period, signal]))
    return level


@helper
def _shared_signal(site: Any, features: Array) -> int:
    """The main signal that a row shares with the site, or -1 if it shows anything of its own."""
    found = -1
    for signal in (_HEAT, _CO, _SMOKE):
        value = features[_COLUMNS[signal]]
        if value < _RISEN[signal]:
            continue
        common = 0.0 if site.after_alarm and signal != _HEAT else _common_level(site, signal)
        if value <= _SPREAD * common:
            found = signal
        elif value >= _UNUSUAL[signal]:
            return -1
    return found
