"""Restoring shards from the Faust table, and storing them as often as their size allows."""

import asyncio
import ctypes
import logging
import time
from dataclasses import dataclass, field

from aiokafka.errors import KafkaError

from schemas.errors import InputError
from schemas.packing import serialize
from streams.host.outbox import Outbox, acknowledged
from streams.host.pieces import cut
from streams.host.service import Service
from streams.host.shard import Shard, StageCrash
from streams.host.snapshots import CRASH, Snapshot, newest
from streams.kafka.topics import LOG, STATE

log = logging.getLogger(__name__)

# What was published since the last snapshot is repeated after a crash, so events bring the next one forward.
AFTER_EVENTS_S, AFTER_ROWS_S, IDLE_S = 1.0, 5.0, 30.0
CPU_SHARE, BYTES_PER_S = 0.01, 1e6  # the most that one partition's snapshots may take

LARGE_BYTES = 16e6
_LIBC = ctypes.CDLL(None)


def _return_free_memory() -> None:
    """glibc keeps what a catch-up has freed, and a snapshot's copy of the state would come on top of that."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


@dataclass
class _Schedule:
    stored_s: float = field(default_factory=time.monotonic)
    wanted_s: float = IDLE_S
    afforded_s: float = 0.0
    is_large: bool = True  # until known


class Keeper:
    def __init__(self, service: Service, outbox: Outbox) -> None:
        self._service, self._outbox = service, outbox
        self._log, self._changelog = service.config.broker.topic(LOG), service.config.broker.topic(STATE)
        self._schedules: dict[int, _Schedule] = {}
        self._offsets: dict[int, int] = {}  # of the log, in each partition's stored snapshot

    async def restore(self, partitions: list[int]) -> dict[int, Shard]:
        service, shards, entries = self._service, {}, self._service.table.take_all()
        starts = await service.reader.starts([(self._changelog, partition) for partition in partitions])
        for partition in partitions:
            snapshot, crash = newest(entries.pop(partition, []))
            if snapshot is None and starts[self._changelog, partition]:  # it is only trimmed up to a whole one
                raise InputError(f"partition {partition} of {self._changelog} has lost its snapshot")
            snapshot = snapshot or Snapshot(service.partitions)
            if snapshot.partitions != service.partitions:
                raise InputError(
                    f"{self._log} had {snapshot.partitions} partitions and now has {service.partitions}, which would "
                    "part sites from their state; start afresh under a new prefix"
                )
            log.info("Partition %d resumes at offset %d with %d sites", partition, snapshot.offset, len(snapshot.sites))
            shards[partition] = Shard(partition, service.config, service.detector, snapshot, crash)
            self._schedules[partition], self._offsets[partition] = _Schedule(), snapshot.offset
        return shards

    def note_work(self, partition: int, had_rows: bool, had_events: bool) -> None:
        schedule = self._schedules[partition]
        schedule.wanted_s = min(
            schedule.wanted_s, AFTER_EVENTS_S if had_events else AFTER_ROWS_S if had_rows else IDLE_S
        )

    def overdue_s(self, shard: Shard) -> float:
        schedule = self._schedules[shard.partition]
        return time.monotonic() - schedule.stored_s - max(schedule.wanted_s, schedule.afforded_s)

    def store(self, shard: Shard) -> asyncio.Task[None]:
        """Call this only when all that the shard has said is acknowledged. It may go on working meanwhile."""
        if self._schedules[shard.partition].is_large:
            _return_free_memory()
        began_s = time.thread_time()
        sealed = shard.sealed()
        cost_s = time.thread_time() - began_s
        afforded_s = max(cost_s / CPU_SHARE, len(sealed) / BYTES_PER_S)
        self._schedules[shard.partition] = _Schedule(afforded_s=afforded_s, is_large=len(sealed) > LARGE_BYTES)
        return asyncio.create_task(self._write(shard.partition, shard.offset, sealed))

    async def note_crash(self, crash: StageCrash) -> None:
        await self._put(crash.partition, self._outbox.name().encode() + CRASH, serialize(crash.note))

    async def _write(self, partition: int, offset: int, sealed: bytes) -> None:
        # The log's committed offset only serves lag monitors, and to find out that we no longer hold the partition.
        commit, place = self._service.app.consumer.commit_positions, (self._log, partition)
        if not await commit({place: self._offsets[partition]}):
            return
        offsets = [await self._put(partition, key, piece) for key, piece in cut(self._outbox.name(), sealed)]
        self._offsets[partition] = offset
        if await commit({place: offset}):
            try:
                await self._service.reader.trim((self._changelog, partition), offsets[0])
            except KafkaError as error:
                log.warning("Old snapshots in %s could not be deleted: %r", self._changelog, error)

    async def _put(self, partition: int, key: bytes, value: bytes) -> int:
        sending = asyncio.shield(self._service.table.send_changelog(partition, key, value))  # Faust will set its result
        receipt = await acknowledged(self._changelog, sending)
        return int(receipt.offset)
