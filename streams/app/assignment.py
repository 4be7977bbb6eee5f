"""The partitions that a worker holds from one rebalance to the next, with their state.

The order that loses nothing:
1. An input offset is committed only after its rows are acknowledged in the site log.
2. A checkpoint is taken only after the alarms that it covers are acknowledged, and holds other events that are not.
3. The log is read from the offset inside the checkpoint.
"""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka.errors import KafkaError
from faust.types import TP

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.messages.decoder import Decoder
from streams.app.allocator import fit_heap
from streams.app.checkpointer import Checkpointer
from streams.app.overrides import POLL_S, App
from streams.app.publisher import Publisher
from streams.app.shard import Shard
from streams.kafka.topics import LOG, STATE
from streams.monitoring import watchdog
from streams.monitoring.metrics import Metrics
from streams.ordering.ingest import Ingest
from streams.ordering.site_log import Batch, Entry, Partition
from streams.state.checkpoint import Checkpoint, newest

log = logging.getLogger(__name__)

# What an alarm may wait. A round has a fixed cost, so they are fewer while input is sparse and nothing is happening.
ROUND_S, SPARSE_ROUND_S, BUSY_MESSAGES = 0.075, 0.25, 250
WATERMARK_EVERY_S, COMMIT_EVERY_S = 0.25, 1.0


@dataclass(frozen=True)
class Service:
    """What lasts as long as a worker's process."""

    config: Config
    detector: Detector
    decoder: Decoder
    metrics: Metrics
    app: App
    publisher: Publisher
    partitions: int  # of the site log


class Fetched(NamedTuple):
    """The value of a Faust event: batches of the input topics, or of the site log."""

    assignment: "Assignment"
    batches: list[Batch]


class Assignment:
    """Tells the consumer what to fetch. The next poll waits until the agents have called `finish` for the last."""

    checkpointer: Checkpointer

    def __init__(self, service: Service, assigned: set[TP]) -> None:
        self._service, self._consumer, self._log = service, service.app.consumer, service.config.broker.topic(LOG)
        self._sources = sorted(each for each in assigned if each.topic in service.decoder.topics)
        self._log_partitions = sorted(each for each in assigned if each.topic == self._log)
        self.ingest = Ingest(service.config, service.decoder, self._sources, service.partitions)
        self.shards: dict[int, Shard] = {}
        self.committable: dict[Partition, int] = {}
        self._input_counts = dict.fromkeys(service.decoder.topics, 0)
        self._lags: dict[Partition, int] = {}
        self._written: dict[int, int] = {}  # how far we know each partition of the log to reach
        self._round_s = self._filled_round_s = 0.0  # when the last round began, and the last with any input
        self._messages = 0  # in that one
        self._progressed_s: dict[Partition, float] = dict.fromkeys([*self._log_partitions, *self._sources[:1]], 0.0)
        # Events that the agents have not finished, whether that is none, and whether they may be given more.
        self._unfinished, self._is_idle, self._is_open = 0, asyncio.Event(), False
        self._is_idle.set()

    async def run(self, changelog: dict[int, list[tuple[bytes, bytes]]]) -> None:
        """Restore the shards, and then do the periodic work until cancelled."""
        service = self._service
        for partition in self._log_partitions:
            checkpoint = await self._checkpoint(partition.partition, changelog.pop(partition.partition, []))
            self.shards[partition.partition] = Shard(partition.partition, service.config, service.detector, checkpoint)
            self._consumer.seek_to(partition, checkpoint.offset)
            await service.publisher.publish(checkpoint.unsent)
            del checkpoint
        commit = self._consumer.commit_offsets
        self.checkpointer = Checkpointer(service.config.broker, service.publisher, commit, self.shards)
        if self._progressed_s:
            await service.publisher.write_log({0: Entry()})  # its receipt sets the clock
        log.info("Ready with %d input partitions and %d of the site log", len(self._sources), len(self.shards))
        self._is_open = True
        try:
            await asyncio.gather(self._follow_ends(), self._commit_and_report())
        finally:
            self._is_open = False
            self.checkpointer.cancel()

    async def hand_over(self) -> None:
        """Let the agents finish, and store everything."""
        if self._is_open:
            self._is_open = False
            await self._is_idle.wait()
            await self._commit()
            await self.checkpointer.store_all()

    async def next_events(self) -> list[tuple[Partition, Any]] | None:
        """The log is passed on as it comes. Input is passed on once a round, or at once if there is a backlog."""
        if not self._is_open:
            return None
        if not self._is_idle.is_set():
            with suppress(TimeoutError):  # a rebalance may have emptied the channels
                await asyncio.wait_for(self._is_idle.wait(), POLL_S)
            if not self._is_idle.is_set():
                return []
        batches = await self._poll()
        if not self._is_open:
            return None

        self._lags |= {batch.partition: batch.lag for batch in batches}
        for_ingest = [batch for batch in batches if batch.partition[0] != self._log]
        for_ingest = for_ingest if for_ingest and self._begin_round_if_due(for_ingest) else []
        for_features = [batch for batch in batches if batch.partition[0] == self._log and self._has_advanced(batch)]
        events = [each for each in (for_ingest, for_features) if each]  # Faust routes each by its first partition
        if events:
            self._unfinished = len(events)
            self._is_idle.clear()
        return [(each[0].partition, Fetched(self, each)) for each in events]

    def finish(self, partitions: Iterable[Partition]) -> None:
        """The agents are done with one event. These partitions have made progress."""
        self._progressed_s |= dict.fromkeys(partitions, time.monotonic())
        self._unfinished -= 1
        if not self._unfinished:
            self._is_idle.set()

    def finish_input(self, receipts: list[Any]) -> None:
        """Ingest's entries are in the site log, so their input may be committed."""
        self._written |= {receipt.partition: receipt.offset + 1 for receipt in receipts}
        self.committable = self.ingest.passed_offsets
        self.finish(self._sources[:1] if receipts else [])

    def count_input_partitions(self) -> dict[str, int]:
        """A topic that has been deleted keeps its number, and so holds back the watermark."""
        count = self._consumer.count_partitions
        self._input_counts = {topic: max(known, count(topic), 1) for topic, known in self._input_counts.items()}
        return self._input_counts

    def _has_advanced(self, batch: Batch) -> bool:
        return batch.next_offset != self.shards[batch.partition[1]].offset

    async def _poll(self) -> list[Batch]:
        """Between two rounds, only what we have just written to the log is worth a request."""
        is_busy = self._messages >= BUSY_MESSAGES or self.ingest.gathering.is_busy
        due_s = self._filled_round_s + (ROUND_S if is_busy else SPARSE_ROUND_S)
        wait_s = 0 if any(self._lags.values()) else due_s - time.monotonic()
        unread = [(self._log, n) for n, shard in self.shards.items() if self._written.get(n, 0) > shard.offset]
        if unread and wait_s > 0:
            return await self._consumer.poll(unread, wait_s)
        await asyncio.sleep(wait_s)
        return await self._consumer.poll([*self.ingest.wanted(), *self._log_partitions]) if self._is_open else []

    def _begin_round_if_due(self, batches: list[Batch]) -> bool:
        """A round without input only lets time pass."""
        now_s = time.monotonic()
        if messages := sum(len(batch.records) + batch.expired for batch in batches):
            self._filled_round_s, self._messages = now_s, messages
        elif now_s - self._round_s < ROUND_S:
            return False
        self._round_s = now_s
        return True

    async def _checkpoint(self, partition: int, messages: list[tuple[bytes, bytes]]) -> Checkpoint:
        changelog, partitions = TP(self._service.config.broker.topic(STATE), partition), self._service.partitions
        checkpoint = newest(messages)
        # The changelog is only ever trimmed up to a whole checkpoint.
        if checkpoint is None and (await self._consumer.earliest_offsets(changelog))[changelog]:
            raise InputError(f"partition {partition} of {changelog.topic} has lost its checkpoint")
        checkpoint = checkpoint or Checkpoint(partitions)
        if checkpoint.partitions != partitions:
            raise InputError(
                f"{self._log} had {checkpoint.partitions} partitions and now has {partitions}, which would part sites "
                "from their state; start afresh under a new prefix"
            )
        log.info("Partition %d resumes at offset %d with %d sites", partition, checkpoint.offset, len(checkpoint.sites))
        return checkpoint

    async def _follow_ends(self) -> None:
        """A fetch tells the end of a partition too, but a broker that has lost the lead tells an old one."""
        while self._sources:
            asked_s = self._service.publisher.clock.now_s()
            with suppress(KafkaError):
                self.ingest.note_ends(asked_s, await self._consumer.end_offsets(self._sources))
            await asyncio.sleep(WATERMARK_EVERY_S)

    async def _commit(self) -> None:
        if self.committable:
            await self._consumer.commit_offsets(self.committable)

    async def _commit_and_report(self) -> None:
        metrics, committed, reported_s = self._service.metrics, None, 0.0
        metrics.forget_lag()
        while True:
            fit_heap(sum(shard.count_nodes() for shard in self.shards.values()))
            await asyncio.sleep(COMMIT_EVERY_S)
            for (topic, partition), lag in self._lags.items():
                metrics.set_lag(topic, partition, lag)
            if min(self._progressed_s.values()) > reported_s if self._progressed_s else await self._consumer.answers():
                reported_s = time.monotonic()
                watchdog.feed()
                metrics.progressed()
            await self._service.publisher.write_problems()
            if committed != self.committable:
                committed = self.committable
                await self._commit()
