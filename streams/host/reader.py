"""Fetching partitions on demand, with an answer even when there is nothing new.

aiokafka's consumer cannot say that a partition was at its end at a known moment, which a watermark needs, and it
spends more on wrapping a record than we do on decoding it. So this sends its fetch requests itself.
"""

import asyncio
import logging
import math
import random
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.client import ConnectionGroup
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import TopicPartition

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.kafka.clients import client_options

log = logging.getLogger(__name__)

Place = tuple[str, int]  # topic and partition
APPEND_TIME = 1  # a record's timestamp_type
MOST_RECORDS = 50_000  # a compressed fetch can hold very many
METADATA_AGE_MS = 5000
NEW_LEADER_S = 1.0  # for a moment it does not know how much its predecessor has acknowledged


@dataclass(slots=True)
class Batch:
    place: Place
    records: list[Any]  # each has offset, timestamp, timestamp_type, key, value and headers
    next_offset: int
    lag: int  # offsets up to the partition's end, those of open transactions included
    more: bool  # whether some of them can be read now
    expired: int = 0  # offsets that Kafka deleted before they were read
    is_sure: bool = True  # of where the partition ends


class LeaderFetch(FetchRequest):  # type: ignore[misc]
    """From version 11 on a broker that has lost the lead answers too, and its end of a partition is out of date."""

    def prepare(self, versions: dict[int, tuple[int, int]]) -> Any:
        oldest, newest = versions[self.API_KEY]
        return super().prepare({self.API_KEY: (oldest, min(newest, 10))})


class _PlainRecords(PartitionRecords):  # type: ignore[misc]
    """Leaves out aborted transactions and their markers, as the consumer does."""

    def _consumer_record(self, _: object, record: object) -> object:
        return record


class Reader:
    def __init__(self, broker: Broker, topics: Collection[str]) -> None:
        self._topics = topics
        self._consumer = AIOKafkaConsumer(
            **client_options(broker), metadata_max_age_ms=METADATA_AGE_MS, request_timeout_ms=10_000
        )
        self._client = self._consumer._client
        self._led_since_s: dict[Place, tuple[int, float]] = {}

    async def start(self) -> None:
        await self._consumer.start()
        await self._client.set_topics(self._topics)

    async def stop(self) -> None:
        await self._consumer.stop()

    async def answers(self) -> bool:
        return bool(await self._client.force_metadata_update())

    def partitions(self, topic: str) -> int:
        return len(self._client.cluster.partitions_for_topic(topic) or ())

    async def starts(self, places: Collection[Place]) -> dict[Place, int]:
        return dict(await self._consumer.beginning_offsets([TopicPartition(*place) for place in places]))

    async def fetch(self, positions: Mapping[Place, int], partition_bytes: int) -> list[Batch]:
        """A batch from each partition whose leader answers, without waiting for new records."""
        by_leader: dict[int | None, dict[Place, int]] = defaultdict(dict)
        for place, offset in positions.items():
            by_leader[self._leader(place)][place] = offset
        fetches = [self._fetch_from(leader, led, partition_bytes) for leader, led in by_leader.items()]
        if len(fetches) == 1:
            return await fetches[0]
        return [batch for batches in await asyncio.gather(*fetches) for batch in batches]

    async def trim(self, place: Place, offset: int) -> None:
        """Delete the records before an offset."""
        request = DeleteRecordsRequest([(place[0], [(place[1], offset)])], 5000)
        # On a second connection: the answer waits for the replicas, and fetches would queue behind it.
        answer = await self._client.send(self._leader(place), request, group=ConnectionGroup.COORDINATION)
        if code := answer.topics[0][1][0][2]:
            raise errors.for_code(code)()

    def _leader(self, place: Place) -> int | None:
        leader: int | None = self._client.cluster.leader_for_partition(TopicPartition(*place))
        return None if leader == -1 else leader

    async def _fetch_from(self, leader: int | None, positions: dict[Place, int], partition_bytes: int) -> list[Batch]:
        asked = defaultdict(list)
        for (topic, partition), offset in random.sample(list(positions.items()), len(positions)):  # so none starves
            asked[topic].append((partition, offset, partition_bytes))
        try:
            if leader is None:
                raise errors.LeaderNotAvailableError()
            request = LeaderFetch(0, 0, 8 * partition_bytes, READ_COMMITTED, list(asked.items()))
            answer = await self._client.send(leader, request)
            batches = [
                await self._batch((topic, partition), positions[topic, partition], *fields)
                for topic, partitions in answer.topics
                for partition, *fields in partitions
            ]
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            log.debug("Fetch from broker %s failed: %r", leader, error)
            self._client.force_metadata_update()
            return []
        return [self._note_leader(batch, leader) for batch in batches if batch]

    def _note_leader(self, batch: Batch, leader: int) -> Batch:
        now_s = time.monotonic()
        if self._led_since_s.setdefault(batch.place, (leader, -math.inf))[0] != leader:
            self._led_since_s[batch.place] = leader, now_s
        batch.is_sure = now_s - self._led_since_s[batch.place][1] > NEW_LEADER_S
        return batch

    async def _batch(
        self, place: Place, offset: int, code: int, end: int, stable_end: int, _: int, aborted: Any, *rest: Any
    ) -> Batch | None:
        error = errors.for_code(code)
        if error is errors.OffsetOutOfRangeError:  # expired, or the topic has been made anew
            start = (await self.starts([place]))[place]
            return Batch(place, [], start, lag=1, more=True, expired=max(0, start - offset))
        if error is errors.TopicAuthorizationFailedError:
            raise InputError(f"Kafka does not let us read the topic {place[0]}")
        if code:
            self._client.force_metadata_update()
            return None
        if not rest[-1]:
            return Batch(place, [], offset, end - offset, offset < stable_end)
        fetched = _PlainRecords(place, MemoryRecords(rest[-1]), aborted, offset, None, None, True, READ_COMMITTED)
        records = list(islice(fetched._records_iterator, MOST_RECORDS))
        offset = fetched.next_fetch_offset
        return Batch(place, records, offset, end - offset, offset < stable_end)
