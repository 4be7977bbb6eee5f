"""One site's rows and requests between the log and the features stage, merged by arrival.

Rows wait for the watermark only where their order is in doubt, and never for long. A site whose nodes each keep to
one partition, as with any sensible key, is not held up by a source that is slow or gone.
"""

import logging
from typing import NamedTuple, Self
from zlib import crc32

import msgspec
import numpy as np

from schemas.frames import Frame, Readings, Request
from schemas.packing import Array
from streams.ordering.bursts import untangle
from streams.ordering.urgency import AlarmFlood, is_urgent

log = logging.getLogger(__name__)

SCATTERED_PATIENCE_S = 10.0  # long enough for another worker to take over a dead one's partitions
BRIEF_PATIENCE_S = 1.0
SCATTERED_FOR_S = 3600.0
NEW_FOR_S = 2.0
OLD_AFTER_S = 2.0
WORTH_A_FRAME_ROWS = 1000
MOST_HELD_ROWS = 200_000
MOST_TRACKED_NODES = 500_000
SAMPLED_SENDERS = 256  # of a large batch: a producer that scatters one node scatters many

# `since_s` is running time. A row whose arrival is only our own clock has `before_s`: the watermark before it was
# read. It may have arrived at any time since, so its node must not be called silent for that time.
TAG = np.dtype([("source", np.int32), ("since_s", np.float64), ("before_s", np.float64)])


class LogTime(msgspec.Struct):
    """Where a partition's log stands."""

    time_s: float = 0.0  # of the newest entry
    running_s: float = 0.0  # a clock that stands still while nothing is written, as during a rebalance
    complete_s: float = 0.0  # the least watermark of all sources


class Pace(NamedTuple):
    """The least time between a site's frames. A frame has a fixed cost, so the more sites, the rarer they are."""

    urgent_s: float  # with a request or an urgent row
    step_s: float  # with other rows
    tick_s: float  # without

    @classmethod
    def of(cls, sites: int) -> Self:
        urgent_s = min(0.005 * sites, 1.0)
        return cls(urgent_s, max(0.4, urgent_s), max(2.0, 0.02 * sites))


class ReorderBuffer(msgspec.Struct):
    """Holds a site's input until its order is sure, and cuts it into frames."""

    site: str
    readings: Readings = msgspec.field(default_factory=Readings.empty)
    tags: Array = msgspec.field(default_factory=lambda: np.empty(0, TAG))
    requests: list[tuple[Request, float]] = []  # each with the running time at which it came
    source_of: dict[str, int] = {}  # by node
    new_until_s: float | None = None
    scattered_until_s: float = 0.0  # some node has lately come through several sources
    is_out_of_order: bool = False
    is_urgent: bool = False  # some row that is held may be
    stepped_s: float = -np.inf
    watermark_s: float = 0.0
    first_heard_s: float = 0.0  # by arrival, and 0 for a site that has never been heard
    heard_s: float = 0.0
    flood: AlarmFlood = msgspec.field(default_factory=AlarmFlood)

    @property
    def is_holding(self) -> bool:
        return bool(len(self.tags) or self.requests)

    def add_request(self, request: Request, now: LogTime) -> None:
        self.requests.append((request, now.running_s))

    def add(self, readings: Readings, tags: Array, now: LogTime) -> None:
        self.first_heard_s = self.first_heard_s or float(readings.arrival_s[0])
        self.heard_s = float(readings.arrival_s[-1])
        if self.new_until_s is None:
            self.new_until_s = now.running_s + NEW_FOR_S
        self.is_urgent = self.is_urgent or is_urgent(readings)
        if self._has_moved(readings, tags["source"]):
            self.scattered_until_s = now.running_s + SCATTERED_FOR_S
        if len(self.tags):
            readings, tags = Readings.concatenate([self.readings, readings]), np.concatenate([self.tags, tags])
        self.readings, self.tags = readings, tags

    def release(self, now: LogTime, pace: Pace) -> list[Frame]:
        """What need not wait any longer; or, now and then, an empty frame that lets time pass."""
        if not self._is_due(now.running_s, pace):
            return []
        readings, tags = self._ready_rows(now)
        requests = self._ready_requests(readings, now)
        watermark_s = min(now.complete_s, tags["before_s"].min(initial=np.inf), self._earliest_held_s())
        ticks = watermark_s > self.watermark_s and now.running_s - self.stepped_s >= pace.tick_s
        if not (len(readings) or requests or ticks):
            return []
        self.stepped_s = now.running_s

        frames: list[Frame] = []
        for request in requests:
            rows = int(np.searchsorted(readings.arrival_s, request.arrival_s, side="right"))
            if rows or not frames:
                frames.append(self._frame(readings.take(slice(rows)), min(watermark_s, request.arrival_s)))
                readings = readings.take(slice(rows, None))
            frames[-1].requests.append(request)
        return [*frames, self._frame(readings, watermark_s)]

    def _is_due(self, running_s: float, pace: Pace) -> bool:
        """Each site has its own place in a step, so that no round has to serve them all."""
        idle_s = running_s - self.stepped_s
        if not self.is_holding:
            return idle_s >= pace.tick_s
        if len(self.tags) >= WORTH_A_FRAME_ROWS or ((self.is_urgent or self.requests) and idle_s >= pace.urgent_s):
            return True
        return idle_s > (running_s + crc32(self.site.encode()) / 1000) % pace.step_s

    def _frame(self, readings: Readings, watermark_s: float) -> Frame:
        self.watermark_s = max(self.watermark_s, float(watermark_s))
        return Frame(self.site, readings, [], self.watermark_s)

    def _has_moved(self, readings: Readings, source: Array) -> bool:
        """Whether some node has come through another source than before."""
        by_sender = np.zeros(len(readings.senders), np.int32)
        by_sender[readings.sender] = source
        if (by_sender[readings.sender] != source).any():
            return True
        every = 1 + len(by_sender) // SAMPLED_SENDERS
        nodes, sources = [node for node, _, _ in readings.senders[::every]], by_sender[::every].tolist()
        if len(self.source_of) > MOST_TRACKED_NODES:
            self.source_of.clear()
        if list(map(self.source_of.setdefault, nodes, sources)) == sources:
            return False
        self.source_of.update(zip(nodes, sources, strict=True))
        return True

    def _patience_s(self, now: LogTime, newest_s: float) -> float:
        if now.running_s < self.scattered_until_s:
            return SCATTERED_PATIENCE_S
        return BRIEF_PATIENCE_S if self._may_scatter(now) or now.time_s - newest_s > OLD_AFTER_S else 0

    def _may_scatter(self, now: LogTime) -> bool:
        return now.running_s < max(self.scattered_until_s, self.new_until_s or 0)

    def _ready_rows(self, now: LogTime) -> tuple[Readings, Array]:
        held, tags = self.readings, self.tags
        if not len(tags):
            return held, tags
        by_arrival = order = np.argsort(held.arrival_s, kind="stable")
        arrival_s, tags, ready = held.arrival_s[by_arrival], tags[by_arrival], len(tags)
        if patience_s := self._patience_s(now, arrival_s[-1]):
            wait_s = np.zeros(len(tags))
            if self._may_scatter(now):
                order, wait_s = untangle(held, self.tags["source"], by_arrival)
            waiting = np.flatnonzero(arrival_s + wait_s >= now.complete_s)
            overdue = np.flatnonzero(now.running_s - tags["since_s"] >= patience_s)
            if len(waiting):
                ready = max(waiting[0], overdue[-1] + 1 if len(overdue) else 0, ready - MOST_HELD_ROWS)
            if ready and patience_s == SCATTERED_PATIENCE_S:
                self._log_disorder(bool(arrival_s[ready - 1] >= now.complete_s))
            tags["source"] = self.tags["source"][order]
        columns = held.sender[order], held.stamp_s[order], arrival_s, held.sequence[order], held.values[order]
        merged = Readings(held.senders, *columns, held.flags and held.flags.take(order))
        ready = max(self.flood.rows_in_turn(merged, ready, now.running_s), len(tags) - MOST_HELD_ROWS)
        self.tags = tags[ready:]
        if ready == len(tags):
            self.readings, self.is_urgent = Readings.empty(), False
            return merged, tags
        self.readings = merged.take(slice(ready, None))
        return merged.take(slice(ready)), tags[:ready]

    def _log_disorder(self, is_out_of_order: bool) -> None:
        if is_out_of_order and not self.is_out_of_order:
            log.warning("Site %r waits no longer for a partition that lags, so readings may be out of order", self.site)
        self.is_out_of_order = is_out_of_order

    def _ready_requests(self, released: Readings, now: LogTime) -> list[Request]:
        """A request follows the rows that arrived before it, and no later row passes it."""
        self.requests.sort(key=lambda held: held[0].arrival_s)
        passed_s = released.arrival_s[-1] if len(released) else 0
        complete_s = min(now.complete_s, self.readings.arrival_s[0] if len(self.tags) else np.inf)
        ready = 0
        for place, (request, since_s) in enumerate(self.requests, 1):
            overdue = now.running_s - since_s >= max(BRIEF_PATIENCE_S, self._patience_s(now, request.arrival_s))
            if overdue or request.arrival_s < max(passed_s, complete_s):
                ready = place
        requests, self.requests = self.requests[:ready], self.requests[ready:]
        return [request for request, _ in requests]

    def _earliest_held_s(self) -> float:
        rows_s = min(self.readings.arrival_s[0], self.tags["before_s"].min()) if len(self.tags) else np.inf
        return float(min(rows_s, self.requests[0][0].arrival_s if self.requests else np.inf))
