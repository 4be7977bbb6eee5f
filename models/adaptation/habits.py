"""What a room shows when there is no fire, and at which hours, learned from its readings alone.

A room's activity runs from a first sign until five calm minutes. One that was brief and raised no alarm enters the
peaks of the room's day. River fits the peaks of many days.
"""

import math
from typing import Any

import numpy as np

from models.adaptation import pool
from models.adaptation.excursions import ENDS_AFTER_S, INSIDE, LASTED_S
from models.adaptation.lessons import LONGEST_QUIET_S, MOST_QUIET_CO_PPM, MOST_QUIET_HEAT_K
from models.compiling import helper, kernel, max, min
from models.detector.features import CO_LEVEL, HEAT_RISE, PM_SHARE, SMOKE_LEVEL, VOC_RISE
from models.detector.gases import GASES
from models.detector.levels import EAGER_WARNING_BELIEF, WARNING_BELIEF
from schemas.frames import ALARM, CALM
from schemas.packing import Array
from schemas.times import DAY_S

MEASURES = ("heat_k", "smoke_pct_m", "co_ppm", "pm_share", "odds", "voc_ppb", "h2_ppm")  # the odds are of fire
ODDS, FIRST_GAS = 4, 5
_COLUMNS = np.array([HEAT_RISE, SMOKE_LEVEL, CO_LEVEL, PM_SHARE])  # as in an excursion's signature
_FIRST_DAY_GAS = np.array([gas.first_day_rise for gas in GASES])
_LEAST_GAS = np.array([gas.least_rise for gas in GASES])

# By measure: below the first it is noise, and past the second no habit.
SLIGHT = np.array([2.5, 1.0, 4.0, 0.3, 0.1, *_LEAST_GAS / 2])
_MOST = np.array([MOST_QUIET_HEAT_K, 8.0, MOST_QUIET_CO_PPM, 2.0, 1000.0, *10 * _FIRST_DAY_GAS])
# By measure: the least and the most that a habit reaches past its second highest day. One odd day teaches no habit.
_MARGINS = np.array([*[(1.2, 1.6)] * ODDS, (4.0, 8.0), *[(1.5, 2.0)] * len(GASES)])
_SEEN_MARGINS = np.array([*[1.2] * ODDS, 1.5, *[2.0] * len(GASES)])  # past its highest day
_DEVIATIONS = 2.0
_MOST_RAISED_ODDS = 3.5  # of an alarm, over the first day's
_ACTIVE_BELIEF, _LEAST_SIGNS = 0.1, 3  # noise reaches that belief too, but not on so many readings
_LONGEST_TROUBLE_S = 4 * 3600.0  # a day with a longer activity or warning teaches nothing
DAYS_KEPT, NEW_DAYS, WARY_DAYS = 35, 7, 14
_HABIT_LASTS_S, _SEEN_LASTS_S = 35 * DAY_S, 400 * DAY_S  # so the first cold day of a winter is not new
_HABIT_HOURS_AROUND, _SEEN_HOURS_AROUND, _EVERY_WEEKDAY = 2, 3, 0x7F

_DAY = [("peaks", "f4", (len(MEASURES),)), ("hours", "u4"), ("weekdays", "u1")]  # a bit for each, in local time
DAY = np.dtype([("ended_s", "f8"), *_DAY])
_ROOM = np.dtype(
    [
        ("began_s", "f8"),  # of the present activity
        ("lasted_s", "f4"),
        ("present", "f4", (FIRST_GAS,)),  # its peaks
        ("signs", "u1"),  # its readings that show anything, counted up to _LEAST_SIGNS
        ("tainted", "u1"),  # it must not teach
        *_DAY,
        ("watched", "u1"),  # today
        ("spoiled", "u1"),  # today must not teach
        ("seen", "f4", (FIRST_GAS,)),  # on any day: this much does not alarm near its hours
        ("habit", "f4", (FIRST_GAS,)),  # on several: this much does not warn at its usual times
        ("gas_limits", "f4", (len(GASES),)),
        ("seen_hours", "u4"),
        ("habit_hours", "u4"),
        ("habit_weekdays", "u1"),
        ("age_days", "u1"),
        ("wary_days", "u1"),
    ]
)


def new_rooms(count: int) -> Array:
    rooms = np.zeros(count, _ROOM)
    rooms["began_s"], rooms["gas_limits"] = np.nan, _FIRST_DAY_GAS
    return rooms


def new_nodes(count: int) -> Array:
    """The last hour in which each was counted."""
    return np.zeros(count, np.int32)


@kernel
def apply(
    rooms: Array,
    pooled_beliefs: Array,
    utc_offset_s: float,
    weekday: int,
    open_hours: int,
    first_day_leads: Array,
    profile: Array,
    room: Array,
    arrival_s: Array,
    features: Array,
    belief: Array,
    phase: Array,
    signatures: Array,
    context: Array,
) -> None:
    """Put into each row's context what its room's past says of it. `pooled_beliefs` is by group and today's hour."""
    for row in range(len(room)):
        for gas in range(len(_LEAST_GAS)):
            if features[row, VOC_RISE + gas] > 0:
                context[row].gas_limits[gas] = rooms[room[row]].gas_limits[gas]
        if phase[row] != INSIDE:
            continue
        own, signature = rooms[room[row]], signatures[row]
        hour = int((arrival_s[row] + utc_offset_s) // 3600) % 24
        first_day = (1 + first_day_leads[profile[row]]) / 2
        alarm = pooled_beliefs[group_at(own, hour), hour]
        brief, expected = signature[LASTED_S] <= LONGEST_QUIET_S, (own.seen_hours | open_hours) >> hour & 1
        if brief and expected and _within(signature, own.seen):
            alarm = max(alarm, _belief(own.seen[ODDS]))
        alarm = min(alarm, first_day)
        usual_time = own.habit_hours >> hour & own.habit_weekdays >> weekday & 1
        if brief and usual_time and _within(signature, own.habit):
            habit = _belief(min(own.habit[ODDS], _MOST_RAISED_ODDS * first_day / (1 - first_day)))
            context[row].excused |= belief[row] < min(habit, first_day)
            alarm = max(alarm, habit)
        if alarm != first_day or context[row].excused:
            context[row].lead = 2 * alarm - 1


@kernel
def record(
    rooms: Array,
    nodes: Array,
    counts: Array,
    utc_offset_s: float,
    weekday: int,
    node: Array,
    room: Array,
    arrival_s: Array,
    features: Array,
    belief: Array,
    phase: Array,
    level: Array,
    ignored: Array,
    untaught: Array,
) -> None:
    """Add rows to their rooms' days and to the site's `counts`. An untaught row taints the activity around it."""
    for row in range(len(room)):
        if ignored[row]:
            continue
        own, now_s = rooms[room[row]], arrival_s[row]
        signs = belief[row] >= _ACTIVE_BELIEF or phase[row] != 0
        if signs or level[row] != CALM:
            _go_on(own, now_s, level[row])
        elif now_s - own.began_s >= own.lasted_s + ENDS_AFTER_S:
            _end(own, counts, int((own.began_s + utc_offset_s) // 3600) % 24, weekday)
        if untaught[row]:
            own.tainted = True
            continue
        if signs:
            own.signs = _LEAST_SIGNS if phase[row] else min(own.signs + 1, _LEAST_SIGNS)
            for measure in range(ODDS):
                own.present[measure] = max(own.present[measure], features[row, _COLUMNS[measure]])
            own.present[ODDS] = max(own.present[ODDS], belief[row] / (1.0001 - belief[row]), SLIGHT[ODDS])
        for gas in range(len(_LEAST_GAS)):
            if features[row, VOC_RISE + gas] >= SLIGHT[FIRST_GAS + gas]:
                own.peaks[FIRST_GAS + gas] = max(own.peaks[FIRST_GAS + gas], features[row, VOC_RISE + gas])
        hour = int((now_s + utc_offset_s) // 3600)
        if nodes[node[row]] != hour:
            nodes[node[row]], own.watched = hour, True
            counts[pool.NODE_HOURS, group_at(own, hour % 24), hour % 24] += 1


def end_days(rooms: Array, slots: Array, now_s: float) -> Array:
    """Close these rooms' days, and give a DAY for each. One that must not teach has no peaks."""
    ended, days = rooms[slots], np.zeros(len(slots), DAY)
    days["ended_s"], teaches = now_s, ended["spoiled"] == 0
    for field, *_ in _DAY:
        days[field][teaches] = ended[field][teaches]
        ended[field] = 0
    ended["age_days"] = np.minimum(ended["age_days"] + (ended["watched"] & teaches), DAYS_KEPT)
    ended["wary_days"] -= ended["wary_days"] > 0
    ended["watched"] = ended["spoiled"] = 0
    ended["gas_limits"][ended["age_days"] >= NEW_DAYS] = _LEAST_GAS  # until `fit` knows better
    rooms[slots] = ended
    return days


def kept(days: Array, now_s: float) -> Array:
    return np.asarray(days[days["peaks"].any(axis=1) & (now_s - days["ended_s"] < _SEEN_LASTS_S)][-DAYS_KEPT:])


def fit(room: Array, days: Array, now_s: float) -> None:
    """Set the limits of one room, given as an array of one. A day counts only when another has passed after it."""
    room["seen_hours"] = widened(int(np.bitwise_or.reduce(days["hours"])), _SEEN_HOURS_AROUND)
    days = days[days["ended_s"] <= now_s - DAY_S / 2]
    recent = days[now_s - days["ended_s"] < _HABIT_LASTS_S]
    active = recent[recent["hours"] != 0]
    seen = np.minimum(days["peaks"].max(axis=0, initial=0) * _SEEN_MARGINS, _MOST)
    habit = np.array([_reach(m, (active if m < FIRST_GAS else recent)["peaks"][:, m]) for m in range(len(MEASURES))])
    room["habit"] = habit[:FIRST_GAS]
    room["seen"] = [*np.maximum(seen[:ODDS], habit[:ODDS]), seen[ODDS]]
    hours = int(np.bitwise_or.reduce(active["hours"])) if len(active) > 1 else 0
    room["habit_hours"] = widened(hours, _HABIT_HOURS_AROUND)
    # A weekday has no habits only once it has twice gone by without them.
    twice = len(active) and now_s - active["ended_s"][0] > 2 * 7 * DAY_S
    room["habit_weekdays"] = np.bitwise_or.reduce(active["weekdays"]) if twice else _EVERY_WEEKDAY
    least_gas = _LEAST_GAS if room["age_days"][0] >= NEW_DAYS else _FIRST_DAY_GAS
    room["gas_limits"] = np.maximum(seen[FIRST_GAS:].clip(least_gas, _FIRST_DAY_GAS), habit[FIRST_GAS:])


@kernel
def group_at(room: Any, hour: int) -> int:
    if room.wary_days:
        return pool.WARY
    if room.age_days < NEW_DAYS:
        return pool.NEW
    return pool.BUSY if room.habit_hours >> hour & 1 else pool.STILL


def open_hours(counts: Array) -> int:
    """The hours around those at which the site's busy rooms went through their routines in these counts."""
    hours = np.flatnonzero(counts[pool.ROUTINES].sum(axis=0)).tolist()
    return widened(sum(1 << hour for hour in hours), _HABIT_HOURS_AROUND)


def widened(hours: int, by: int) -> int:
    """
    >>> bits(widened(1 << 23, by=1))
    [0, 22, 23]
    """
    return sum({1 << (hour + step) % 24 for hour in bits(hours) for step in range(-by, by + 1)})


def bits(mask: int) -> list[int]:
    return [place for place in range(mask.bit_length()) if mask >> place & 1]


def _reach(measure: int, peaks: Array) -> float:
    """How far a habit goes: the upper end of a log-normal fit to its days' peaks. 0 with fewer than two days."""
    if np.count_nonzero(peaks) < 2:
        return 0.0
    from river.stats import Var  # not before a room has a habit

    logs, (least, most) = Var(), _MARGINS[measure] * np.sort(peaks)[-2]
    for peak in peaks[peaks > 0].tolist():
        logs.update(math.log(peak))
    reach = math.exp(logs.mean.get() + _DEVIATIONS * math.sqrt(logs.get()))
    return float(min(max(reach, least), most, _MOST[measure]))


@helper
def _belief(odds: float) -> float:
    return odds / (1 + odds)


@helper
def _within(peaks: Array, limits: Array) -> bool:
    for measure in range(ODDS):
        if peaks[measure] > max(limits[measure], SLIGHT[measure]):
            return False
    return bool(limits[ODDS] > 0)


@helper
def _go_on(room: Any, now_s: float, level: int) -> None:
    if np.isnan(room.began_s):
        room.began_s, room.tainted = now_s, False
    room.lasted_s = now_s - room.began_s
    room.tainted |= level >= ALARM or room.lasted_s > LONGEST_QUIET_S
    room.spoiled |= level >= ALARM or room.lasted_s > _LONGEST_TROUBLE_S


@helper
def _end(room: Any, counts: Array, hour: int, weekday: int) -> None:
    if room.signs == _LEAST_SIGNS and not room.tainted:
        group, belief = group_at(room, hour), _belief(room.present[ODDS])
        if not _within(room.present, room.seen) or room.present[ODDS] > room.seen[ODDS]:
            counts[pool.FAINT_SURPRISES, group, hour] += belief >= EAGER_WARNING_BELIEF
            counts[pool.SURPRISES, group, hour] += belief >= WARNING_BELIEF
        elif room.habit_hours and room.seen[ODDS] >= _SEEN_MARGINS[ODDS]:  # its routine can set off a warning
            counts[pool.ROUTINES, group, hour] += 1
        counts[pool.ACTIVE_HOURS, group, hour] += not room.hours >> hour & 1
        room.hours, room.weekdays = room.hours | 1 << hour, room.weekdays | 1 << weekday
        for measure in range(FIRST_GAS):
            room.peaks[measure] = max(room.peaks[measure], room.present[measure])
    room.began_s, room.signs = np.nan, 0
    room.present[:] = 0
