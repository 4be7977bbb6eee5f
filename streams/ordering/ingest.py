"""The ingest stage: fetched input becomes entries of the site log, re-keyed by site, and rejects."""

import logging
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.config.settings import Config
from schemas.events import Reject
from schemas.frames import Request
from schemas.messages.decoder import Decoded, Decoder
from schemas.packing import Array, pack, unpack
from streams.ordering.clock import LARGEST_SLIP_S
from streams.ordering.gathering import Gathering
from streams.ordering.sequencer import MOST_UNLISTED_SITES
from streams.ordering.site_log import (
    ORIGIN,
    Batch,
    Entry,
    Partition,
    Problem,
    RoutedRequest,
    SiteBatch,
    SourcePosition,
    expiry,
    reject,
    source_name,
)
from streams.rehearsal import Rehearsals, isolate, rehearse

log = logging.getLogger(__name__)

APPEND_TIME = 1  # a record's timestamp_type
EVERY_SOURCE_ROUNDS = 4


def _can_travel(request: Request) -> bool:
    """JSON holds values that MessagePack does not, and an entry that cannot be read would stop its partition."""
    try:
        unpack(pack(request), Request)
    except (msgspec.MsgspecError, OverflowError, ValueError):
        return False
    return True


class Ingest:
    """Decodes a worker's input partitions, and keeps the position and the watermark of each."""

    def __init__(self, config: Config, decoder: Decoder, sources: Collection[Partition], log_partitions: int) -> None:
        self._listed_sites, self._decoder, self.gathering = config.sites, decoder, Gathering(log_partitions)
        self._positions = [SourcePosition(source_name(*source)) for source in sources]
        self._number_of = {source: number for number, source in enumerate(sources)}
        self.next_offsets: dict[Partition, int] = {}  # of the sources that have answered
        self.passed_offsets: dict[Partition, int] = {}  # those before which no row is still being gathered
        self._ends: deque[tuple[float, Mapping[Partition, int]]] = deque(maxlen=4)
        self._lagging_from_s: dict[Partition, float] = {}  # the first append time of a lagging source's last batch
        self._unlisted_sites: set[str] = set()
        self._rehearsals, self._rounds = Rehearsals(), 0

    def wanted(self) -> list[Partition]:
        """What to fetch next. A lagging source that is ahead of another in time sits out most rounds."""
        if self._rounds % EVERY_SOURCE_ROUNDS == 0:  # a fire on one must not wait for all of another's backlog
            return list(self._number_of)
        lagging = self._lagging_from_s
        slowest_s = min((self._position(source).complete_s for source in lagging if lagging[source]), default=0)
        return [source for source in self._number_of if lagging.get(source, 0) <= slowest_s]

    def note_ends(self, asked_s: float, ends: Mapping[Partition, int]) -> None:
        """The leaders' end offsets. A source that has reached its own is complete up to when they were asked for."""
        self._ends.append((asked_s, ends))

    def step(
        self, batches: list[Batch], now_s: float, partitions: dict[str, int]
    ) -> tuple[dict[int, Entry], list[Reject], list[Problem]]:
        """Entries by partition of the log. `partitions` counts those of each input topic."""
        self._rounds += 1
        lost = [expiry(batch, now_s) for batch in batches if batch.expired]
        rejects, by_topic = [rejected for rejected, _ in lost], defaultdict(list)
        for batch in batches:
            self._rehearsals.note(batch)
            if batch.records:
                by_topic[batch.partition[0]].append((batch, *self._origins(batch, now_s)))
        for topic, parts in by_topic.items():
            filled, origins, arrival_s = zip(*parts, strict=True)
            rejects += self._route(topic, filled, np.concatenate(origins), np.concatenate(arrival_s), now_s)
        self._advance(batches, now_s)

        entry_of = self.gathering.take(now_s, any(batch.lag for batch in batches))
        if unlisted := self._newly_unlisted(entry_of.values()):
            entry_of = {number: Entry() for number in range(self.gathering.partitions)} | entry_of
        if entry_of:
            self.passed_offsets, positions = dict(self.next_offsets), [replace(each) for each in self._positions]
            shared = {"partitions": partitions, "positions": positions, "time_s": now_s, "unlisted_sites": unlisted}
            entry_of = {number: replace(entry, **shared) for number, entry in entry_of.items()}
        return entry_of, rejects, [problem for _, problem in lost]

    def _position(self, source: Partition) -> SourcePosition:
        return self._positions[self._number_of[source]]

    def _origins(self, batch: Batch, now_s: float) -> tuple[Array, Array]:
        """Each record's origin and arrival. An append time that cannot be true gives way to our own clock."""
        records, position = batch.records, self._position(batch.partition)
        origins = np.empty(len(records), ORIGIN)
        origins["source"] = self._number_of[batch.partition]
        first, last = records[0].offset, records[-1].offset
        has_gaps = last - first >= len(records)
        origins["offset"] = [record.offset for record in records] if has_gaps else np.arange(first, last + 1)
        origins["written_ms"] = [record.timestamp for record in records]
        position.newest_ms = max(position.newest_ms, int(origins["written_ms"].max()))
        written_s = origins["written_ms"] / 1000
        origins["appended"] = (
            (records[0].timestamp_type == records[-1].timestamp_type == APPEND_TIME)
            & (written_s > position.complete_s - LARGEST_SLIP_S)
            & (written_s < now_s + LARGEST_SLIP_S)
        )
        if origins["appended"].all():
            position.complete_s = max(position.complete_s, float(written_s[-1]))
        self._lagging_from_s[batch.partition] = float(written_s[0]) if origins["appended"].all() else 0
        return origins, np.where(origins["appended"], written_s, now_s)

    def _advance(self, batches: list[Batch], now_s: float) -> None:
        for batch in batches:
            self.next_offsets[batch.partition] = self._position(batch.partition).next_offset = batch.next_offset
            if not batch.lag or not batch.records:  # one that does not answer must not keep the others waiting
                self._lagging_from_s.pop(batch.partition, None)
        for source, offset in self.next_offsets.items():
            position = self._position(source)
            reached_s = [asked_s for asked_s, ends in self._ends if offset >= ends[source]]
            position.complete_s = min(max([position.complete_s, *reached_s]), now_s + LARGEST_SLIP_S)

    def _route(
        self, topic: str, batches: Collection[Batch], origins: Array, arrival_s: Array, now_s: float
    ) -> list[Reject]:
        records, rejects = [record for batch in batches for record in batch.records], []
        for start, decoded in self._decode(topic, records, arrival_s, self._rehearsals.cover(batches)):
            for site, (readings, places) in decoded.readings.items():
                self.gathering.add_batch(SiteBatch(site, readings, origins[start:].take(places)), now_s)
            for place, request in decoded.requests:
                if not _can_travel(request):
                    decoded.refused.append((place, "a time or a number in it is out of range"))
                    continue
                self.gathering.add_request(RoutedRequest(request, origins[[start + place]]), now_s)
            for place, reason in decoded.refused:
                record, position = records[start + place], self._positions[origins["source"][start + place]]
                source = f"{position.source}:{record.offset}"
                rejects.append(reject(source, arrival_s[start + place], reason, record.value or b""))
        return rejects

    def _decode(
        self, topic: str, records: list[Any], arrival_s: Array, is_rehearsed: bool
    ) -> Iterator[tuple[int, Decoded]]:
        """A message that fails the decoder is found by halving, and costs only itself."""

        def decode(rows: range) -> Decoded:
            part = records[rows.start : rows.stop]
            headers = [record.headers for record in part] if self._decoder.needs_headers(topic) else None
            values = [record.value for record in part]
            return self._decoder.decode(topic, values, arrival_s[rows.start : rows.stop], headers)

        def try_rows(rows: range) -> str | None:
            return rehearse(partial(decode, rows), len(rows))

        whole = range(len(records))
        if not is_rehearsed:
            try:
                yield 0, decode(whole)
                return
            except Exception:
                log.exception("A message on %s crashed the decoder", topic)
        for rows, failure in isolate(whole, try_rows, _halve):
            if failure:
                self._rehearsals.note_failure()
                yield 0, Decoded(refused=[(row, f"the message {failure} the decoder") for row in rows])
            else:
                yield rows.start, decode(rows)

    def _newly_unlisted(self, entries: Iterable[Entry]) -> list[str]:
        """Every partition hears of them, since one may be a misspelling of a site that it waits for."""
        if not self._listed_sites:
            return []
        heard = {batch.site for entry in entries for batch in entry.batches} - self._listed_sites.keys()
        new = sorted(heard - self._unlisted_sites)[: MOST_UNLISTED_SITES - len(self._unlisted_sites)]
        self._unlisted_sites.update(new)
        return new


def _halve(rows: range) -> list[range]:
    return [rows[: len(rows) // 2], rows[len(rows) // 2 :]] if len(rows) > 1 else []
