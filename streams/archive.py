"""Keeps the readings around each incident for as long as the incident, since the beliefs topic forgets them."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from itertools import islice

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.errors import InputError
from schemas.events import IncidentEvent, event_id
from schemas.packing import deserialize, serialize
from schemas.traces import AFTER_S, BEFORE_S, Trace, merged, traces_in
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import client_options, safe_producer
from streams.kafka.history import Span, joined, past_records
from streams.kafka.topics import BELIEFS, INCIDENT_READINGS

log = logging.getLogger(__name__)

PAUSE_S = 60
_REST_PER_WORK = 3  # in a worker, whose alarms need many turns of the same event loop
_MOST_ROWS = 4000  # of one message
_MOST_NODES, _MOST_HELD = 1000, 20_000  # a flood of alarms must cost the worker neither its time nor its memory

Spans = dict[tuple[str, str], list[Span]]  # by site and room
Published = tuple[float, IncidentEvent]  # with its record's time


async def keep_incident_readings(broker: Broker) -> None:
    """Runs beside a worker until cancelled. Its troubles are its own: it tries again, and has a day to succeed."""
    while True:
        try:
            await _follow_alarms(broker)
        except Exception as error:
            log.warning("The readings behind incidents are not being kept: %r", error)
            await asyncio.sleep(PAUSE_S)


async def readings_behind(broker: Broker, events: Iterable[Published]) -> list[Trace]:
    """All that is left of the readings around some events, whether or not it has been copied yet."""
    spans = _spans(events)
    traces = [trace async for trace in _from_beliefs(broker, spans)]
    since_s = min((start_s for each in spans.values() for start_s, _ in each), default=time.time())
    traces += [trace async for trace in kept_readings(broker, spans, (since_s, float("inf")))]
    return list(merged(traces))


async def kept_readings(broker: Broker, rooms: Iterable[tuple[str, str]], written: Span) -> AsyncIterator[Trace]:
    """What was copied of some rooms, each given with its site, within a span of time."""
    keys = set(map(_key, rooms))
    async for record in past_records(broker, INCIDENT_READINGS, [written]):
        if record.key in keys:
            yield deserialize(record.value, Trace, "a record of the incidents' readings")


async def _follow_alarms(broker: Broker) -> None:
    options = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "fetch_max_wait_ms": 10_000}
    copied_s: dict[tuple[str, str], float] = {}  # until when; after a restart some is copied twice, which does no harm
    async with AIOKafkaConsumer(
        broker.topic("alarms"),
        **client_options(broker),
        **options,
        group_id=broker.group("archive"),
        max_poll_interval_ms=3_600_000,
    ) as alarms:
        while True:
            records = [await alarms.getone()]
            await asyncio.sleep(PAUSE_S)  # so that one reading of the beliefs serves many events
            records += [record for batch in (await alarms.getmany(max_records=5000)).values() for record in batch]
            await asyncio.sleep(min(records[-1].timestamp / 1000 - time.time(), 0) + AFTER_S)
            spans = _spans(_published(records))
            for room, each in spans.items():
                each[:] = [(max(start_s, copied_s.get(room, 0)), end_s) for start_s, end_s in each]
            await _write(broker, _from_beliefs(broker, spans, _REST_PER_WORK))
            copied_s = {room: each[-1][1] for room, each in spans.items()}
            with suppress(KafkaError):  # another worker has taken over, and copies it again
                await alarms.commit()


def _published(records: list[ConsumerRecord]) -> Iterable[Published]:
    for record in records:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield record.timestamp / 1000, msgspec.json.decode(record.value or b"", type=IncidentEvent)


def _spans(events: Iterable[Published]) -> Spans:
    """Only readings open a span. An alarm that stands for weeks on a dirty head must not fill the topic."""
    spans = defaultdict(list)
    for time_s, event in events:
        if event.change != "reminded" and not event.by and not event.test:
            spans[event.site, event.room].append((time_s - BEFORE_S, time_s + AFTER_S))
    return {room: joined(each) for room, each in spans.items()}


async def _from_beliefs(broker: Broker, spans: Spans, rest_per_work: float = 0) -> AsyncIterator[Trace]:
    traces: list[Trace] = []
    rooms_of: dict[str, list[tuple[str, Span]]] = defaultdict(list)
    for (site, room), each in spans.items():
        rooms_of[site] += [(room, span) for span in each]
    async for record in past_records(broker, BELIEFS, [span for each in spans.values() for span in each]):
        began_s = time.thread_time()
        with suppress(InputError):
            for beliefs in deserialize(record.value or b"", BeliefBundle).frames:
                rooms = {
                    room
                    for room, (start_s, end_s) in rooms_of[beliefs.site]
                    if start_s <= record.timestamp / 1000 <= end_s
                }
                traces += islice(traces_in(beliefs, rooms), _MOST_NODES) if rooms else ()
        await asyncio.sleep(rest_per_work * (time.thread_time() - began_s))
        if len(traces) > _MOST_HELD:
            for trace in merged(traces):
                yield trace
            traces = []
    for trace in merged(traces):
        yield trace


async def _write(broker: Broker, traces: AsyncIterator[Trace]) -> None:
    async with safe_producer(broker, compression_type="zstd") as producer:
        sent = []
        async for trace in traces:
            for start in range(0, len(trace.time_s), _MOST_ROWS):
                part = serialize(trace.take(slice(start, start + _MOST_ROWS)))
                sent.append(await producer.send(broker.topic(INCIDENT_READINGS), part, _key((trace.site, trace.room))))
            await asyncio.sleep(0)
        await asyncio.gather(*sent)


def _key(room: tuple[str, str]) -> bytes:
    return event_id(*room).encode()
