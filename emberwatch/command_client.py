"""Sending one command to the workers, and waiting to hear what became of it."""

import asyncio
from typing import TypeVar

import msgspec
from aiokafka import ConsumerRecord

from schemas.commands import Command
from schemas.config.broker import Broker
from schemas.errors import InputError
from schemas.events import EVERY_SITE, TOPIC_OF, Fault, IncidentEvent, Notice
from streams.closings import Closings
from streams.kafka.clients import safe_producer
from streams.kafka.history import past_records, reader, records_between

FIRST_STRETCH = 500  # events
E = TypeVar("E", Fault, IncidentEvent, Notice)


async def ask(broker: Broker, command: Command, wait_s: float) -> Notice:
    async with reader(broker, "notices") as notices, safe_producer(broker) as producer:
        for partition, end in (await notices.end_offsets(notices.assignment())).items():
            notices.seek(partition, end)
        await producer.send_and_wait(broker.topic("commands"), msgspec.json.encode(command))
        try:
            async with asyncio.timeout(wait_s):
                while True:
                    notice = _decoded(await notices.getone(), Notice)
                    if notice.command_id == command.id:
                        return notice
        except TimeoutError:
            raise InputError(
                f"no worker answered in {wait_s:g} s; the command waits on its topic until one runs"
            ) from None


async def open_incidents(broker: Broker) -> list[IncidentEvent]:
    """The last word on each."""
    latest: dict[str, IncidentEvent] = {}
    seen, closings = set(), Closings()
    async for record in past_records(broker, "alarms"):
        event = _decoded(record, IncidentEvent)
        if event.id not in seen and closings.admit(event):  # a repeat may come after later changes
            seen.add(event.id)
            latest[event.incident] = event
            if event.change == "closed":
                del latest[event.incident]
    return list(latest.values())


async def site_of(broker: Broker, incident: str) -> str:
    if event := await _find_event(broker, IncidentEvent, "incident", incident):
        return event.site
    raise InputError(f"there is no incident {incident!r}; `emberwatch incidents` lists the open ones")


async def site_of_fault(broker: Broker, fault: str) -> str:
    if not (event := await _find_event(broker, Fault, "fault", fault)):
        raise InputError(f"there is no fault {fault!r}; give the field `fault` of its event")
    if event.site == EVERY_SITE:
        raise InputError(f"fault {fault} is one of the whole service: it has no nodes, and clears by itself")
    return event.site


async def _find_event(broker: Broker, kind: type[E], field: str, name: str) -> E | None:
    """Looks back from the newest event in ever longer stretches, and decodes only what mentions the name."""
    mention, stretch = msgspec.json.encode(name), FIRST_STRETCH
    async with reader(broker, TOPIC_OF[kind]) as events:
        starts = await events.beginning_offsets(events.assignment())
        ends = await events.end_offsets(events.assignment())
        while ends != starts:
            for partition, end in ends.items():
                ends[partition] = max(starts[partition], end - stretch)
                async for record in records_between(events, partition, ends[partition], end):
                    if mention in (record.value or b"") and getattr(event := _decoded(record, kind), field) == name:
                        return event
            stretch *= 4
    return None


def _decoded(record: ConsumerRecord, kind: type[E]) -> E:
    try:
        return msgspec.json.decode(record.value or b"", type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{record.topic} holds a message that is not Emberwatch's ({error})") from error
