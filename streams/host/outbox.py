"""Writing to Kafka. Faust only logs a failed write, so every one is awaited here."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from itertools import count
from typing import Any

import faust
import msgspec
from aiokafka.errors import KafkaError
from faust.exceptions import ProducerSendError
from msgspec.structs import replace

from schemas.config.broker import Broker
from schemas.errors import InputError
from schemas.events import TOPIC_OF, Event, Fault, IncidentEvent
from schemas.frames import Beliefs
from schemas.packing import Versioned, serialize
from streams.host.pieces import cut
from streams.host.reader import Place
from streams.host.slicing import halve_rows
from streams.kafka.bundles import BeliefBundle
from streams.kafka.topics import BELIEFS, MAX_MESSAGE_BYTES

Message = tuple[str, int | None, bytes | None, bytes]  # topic, partition, key, value


class Outbox:
    def __init__(self, app: faust.App, broker: Broker, writer: str) -> None:
        self._producer, self._broker, self._writer, self._numbers = app.producer, broker, writer, count()

    def name(self) -> str:
        """For a record in pieces: one that no writer has used before."""
        return f"{self._writer}-{next(self._numbers)}"

    def internal(self, place: Place, record: Versioned) -> Iterator[Message]:
        return ((*place, key, piece) for key, piece in cut(self.name(), serialize(record)))

    def events(self, events: Iterable[Event]) -> Iterator[Message]:
        for event in events:
            site: str | None = getattr(event, "site", None)
            yield self._broker.topic(TOPIC_OF[type(event)]), None, site.encode() if site else None, fitted(event)

    def beliefs(self, partition: int, frames: list[Beliefs]) -> Iterator[Message]:
        return ((self._broker.topic(BELIEFS), partition, None, sealed) for sealed in bundled(frames))

    async def write(self, messages: Iterable[Message]) -> list[Any]:
        """Kafka's receipts, once it has acknowledged them all."""
        sent: list[tuple[str, Any]] = []
        for topic, partition, key, value in messages:
            sending = self._producer.send(topic, key, value, partition, None, None)
            sent.append((topic, await acknowledged(topic, sending)))
            if len(value) > MAX_MESSAGE_BYTES // 2:
                await asyncio.sleep(0)  # let it leave while the next is packed
        return [await acknowledged(topic, receipt) for topic, receipt in sent]


async def acknowledged(topic: str, write: Awaitable[Any]) -> Any:
    try:
        return await write
    except (KafkaError, ProducerSendError) as error:
        raise InputError(f"Kafka refuses a write to {topic} ({error!r}); nothing is lost if it is put right") from error


def fitted(event: Event) -> bytes:
    """An event as JSON. One that names too many nodes for a message names as many as fit."""
    encoded = msgspec.json.encode(event)
    if len(encoded) <= MAX_MESSAGE_BYTES or not isinstance(event, Fault | IncidentEvent) or not event.nodes:
        return encoded
    if isinstance(event, Fault):
        event = replace(event, rooms=event.rooms[: len(event.rooms) // 2])
    return fitted(replace(event, nodes=event.nodes[: len(event.nodes) // 2]))


def bundled(frames: list[Beliefs]) -> Iterator[bytes]:
    """Belief bundles that each fit a message."""
    # The arrays alone tell that most large ones cannot fit, which saves packing them in vain.
    if sum(frame.values.nbytes for frame in frames) <= MAX_MESSAGE_BYTES // 2:
        sealed = serialize(BeliefBundle(frames))
        if len(sealed) <= MAX_MESSAGE_BYTES:
            yield sealed
            return
    if len(frames) == 1:
        frames = halve_rows(frames[0])
    yield from bundled(frames[: len(frames) // 2])
    yield from bundled(frames[len(frames) // 2 :])
