"""Putting a file's readings, commands and factors on the input topics."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import BatchBuilder
from msgspec.structs import replace

from schemas.commands import Command, Maintain, StartWalkTest
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import instant
from schemas.frames import Frame, Readings
from schemas.messages.encoding import as_messages
from schemas.risk import SiteFactors
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics

PATIENCE_S = 60
ROWS_AT_ONCE = 5000
APART_S = 0.002  # only append times order two topics, so a request gets a millisecond to itself


@dataclass
class Sent:
    readings: int = 0
    requests: int = 0


class _Step(NamedTuple):
    arrival_s: float
    site: str
    content: Readings | Command | SiteFactors


async def send_frames(
    config: Config, windows: Iterable[list[Frame]], live: bool, report: Callable[[Sent], None]
) -> Sent:
    """Keyed by site, which keeps their order. Live, they go at their own pace, with their times moved to now."""
    await ensure_topics(config)
    producer, topic, sent = safe_producer(config.broker, max_batch_size=1 << 18), config.broker.topic, Sent()
    shift_s = 0.0
    try:
        await producer.start()
        for arrival_s, site, content in chain.from_iterable(map(_in_time if live else _at_once, windows)):
            if live:
                shift_s = shift_s or time.time() - arrival_s
                await asyncio.sleep(arrival_s + shift_s - time.time())
            if isinstance(content, Readings):
                messages = as_messages(site, replace(content, stamp_s=content.stamp_s + shift_s))
                await _write(producer, topic("readings"), site, messages)
                sent.readings += len(content)
            else:
                if live and isinstance(content, Maintain | StartWalkTest):
                    content = replace(content, until=instant(content.until.timestamp() + shift_s))
                name = "site-factors" if isinstance(content, SiteFactors) else "commands"
                await asyncio.sleep(APART_S)
                await _write(producer, topic(name), site, [msgspec.json.encode(content)])
                await asyncio.sleep(APART_S)
                sent.requests += 1
            report(sent)
    except (KafkaError, TimeoutError) as error:
        raise InputError(f"Kafka stopped taking messages after {sent.readings:,} readings ({error!r})") from error
    finally:
        with suppress(TimeoutError):
            await asyncio.wait_for(producer.stop(), 2)
    return sent


async def _write(producer: AIOKafkaProducer, topic: str, site: str, messages: list[bytes]) -> None:
    async with asyncio.timeout(PATIENCE_S):
        key = site.encode()
        partition = (await producer.send_and_wait(topic, messages[0], key)).partition  # hashing each key is slow
        batches = _batches(producer, key, messages[1:])
        await asyncio.gather(*[await producer.send_batch(batch, topic, partition=partition) for batch in batches])


def _batches(producer: AIOKafkaProducer, key: bytes, messages: list[bytes]) -> Iterator[BatchBuilder]:
    """One receipt for each batch costs a fraction of one for each message."""
    batch = producer.create_batch()
    for message in messages:
        while batch.append(key=key, value=message, timestamp=None) is None:
            yield batch
            batch = producer.create_batch()
    if messages:
        yield batch


def _at_once(window: list[Frame]) -> Iterator[_Step]:
    for frame in window:
        yield from _steps(frame, list(range(0, len(frame.readings), ROWS_AT_ONCE)))


def _in_time(window: list[Frame]) -> Iterable[_Step]:
    """A window holds one site's frames after another's."""
    steps: list[_Step] = []
    for frame in window:
        steps += _steps(frame, np.flatnonzero(np.diff(frame.readings.arrival_s, prepend=-np.inf)).tolist())
    return sorted(steps, key=attrgetter("arrival_s"))


def _steps(frame: Frame, starts: list[int]) -> Iterator[_Step]:
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        yield _Step(float(frame.readings.arrival_s[start]), frame.site, frame.readings.take(slice(start, stop)))
    for request in frame.requests:
        yield _Step(request.arrival_s, frame.site, request.body)
