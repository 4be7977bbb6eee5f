"""The partitions that a sink holds between two rebalances, and how far it has delivered each."""

import asyncio
import logging
import time
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from schemas.errors import InputError
from streams.monitoring.sinks import Outcome, SinkMetrics

MOST_PENDING = 10_000  # undelivered messages of one partition; the rest wait in Kafka
COMMIT_EVERY_S = 1.0
BROKER_TIMEOUT_S = 5.0
_FIRST_START = "!"  # follows a committed fingerprint

log = logging.getLogger(__name__)


class OffsetTracker:
    """Messages may be finished in any order. The offset that is committed never passes one that is not.

    Offsets mean nothing in a topic that was deleted and made anew. Its first message tells it from the old one, so
    that message's offset and time are committed too, as the partition's fingerprint. So is a mark, until what a first
    start owes from before its starting point has been delivered.
    """

    def __init__(self, consumer: AIOKafkaConsumer, part: str, metrics: SinkMetrics) -> None:
        self.part = part
        self._consumer, self._metrics = consumer, metrics
        self._next: dict[TopicPartition, int] = {}
        self._pending: dict[TopicPartition, dict[int, None]] = {}  # offsets, in order
        self._fingerprints: dict[TopicPartition, str] = {}
        self._committed: dict[TopicPartition, tuple[int, str]] = {}
        self._ends_at_open: dict[TopicPartition, int] = {}
        self.first_starts: set[TopicPartition] = set()  # nothing of these that is recalled has been delivered

    @property
    def is_standby(self) -> bool:
        return not self._next

    async def open(self, first_s: float | None, recall_s: float, fingerprints: dict[TopicPartition, str]) -> None:
        """Go on from the committed offsets. Without any, start at that time, or at the oldest message.

        The `recall_s` before now are read again, although they were delivered. `fingerprints` are as committed.
        """
        partitions = list(self._consumer.assignment())
        self._consumer.pause(*partitions)  # until `read`, or each request here would wait behind an idle fetch
        await self._check_topics_exist()
        if not partitions:
            return
        oldest = await self._consumer.beginning_offsets(partitions)
        first = oldest if first_s is None else await self._offsets_at(partitions, first_s)
        recalled = await self._offsets_at(partitions, time.time() - recall_s) if recall_s else {}
        self._fingerprints = await self._read_fingerprints(partitions)
        ends = self._ends_at_open = await self._consumer.end_offsets(partitions)
        for partition in partitions:
            start, fingerprint = await self._consumer.committed(partition), fingerprints.get(partition, "")
            if recall_s and first_s is not None and (start is None or fingerprint.endswith(_FIRST_START)):
                self.first_starts.add(partition)
            fingerprint = fingerprint.removesuffix(_FIRST_START)
            if start is None:
                start = first[partition]
            elif start > ends[partition] or _differ(fingerprint, self._fingerprints[partition]):
                start = oldest[partition]
            elif start < oldest[partition]:
                lost, start = oldest[partition] - start, oldest[partition]
                self.count("expired", lost)
                log.error("%s: Kafka dropped %d messages of %s before they were sent", self.part, lost, partition.topic)
            self._next[partition], self._pending[partition] = start, {}
            self._consumer.seek(partition, min(start, recalled.get(partition, start)))
        await self.commit()  # at once, so that a restart cannot move the starting point

    async def read(self) -> tuple[list[ConsumerRecord], list[ConsumerRecord]]:
        """Wait a moment for messages: those that are only recalled, and new ones, each pending until `finish`."""
        full = {partition for partition, pending in self._pending.items() if len(pending) >= MOST_PENDING}
        self._consumer.resume(*self._consumer.paused() - full)
        self._consumer.pause(*full)
        await asyncio.sleep(0)  # with records at hand the consumer never yields, and deliveries would wait
        recalled, new = [], []
        for partition, records in (await self._consumer.getmany(timeout_ms=1000, max_records=1000)).items():
            for record in records:
                if record.offset < self._next[partition]:
                    recalled.append(record)
                else:
                    new.append(record)
                    self._pending[partition][record.offset] = None
                    self._next[partition] = record.offset + 1
        return recalled, new

    async def has_caught_up(self) -> bool:
        """Whether all has been read that the partitions held when they were assigned."""
        return all([await self._consumer.position(each) >= end for each, end in self._ends_at_open.items()])

    def finish(self, record: ConsumerRecord) -> None:
        del self._pending[TopicPartition(record.topic, record.partition)][record.offset]

    def count(self, outcome: Outcome, amount: int = 1) -> None:
        self._metrics.count(self.part, outcome, amount)

    def count_unreadable(self, record: ConsumerRecord, error: Exception) -> None:
        self.count("unreadable")
        log.error("%s: skipped %s, which cannot be read: %.300s", self.part, source(record), error)

    async def commit(self) -> None:
        offsets = {
            partition: (
                next(iter(pending), self._next[partition]),
                self._fingerprints[partition] + _FIRST_START * (partition in self.first_starts),
            )
            for partition, pending in self._pending.items()
        }
        if offsets != self._committed:
            await self._consumer.commit(offsets)
            self._committed = offsets

    async def keep_committing(self) -> NoReturn:
        """Commit, and report the lag. What is in hand is still delivered while the broker is away."""
        is_well = True
        while True:
            try:
                async with asyncio.timeout(BROKER_TIMEOUT_S):
                    if self.is_standby or not is_well:
                        await self._check_topics_exist()
                    if not self.is_standby:
                        await self._check_fingerprints()
                        await self.commit()
                        await self._report_lag()
                is_well = True
                if not any(self._pending.values()):
                    self._metrics.progressed(self.part)
            except (KafkaError, TimeoutError) as error:
                is_well = False
                log.warning("%s: Kafka does not answer (%s)", self.part, type(error).__name__)
            await asyncio.sleep(COMMIT_EVERY_S)

    async def _check_topics_exist(self) -> None:
        if missing := self._consumer.subscription() - await self._consumer.topics():
            raise InputError(f"the topic {min(missing)} is gone")

    async def _check_fingerprints(self) -> None:
        for partition, fingerprint in (await self._read_fingerprints(list(self._next))).items():
            if _differ(self._fingerprints[partition], fingerprint):
                raise InputError(f"the topic {partition.topic} was made anew")
            self._fingerprints[partition] = fingerprint or self._fingerprints[partition]

    async def _read_fingerprints(self, partitions: list[TopicPartition]) -> dict[TopicPartition, str]:
        found = await self._consumer.offsets_for_times(dict.fromkeys(partitions, 0))
        return {each: f"{first.offset} {first.timestamp}" if (first := found.get(each)) else "" for each in partitions}

    async def _report_lag(self) -> None:
        for partition, end in (await self._consumer.end_offsets(list(self._next))).items():
            waiting = max(end - self._next[partition], 0) + len(self._pending[partition])
            self._metrics.set_lag(partition.topic, partition.partition, waiting, self.part)

    async def _offsets_at(self, partitions: list[TopicPartition], time_s: float) -> dict[TopicPartition, int]:
        ends = await self._consumer.end_offsets(partitions)  # asked first, so that nothing slips in between
        found = await self._consumer.offsets_for_times(dict.fromkeys(partitions, max(round(time_s * 1000), 0)))
        return {each: found[each].offset if found.get(each) else ends[each] for each in partitions}


def source(record: ConsumerRecord) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"


def _differ(old: str, new: str) -> bool:
    """Whether two fingerprints are of different topics. Within one, expiry only moves the first offset up.

    >>> _differ("0 1000", "7 2000"), _differ("0 1000", "0 2000"), _differ("7 2000", "0 3000"), _differ("", "0 1000")
    (False, True, True, False)
    """
    return bool(old and new) and old != new and int(new.split()[0]) <= int(old.split()[0])
