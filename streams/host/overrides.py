"""Every use of Faust's private parts, written against the pinned release.

Faust keeps the group, the assignment, the agents' streams and the table's recovery. What changes:

- An event is a whole round of fetched batches, since Faust spends 100 microseconds on each.
- Faust commits nothing: it would commit over a failed agent and ahead of the table.
- The host hears of a rebalance while it can still store a snapshot.
- Both clients take our options: an idempotent producer, and the same TLS and SASL as every other command.
"""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import CommitFailedError, IllegalStateError
from aiokafka.structs import TopicPartition
from faust.stores import memory
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from schemas.config.broker import Broker
from streams.host.reader import METADATA_AGE_MS, Place, Reader
from streams.kafka.clients import client_options, safe_producer
from streams.kafka.topics import MAX_MESSAGE_BYTES

SESSION_TIMEOUT_MS = 6000  # the least that a broker allows by default
T = TypeVar("T")


class Tenant(Protocol):
    """What the consumer tells the host."""

    reader: Reader

    def begin(self, restored: set[Place], assigned: set[Place]) -> None: ...
    def abandon(self) -> None: ...
    def is_busy(self) -> None: ...
    async def hand_over(self) -> None: ...


class Unchanged(faust.Schema[Any, Any]):
    """Values reach the agents as they are."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _Store(memory.Store[bytes, bytes]):
    def persisted_offset(self, tp: TP) -> int:
        """The host takes the snapshots out of the table, so each recovery must read the changelog from its start."""
        return -1


class StateTable(faust.Table[bytes, bytes]):
    def _new_store(self) -> _Store:
        return _Store("memory://", self.app, self, loop=self.loop)

    def take_all(self) -> dict[int, list[tuple[bytes, bytes]]]:
        """The recovered entries by partition, in the order of writing."""
        store: Any = self.data
        entries: dict[int, list[tuple[bytes, bytes]]] = {}
        for key, value in store.data.items():
            entries.setdefault(store._key_partition[key], []).append((key, value))
        store.data.clear()
        store._key_partition.clear()
        return entries


class _Membership(driver.AIOKafkaConsumerThread):
    """Heartbeats go on in this thread while the stages compute."""

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app: Any = self.app
        return AIOKafkaConsumer(
            **client_options(app.broker),
            group_id=app.conf.id,
            partition_assignment_strategy=[app.assignor],
            enable_auto_commit=False,
            session_timeout_ms=SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=15_000,
            request_timeout_ms=20_000,
            max_poll_interval_ms=2**31 - 1,  # this consumer is never polled; the watchdog ends a stalled worker
            metadata_max_age_ms=METADATA_AGE_MS,
        )

    async def on_start(self) -> None:
        await super().on_start()
        await self._ensure_consumer()._fetcher.close()


class Consumer(driver.Consumer):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._tenant: Tenant = self.app.tenant  # type: ignore[attr-defined]
        self._unread: dict[Place, int] = {}  # of the changelog
        self._flowing = asyncio.Event()
        self.restored: set[Place] = set()

    async def deliver(self, place: Place, value: Any, key: bytes | None = None, offset: int = 0) -> None:
        """Put a value in the stream of each agent of a topic."""
        generation = self.app.consumer_generation_id
        await self.callback(Message(*place, offset, 0, 0, None, key, value, None, 0, 0, generation_id=generation))

    async def committed(self, places: Iterable[Place]) -> dict[Place, int]:
        asked = [TopicPartition(*place) for place in places]
        found = await self._in_thread(self._member._coordinator.fetch_committed_offsets(asked))
        return {place: stored.offset for place, stored in found.items() if stored.offset >= 0}

    async def commit_positions(self, positions: Mapping[Place, int]) -> bool:
        """False if the group has gone on without us."""
        try:
            await self._in_thread(self._member.commit({TopicPartition(*place): at for place, at in positions.items()}))
        except (CommitFailedError, IllegalStateError):
            return False
        return True

    async def check_membership(self) -> None:
        """aiokafka keeps the group's errors for the next poll, which never comes."""

        async def check() -> None:
            self._member._coordinator.check_errors()

        if self._thread._consumer:
            await self._in_thread(check())

    async def leave(self) -> None:
        """Tell the group, so that it need not wait for the session to time out."""

        async def leave() -> None:
            coordinator = self._member._coordinator
            coordinator._coordination_task.cancel()  # or it would join again at once
            await coordinator._maybe_leave_group()

        if self._thread._consumer:
            await self._in_thread(leave())

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._unread = {}
        await self._tenant.hand_over()
        await super().on_partitions_revoked(revoked)

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        """Recovery is about to read these partitions of the changelog."""
        self._tenant.abandon()
        self._unread, self.restored = dict.fromkeys(partitions, 0), set(partitions)

    def resume_flow(self) -> None:
        super().resume_flow()
        self._flowing.set()

    async def _drain_messages(self, fetcher: Any) -> None:
        while await self._flowing.wait():
            self._flowing.clear()
            unread = self._unread
            while unread and unread is self._unread:
                await self._read_changelog(unread)

    async def _read_changelog(self, unread: dict[Place, int]) -> None:
        batches = await self._tenant.reader.fetch(unread, 4 * MAX_MESSAGE_BYTES)
        for batch in batches:
            self._tenant.is_busy()
            for record in batch.records:
                if unread is self._unread:
                    await self.deliver(batch.place, record.value, record.key, record.offset)
            unread[batch.place] = batch.next_offset
            if not batch.more:
                del unread[batch.place]
        await asyncio.sleep(0 if batches else 0.1)

    async def perform_seek(self) -> None:
        """The host finds its own positions: the log's is in the snapshot."""

    async def commit(self, *_: Any, **__: Any) -> bool:
        return False

    async def verify_all_partitions_active(self) -> None:
        """It would complain that its own fetcher is idle."""

    def _new_consumer_thread(self) -> _Membership:
        return _Membership(self, loop=self.loop, beacon=self.beacon)

    @property
    def _member(self) -> AIOKafkaConsumer:
        return self._thread._ensure_consumer()

    async def _in_thread(self, call: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._thread.thread_loop))


class _Producer(driver.Producer):
    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        app: Any = self.app
        return safe_producer(app.broker, max_batch_size=MAX_MESSAGE_BYTES // 2, request_timeout_ms=20_000)


class _Transport(driver.Transport):
    Consumer = Consumer
    Producer = _Producer


class App(faust.App):
    consumer: Consumer

    def __init__(self, broker: Broker, tenant: Tenant) -> None:
        self.broker, self.tenant = broker, tenant
        super().__init__(
            broker.group("worker"),
            Table=StateTable,
            store="memory://",
            key_serializer="raw",
            value_serializer="raw",
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            web_enabled=False,
        )

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.tenant.begin(self.consumer.restored, set(self.consumer.assignment()))

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)
