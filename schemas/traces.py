"""One node's readings around an incident, with what was made of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import ClassVar, Self

import numpy as np

from schemas.frames import Beliefs
from schemas.packing import Array, Versioned

BEFORE_S, AFTER_S = 900, 300  # of readings around an incident, as they are kept and shown


class Trace(Versioned):
    """The messages of the incident-readings topic. Masses have the order of `Masses`."""

    FORMAT: ClassVar[str] = "trace"
    VERSION: ClassVar[int] = 1

    site: str
    room: str
    node: str
    time_s: Array
    values: Array  # a column for each channel
    fused: Array
    evidence: dict[str, Array]  # NaN where a source gave none

    def take(self, rows: Array | slice) -> Self:
        evidence = {source: masses[rows] for source, masses in self.evidence.items()}
        names = self.site, self.room, self.node
        return type(self)(*names, self.time_s[rows], self.values[rows], self.fused[rows], evidence)


def traces_in(beliefs: Beliefs, rooms: Collection[str]) -> Iterator[Trace]:
    """What a frame holds of the nodes in some rooms."""
    wanted = np.array([room in rooms for room in beliefs.rooms], bool)
    rows = np.flatnonzero(wanted[beliefs.node])
    rows = rows[beliefs.node[rows].argsort(kind="stable")]
    places, starts = np.unique(beliefs.node[rows], return_index=True)
    whole = Trace(beliefs.site, "", "", beliefs.time_s, beliefs.values, beliefs.fused, beliefs.evidence)
    for place, own in zip(places.tolist(), np.split(rows, starts[1:]), strict=False):
        trace = whole.take(own)
        trace.room, trace.node = beliefs.rooms[place], beliefs.nodes[place]
        yield trace


def merged(traces: Iterable[Trace]) -> Iterator[Trace]:
    """One trace for each node, in order of time and without repeats."""
    by_node = defaultdict(list)
    for trace in traces:
        by_node[trace.site, trace.room, trace.node].append(trace)
    for names, parts in sorted(by_node.items()):
        time_s, values, fused = (np.concatenate([getattr(part, it) for part in parts]) for it in _COLUMNS)
        evidence = {
            source: np.concatenate([part.evidence.get(source, part.fused * np.nan) for part in parts])
            for source in dict.fromkeys(source for part in parts for source in part.evidence)
        }
        _, firsts = np.unique(np.column_stack([time_s, np.nan_to_num(values, nan=-1e9)]), axis=0, return_index=True)
        yield Trace(*names, time_s, values, fused, evidence).take(firsts)


def rounded(numbers: Array) -> list[float]:
    short: list[float] = numbers.astype(np.float64).round(3).tolist()
    return short


_COLUMNS = "time_s", "values", "fused"
