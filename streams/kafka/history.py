"""Reading what one of our topics already holds."""

from collections.abc import AsyncIterator, Sequence
from math import inf

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.kafka.clients import admin_client, client_options
from streams.kafka.topics import partition_counts

Span = tuple[float, float]  # in the time of Kafka's records
ALL_TIME: Span = (0, inf)


async def past_records(broker: Broker, name: str, spans: Sequence[Span] = (ALL_TIME,)) -> AsyncIterator[ConsumerRecord]:
    """The records that were written within some spans of time, each partition's in order."""
    topic = broker.topic(name)
    try:
        async with admin_client(broker) as admin:
            count = (await partition_counts(admin)).get(topic)
        if not count:
            raise InputError(f"{broker.servers} has no topic {topic}: check --prefix, and that a worker has run")
        options = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "fetch_max_wait_ms": 10}
        async with AIOKafkaConsumer(**client_options(broker), **options) as consumer:
            consumer.assign(partitions := [TopicPartition(topic, number) for number in range(count)])
            ends = await consumer.end_offsets(partitions)
            for span in joined(spans):
                starts, stops = [await _offsets(consumer, ends, time_s) for time_s in span]
                for partition in partitions:
                    consumer.pause(*partitions)
                    consumer.resume(partition)
                    consumer.seek(partition, starts[partition])
                    while await consumer.position(partition) < stops[partition]:
                        for record in (await consumer.getmany(partition, timeout_ms=1000)).get(partition, ()):
                            if record.offset < stops[partition]:
                                yield record
    except KafkaError as error:
        raise InputError(f"Kafka at {broker.servers} failed ({error!r})") from error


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
