"""How often each node reports, and so by when it must be heard again."""

from typing import Any

import numpy as np

from models.compiling import helper, kernel, max, min
from schemas.packing import Array
from schemas.times import DAY_S

MISSED_REPORTS = 3
SLACK_S = 2.0
CHECK_EVERY_S, NEW_NAMES_EVERY_S = 5.0, 60.0
LEAST_LEARNED_PATIENCE_S = 120.0  # a fast node's network may drop out for a minute without anything being wrong
UNKNOWN_INTERVAL_S = 300.0
BURST_S = 5.0  # messages closer than this are one report
GAPS, SETTLING_GAPS = 9, 6
MOST_GROWTH, LEAST_CEILING_S = 1.5, 40.0  # of a learned interval over the one that the node had settled at
QUICKENING_S = 6 * 3600.0  # the settled interval shrinks this slowly, since many nodes report faster for a while
REGULAR = 1.25  # the longest gap over the shortest
STEADY_AFTER_S = DAY_S  # a link is sound again after this long, and a slower pace is taken up

HEARTBEAT = np.dtype(
    [
        ("heard_s", "f8"),
        ("due_s", "f8"),  # infinite for a node that nobody waits for
        ("report_arrival_s", "f8"),
        ("report_steady_s", "f8"),
        ("troubled_s", "f8"),  # when it last fell silent, or was found slow
        ("settled_s", "f4"),
        ("slowed_for_s", "f4"),
        ("configured_s", "f4"),
        ("guess_s", "f4"),
        ("interval_s", "f4"),
        ("patience_s", "f4"),
        ("gaps_s", "f4", (GAPS,)),
        ("gateway", "i4"),  # the number of the one that it last came through; 0 for none
        ("listed", "?"),  # in the configuration
        ("has_listed_gateway", "?"),
        ("next_gap", "u1"),
        ("drops", "u1"),  # silences, each within STEADY_AFTER_S of the one before
        ("silent", "?"),
        ("unreliable", "?"),
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, HEARTBEAT)
    nodes["heard_s"], nodes["due_s"], nodes["guess_s"] = -np.inf, np.inf, UNKNOWN_INTERVAL_S
    nodes["report_arrival_s"] = nodes["report_steady_s"] = np.nan
    configure(nodes, np.arange(count), 0)
    return nodes


def configure(nodes: Array, which: Array, interval_s: float) -> None:
    """Give nodes their configured interval; with 0 they go by what they have learned."""
    nodes["configured_s"][which] = interval_s
    _reconsider_all(nodes, which.astype(np.int64))


def heard_once(nodes: Array) -> Array:
    """Whether each has sent one report and no more."""
    unknown = (nodes["gaps_s"][:, 0] == 0) & (nodes["guess_s"] == UNKNOWN_INTERVAL_S)
    return np.asarray(unknown & (nodes["heard_s"] > -np.inf))


@kernel
def listen(
    nodes: Array,
    node: Array,
    gateway: Array,
    arrival_s: Array,
    steady_s: Array,
    start: int,
    watermark_s: float,
    check_s: float,
) -> tuple[int, float, bool]:
    """Hear rows from `start` until a node is overdue, one returns or its link changes, or the rows end.

    A row with no `steady_s` is old, and no sign of life.
    No node is due before `check_s`. Gives the row not yet heard, the new `check_s`, and whether a node is overdue then.
    """
    for row in range(start, len(node) + 1):
        now_s = min(arrival_s[row], watermark_s) if row < len(node) else watermark_s
        if check_s < now_s:
            check_s = np.inf
            for other in nodes:
                check_s = min(check_s, other["due_s"])
            if check_s < now_s:
                return row, check_s, True
        if row == len(node):
            break
        state = nodes[node[row]]
        if np.isnan(steady_s[row]):
            continue
        if state["silent"] or state["unreliable"] != is_unreliable(state, arrival_s[row]):
            break
        if gateway[row] and not state["has_listed_gateway"]:
            state["gateway"] = gateway[row]
        _learn_interval(state, arrival_s[row], steady_s[row])
        state["heard_s"] = max(state["heard_s"], arrival_s[row])
        is_new = not (state["configured_s"] or state["gaps_s"][0]) and state["guess_s"] == UNKNOWN_INTERVAL_S
        every_s = NEW_NAMES_EVERY_S if is_new else CHECK_EVERY_S
        state["due_s"] = next_check(state["heard_s"] + state["patience_s"], every_s)
        check_s = min(check_s, state["due_s"])
    return row, check_s, False


@helper
def is_unreliable(state: Any, now_s: float) -> bool:
    return bool(state["slowed_for_s"] > 0 or (state["unreliable"] and now_s - state["troubled_s"] < STEADY_AFTER_S))


@helper
def next_check(time_s: Any, every_s: float) -> Any:
    """Nodes fall due on a beat, so that many which stop together are looked at once."""
    return np.ceil(time_s / every_s) * every_s


@helper
def _learn_interval(state: Any, arrival_s: float, steady_s: float) -> None:
    gap_s, stamp_gap_s = arrival_s - state["report_arrival_s"], steady_s - state["report_steady_s"]
    if np.isnan(gap_s):
        state["report_arrival_s"], state["report_steady_s"] = arrival_s, steady_s
    elif gap_s >= BURST_S:
        state["report_arrival_s"], state["gaps_s"][state["next_gap"]] = arrival_s, gap_s
        state["next_gap"] = (state["next_gap"] + 1) % GAPS
        if not state["configured_s"] and state["gaps_s"][SETTLING_GAPS - 1]:
            _settle(state, arrival_s, gap_s)
        _reconsider(state)
    elif stamp_gap_s >= BURST_S and not state["gaps_s"][0]:  # all has come in one burst, so only stamps can tell
        state["report_steady_s"], state["guess_s"] = steady_s, stamp_gap_s
        _reconsider(state)


@helper
def _settle(state: Any, arrival_s: float, gap_s: float) -> None:
    """A failing link must not teach patience: a slower pace is taken up only after a day as a fault."""
    usual_s, settled_s = _usual_gap_s(state), state["settled_s"]
    if usual_s < settled_s:
        state["settled_s"] += (usual_s - settled_s) * min(gap_s / QUICKENING_S, 1.0)
    slowed = settled_s and usual_s > _ceiling_s(state) and _is_regular(state)
    state["slowed_for_s"] = state["slowed_for_s"] + gap_s if slowed else 0
    if slowed:
        state["troubled_s"] = arrival_s
    if not settled_s or state["slowed_for_s"] >= STEADY_AFTER_S:
        state["settled_s"], state["slowed_for_s"] = usual_s, 0


@helper
def _is_regular(state: Any) -> bool:
    shortest_s = longest_s = state["gaps_s"][0]
    for gap_s in state["gaps_s"]:
        shortest_s, longest_s = min(shortest_s, gap_s), max(longest_s, gap_s)
    return bool(longest_s <= REGULAR * shortest_s)


@helper
def _ceiling_s(state: Any) -> float:
    return float(max(MOST_GROWTH * state["settled_s"], LEAST_CEILING_S) if state["settled_s"] else np.inf)


@kernel
def _reconsider_all(nodes: Array, which: Array) -> None:
    for slot in which:
        _reconsider(nodes[slot])


@helper
def _reconsider(state: Any) -> None:
    if state["configured_s"]:
        state["interval_s"], state["slowed_for_s"] = state["configured_s"], 0
        state["patience_s"] = MISSED_REPORTS * state["interval_s"] + SLACK_S
        return
    state["interval_s"] = min(_usual_gap_s(state), _ceiling_s(state))
    state["patience_s"] = max(MISSED_REPORTS * state["interval_s"] + SLACK_S, LEAST_LEARNED_PATIENCE_S)


@helper
def _usual_gap_s(state: Any) -> float:
    """The third longest of nine gaps: outages do not stretch it, and channels sent apart do not shrink it."""
    known, first_s, second_s, third_s = 0, 0.0, 0.0, 0.0
    for gap_s in state["gaps_s"]:
        known += gap_s > 0
        third_s = max(third_s, min(second_s, gap_s))
        second_s = max(second_s, min(first_s, gap_s))
        first_s = max(first_s, gap_s)
    return float(third_s if known > 6 else second_s if known > 3 else first_s or state["guess_s"])
