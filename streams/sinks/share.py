"""The partitions that a sink holds between two rebalances, and how far it has delivered each."""

import asyncio
import logging
import time
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from streams.monitoring.sinks import Outcome, SinkMetrics

MOST_HELD = 10_000  # undelivered messages of one partition; the rest wait in Kafka
UPKEEP_EVERY_S = 1.0
BROKER_TIMEOUT_S = 5.0

log = logging.getLogger(__name__)


class Share:
    """Messages may be finished in any order. The offset that is committed never passes one that is not."""

    def __init__(self, consumer: AIOKafkaConsumer, part: str, metrics: SinkMetrics) -> None:
        self.part = part
        self._consumer, self._metrics = consumer, metrics
        self._next: dict[TopicPartition, int] = {}
        self._held: dict[TopicPartition, dict[int, None]] = {}  # offsets, in order
        self._committed: dict[TopicPartition, int] = {}

    async def open(self, first_start_back_s: float | None, recall_s: float) -> None:
        """Go on from the committed offsets. Without any, go back so many seconds, or to the oldest message.

        The `recall_s` before now are read again, although they were delivered.
        """
        partitions = list(self._consumer.assignment())
        if not partitions:
            return
        oldest = await self._consumer.beginning_offsets(partitions)
        first = oldest if first_start_back_s is None else await self._offsets_before(partitions, first_start_back_s)
        recalled = await self._offsets_before(partitions, recall_s) if recall_s else {}
        ends = await self._consumer.end_offsets(partitions)
        for partition in partitions:
            start = await self._consumer.committed(partition)
            if start is None or start > ends[partition]:  # past the end: the topic was emptied and has begun again
                start = first[partition]
            elif start < oldest[partition]:
                lost, start = oldest[partition] - start, oldest[partition]
                self.count("expired", lost)
                log.error("%s: Kafka dropped %d messages of %s before they were sent", self.part, lost, partition.topic)
            self._next[partition], self._held[partition] = start, {}
            self._consumer.seek(partition, min(start, recalled.get(partition, start)))
        await self.commit()  # at once, so that a restart cannot move the starting point

    async def read(self) -> tuple[list[ConsumerRecord], list[ConsumerRecord]]:
        """Wait a moment for messages: those that are only recalled, and new ones, each held until `finish`."""
        full = {partition for partition, held in self._held.items() if len(held) >= MOST_HELD}
        self._consumer.resume(*self._consumer.paused() - full)
        self._consumer.pause(*full)
        recalled, new = [], []
        for partition, records in (await self._consumer.getmany(timeout_ms=1000, max_records=1000)).items():
            for record in records:
                if record.offset < self._next[partition]:
                    recalled.append(record)
                else:
                    new.append(record)
                    self._held[partition][record.offset] = None
                    self._next[partition] = record.offset + 1
        return recalled, new

    def finish(self, record: ConsumerRecord) -> None:
        del self._held[TopicPartition(record.topic, record.partition)][record.offset]

    def count(self, outcome: Outcome, amount: int = 1) -> None:
        self._metrics.count(self.part, outcome, amount)

    def count_unreadable(self, record: ConsumerRecord, error: Exception) -> None:
        self.count("unreadable")
        log.error("%s: skipped %s, which cannot be read: %.300s", self.part, source(record), error)

    async def commit(self) -> None:
        offsets = {partition: next(iter(held), self._next[partition]) for partition, held in self._held.items()}
        if offsets != self._committed:
            await self._consumer.commit(offsets)
            self._committed = offsets

    async def keep_up(self) -> NoReturn:
        """Commit, and report the lag. What is in hand is still delivered while the broker is away."""
        while True:
            try:
                async with asyncio.timeout(BROKER_TIMEOUT_S):
                    await self.commit()
                    await self._report()
            except (KafkaError, TimeoutError) as error:
                log.warning("%s: Kafka does not answer (%s)", self.part, type(error).__name__)
            await asyncio.sleep(UPKEEP_EVERY_S)

    async def _report(self) -> None:
        if self._next:
            ends = await self._consumer.end_offsets(list(self._next))
        else:  # a standby is well as long as the broker answers
            ends = {}
            await self._consumer.topics()
        for partition, end in ends.items():
            waiting = max(end - self._next[partition], 0) + len(self._held[partition])
            self._metrics.set_lag(partition.topic, partition.partition, waiting, self.part)
        if not any(self._held.values()):
            self._metrics.progressed(self.part)

    async def _offsets_before(self, partitions: list[TopicPartition], seconds: float) -> dict[TopicPartition, int]:
        ends = await self._consumer.end_offsets(partitions)  # asked first, so that nothing slips in between
        time_ms = max(round((time.time() - seconds) * 1000), 0)
        found = await self._consumer.offsets_for_times(dict.fromkeys(partitions, time_ms))
        return {each: found[each].offset if found.get(each) else ends[each] for each in partitions}


def source(record: ConsumerRecord) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
