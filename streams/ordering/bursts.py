"""Putting a node's readings back in order when they were poured into several partitions at once.

A producer without keys fills a batch for each partition and sends them together. Their append times then say nothing
about the order of the readings, but their stamps do.
"""

from itertools import count

import numpy as np

from schemas.frames import Readings
from schemas.packing import Array

GAP_S = 0.5  # a node's readings that arrive closer than this are one burst
WAIT_PER_ROW_S = 0.02
LONGEST_WAIT_S, LONGEST_SCATTERED_WAIT_S = 0.15, 1.0


def untangle(readings: Readings, source: Array, order: Array) -> tuple[Array, Array]:
    """Improve an order by arrival, and say how long each place in it should wait for the rest of its burst.

    The rows of a burst only swap places among themselves, and only if they came from several sources.
    """
    numbers: dict[str, int] = {}
    names = [node for node, _, _ in readings.senders]
    node = np.fromiter(map(numbers.setdefault, names, count()), np.int32, len(names))[readings.sender[order]]
    if len(numbers) == len(order):
        return order, np.zeros(len(order))

    places = np.argsort(node, kind="stable")
    rows = order[places]
    begins = np.r_[True, (np.diff(node[places]) != 0) | (np.diff(readings.arrival_s[rows]) > GAP_S)]
    burst = np.cumsum(begins) - 1
    switches = ~begins & np.r_[False, np.diff(source[rows]) != 0]
    scattered = (np.bincount(burst, switches) > 0)[burst]

    stamp_s = np.where(scattered, readings.stamp_s[rows], 0)
    untangled, wait_s = order.copy(), np.empty(len(order))
    if (~begins[1:] & (stamp_s[1:] < stamp_s[:-1])).any():
        untangled[places] = rows[np.lexsort((stamp_s, burst))]
    longest_s = np.where(scattered, LONGEST_SCATTERED_WAIT_S, LONGEST_WAIT_S)
    wait_s[places] = np.minimum((np.bincount(burst)[burst] - 1) * WAIT_PER_ROW_S, longest_s)
    return untangled, wait_s
