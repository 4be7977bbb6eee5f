"""The ingest stage: fetched input becomes entries of the site log, re-keyed by site, and rejects."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from aiokafka.partitioner import murmur2
from msgspec.structs import replace

from schemas.events import Reject
from schemas.frames import Request
from schemas.messages.decoder import Decoded, Decoder
from schemas.packing import Array, pack, unpack
from streams.host.messages import ORIGIN, Entry, Errand, Mark, Parcel, source_name
from streams.host.reader import APPEND_TIME, Batch, Place
from streams.host.rejects import expiry, reject

log = logging.getLogger(__name__)

EVERY_SOURCE_ROUNDS = 4
HEARTBEAT_S = 0.5
FOLLOW_UP_S = 2.0  # the sequencer may hold rows this long, and only a further entry releases them


@lru_cache(maxsize=100_000)
def partition_of(site: str, partitions: int) -> int:
    """Where Kafka's own partitioner would put the site's name."""
    return int((murmur2(site.encode()) & 0x7FFFFFFF) % partitions)


def _can_travel(request: Request) -> bool:
    """JSON holds values that MessagePack does not, and an entry that cannot be read would stop its partition."""
    try:
        unpack(pack(request), Request)
    except (msgspec.MsgspecError, OverflowError, ValueError):
        return False
    return True


class Ingest:
    def __init__(self, decoder: Decoder, positions: Mapping[Place, int], log_partitions: int) -> None:
        self._decoder, self._log_partitions = decoder, log_partitions
        self._marks = {place: Mark(source_name(*place), offset) for place, offset in positions.items()}
        self._mark_of = {place: index for index, place in enumerate(self._marks)}
        self._lagging_from_s: dict[Place, float] = {}  # the first append time of a lagging source's last batch
        self._rounds = 0
        self._written_s, self._filled_s = [0.0] * log_partitions, [0.0] * log_partitions

    @property
    def positions(self) -> dict[Place, int]:
        return {place: mark.next_offset for place, mark in self._marks.items()}

    @property
    def catching_up(self) -> bool:
        return bool(self._lagging_from_s)

    def wanted(self) -> dict[Place, int]:
        """What to fetch next. A lagging source that is ahead of another in time sits out most rounds."""
        self._rounds += 1
        if self._rounds % EVERY_SOURCE_ROUNDS == 0:  # a fire on one must not wait for all of another's backlog
            return self.positions
        lagging = self._lagging_from_s
        slowest_s = min((self._marks[place].complete_s for place in lagging if lagging[place]), default=0)
        return {place: offset for place, offset in self.positions.items() if lagging.get(place, 0) <= slowest_s}

    def step(
        self, asked: Mapping[Place, int], batches: list[Batch], asked_s: float, now_s: float, partitions: dict[str, int]
    ) -> tuple[dict[int, Entry], list[Reject]]:
        """Entries by partition of the log, from the answer to a fetch that was sent at `asked_s`."""
        entries = [Entry(partitions, []) for _ in range(self._log_partitions)]
        rejects = [expiry(batch, now_s) for batch in batches if batch.expired]
        for place in asked:  # one that did not answer must not keep the others waiting for their turn
            self._lagging_from_s.pop(place, None)
        by_topic = defaultdict(list)
        for batch in batches:
            origins = self._advance(batch, asked_s)
            if batch.records:
                by_topic[batch.place[0]].append((batch.records, origins))
        for topic, parts in by_topic.items():
            records = [record for records, _ in parts for record in records]
            rejects += self._route(topic, records, np.concatenate([origins for _, origins in parts]), now_s, entries)
        marks = [replace(mark) for mark in self._marks.values()]
        due = [partition for partition, entry in enumerate(entries) if self._is_due(partition, entry, now_s)]
        return {partition: replace(entries[partition], marks=marks) for partition in due}, rejects

    def _advance(self, batch: Batch, asked_s: float) -> Array:
        mark, records = self._marks[batch.place], batch.records
        origins = np.empty(len(records), ORIGIN)
        mark.next_offset = batch.next_offset
        if batch.more:
            self._lagging_from_s[batch.place] = 0
        if records:
            origins["mark"] = self._mark_of[batch.place]
            origins["offset"] = [record.offset for record in records]
            origins["written_ms"] = [record.timestamp for record in records]
            origins["appended"] = appended = records[0].timestamp_type == records[-1].timestamp_type == APPEND_TIME
            mark.newest_ms = max(mark.newest_ms, int(origins["written_ms"].max()))
            if appended and batch.lag > 0:
                mark.complete_s = max(mark.complete_s, records[-1].timestamp / 1000)
                if batch.more:
                    self._lagging_from_s[batch.place] = min(records[0].timestamp / 1000, mark.complete_s)
        if batch.lag == 0 and batch.is_sure:
            mark.complete_s = max(mark.complete_s, asked_s)
        return origins

    def _route(
        self, topic: str, records: list[Any], origins: Array, now_s: float, entries: list[Entry]
    ) -> list[Reject]:
        arrival_s = np.where(origins["appended"], origins["written_ms"] / 1000, now_s)
        marks, rejects = list(self._marks.values()), []
        for start, decoded in self._decode(topic, records, arrival_s):
            for site, (readings, places) in decoded.readings.items():
                parcel = Parcel(site, readings, origins[start:][places])
                entries[partition_of(site, len(entries))].parcels.append(parcel)
            for place, request in decoded.requests:
                if not _can_travel(request):
                    decoded.refused.append((place, "a time or a number in it is out of range"))
                    continue
                errand = Errand(request, origins[[start + place]])
                entries[partition_of(request.body.site, len(entries))].errands.append(errand)
            for place, reason in decoded.refused:
                record, mark = records[start + place], marks[origins["mark"][start + place]]
                source = f"{mark.source}:{record.offset}"
                rejects.append(reject(source, arrival_s[start + place], reason, record.value or b""))
        return rejects

    def _decode(
        self, topic: str, records: list[Any], arrival_s: Array, start: int = 0
    ) -> Iterator[tuple[int, Decoded]]:
        """A message that crashes the decoder is found by halving, and costs only itself."""
        headers = [record.headers for record in records] if self._decoder.needs_headers(topic) else None
        try:
            decoded = self._decoder.decode(topic, [record.value for record in records], arrival_s, headers)
        except Exception as error:
            if half := len(records) // 2:
                yield from self._decode(topic, records[:half], arrival_s[:half], start)
                yield from self._decode(topic, records[half:], arrival_s[half:], start + half)
                return
            log.exception("A message on %s crashed the decoder", topic)
            decoded = Decoded(refused=[(0, f"the message crashed the decoder ({type(error).__name__})")])
        yield start, decoded

    def _is_due(self, partition: int, entry: Entry, now_s: float) -> bool:
        if entry.parcels or entry.errands:
            self._filled_s[partition] = now_s
        elif now_s - self._filled_s[partition] > FOLLOW_UP_S and 0 <= now_s - self._written_s[partition] < HEARTBEAT_S:
            return False
        self._written_s[partition] = now_s
        return True
