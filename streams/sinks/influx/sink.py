"""From the topics to the writer."""

import asyncio
import os
from contextlib import aclosing
from functools import partial
from typing import NoReturn

import msgspec
from aiokafka import ConsumerRecord

from schemas.config.outputs import Influx
from schemas.config.sites import Site
from schemas.events import TOPIC_OF, Fault, IncidentEvent
from schemas.frames import Beliefs
from schemas.packing import deserialize
from schemas.risk import RiskGrade
from streams.kafka.bundles import BeliefBundle
from streams.kafka.topics import BELIEFS
from streams.sinks.consumer import Destination
from streams.sinks.influx.lines import event_line, reading_lines
from streams.sinks.influx.writer import BATCH_LINES, Writer
from streams.sinks.offsets import OffsetTracker

LINGER_S = 0.25
_EVENTS = msgspec.json.Decoder(IncidentEvent | Fault | RiskGrade)


def influx_destination(settings: Influx, sites: dict[str, Site]) -> Destination:
    topics = [BELIEFS, *(TOPIC_OF[kind] for kind in (IncidentEvent, Fault, RiskGrade))]
    token = os.environ.get(settings.token_env, "").strip()
    return Destination("influx", topics, partial(_deliver, settings, token, sites))


async def _deliver(settings: Influx, token: str, sites: dict[str, Site], offsets: OffsetTracker) -> NoReturn:
    async with aclosing(Writer(settings, token, offsets)) as writer:
        while True:
            _, records = await offsets.read()
            lines = _lines(records, sites, offsets)
            await writer.write(lines)
            for record in records:
                offsets.finish(record)
            if len(lines) < BATCH_LINES and len(records) < 100:  # caught up: let a batch gather
                await asyncio.sleep(LINGER_S)


def _lines(records: list[ConsumerRecord], sites: dict[str, Site], offsets: OffsetTracker) -> list[str]:
    lines: list[str] = []
    frames: list[Beliefs] = []
    for record in records:
        try:
            if record.topic.endswith(BELIEFS):
                frames += deserialize(record.value or b"", BeliefBundle, "the message").frames
            else:
                lines.append(event_line(_EVENTS.decode(record.value or b"")))
        except ValueError as error:
            offsets.count_unreadable(record, error)
    return lines + reading_lines(frames, sites)
