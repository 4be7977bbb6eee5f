"""A consumer group for one destination, kept alive through rebalances and broker outages."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.kafka.clients import client_options
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.share import Share

JOIN_TIMEOUT_S = 60
LEAVE_TIMEOUT_S = 3
RECONNECT_AFTER_S = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Destination:
    part: str  # names its consumer group, its metrics and its log lines
    topics: list[str]  # without the prefix
    deliver: Callable[[Share], Coroutine[None, None, NoReturn]]  # is cancelled, and called anew, at each rebalance
    first_start_back_s: float | None = None
    recall_s: float = 0


async def feed(destination: Destination, broker: Broker, metrics: SinkMetrics) -> NoReturn:
    await keep_connected(destination.part, lambda: _Member(destination, broker, metrics).run())


async def keep_connected(part: str, work: Callable[[], Coroutine[None, None, NoReturn]]) -> NoReturn:
    while True:
        try:
            await work()
        except* (KafkaError, TimeoutError, InputError) as errors:
            log.warning("%s: connecting to Kafka again after %r", part, errors.exceptions[0])
        await asyncio.sleep(RECONNECT_AFTER_S)


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, destination: Destination, broker: Broker, metrics: SinkMetrics) -> None:
        self._destination, self._metrics = destination, metrics
        self._consumer = AIOKafkaConsumer(
            **client_options(broker),
            group_id=broker.group(f"sink-{destination.part}"),
            enable_auto_commit=False,
            auto_offset_reset="none",  # a share notices, and says, when messages have expired
            session_timeout_ms=6000,  # the least that Kafka allows: a successor waits this long after a crash
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=2**31 - 1,  # waiting for a receiver that is down is no reason to leave
        )
        self._consumer.subscribe([broker.topic(name) for name in destination.topics], listener=self)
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
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])

    async def _serve(self) -> None:
        destination = self._destination
        share = Share(self._consumer, destination.part, self._metrics)
        try:
            await share.open(destination.first_start_back_s, destination.recall_s)
            log.info("%s: reading %d partitions", destination.part, len(self._consumer.assignment()))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(share.keep_up())
                tasks.create_task(destination.deliver(share))
        finally:
            self._metrics.forget_lag(destination.part)
            with suppress(KafkaError, TimeoutError):  # then some messages are delivered twice
                await asyncio.wait_for(share.commit(), LEAVE_TIMEOUT_S)
