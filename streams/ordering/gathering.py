"""What ingest has decoded and not yet written to the site log.

A write costs far more than a reading, so calm readings share one. Anything urgent takes all that has gathered with it.
"""

import math
from collections import defaultdict

import numpy as np

from schemas.frames import Readings
from streams.ordering.reorder_buffer import WORTH_A_FRAME_ROWS
from streams.ordering.site_log import Entry, RoutedRequest, SiteBatch, partition_of
from streams.ordering.urgency import is_urgent, near_fixed_limit

HEARTBEAT_S = 0.5  # every partition gets an entry this often, so no reading gathers for longer
FOLLOW_UP_S = 0.45  # the sequencer may hold urgent input for the next watermark, which only a further entry brings


class Gathering:
    """Turns sites' batches and requests into entries, and says when they are due."""

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions
        # A request has just come, or a row near a fixed limit. A merely urgent one may be of a warm or hazy room.
        self.is_busy, self._busy_s = False, -math.inf
        self._batches: dict[str, list[SiteBatch]] = defaultdict(list)
        self._requests: list[RoutedRequest] = []
        self._rows = 0
        self._written_s, self._urgent_s = [-math.inf] * partitions, [-math.inf] * partitions

    def add_batch(self, batch: SiteBatch, now_s: float) -> None:
        self._batches[batch.site].append(batch)
        self._rows += len(batch.readings)
        if is_urgent(batch.readings):
            self._urgent_s[partition_of(batch.site, self.partitions)] = now_s
            self._busy_s = now_s if near_fixed_limit(batch.readings).any() else self._busy_s

    def add_request(self, routed: RoutedRequest, now_s: float) -> None:
        self._requests.append(routed)
        self._urgent_s[partition_of(routed.request.body.site, self.partitions)] = self._busy_s = now_s

    def take(self, now_s: float, is_behind: bool) -> dict[int, Entry]:
        """Entries by partition, with all that has gathered; or none. An offset cannot stand for a part of it."""
        self.is_busy = 0 <= now_s - self._busy_s <= FOLLOW_UP_S
        due = [number for number in range(self.partitions) if self._is_due(number, now_s)]
        if not (due or is_behind or self._rows >= WORTH_A_FRAME_ROWS):
            return {}
        entries = defaultdict(Entry, {number: Entry() for number in due})
        for site, batches in self._batches.items():
            entries[partition_of(site, self.partitions)].batches.append(_joined(batches))
        for routed in self._requests:
            entries[partition_of(routed.request.body.site, self.partitions)].requests.append(routed)
        self._batches, self._requests, self._rows = defaultdict(list), [], 0
        for number in entries:
            self._written_s[number] = now_s // HEARTBEAT_S * HEARTBEAT_S  # so that all partitions beat together
        return dict(entries)

    def _is_due(self, partition: int, now_s: float) -> bool:
        follows_up = 0 <= now_s - self._urgent_s[partition] <= FOLLOW_UP_S
        return follows_up or not 0 <= now_s - self._written_s[partition] < HEARTBEAT_S


def _joined(batches: list[SiteBatch]) -> SiteBatch:
    if len(batches) == 1:
        return batches[0]
    readings = Readings.concatenate([batch.readings for batch in batches])
    return SiteBatch(batches[0].site, readings, np.concatenate([batch.origins for batch in batches]))
