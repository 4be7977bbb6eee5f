"""Sending one command to the workers, and waiting to hear what became of it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from schemas.commands import Command
from schemas.config.broker import Broker
from schemas.errors import InputError
from schemas.events import IncidentEvent, Notice
from streams.closings import Closings
from streams.kafka.clients import admin_client, client_options, safe_producer
from streams.kafka.topics import partition_counts

FIRST_STRETCH = 500  # events


async def ask(broker: Broker, command: Command, wait_s: float) -> Notice:
    async with _reader(broker, "notices") as notices, safe_producer(broker) as producer:
        for partition, end in (await notices.end_offsets(notices.assignment())).items():
            notices.seek(partition, end)
        await producer.send_and_wait(broker.topic("commands"), msgspec.json.encode(command))
        try:
            async with asyncio.timeout(wait_s):
                while True:
                    notice = msgspec.json.decode((await notices.getone()).value, type=Notice)
                    if notice.command_id == command.id:
                        return notice
        except TimeoutError:
            raise InputError(
                f"no worker answered in {wait_s:g} s; the command waits on its topic until one runs"
            ) from None


async def latest_events(broker: Broker) -> dict[str, IncidentEvent]:
    """The last word on every incident."""
    latest, seen, closings = {}, set(), Closings()
    async with _reader(broker, "alarms") as alarms:
        for partition, end in (await alarms.end_offsets(alarms.assignment())).items():
            while await alarms.position(partition) < end:
                for message in (await alarms.getmany(partition, timeout_ms=1000)).get(partition, []):
                    event = msgspec.json.decode(message.value, type=IncidentEvent)
                    if event.id not in seen and closings.admit(event):  # a repeat may come after later changes
                        seen.add(event.id)
                        latest[event.incident] = event
    return latest


async def site_of(broker: Broker, incident: str) -> str:
    """Looks back from the newest event in ever longer stretches, and decodes only what mentions the incident."""
    mention = msgspec.json.encode(incident)
    async with _reader(broker, "alarms") as alarms:
        starts, ends = (
            await alarms.beginning_offsets(alarms.assignment()),
            await alarms.end_offsets(alarms.assignment()),
        )
        stretch = FIRST_STRETCH
        while ends != starts:
            for partition, end in ends.items():
                ends[partition] = max(starts[partition], end - stretch)
                alarms.seek(partition, ends[partition])
                while await alarms.position(partition) < end:
                    for message in (await alarms.getmany(partition, timeout_ms=1000)).get(partition, []):
                        if mention in (message.value or b""):
                            event = msgspec.json.decode(message.value, type=IncidentEvent)
                            if event.incident == incident:
                                return event.site
            stretch *= 4
    raise InputError(f"there is no incident {incident!r}; `emberwatch incidents` lists the open ones")


@asynccontextmanager
async def _reader(broker: Broker, name: str) -> AsyncIterator[AIOKafkaConsumer]:
    topic = broker.topic(name)
    try:
        async with admin_client(broker) as admin:
            partitions = (await partition_counts(admin)).get(topic)
        if not partitions:
            raise InputError(f"{broker.servers} has no topic {topic}: check --prefix, and that a worker has run")
        async with AIOKafkaConsumer(**client_options(broker), auto_offset_reset="earliest") as consumer:
            consumer.assign([TopicPartition(topic, partition) for partition in range(partitions)])
            yield consumer
    except KafkaError as error:
        raise InputError(f"Kafka at {broker.servers} failed ({error!r})") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{topic} holds a message that is not Emberwatch's ({error})") from error
