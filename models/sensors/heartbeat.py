"""How often each node reports, and so by when it must be heard again."""

from typing import Any

import numpy as np
from numba import njit

from schemas.packing import Array

MISSED_REPORTS = 3
SLACK_S = 2.0
CHECK_EVERY_S = 5.0
LEAST_LEARNED_PATIENCE_S = 120.0  # a fast node's network may drop out for a minute without anything being wrong
UNKNOWN_INTERVAL_S = 300.0
BURST_S = 5.0  # messages closer than this are one report
GAPS = 9

PULSE = np.dtype(
    [
        ("heard_s", "f8"),
        ("due_s", "f8"),  # infinite for a node that nobody waits for
        ("report_arrival_s", "f8"),
        ("report_steady_s", "f8"),
        ("configured_s", "f4"),
        ("guess_s", "f4"),
        ("interval_s", "f4"),
        ("patience_s", "f4"),
        ("gaps_s", "f4", (GAPS,)),
        ("gateway", "i4"),  # the number of the one that it last came through; 0 for none
        ("has_listed_gateway", "?"),
        ("next_gap", "u1"),
        ("silent", "?"),
    ],
)


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, PULSE)
    nodes["heard_s"], nodes["due_s"], nodes["guess_s"] = -np.inf, np.inf, UNKNOWN_INTERVAL_S
    nodes["report_arrival_s"] = nodes["report_steady_s"] = np.nan
    configure(nodes, np.arange(count), 0)
    return nodes


def configure(nodes: Array, which: Array, interval_s: float) -> None:
    """Give nodes their configured interval; with 0 they go by what they have learned."""
    nodes["configured_s"][which] = interval_s
    _reconsider_all(nodes, which.astype(np.int64))


@njit(cache=True)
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
    """Hear rows from `start` until a node is overdue, a silent one returns or the rows end.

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
        if row == len(node) or nodes[node[row]]["silent"]:
            break
        pulse = nodes[node[row]]
        if gateway[row] and not pulse["has_listed_gateway"]:
            pulse["gateway"] = gateway[row]
        _learn_interval(pulse, arrival_s[row], steady_s[row])
        pulse["heard_s"] = max(pulse["heard_s"], arrival_s[row])
        pulse["due_s"] = next_check(pulse["heard_s"] + pulse["patience_s"])
        check_s = min(check_s, pulse["due_s"])
    return row, check_s, False


@njit(cache=True)
def next_check(time_s: Any) -> Any:
    """Nodes fall due on a beat, so that many which stop together are looked at once."""
    return np.ceil(time_s / CHECK_EVERY_S) * CHECK_EVERY_S


@njit(cache=True)
def _learn_interval(pulse: Any, arrival_s: float, steady_s: float) -> None:
    gap_s, stamp_gap_s = arrival_s - pulse["report_arrival_s"], steady_s - pulse["report_steady_s"]
    if np.isnan(gap_s):
        pulse["report_arrival_s"], pulse["report_steady_s"] = arrival_s, steady_s
    elif gap_s >= BURST_S:
        pulse["report_arrival_s"], pulse["gaps_s"][pulse["next_gap"]] = arrival_s, gap_s
        pulse["next_gap"] = (pulse["next_gap"] + 1) % GAPS
        _reconsider(pulse)
    elif stamp_gap_s >= BURST_S and not pulse["gaps_s"][0]:  # all has come in one burst, so only stamps can tell
        pulse["report_steady_s"], pulse["guess_s"] = steady_s, stamp_gap_s
        _reconsider(pulse)


@njit(cache=True)
def _reconsider_all(nodes: Array, which: Array) -> None:
    for slot in which:
        _reconsider(nodes[slot])


@njit(cache=True)
def _reconsider(pulse: Any) -> None:
    if pulse["configured_s"]:
        pulse["interval_s"] = pulse["configured_s"]
        pulse["patience_s"] = MISSED_REPORTS * pulse["interval_s"] + SLACK_S
        return
    # The third longest of nine gaps: outages do not stretch it, and channels sent apart do not shrink it.
    known, first_s, second_s, third_s = 0, 0.0, 0.0, 0.0
    for gap_s in pulse["gaps_s"]:
        known += gap_s > 0
        third_s = max(third_s, min(second_s, gap_s))
        second_s = max(second_s, min(first_s, gap_s))
        first_s = max(first_s, gap_s)
    pulse["interval_s"] = third_s if known > 6 else second_s if known > 3 else first_s or pulse["guess_s"]
    pulse["patience_s"] = max(MISSED_REPORTS * pulse["interval_s"] + SLACK_S, LEAST_LEARNED_PATIENCE_S)
