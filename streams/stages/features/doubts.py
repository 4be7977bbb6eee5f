"""Readings that may be a fire and are not confirmed. They warn and say why; another node's turns them into an alarm.

The kernels mark the few rows that matter here, so calm readings never reach this code.
"""

import heapq
import math
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from models.sensors import confirmation, floor, plausibility
from models.sensors.confirmation import DENSE, DOUBTED, FAILED, HELD_HEAT, HOT, LONE, SETTLED, SLOW_S, SMOKY, WAITING
from schemas.channels import CO, DESCRIBED, PM25, SIGNALS, SMOKE, TEMPERATURE
from schemas.flags import Flags
from schemas.frames import NodeChange, Observed
from schemas.packing import Array
from streams.bounded import remember
from streams.stages.wording import duration, listing

LEAST_WAIT_S, FIRST_WAIT_S = 30.0, 60.0  # for that next reading; the second where the node's pace is not known
WITNESS_S = floor.FRESH_S  # an unconfirmed reading backs up another node's for this long
WITNESSES = 4  # kept for each room
RECURRENCES, MOST_READINGS_BETWEEN, UNEVEN = 3, 7, 1.2  # of a limit that is passed in turn with calm readings
LONGEST_BEAT_S = 3600.0
BUFFERED = 3.0  # readings that come this many times faster than they were measured
FAR_BELOW_K, FAR_BELOW_SHARE = 25.0, 0.25  # such a calm reading is no wavering at the limit
REMEMBERED = 10_000
_ANY_SMOKE = SMOKY | confirmation.HELD_SMOKE
_RULES = {TEMPERATURE: floor.HEAT, SMOKE: floor.DENSE_SMOKE}


class Marked(NamedTuple):
    """What the kernels say of each row."""

    sent: Array
    flags: Array
    shows: Array
    pace_s: Array  # the shorter of the last two steps of time, since one outage is not a slow pace
    longer_step_s: Array  # two devices under one name may report just after each other


class Unconfirmed(msgspec.Struct):
    """A node's latest run of readings past a limit."""

    room: str
    began_s: float
    time_s: float
    channel: int
    value: float
    said: str = ""
    due_s: float = math.inf  # when it warns, if nothing follows
    code_c: float | None = None  # a leap, which may be an error code that the room's other nodes send too
    earlier: list[tuple[float, float]] = []  # runs that calm readings cut off: the time to the next, and the value
    steady_s: float = 0.0  # of its beginning
    over: bool = False
    only_jumped: bool = False  # it is short of any limit


class DoubtState(msgspec.Struct):
    by_node: dict[str, Unconfirmed] = {}
    witnesses: dict[str, list[str]] = {}  # by room


class Doubts:
    """Fills in a frame's `doubts`, raises its `floor` where readings back each other up, and times last words."""

    def __init__(self, state: DoubtState) -> None:
        self._by_node, self._witnesses = state.by_node, state.witnesses
        self._agenda = sorted((it.due_s, node) for node, it in state.by_node.items() if it.due_s < math.inf)

    def follow(self, observed: Observed, marked: Marked) -> list[int]:
        """Gives the rows at which a node's readings look like those of two devices."""
        clashes = []
        for row in np.flatnonzero(marked.shows).tolist():
            self._pass_time(observed, min(observed.arrival_s[row], observed.watermark_s))
            shows, sent = int(marked.shows[row]), marked.sent[row].tolist()
            if shows & DOUBTED:
                observed.doubts[row] = _held_back(int(marked.flags[row]), sent)
            elif shows & LONE and SLOW_S < marked.pace_s[row] < math.inf and not observed.floor[row]:
                wait = duration(marked.pace_s[row])
                observed.doubts[row] = f"only one reading shows {_said(shows, sent)}, and the next may take {wait}"
            if not observed.backlog[row] and self._take(observed, marked, row):
                clashes.append(row)
        self._pass_time(observed, observed.watermark_s)
        return clashes

    def _take(self, observed: Observed, marked: Marked, row: int) -> bool:
        node, room = observed.nodes[observed.node[row]], observed.rooms[observed.node[row]]
        shows, flags, sent = int(marked.shows[row]), int(marked.flags[row]), marked.sent[row].tolist()
        now_s, pace_s, run = float(observed.arrival_s[row]), float(marked.pace_s[row]), self._by_node.get(node)
        if run and not run.over:
            if shows & FAILED and not shows & DOUBTED:
                observed.doubts[row] = f"its last sound reading was {run.said}; since then it sends errors"
            if shows & (FAILED | DOUBTED | SETTLED):
                run.due_s = math.inf
            if flags & plausibility.PLATEAU and not flags & plausibility.HUGE and run.channel == TEMPERATURE:
                run.code_c = None  # two sensors that stay at full scale back each other up
                self._corroborate(observed, row, node, run)
            if shows & SETTLED:
                self._end(node, run, sent[run.channel], shows, confirmed=bool(observed.floor[row]))
        if not shows & WAITING:
            return False

        channel = TEMPERATURE if shows & (HOT | HELD_HEAT) else SMOKE if shows & _ANY_SMOKE else CO
        only_jumped = shows & WAITING == confirmation.JUMPED
        if run and (run.only_jumped != only_jumped if run.over else run.only_jumped):
            run = None
        is_new = run is None or run.over
        if run is None or run.over:
            steady_s = float(observed.steady_s[row])
            earlier = [*run.earlier, (_since_s(run, now_s, steady_s), run.value)][1 - RECURRENCES :] if run else []
            run = Unconfirmed(room, now_s, float(observed.time_s[row]), channel, sent[channel], earlier=earlier)
            run.code_c = sent[TEMPERATURE] if flags & plausibility.LEAP else None
            run.only_jumped, run.steady_s = only_jumped, steady_s
            remember(self._by_node, node, run, REMEMBERED)
        if channel < run.channel:  # heat before smoke before CO
            run.channel, run.value = channel, sent[channel]
        run.said, run.due_s = _said(shows, sent), math.inf
        if flags & plausibility.HUGE and not shows & (SMOKY | DENSE):
            is_new = False
        elif shows & (HOT | DENSE) or (shows & SMOKY and row in observed.doubts):  # one puff may reach two nodes
            self._corroborate(observed, row, node, run)
            kept = [other for other in self._witnesses.get(room, []) if other != node][1 - WITNESSES :]
            remember(self._witnesses, room, [*kept, node], REMEMBERED)
        recurs = is_new and _recurs(run, float(marked.longer_step_s[row]))
        if recurs and shows & (HOT | HELD_HEAT | SMOKY) and _is_another_device(run):
            observed.floor[row] = observed.floor[row] or _RULES[run.channel] + floor.BY_RECURRING
        elif recurs:
            observed.doubts[row] = f"{run.said} comes again and again, between calm readings"
        if not observed.floor[row] and row not in observed.doubts:
            run.due_s = now_s + _wait_s(shows, pace_s)
            heapq.heappush(self._agenda, (run.due_s, node))
        return recurs and (bool(observed.floor[row]) or (only_jumped and _is_steady(run)))

    def _end(self, node: str, run: Unconfirmed, value: float, shows: int, confirmed: bool) -> None:
        far_below = run.value - FAR_BELOW_K if run.channel == TEMPERATURE else run.value * FAR_BELOW_SHARE
        run.over = True
        if confirmed or not (shows & confirmation.FELL if run.only_jumped else value <= far_below):
            del self._by_node[node]

    def _corroborate(self, observed: Observed, row: int, node: str, run: Unconfirmed) -> None:
        now_s = observed.arrival_s[row]
        for name in self._witnesses.get(run.room, []):
            other = self._by_node.get(name)
            if name == node or other is None or other.over or now_s - min(other.began_s, run.began_s) > WITNESS_S:
                continue
            apart = observed.late[row] and abs(run.time_s - other.time_s) > WITNESS_S
            same_code = run.code_c is not None and other.code_c is not None and abs(run.code_c - other.code_c) < 0.1
            if not apart and not same_code:
                observed.floor[row] = observed.floor[row] or _RULES[run.channel] + floor.BY_NODE

    def _pass_time(self, observed: Observed, now_s: float) -> None:
        while self._agenda and self._agenda[0][0] < now_s:
            due_s, node = heapq.heappop(self._agenda)
            if (run := self._by_node.get(node)) and run.due_s == due_s:
                run.due_s = math.inf
                row = int(observed.arrival_s.searchsorted(due_s, "right"))
                doubt = f"its last word was {run.said}; no reading has confirmed or contradicted it"
                observed.changes.append(NodeChange(row, due_s, "unconfirmed", [node], run.room, doubt))


def of_unitless_co(flags: Flags, suspicions: Array) -> dict[int, str]:
    """By row. Zigbee's name for the alarm bit may be set from the start; `co` is mostly a level, so it must change."""
    rows = np.flatnonzero(flags.having("unitless") & (suspicions & plausibility.CO_BIT != 0)).tolist()
    return {
        row: f"{flag.key!r} is 1, which may be a CO alarm; if it is a level, name or map it as co_ppm"
        for row in rows
        for flag in flags.sets[flags.code[row]]
        if flag.kind == "unitless" and ("monoxide" in flag.key.lower() or suspicions[row] & plausibility.CO_WAS_ZERO)
    }


def _wait_s(shows: int, pace_s: float) -> float:
    if shows & WAITING == HELD_HEAT:
        return plausibility.KNOWN_ERROR_S + LEAST_WAIT_S
    return FIRST_WAIT_S if pace_s == math.inf else max(2.5 * pace_s, LEAST_WAIT_S)


def _recurs(run: Unconfirmed, step_s: float) -> bool:
    """Whether a limit is passed again and again, with only a few calm readings between."""
    gaps_s = _gaps_s(run)
    most_s = min(LONGEST_BEAT_S, max(MOST_READINGS_BETWEEN * step_s, SLOW_S))
    return len(gaps_s) >= RECURRENCES - 1 and 0 < max(gaps_s) <= most_s


def _is_another_device(run: Unconfirmed) -> bool:
    """Its readings come at a steady beat, hold up, and are not all one error code."""
    values = [*(value for _, value in run.earlier), run.value]
    holds_up = all(later >= 0.9 * first for first, later in pairwise(values))
    return holds_up and len(set(values)) > 1 and _is_steady(run)


def _is_steady(run: Unconfirmed) -> bool:
    return max(_gaps_s(run)) <= UNEVEN * min(_gaps_s(run))


def _gaps_s(run: Unconfirmed) -> list[float]:
    return [gap_s for gap_s, _ in run.earlier]


def _since_s(run: Unconfirmed, arrival_s: float, steady_s: float) -> float:
    """By arrival, since two devices under one name have two clocks; unless a gateway is emptying its buffer."""
    waited_s, measured_s = arrival_s - run.began_s, steady_s - run.steady_s
    return measured_s if measured_s > BUFFERED * waited_s else waited_s


def _amount(channel: int, sent: list[float]) -> str:
    return f"{DESCRIBED[channel].label} at {DESCRIBED[channel].said(sent[channel])}"


def _said(shows: int, sent: list[float]) -> str:
    if shows & confirmation.JUMPED:
        return listing([_amount(channel, sent) for channel in SIGNALS if math.isfinite(sent[channel])])
    bits = {TEMPERATURE: HOT | HELD_HEAT, SMOKE: _ANY_SMOKE, CO: confirmation.GASSY | confirmation.HELD_CO}
    return listing([_amount(channel, sent) for channel, mask in bits.items() if shows & mask])


def _held_back(flags: int, sent: list[float]) -> str:
    if flags & plausibility.PLATEAU:
        channel, why = TEMPERATURE, "came in one leap and stands still: an error code, or a sensor at full scale"
    elif flags & plausibility.SECOND_LEAP:
        channel, why = TEMPERATURE, "came in two leaps that are unlike air: error codes, or a probe in flames"
    elif flags & plausibility.FAHRENHEIT:
        channel, why = TEMPERATURE, "has stood so from the start, in air too humid for it, so it may be in °F"
    elif off_scale := [channel for channel in (SMOKE, CO) if confirmation.is_off_scale(channel, sent[channel])]:
        channel, why = off_scale[0], "is off the scale: an error code, or more than the sensor can measure"
    elif flags & plausibility.CREEP:
        channel, why = TEMPERATURE, "has crept up while the air has not dried, as when a sensor's battery fails"
    elif flags & plausibility.SMOKE_PLATEAU:
        channel, why = SMOKE, "came in one leap and stands still: an error code, or something in the chamber"
    elif flags & plausibility.PM_PLATEAU:
        channel, why = PM25, "stands still, as at full scale, so the smoke may be far denser"
    elif flags & plausibility.CO_PLATEAU:
        channel, why = CO, "came in one leap and stands still: an error code, or a cell at full scale"
    else:
        channel, why = CO, "came suddenly, as when a cell warms up after a restart"
    return f"{_amount(channel, sent)} {why}; no other channel shows fire"
