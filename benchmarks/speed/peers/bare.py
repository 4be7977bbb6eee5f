"""The limit: an aiokafka loop around the stages, with no topics between them, no stored state and no offsets."""

import sys
from pathlib import Path

import msgspec
import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks.speed.peers.batches import Batches
from schemas.config.loading import load_config
from schemas.config.settings import Config
from schemas.events import TOPIC_OF
from streams.app.garbage import collect_rarely
from streams.app.overrides import leave_records_unwrapped
from streams.kafka.clients import client_options, safe_producer

PARTITION_BYTES = 2 << 20


async def run(config: Config) -> None:
    broker, batches = config.broker, Batches(config)
    options = client_options(broker) | {"auto_offset_reset": "earliest", "max_partition_fetch_bytes": PARTITION_BYTES}
    async with AIOKafkaConsumer(**options) as consumer, safe_producer(broker) as producer:
        consumer.assign([TopicPartition(broker.topic("readings"), number) for number in range(broker.partitions)])
        leave_records_unwrapped()
        collect_rarely()
        while True:
            if records := [record for part in (await consumer.getmany(timeout_ms=1000)).values() for record in part]:
                for event in batches.step([each.value for each in records], [each.timestamp for each in records]):
                    await producer.send(broker.topic(TOPIC_OF[type(event)]), msgspec.json.encode(event))


if __name__ == "__main__":
    uvloop.run(run(load_config(Path(sys.argv[1]))))
