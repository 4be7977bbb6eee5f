"""A consumer group for one destination, kept alive through rebalances, broker outages and topics made anew."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import KafkaError

from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import admin_client, client_options
from streams.kafka.topics import ensure_topics
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.offsets import OffsetTracker

JOIN_TIMEOUT_S = 60
LEAVE_TIMEOUT_S = 3
RECONNECT_AFTER_S = 2
RECALL_S = 30 * 86_400  # read again at each start, to know of incidents and faults that are still open

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Destination:
    """What one consumer group reads, and what it does with that."""

    part: str  # names its consumer group, its metrics and its log lines
    topics: list[str]  # without the prefix
    deliver: Callable[[OffsetTracker], Coroutine[None, None, NoReturn]]  # cancelled and called anew at each rebalance
    first_start_back_s: float | None = None  # none for the oldest message
    recall_s: float = 0
    joins_topics: bool = False  # one process must get a site's events from all of the topics


async def consume(destination: Destination, config: Config, metrics: SinkMetrics) -> NoReturn:
    # Counted from the start of the process, so that time spent waiting for Kafka skips nothing.
    back_s = destination.first_start_back_s
    first_s = None if back_s is None else time.time() - back_s

    async def join() -> NoReturn:
        await ensure_topics(config)
        await _Member(destination, config, metrics, first_s).run()

    await keep_connected(destination.part, join)


async def keep_connected(part: str, work: Callable[[], Coroutine[None, None, NoReturn]]) -> NoReturn:
    while True:
        try:
            await work()
        except* (KafkaError, OSError, InputError) as errors:
            error = errors.exceptions[0]
            log.warning("%s: waiting for Kafka: %s", part, str(error) or type(error).__name__)
        await asyncio.sleep(RECONNECT_AFTER_S)


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, destination: Destination, config: Config, metrics: SinkMetrics, first_s: float | None) -> None:
        self._destination, self._metrics, self._first_s = destination, metrics, first_s
        self._broker, self._group = config.broker, config.broker.group(f"sink-{destination.part}")
        self._consumer = AIOKafkaConsumer(
            **client_options(config.broker),
            group_id=self._group,
            # Never both: aiokafka joins once for each, and two members then rebalance each other for minutes.
            partition_assignment_strategy=[
                RangePartitionAssignor if destination.joins_topics else RoundRobinPartitionAssignor
            ],
            enable_auto_commit=False,
            auto_offset_reset="none",  # the tracker notices, and says, when messages have expired
            metadata_max_age_ms=5000,  # a topic that was made anew is assigned again this soon
            session_timeout_ms=6000,  # the least that Kafka allows: a successor waits this long after a crash
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=2**31 - 1,  # waiting for a receiver that is down is no reason to leave
        )
        self._consumer.subscribe([config.broker.topic(name) for name in destination.topics], listener=self)
        self._assigned = asyncio.Event()
        self._work: asyncio.Task[None] | None = None

    async def run(self) -> NoReturn:
        try:
            await asyncio.wait_for(self._consumer.start(), JOIN_TIMEOUT_S)
            while True:
                await asyncio.wait_for(self._assigned.wait(), JOIN_TIMEOUT_S)
                if self._assigned.is_set():
                    work = self._work = asyncio.create_task(self._serve())
                    await asyncio.wait([work])
                    if not work.cancelled():
                        work.result()
        finally:
            await self.on_partitions_revoked([])
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(self._consumer.stop(), LEAVE_TIMEOUT_S)

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self._assigned.set()

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self._assigned.clear()
        while self._work and self._work.cancel():  # again and again: a client that is closing swallows it
            await asyncio.wait([self._work], timeout=LEAVE_TIMEOUT_S)

    async def _serve(self) -> None:
        destination = self._destination
        offsets = OffsetTracker(self._consumer, destination.part, self._metrics)
        try:
            async with asyncio.timeout(JOIN_TIMEOUT_S):
                async with admin_client(self._broker) as admin:  # the consumer gives offsets without their metadata
                    committed = await admin.list_consumer_group_offsets(self._group)
                fingerprints = {partition: each.metadata for partition, each in committed.items()}
                await offsets.open(self._first_s, destination.recall_s, fingerprints)
            log.info("%s: reading %d partitions", destination.part, len(self._consumer.assignment()))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(offsets.keep_committing())
                tasks.create_task(destination.deliver(offsets))
        finally:
            self._metrics.forget_lag(destination.part)
            with suppress(KafkaError, TimeoutError):  # then some messages are delivered twice
                await asyncio.wait_for(offsets.commit(), LEAVE_TIMEOUT_S)
