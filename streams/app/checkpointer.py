"""When a worker stores its shards, and in what order with its commits."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.app.allocator import trim_heap
from streams.app.publisher import Publisher
from streams.app.shard import Output, Shard
from streams.kafka.chunking import chunks
from streams.kafka.clients import admin_client
from streams.kafka.topics import LOG, STATE
from streams.ordering.site_log import Partition
from streams.state.checkpoint import Message

log = logging.getLogger(__name__)

# What was published since the last checkpoint is repeated after a crash, so events bring the next one forward.
AFTER_EVENTS_S, AFTER_ROWS_S, IDLE_S = 1.0, 15.0, 30.0
CPU_SHARE, BYTES_PER_S = 0.01, 1e6  # the most that one partition's checkpoints may take
LARGE_BYTES = 4e6  # of a checkpoint, or of all since old ones were last deleted
SIDE_TOPICS_S = 10.0  # how long a checkpoint waits for the beliefs and rejects that it covers

Commit = Callable[[Mapping[Partition, int]], Awaitable[bool]]


@dataclass
class _Schedule:
    stored_s: float = field(default_factory=time.monotonic)
    wanted_s: float = IDLE_S
    afforded_s: float = 0.0
    size_bytes: float = math.inf  # until known


class Checkpointer:
    """Stores one shard at a time, which bounds both the pause and the memory. Call it only between two batches."""

    def __init__(self, broker: Broker, publisher: Publisher, commit: Commit, shards: Mapping[int, Shard]) -> None:
        self._broker, self._publisher, self._commit, self._shards = broker, publisher, commit, shards
        self._schedules = {number: _Schedule() for number in shards}
        self._offsets = {number: shard.offset for number, shard in shards.items()}  # in each stored checkpoint
        self._untrimmed_bytes: dict[int, float] = defaultdict(lambda: LARGE_BYTES)
        self._writing: asyncio.Task[None] | None = None

    def note(self, partition: int, output: Output) -> None:
        wanted_s = AFTER_EVENTS_S if output.events else AFTER_ROWS_S if any(map(len, output.beliefs)) else IDLE_S
        self._schedules[partition].wanted_s = min(self._schedules[partition].wanted_s, wanted_s)

    def store_one_if_due(self) -> None:
        if self._writing and not self._writing.done():
            return
        if self._writing:
            self._writing.result()
        partition = min(self._schedules, key=self._due_s)
        self._writing = self._store(partition) if self._due_s(partition) <= time.monotonic() else None

    async def store_all(self) -> None:
        """For a hand-over, which cannot wait for a topic that fails."""
        self.cancel()
        await self._publisher.flushed(1)
        for partition in self._shards:
            await self._store(partition, patience_s=0)

    def cancel(self) -> None:
        if self._writing:
            self._writing.cancel()

    def _due_s(self, partition: int) -> float:
        schedule = self._schedules[partition]
        return schedule.stored_s + max(schedule.wanted_s, schedule.afforded_s)

    def _store(self, partition: int, patience_s: float = SIDE_TOPICS_S) -> asyncio.Task[None]:
        if self._schedules[partition].size_bytes > LARGE_BYTES:
            trim_heap()  # or the state's copy would come on top of what a catch-up has freed
        shard, began_s = self._shards[partition], time.thread_time()
        stored = shard.stored(self._publisher.unsent())
        afforded_s = max((time.thread_time() - began_s) / CPU_SHARE, len(stored) / BYTES_PER_S)
        self._schedules[partition] = _Schedule(afforded_s=afforded_s, size_bytes=len(stored))
        return asyncio.create_task(self._write(partition, shard.offset, stored, patience_s))

    async def _write(self, partition: int, offset: int, stored: bytes, patience_s: float) -> None:
        await self._publisher.flushed(patience_s)
        # The log's committed offset only serves lag monitors, and to find out that we no longer hold the partition.
        site_log = self._broker.topic(LOG), partition
        if not await self._commit({site_log: self._offsets[partition]}):
            return
        messages = (Message(STATE, *chunk, partition) for chunk in chunks(stored))
        if not (receipts := await self._publisher.write_aside(STATE, messages)):
            self._schedules[partition].wanted_s = AFTER_EVENTS_S
            return
        self._offsets[partition] = offset
        self._untrimmed_bytes[partition] += len(stored)
        if await self._commit({site_log: offset}) and self._untrimmed_bytes[partition] > LARGE_BYTES:
            self._untrimmed_bytes[partition] = 0
            await self._delete_before(TopicPartition(self._broker.topic(STATE), partition), receipts[0].offset)

    async def _delete_before(self, changelog: TopicPartition, offset: int) -> None:
        try:
            async with admin_client(self._broker) as admin:
                await admin.delete_records({changelog: RecordsToDelete(offset)})
        except (KafkaError, InputError) as error:
            log.warning("Old checkpoints in %s could not be deleted: %r", changelog.topic, error)
