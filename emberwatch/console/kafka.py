"""The feed from Kafka. It joins no consumer group: every console reads everything, and commits nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.structs import OffsetAndTimestamp

from emberwatch.console.board import Board
from emberwatch.console.incidents import Incident
from emberwatch.console.signals import NODES_TRACED, TRACES_KEPT
from emberwatch.console.sinks import watch_sinks
from emberwatch.reports.records import KafkaRecords
from schemas.commands import Command
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import TOPIC_OF, Event, Reject
from schemas.frames import Beliefs
from schemas.packing import deserialize
from schemas.times import DAY_S
from schemas.traces import AFTER_S, BEFORE_S
from streams.archive import kept_readings
from streams.bounded import remember
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import admin_client, client_options, safe_producer
from streams.kafka.history import records_within
from streams.kafka.topics import BELIEFS, ensure_topics, partition_counts
from streams.monitoring.liveness import BROKER_SILENCE_S, Problem

EVENT_TOPICS = [topic for kind, topic in TOPIC_OF.items() if kind is not Reject]
RECALLED_AT_START = 10  # the most urgent incidents; the others are recalled when someone looks
RETRY_S, TOPICS_CHECKED_S = 2, 5
KEPT_WITHIN_S = 2 * DAY_S  # readings reach the archive before their beliefs expire, or never
_EVENTS: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)

log = logging.getLogger(__name__)


class TopicsChangedError(Exception):
    """What has been read no longer leads on to what the topics hold."""


class KafkaFeed:
    """Waits for the broker, reads the past and follows the present. It starts over when the topics change."""

    def __init__(self, board: Board, config: Config) -> None:
        self._board, self._config, self._broker = board, config, config.broker
        self._topics = [self._broker.topic(name) for name in (*EVENT_TOPICS, BELIEFS)]
        self._event_partitions: list[TopicPartition] = []
        self._belief_partitions: list[TopicPartition] = []
        self._partition_of: dict[str, TopicPartition] = {}
        self._extents: dict[TopicPartition, tuple[OffsetAndTimestamp | None, int]] = {}  # first record, and end
        self._started_s = time.time()
        self._recalled: dict[str, bool] = {}  # false while it waits
        self._to_recall: asyncio.LifoQueue[Incident] = asyncio.LifoQueue()

    async def run(self) -> None:
        while True:
            try:
                await self._follow(await self._find_topics())
            except* TopicsChangedError:
                log.warning("the topics have changed, and are read again")
            except* (InputError, KafkaError, OSError) as errors:
                cause = errors.exceptions[0]
                text = str(cause) if isinstance(cause, InputError) else f"Kafka failed ({cause!r})"
                self._report("The broker is unreachable", f"New alarms cannot arrive: {text}.")
                await asyncio.sleep(RETRY_S)

    async def _find_topics(self) -> dict[str, int]:
        """Topics are set up on the first connection only. Later ones that are missing were lost, or deleted."""
        if not self._event_partitions:
            return await ensure_topics(self._config)
        async with admin_client(self._broker) as admin:
            while missing := sorted(set(self._topics).difference(counts := await partition_counts(admin))):
                remedy = "Restart the workers, which make them anew."
                self._report("Topics are missing", f"Kafka no longer has {', '.join(missing)}. {remedy}")
                await asyncio.sleep(RETRY_S)
        return counts

    def _report(self, title: str, detail: str) -> None:
        if (problem := Problem("broker", title, detail)) != self._board.outage:
            log.error("%s. %s", title, detail)
        self._board.outage, self._board.liveness.loaded = problem, False

    async def _follow(self, counts: dict[str, int]) -> None:
        self._event_partitions = _partitions(counts, self._topics[:-1])
        self._belief_partitions = _partitions(counts, self._topics[-1:])
        self._partition_of, self._started_s = {}, time.time()
        async with (
            admin_client(self._broker) as admin,
            self._reading(self._event_partitions, "earliest") as events,
            self._reading(self._belief_partitions, "latest") as beliefs,
            asyncio.TaskGroup() as tasks,
        ):
            with suppress(TopicsChangedError):
                await self._ends(events)
            self._board.start_over(each.partition for each in self._belief_partitions)
            for work in (self._follow_events(events), self._probe(events), self._follow_beliefs(beliefs)):
                tasks.create_task(work)
            tasks.create_task(self._watch_topics(admin, counts))
            tasks.create_task(watch_sinks(admin, self._config, self._board))
            tasks.create_task(self._recall_rooms())
            tasks.create_task(self._recall_incidents())

    async def _watch_topics(self, admin: AIOKafkaAdminClient, counts: dict[str, int]) -> None:
        while True:
            await asyncio.sleep(TOPICS_CHECKED_S)
            with suppress(KafkaError, TimeoutError):
                now = await asyncio.wait_for(partition_counts(admin), BROKER_SILENCE_S)
                if any(now.get(topic) != counts[topic] for topic in self._topics):
                    raise TopicsChangedError

    async def _ends(self, events: AIOKafkaConsumer) -> dict[TopicPartition, int]:
        """A topic that was made anew is shorter than it was, or begins with another record."""
        ends: dict[TopicPartition, int] = await events.end_offsets(self._event_partitions)
        firsts = await events.offsets_for_times(dict.fromkeys(self._event_partitions, 0))
        before, self._extents = self._extents, {each: (firsts[each], end) for each, end in ends.items()}
        for partition, (old_first, old_end) in before.items():
            first, end = self._extents.get(partition, (None, 0))
            if end < old_end or (first and old_first and first != old_first and first.offset <= old_first.offset):
                self._board.take_renewal()
                raise TopicsChangedError
        return ends

    async def send(self, command: Command) -> None:
        await self.publish("commands", command.site, [msgspec.json.encode(command)])

    async def publish(self, topic: str, site: str, messages: list[bytes]) -> None:
        if self._board.outage or not self._board.liveness.broker_answers:
            raise ConnectionError("Not sent: the broker is unreachable.")
        try:
            async with asyncio.timeout(BROKER_SILENCE_S), self._writing() as producer:
                sent = [await producer.send(self._broker.topic(topic), each, site.encode()) for each in messages]
                await asyncio.gather(*sent)
        except (KafkaError, TimeoutError) as error:
            raise ConnectionError("The broker has not confirmed it. It may still be applied later.") from error

    def records(self) -> KafkaRecords:
        return KafkaRecords(self._broker)

    def recall(self, incident: Incident) -> bool:
        name = incident.summary.incident
        if name not in self._recalled and (incident.published_s < self._started_s or self._has_lost_chart(incident)):
            remember(self._recalled, name, False, TRACES_KEPT // NODES_TRACED)
            self._to_recall.put_nowait(incident)
        return self._recalled.get(name) is False

    def _has_lost_chart(self, incident: Incident) -> bool:
        """Only so many are held, and a console runs for months."""
        return bool(incident.summary.closed) and not len(self._board.trace(incident.summary, incident.summary.nodes[0]))

    @asynccontextmanager
    async def _reading(self, partitions: list[TopicPartition], start: str) -> AsyncIterator[AIOKafkaConsumer]:
        consumer = AIOKafkaConsumer(**client_options(self._broker), auto_offset_reset=start, enable_auto_commit=False)
        try:
            await consumer.start()
            consumer.assign(partitions)
            yield consumer
        finally:
            await consumer.stop()

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[AIOKafkaProducer]:
        """A new one each time: once a batch has expired, an idempotent producer's sequence is broken for good."""
        producer = safe_producer(self._broker)
        try:
            await producer.start()
            yield producer
        finally:
            with suppress(TimeoutError):  # it would wait for ever to hand a command to a broker that is gone
                await asyncio.wait_for(producer.stop(), 2)
            await producer.client.close()

    async def _follow_events(self, consumer: AIOKafkaConsumer) -> None:
        while True:
            for record in await _poll(consumer, 2000):
                try:
                    event = _EVENTS.decode(record.value or b"")
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    self._skip(record, error)
                else:
                    self._board.take_event(event, record.timestamp / 1000)

    async def _probe(self, events: AIOKafkaConsumer) -> None:
        """The broker counts as there only while its newest events reach us."""
        liveness = self._board.liveness
        while True:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(BROKER_SILENCE_S / 2):
                    ends = await self._ends(events)
                    if not liveness.loaded:
                        liveness.broker_answered([])
                    while await _unread(events, ends):
                        await asyncio.sleep(0.02)
                liveness.broker_answered([])
                if not liveness.loaded:
                    liveness.loaded = True
                    for urgent in reversed(self._board.incidents.by_urgency()[:RECALLED_AT_START]):
                        self.recall(self._board.incidents.open[urgent.incident])
            await asyncio.sleep(1)

    async def _follow_beliefs(self, consumer: AIOKafkaConsumer) -> None:
        while True:
            for record in await _poll(consumer, 20):
                if (frames := self._frames(record)) is not None:
                    self._board.take_beliefs(frames, record.partition)
                    place = TopicPartition(record.topic, record.partition)
                    self._partition_of |= {beliefs.site: place for beliefs in frames}

    async def _recall_rooms(self) -> None:
        """Slow nodes would be missing for minutes, and the next incident would lack its past."""
        with suppress(KafkaError):
            async for beliefs in self._past(self._belief_partitions, self._started_s - BEFORE_S, time.time()):
                self._board.take_past(beliefs)

    async def _recall_incidents(self) -> None:
        while True:
            incident = await self._to_recall.get()
            summary = incident.summary
            place = self._partition_of.get(summary.site)
            lasted_s = (summary.closed - summary.raised).total_seconds() if summary.closed else float("inf")
            start_s, end_s = incident.published_s - BEFORE_S, incident.published_s + lasted_s + AFTER_S
            try:
                async for beliefs in self._past([place] if place else self._belief_partitions, start_s, end_s):
                    if beliefs.site == summary.site:
                        self._board.take_recalled(summary, beliefs)
                written = start_s, end_s + KEPT_WITHIN_S
                async for kept in kept_readings(self._broker, [(summary.site, summary.room)], written):
                    self._board.take_kept(summary, kept)
                remember(self._recalled, summary.incident, True, TRACES_KEPT // NODES_TRACED)
            except (InputError, KafkaError):
                self._recalled.pop(summary.incident, None)  # the next look tries again

    async def _past(self, partitions: list[TopicPartition], start_s: float, end_s: float) -> AsyncIterator[Beliefs]:
        async with self._reading(partitions, "earliest") as consumer:
            async for record in records_within(consumer, (start_s, end_s)):
                for beliefs in self._frames(record) or ():
                    yield beliefs

    def _frames(self, record: ConsumerRecord) -> list[Beliefs] | None:
        try:
            return deserialize(record.value or b"", BeliefBundle, "it").frames
        except InputError as error:
            self._skip(record, error)
            return None

    def _skip(self, record: ConsumerRecord, error: Exception) -> None:
        self._board.unreadable += 1
        log.warning("skipped message %s:%d:%d: %s", record.topic, record.partition, record.offset, error)


def _partitions(counts: dict[str, int], topics: Iterable[str]) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in range(counts[topic])]


async def _poll(consumer: AIOKafkaConsumer, most: int) -> list[ConsumerRecord]:
    await asyncio.sleep(0)  # with records at hand the consumer never yields, and pages would wait
    batches = await consumer.getmany(timeout_ms=500, max_records=most)
    return [record for records in batches.values() for record in records]


async def _unread(consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> list[TopicPartition]:
    return [partition for partition, end in ends.items() if await consumer.position(partition) < end]
