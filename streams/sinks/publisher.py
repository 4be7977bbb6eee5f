"""What a sink itself puts on the topics: who was told, and a fault for each recipient that it cannot reach."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from msgspec.structs import replace

from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.events import EVERY_SITE, TOPIC_OF, Fault, Notice, event_id, instant
from streams.kafka.clients import client_options, safe_producer
from streams.kafka.topics import ensure_topics
from streams.sinks.consumer import JOIN_TIMEOUT_S, LEAVE_TIMEOUT_S, keep_connected
from streams.sinks.delivery import DeliveryQueue
from streams.stages.faults import OpenFaults

MOST_UNSENT = 100_000  # while Kafka is away
CHECK_EVERY_S = 0.5


class Publisher:
    """Writes events in order, and keeps them while Kafka is away."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._unsent: deque[Fault | Notice] = deque()
        self._added = asyncio.Event()

    def publish(self, event: Fault | Notice) -> None:
        if len(self._unsent) < MOST_UNSENT:
            self._unsent.append(event)
            self._added.set()

    async def run(self) -> NoReturn:
        try:
            await keep_connected("publisher", self._keep_writing)
        finally:
            with suppress(KafkaError, OSError):  # a notice that is lost here means one repeated message
                await asyncio.wait_for(self._write_unsent(), LEAVE_TIMEOUT_S)

    async def _keep_writing(self) -> NoReturn:
        while True:
            self._added.clear()
            await self._write_unsent()
            await self._added.wait()

    async def _write_unsent(self) -> None:
        """With a new producer each time: one that has lived through an outage may have lost its sequence."""
        if not self._unsent:
            return
        producer = safe_producer(self._broker)
        try:
            await asyncio.wait_for(producer.start(), JOIN_TIMEOUT_S)
            while self._unsent:
                event = self._unsent[0]
                topic, value = self._broker.topic(TOPIC_OF[type(event)]), msgspec.json.encode(event)
                await asyncio.wait_for(producer.send_and_wait(topic, value, event.site.encode()), JOIN_TIMEOUT_S)
                self._unsent.popleft()
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(producer.stop(), 1)
            await producer.client.close()


class UnreachableFaults:
    """Keeps an `unreachable` fault open for each of a sink's recipients that fails, and for no other.

    It follows the faults topic, so it also clears what an earlier process raised.
    """

    def __init__(self, kind: str, parts: list[str], patience_s: float, publish: Callable[[Fault], None]) -> None:
        """The `parts` are the recipients in the settings, each named `kind-NAME`."""
        self.queues: dict[str, DeliveryQueue] = {}  # of those that this process serves now
        self._prefix, self._parts, self._patience_s, self._publish = f"{kind}-", parts, patience_s, publish
        self._open: dict[str, Fault] = {}
        self._cleared: set[str] = set()
        self._has_loaded = False

    async def run(self, config: Config) -> NoReturn:
        await keep_connected("faults", lambda: self._follow(config))

    async def _follow(self, config: Config) -> NoReturn:
        topic = config.broker.topic(TOPIC_OF[Fault])
        count = (await ensure_topics(config))[topic]
        consumer = AIOKafkaConsumer(**client_options(config.broker), auto_offset_reset="none")
        try:
            async with asyncio.timeout(JOIN_TIMEOUT_S):
                await consumer.start()
                consumer.assign([TopicPartition(topic, number) for number in range(count)])
                await consumer.seek_to_beginning()
                ends = await consumer.end_offsets(list(consumer.assignment()))
            self._open = {}
            while not all([await consumer.position(partition) >= end for partition, end in ends.items()]):
                await self._read(consumer)
            if not self._has_loaded:  # only once: another process may serve other receivers, and raise theirs again
                self._has_loaded = True
                for fault in [fault for fault in self._open.values() if fault.recipient not in self._parts]:
                    self._clear(fault, "is no longer in the settings")
            while True:
                for queue in self.queues.values():
                    self._check(queue)
                await self._read(consumer)
        finally:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.stop(), LEAVE_TIMEOUT_S)

    async def _read(self, consumer: AIOKafkaConsumer) -> None:
        await asyncio.sleep(0)  # with records at hand the consumer never yields, and alarms would wait
        for records in (await consumer.getmany(timeout_ms=CHECK_EVERY_S * 1000, max_records=1000)).values():
            for record in records:
                if b'"unreachable"' in (record.value or b""):
                    with suppress(ValueError):
                        self._take(msgspec.json.decode(record.value, type=Fault))

    def _take(self, fault: Fault) -> None:
        if fault.change == "cleared":
            self._cleared.add(fault.fault)
            self._open.pop(fault.fault, None)
        elif (fault.recipient or "").startswith(self._prefix) and fault.fault not in self._cleared:
            self._open[fault.fault] = fault

    def _check(self, queue: DeliveryQueue) -> None:
        standing, answer = [fault for fault in self._open.values() if fault.recipient == queue.part], queue.last_answer
        if answer and answer.result == "accepted":
            for fault in standing:
                if fault.time.timestamp() < queue.last_answer_s:  # else another process has tried since
                    self._clear(fault, "can be reached again")
        elif answer and not standing and (queue.is_gone or queue.has_failed_for(self._patience_s)):
            outlook = "Nothing more is sent until the sink restarts" if queue.is_gone else "The sink keeps trying"
            reason = f"{self._title(queue.part)} cannot be reached: {answer.cause}. {outlook}."
            faults = OpenFaults(EVERY_SITE)
            self._tell(*faults.raise_fault(queue.part, "unreachable", time.time(), reason, recipient=queue.part))

    def _clear(self, fault: Fault, news: str) -> None:
        reason, name = f"{self._title(fault.recipient or '')} {news}.", event_id(fault.fault, "cleared")
        self._tell(replace(fault, id=name, change="cleared", time=instant(time.time()), reason=reason))

    def _tell(self, fault: Fault) -> None:
        self._take(fault)
        self._publish(fault)

    def _title(self, part: str) -> str:
        return f"The {part.replace('-', ' ', 1)}"
