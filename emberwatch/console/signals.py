"""Every node's latest values and recent past in fixed memory, and the traces that incidents keep of it."""

import msgspec
import numpy as np

from emberwatch.console.incidents import Summary
from schemas.channels import CHANNELS
from schemas.frames import CALM, Beliefs
from schemas.packing import Array
from schemas.traces import AFTER_S, BEFORE_S, Trace, rounded
from streams.bounded import remember

RING_ROWS = 1_000_000
TRACES_KEPT = 1000
NODES_TRACED = 8  # of one incident
MOST_SOURCES = 4  # three models, and what the room has learned

ROW = np.dtype(
    [
        ("time_s", np.float64),
        ("values", np.float32, len(CHANNELS)),
        ("fused", np.float16, 4),
        ("evidence", np.float16, (MOST_SOURCES, 4)),
    ]
)
_NO_ROWS = np.empty(0, ROW)


class Chart(msgspec.Struct):
    """One node's signals in columns, with null where there is no value. Masses have the order of `Masses`."""

    time_s: list[float]
    channels: dict[str, list[float]]
    fused: list[list[float]]
    evidence: dict[str, list[list[float]]]


class Signals:
    """Nodes are known by slot. All share one ring of rows, in which calm ones are thinned to make it last."""

    def __init__(self, ring_rows: int = RING_ROWS) -> None:
        self.slots = 0
        self.latest = np.empty((0, len(CHANNELS)), np.float32)
        self.latest_s = np.empty((0, len(CHANNELS)))  # when each of those values came
        self.heard_s = np.empty(0)
        self.rows_written = 0
        self._kept_step = np.empty((0, len(CHANNELS)), np.int32)
        self._ring = np.zeros(ring_rows, ROW)
        self._ring_slot = np.full(ring_rows, -1, np.int32)
        self._sources: list[str] = []
        self._traces: dict[tuple[str, str], Array] = {}
        self._free: list[int] = []

    @property
    def laps(self) -> float:
        """How many times the ring has been filled."""
        return self.rows_written / len(self._ring)

    def new_slot(self) -> int:
        if self._free:
            return self._free.pop()
        if self.slots == len(self.heard_s):
            more = max(self.slots, 256)
            self.latest = np.pad(self.latest, ((0, more), (0, 0)), constant_values=np.nan)
            self.latest_s = np.pad(self.latest_s, ((0, more), (0, 0)))
            self.heard_s = np.pad(self.heard_s, (0, more))
            self._kept_step = np.pad(self._kept_step, ((0, more), (0, 0)))
        self.slots += 1
        return self.slots - 1

    def free(self, slots: list[int]) -> None:
        if slots:
            self.latest[slots], self.heard_s[slots], self._kept_step[slots] = np.nan, 0, 0
            self._ring_slot[np.isin(self._ring_slot, slots, kind="table")] = -1
            self._free += slots

    def take(self, beliefs: Beliefs, slot: Array) -> None:
        """`slot` is that of each row's node."""
        present = np.isfinite(beliefs.values)
        newest = self.heard_s[slot] <= beliefs.watermark_s  # after a restart, older frames come among the live ones
        row, channel = np.nonzero(present & newest[:, None])
        self.latest[slot[row], channel] = beliefs.values[row, channel]
        self.latest_s[slot[row], channel] = beliefs.watermark_s
        self.heard_s[slot[newest]] = beliefs.watermark_s

        spacing_s = max(1.0, self.slots * BEFORE_S / len(self._ring))
        step = (beliefs.time_s // spacing_s % 2**31).astype(np.int32)
        kind = present.argmax(axis=1)  # a node may send its channels in separate messages
        kept = np.flatnonzero((step != self._kept_step[slot, kind]) | (beliefs.level != CALM))[-len(self._ring) :]
        self._kept_step[slot, kind] = step
        places = (self.rows_written + np.arange(len(kept))) % len(self._ring)
        self._ring[places] = self.as_rows(beliefs, kept)
        self._ring_slot[places] = slot[kept]
        self.rows_written += len(kept)

    def recent(self, slots: list[int]) -> dict[int, Array]:
        """What the ring holds of some nodes, oldest first."""
        places = np.flatnonzero(np.isin(self._ring_slot[: self.rows_written], slots, kind="table"))
        places = places[np.lexsort(((places - self.rows_written) % len(self._ring), self._ring_slot[places]))]
        owners = self._ring_slot[places]
        starts, ends = np.searchsorted(owners, slots), np.searchsorted(owners, slots, side="right")
        return {slot: self._ring[places[start:end]] for slot, start, end in zip(slots, starts, ends, strict=True)}

    def trace(self, incident: Summary, node: str, rows: Array) -> Array:
        """Add rows, in any order and with any repeats, to what an incident keeps of a node; return all of it."""
        raised_s = incident.raised.timestamp()
        end_s = incident.closed.timestamp() + AFTER_S if incident.closed else np.inf
        rows = np.concatenate([self._traces.get((incident.incident, node), _NO_ROWS), rows])
        rows = thin(rows[(rows["time_s"] >= raised_s - BEFORE_S) & (rows["time_s"] <= end_s)], raised_s)
        remember(self._traces, (incident.incident, node), rows, TRACES_KEPT)
        return rows

    def as_rows(self, beliefs: Beliefs | Trace, which: Array) -> Array:
        rows = np.empty(len(which), ROW)
        rows["time_s"], rows["values"] = beliefs.time_s[which], beliefs.values[which]
        rows["fused"], rows["evidence"] = beliefs.fused[which], np.nan
        self._sources = [*self._sources, *(new for new in beliefs.evidence if new not in self._sources)][:MOST_SOURCES]
        for place, source in enumerate(self._sources):
            if source in beliefs.evidence:
                rows["evidence"][:, place] = beliefs.evidence[source][which]
        return rows

    def as_chart(self, rows: Array) -> Chart:
        values, evidence = rows["values"].T, rows["evidence"].transpose(1, 2, 0)
        return Chart(
            rows["time_s"].tolist(),
            {name: rounded(column) for name, column in zip(CHANNELS, values, strict=True) if np.isfinite(column).any()},
            [rounded(mass) for mass in rows["fused"].T],
            {
                source: [rounded(mass) for mass in masses]
                for source, masses in zip(self._sources, evidence, strict=False)
                if np.isfinite(masses).any()
            },
        )


def thin(rows: Array, focus_s: float) -> Array:
    """Sort by time and keep a row every 3 s near the focus, and ever fewer away from it: 700 cover a day."""
    rows = rows[np.argsort(rows["time_s"], kind="stable")[::-1]]
    step = np.floor(np.arcsinh((rows["time_s"] - focus_s) / 300) * 100).astype(np.int64)
    _, newest = np.unique(step * len(CHANNELS) + np.isfinite(rows["values"]).argmax(axis=1), return_index=True)
    return rows[np.sort(newest)[::-1]]
