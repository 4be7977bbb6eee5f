"""Reading what one of our topics already holds."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from math import inf

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.kafka.clients import admin_client, client_options
from streams.kafka.topics import partition_counts

Span = tuple[float, float]  # in the time of Kafka's records
ALL_TIME: Span = (0, inf)
_AT_ONCE = 20


@asynccontextmanager
async def reader(broker: Broker, name: str) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of all of a topic's partitions, in no group."""
    topic = broker.topic(name)
    try:
        async with admin_client(broker) as admin:
            count = (await partition_counts(admin)).get(topic)
        if not count:
            raise InputError(f"{broker.servers} has no topic {topic}: check --prefix, and that a worker has run")
        options = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "fetch_max_wait_ms": 50}
        async with AIOKafkaConsumer(**client_options(broker), **options) as consumer:
            consumer.assign([TopicPartition(topic, number) for number in range(count)])
            yield consumer
    except KafkaError as error:
        raise InputError(f"Kafka at {broker.servers} failed ({error!r})") from error


async def past_records(broker: Broker, name: str, spans: Sequence[Span] = (ALL_TIME,)) -> AsyncIterator[ConsumerRecord]:
    """The records that were written within some spans of time, each partition's in order."""
    async with reader(broker, name) as consumer:
        for span in joined(spans):
            async for record in records_within(consumer, span):
                yield record


async def records_within(consumer: AIOKafkaConsumer, span: Span) -> AsyncIterator[ConsumerRecord]:
    """The same for one span, of the partitions that a consumer has been given."""
    ends = await consumer.end_offsets(sorted(consumer.assignment()))
    starts, stops = [await _offsets(consumer, ends, time_s) for time_s in span]
    for partition in sorted(ends):
        async for record in records_between(consumer, partition, starts[partition], stops[partition]):
            yield record


async def records_between(
    consumer: AIOKafkaConsumer, partition: TopicPartition, start: int, stop: int
) -> AsyncIterator[ConsumerRecord]:
    consumer.pause(*consumer.assignment())
    consumer.resume(partition)
    consumer.seek(partition, start)
    while await consumer.position(partition) < stop:
        await asyncio.sleep(0)  # with records at hand the consumer never yields
        for record in (await consumer.getmany(partition, timeout_ms=1000, max_records=_AT_ONCE)).get(partition, ()):
            if record.offset < stop:
                yield record


def joined(spans: Sequence[Span]) -> list[Span]:
    """
    >>> joined([(5, 9), (0, 2), (1, 3), (6, 7)])
    [(0, 3), (5, 9)]
    """
    apart: list[Span] = []
    for start_s, end_s in sorted(spans):
        if apart and start_s <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(end_s, apart[-1][1])
        else:
            apart.append((start_s, end_s))
    return apart


async def _offsets(
    consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int], time_s: float
) -> dict[TopicPartition, int]:
    found = {} if time_s == inf else await consumer.offsets_for_times(dict.fromkeys(ends, max(0, int(time_s * 1000))))
    return {partition: first.offset if (first := found.get(partition)) else end for partition, end in ends.items()}
