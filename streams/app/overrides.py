"""Every change that we make to Faust, written against the pinned release.

Each says what is lost without it, and names the case of the fault test that covers it.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.consumer.fetcher import PartitionRecords
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, EventT, Message

from schemas.config.broker import Broker
from streams.app.publisher import BATCH_OPTIONS
from streams.kafka.clients import client_options, safe_producer
from streams.monitoring import watchdog
from streams.ordering.site_log import Batch, Partition

SESSION_TIMEOUT_MS = 6000  # the least that a broker allows by default
POLL_S, OTHER_BROKERS_S, BRIEF_FETCH_MS = 0.1, 0.01, 5
BACKLOG_RECORDS = 5000  # after so many, the next poll comes at once
MOST_RECORDS = 200_000  # a compressed fetch can hold very many
T = TypeVar("T")


class RebalanceListener(Protocol):
    """What the consumer tells the worker, and asks of it."""

    def on_recovered(self, assigned: set[TP]) -> None: ...
    async def on_revoked(self) -> None: ...
    async def next_events(self) -> list[tuple[Partition, Any]] | None: ...


def leave_records_unwrapped() -> None:
    """For the whole process. aiokafka spends more on wrapping a record than we do on decoding it."""
    PartitionRecords._consumer_record = lambda self, partition, record: record


class Unchanged(faust.Schema[Any, Any]):
    """Values reach the agents as they are."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class CheckpointTable(faust.Table[int, list[tuple[bytes, bytes]]]):
    """The changelog's messages by partition, from Faust's recovery until the worker takes them out."""

    def persisted_offset(self, tp: TP) -> int:
        return -1  # so each recovery reads it all again

    def apply_changelog_batch(self, batch: Iterable[EventT[Any]]) -> None:
        for event in batch:
            self.data.setdefault(event.message.partition, []).append((event.message.key, event.message.value))


class JoinTable(faust.Table[int, dict[str, Any]]):
    """Writes no changelog: the site log gives its rows again, and a changelog that refused them would stop alarms."""

    def on_key_set(self, key: int, value: dict[str, Any]) -> None:
        pass

    def on_key_del(self, key: int) -> None:
        pass


class Consumer(driver.Consumer):
    """Faust's consumer, whose events are whole batches."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._listener: RebalanceListener = self.app.listener  # type: ignore[attr-defined]
        self._polling, self._is_recovering = asyncio.Lock(), False

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        """Faust spends 75 to 100 microseconds on an event, and a reading may cost 5 in all."""
        if (events := await self._listener.next_events()) is not None:
            for partition, value in events:
                yield self._message(partition, 0, None, value)
        elif self.flow_active and (changelog := list(filter(self._is_changelog_tp, self._get_active_partitions()))):
            for batch in await self.poll(changelog):
                for record in batch.records:
                    watchdog.feed()
                    yield self._message(batch.partition, record.offset, record.key, record.value)
        else:
            await asyncio.sleep(POLL_S / 5)

    async def poll(self, partitions: Collection[Partition], within_s: float | None = None) -> list[Batch]:
        """`within_s` is for records that are known to be there."""
        async with self._polling:
            return await self._in_thread(_poll(self._client, partitions, within_s))

    def seek_to(self, partition: Partition, offset: int) -> None:
        """Faust's `seek` would have it drop our events, which have no offset of their own."""
        self._thread.thread_loop.call_soon_threadsafe(self._client.seek, TopicPartition(*partition), offset)

    async def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Not `highwaters`, which shares two tasks with commits and holds one while a partition has no leader."""
        return dict(await self._in_thread(self._client.end_offsets([TopicPartition(*each) for each in partitions])))

    async def commit_offsets(self, offsets: Mapping[Partition, int]) -> bool:
        """False if the group has gone on without us. Faust's own commit crashes the app then (fault test: freeze)."""
        try:
            await self._in_thread(self._client.commit({TopicPartition(*each): at for each, at in offsets.items()}))
        except (errors.CommitFailedError, errors.IllegalStateError):
            return False
        return True

    def count_partitions(self, topic: str) -> int:
        return len(self._client.partitions_for_topic(topic) or ())

    async def answers(self) -> bool:
        with suppress(errors.KafkaError):
            return bool(await self._in_thread(self._client.topics()))
        return False

    async def leave(self) -> None:
        """So that the group need not wait for the session to end (fault test: terminate)."""
        await self._in_thread(self._client.stop())

    async def perform_seek(self) -> None:
        """Faust would drop what lies before the committed offsets, but a checkpoint knows better (fault test: kill)."""

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Faust's signal comes after it has emptied the channels, too late for a checkpoint (fault test: join)."""
        self._is_recovering = False
        await self._listener.on_revoked()
        self.stop_flow()
        async with self._polling:  # or a poll could take the next assignment's first records
            await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super().on_partitions_assigned(assigned, generation_id)
        self._is_recovering = True

    def on_recovered(self) -> None:
        if self._is_recovering:  # and not overtaken by another rebalance
            self._is_recovering = False
            self._listener.on_recovered(self.assignment())

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _message(self, partition: Partition, offset: int, key: bytes | None, value: Any) -> tuple[TP, Message]:
        generation = self.app.consumer_generation_id
        return TP(*partition), Message(*partition, offset, 0, 0, None, key, value, None, 0, 0, generation_id=generation)

    @property
    def _client(self) -> AIOKafkaConsumer:
        return self._thread._ensure_consumer()

    async def _in_thread(self, call: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._thread.thread_loop))


async def _poll(client: AIOKafkaConsumer, partitions: Collection[Partition], within_s: float | None) -> list[Batch]:
    """Partitions rest between polls, or what aiokafka had fetched ahead would be a round old when it is read."""
    wanted = client.assignment() & {TopicPartition(*each) for each in partitions}
    fetched, expired = {}, defaultdict[Partition, int](int)
    client._fetcher._prefetch_backoff = 0  # or a resting partition's records would hold up all on its broker
    # A broker takes one fetch at a time, so one that waits for only some partitions would hold up the next round.
    client._fetcher._fetch_max_wait_ms = BRIEF_FETCH_MS if within_s else int(POLL_S * 1000)
    client.resume(*wanted)
    try:
        async with asyncio.timeout(within_s or POLL_S) as deadline:  # aiokafka's does not count a rebalance
            fetched = await client.getmany(*wanted, timeout_ms=60_000, max_records=MOST_RECORDS)
            deadline.reschedule(asyncio.get_running_loop().time() + POLL_S)
            await _add_other_brokers(client, wanted, fetched)
    except TimeoutError:
        pass
    except errors.NoOffsetForPartitionError as error:
        await client.seek_to_beginning(error.args[0])
    except errors.OffsetOutOfRangeError as error:  # expired, or the topic has been made anew
        for partition, offset in error.args[0].items():
            await client.seek_to_beginning(partition)
            expired[partition] = max(0, await client.position(partition) - offset)
    client.pause(*client.assignment())
    # `position` would wait for a partition with no leader, and hold up the others (fault test: broker).
    states = {each: client._subscription.subscription.assignment.state_value(each) for each in wanted}
    return [
        Batch(each, fetched.get(each, []), at.position, max(0, (at.highwater or 0) - at.position), expired[each])
        for each, at in states.items()
        if at.has_valid_position and (at.highwater is not None or expired[each])
    ]


async def _add_other_brokers(
    client: AIOKafkaConsumer, wanted: set[TopicPartition], fetched: dict[TopicPartition, list[Any]]
) -> None:
    """`getmany` returns with one broker's answer, perhaps a late one to the last poll. The rest would wait a round."""
    if len(client._client.cluster.brokers()) > 1 and sum(map(len, fetched.values())) < BACKLOG_RECORDS:
        client._fetcher._fetch_max_wait_ms = BRIEF_FETCH_MS
        await asyncio.sleep(OTHER_BROKERS_S)
        for partition, records in (await client.getmany(*wanted, max_records=MOST_RECORDS)).items():
            fetched.setdefault(partition, []).extend(records)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        """Faust's skips expired input in silence."""
        app: Any = self.app
        return AIOKafkaConsumer(
            **client_options(app.broker),
            group_id=app.conf.id,
            partition_assignment_strategy=[app.assignor],
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_uncommitted",  # a reading was measured, whether or not its transaction commits
            max_partition_fetch_bytes=app.fetch_bytes,
            session_timeout_ms=SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=15_000,
            request_timeout_ms=20_000,
            max_poll_interval_ms=2**31 - 1,  # the watchdog ends a stalled worker
            metadata_max_age_ms=5000,
        )


class _Producer(driver.Producer):
    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        """Faust's is not idempotent, and gives up on a write while a leader changes (fault test: broker)."""
        app: Any = self.app
        return safe_producer(app.broker, **BATCH_OPTIONS, request_timeout_ms=20_000)


class _Transport(driver.Transport):
    Consumer = Consumer
    Producer = _Producer


class App(faust.App):
    """A Faust app with the consumer and the producer above, which keeps nothing on disk and serves nothing."""

    consumer: Consumer

    def __init__(self, broker: Broker, listener: RebalanceListener, fetch_bytes: int) -> None:
        self.broker, self.listener, self.fetch_bytes = broker, listener, fetch_bytes
        super().__init__(
            broker.group("worker"),
            store="memory://",
            key_serializer="raw",
            value_serializer="raw",
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            stream_processing_timeout=1e9,  # Faust would complain that the changelog rests
            web_enabled=False,
        )

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.consumer.on_recovered()

    def _create_directories(self) -> None:
        """A worker in a read-only container could not start."""

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)
