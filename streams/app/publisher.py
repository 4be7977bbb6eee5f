"""Writing to Kafka. Faust only logs a failed write, so every one is awaited here.

The site log and the alarms topic are an alarm's own path: if they refuse a write, the worker stops. Trouble with any
other topic is a fault, and its messages wait.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import faust
import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from faust.exceptions import ProducerSendError

from schemas.config.broker import Broker
from schemas.errors import InputError
from schemas.events import TOPIC_OF, Event, IncidentEvent
from schemas.packing import compress, serialize
from streams.kafka.chunking import chunks
from streams.kafka.clients import client_options
from streams.kafka.topics import BELIEFS, LOG, MAX_MESSAGE_BYTES
from streams.ordering.clock import BrokerClock
from streams.ordering.site_log import Entry, Problem
from streams.state.checkpoint import Message

log = logging.getLogger(__name__)

ALARMS = TOPIC_OF[IncidentEvent]
EXPENDABLE = (BELIEFS, "rejects")  # what waits for these is not kept in checkpoints
PATIENCE_S, RETRY_S, REPORT_EVERY_S = 1.0, 2.0, 5.0
MOST_WAITING_BYTES = 64_000_000  # for one topic; then the oldest messages go
BATCH_OPTIONS = {"max_batch_size": MAX_MESSAGE_BYTES // 2}


class Publisher:
    """All of a worker's writes. Receipts from the site log also set its clock."""

    def __init__(self, app: faust.App, broker: Broker) -> None:
        self._app, self._broker, self.clock = app, broker, BrokerClock()
        # Not Faust's: an idempotent producer retries for ever, and is out of sequence once a write has been refused.
        self._side = AIOKafkaProducer(**client_options(broker), **BATCH_OPTIONS, acks="all", request_timeout_ms=10_000)
        self._waiting: dict[str, list[Message]] = defaultdict(list)
        self._flushing: dict[str, asyncio.Task[None]] = {}
        self._problems: dict[tuple[str, str], Problem] = {}
        self._reported_s = 0.0

    async def start(self) -> None:
        await self._side.start()

    async def write_log(self, entries: Mapping[int, Entry]) -> list[Any]:
        """Kafka's receipts, once it has acknowledged them all."""
        began_s, stored = time.monotonic(), ((n, compress(serialize(entry))) for n, entry in entries.items())
        receipts = await self._write(Message(LOG, *chunk, n) for n, entry in stored for chunk in chunks(entry))
        if receipts:
            self.report(self.clock.learn(receipts[0].timestamp / 1000, time.monotonic() - began_s))
        return receipts

    async def publish(self, messages: Iterable[Message]) -> None:
        """Write the alarms first. Wait for the rest only briefly, and not for a topic that fails."""
        by_topic = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message)
        await self._write(by_topic.pop(ALARMS, []))
        for topic in sorted(by_topic, key=BELIEFS.__eq__):  # beliefs last: their watermark vouches for the events
            self._waiting[topic] += by_topic[topic]
            if topic in self._flushing:
                self._shed(topic)
            else:
                self._flushing[topic] = asyncio.create_task(self._flush(topic))
                await asyncio.wait([self._flushing[topic]], timeout=PATIENCE_S)

    async def write_aside(self, topic: str, messages: Iterable[Message]) -> list[Any] | None:
        """One attempt at a topic that alarms can do without. Gives the receipts, or None and a fault."""
        name = self._broker.topic(topic)
        try:
            sent = [await self._side.send(name, each.value, each.key, each.partition) for each in messages]
            return await asyncio.gather(*sent)
        except (KafkaError, AssertionError) as error:  # the second is aiokafka's word for a missing partition
            remedy = "Check its settings and rights; if it is missing, restart a worker"
            reason = f"Kafka refuses writes to {name} ({type(error).__name__}). Alarms go on. {remedy}"
            self.report([Problem("topic-failed", topic, reason)])
            return None

    def unsent(self) -> list[Message]:
        kept = (waiting for topic, waiting in self._waiting.items() if topic not in EXPENDABLE)
        return list({message.value: message for waiting in kept for message in waiting}.values())

    async def flushed(self, patience_s: float) -> None:
        if self._flushing:
            await asyncio.wait(self._flushing.values(), timeout=patience_s)

    def report(self, problems: Iterable[Problem]) -> None:
        self._problems |= {(problem.kind, problem.subject): problem for problem in problems}

    async def write_problems(self, urgent: Collection[Problem] = ()) -> None:
        """They go through the site log, so that one worker raises each fault and a checkpoint remembers it."""
        self.report(urgent)
        if self._problems and (urgent or time.monotonic() - self._reported_s >= REPORT_EVERY_S):
            problems, self._problems, self._reported_s = list(self._problems.values()), {}, time.monotonic()
            for problem in problems:
                log.warning("%s", problem.reason)
            await self.write_log({0: Entry(problems=problems, time_s=self.clock.now_s() if self.clock.is_set else 0)})

    async def _write(self, messages: Iterable[Message]) -> list[Any]:
        sent, topic = [], ""
        try:
            for message in messages:
                topic = self._broker.topic(message.topic)
                sent.append(
                    await self._app.producer.send(topic, message.key, message.value, message.partition, None, None)
                )
            return [await receipt for receipt in sent]
        except (KafkaError, ProducerSendError) as error:
            raise InputError(
                f"Kafka refuses a write to {topic} ({error!r}); nothing is lost if it is put right"
            ) from error

    async def _flush(self, topic: str) -> None:
        while messages := self._waiting[topic][:]:
            if await self.write_aside(topic, messages) is None:
                await asyncio.sleep(RETRY_S)
            else:
                written = set(map(id, messages))
                self._waiting[topic] = [message for message in self._waiting[topic] if id(message) not in written]
        del self._flushing[topic]

    def _shed(self, topic: str) -> None:
        waiting = self._waiting[topic]
        if sum(len(message.value) for message in waiting) > MOST_WAITING_BYTES or len(waiting) > 50_000:
            del waiting[: len(waiting) // 2]
            reason = f"{self._broker.topic(topic)} does not take messages as fast as they come, and some are lost"
            self.report([Problem("topic-failed", topic, reason)])


def as_messages(events: Iterable[Event]) -> list[Message]:
    return [
        Message(TOPIC_OF[type(event)], getattr(event, "site", "").encode() or None, fitted(event)) for event in events
    ]


def fitted(event: Event) -> bytes:
    """An event as JSON. One that is too large for a message has its longest lists cut short."""
    encoded, most = msgspec.json.encode(event), MAX_MESSAGE_BYTES
    while len(encoded) > MAX_MESSAGE_BYTES and most:
        most = min(most // 2, 50_000)
        encoded = msgspec.json.encode(_cut_short(msgspec.json.decode(encoded), most))
    return encoded


def _cut_short(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut_short(item, most) for key, item in value.items()}
    return value[:most] if isinstance(value, list) else value
