"""What `emberwatch check --sample` says of a message or a file of readings."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from schemas.channels import DESCRIBED
from schemas.config.section import suggestion
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject, instant
from schemas.frames import Readings, Request
from schemas.messages.decoder import Decoded, Decoder
from schemas.messages.documents import parse
from schemas.messages.encoding import as_messages
from schemas.messages.mapping import Headers, Mapper
from schemas.messages.message_reader import MessageReader
from schemas.messages.mqtt import MqttReader, Received
from schemas.messages.topics import Router
from schemas.names import quoted

_SHOWN = 5

Seen = set[tuple[str, str, str]]  # each (site, room, node) that the samples name


class Review:
    """What would become a fault if the service were sent these readings."""

    def __init__(self, seen: Seen) -> None:
        self._seen = seen
        self._flaws: dict[tuple[str, str], str] = {}
        self._shows_fire: dict[str, bool] = {}  # by node

    def add(self, site: str, readings: Readings) -> None:
        self._seen.update((site, room, node) for node, room, _ in readings.senders)
        nodes = [node for node, _, _ in readings.senders]
        for channel, described in enumerate(DESCRIBED):
            values, (least, most) = readings.values[:, channel], described.possible
            for row in np.flatnonzero((values < least) | (values > most))[:1].tolist():
                value = f"{values[row]:g}" if np.isfinite(values[row]) else "something that is no number"
                flaw = f"{described.name} cannot be {value}, as node {nodes[readings.sender[row]]!r} says"
                self._flaws.setdefault(("value", described.name), f"{flaw}; check its unit, scale and sign")
        for flag in chain.from_iterable(readings.flags.sets if readings.flags else ()):
            if flag.kind == "misnamed":
                advice = f"if it is {flag.value}, rename or map it, or else list it under the mapping's ignore"
                self._flaws["key", flag.key] = f"{flag.key!r} is not read; {advice}"
        shows = ~np.isnan(readings.values[:, [channel.shows_fire for channel in DESCRIBED]]).all(axis=1)
        showing = {nodes[sender] for sender in np.unique(readings.sender[shows]).tolist()}
        self._shows_fire = dict.fromkeys(nodes, False) | self._shows_fire | dict.fromkeys(showing, True)

    def conclude(self, path: Path) -> None:
        flaws = list(self._flaws.values())[:_SHOWN]
        if blind := [node for node, shows in self._shows_fire.items() if not shows]:
            flaws.append(f"no channel that can show fire comes from {quoted(blind, _SHOWN)}")
        if flaws:
            raise InputError(f"{path}: {'; and '.join(flaws)}")


def describe_message(path: Path, config: Config, topic: str | None, headers: Headers, seen: Seen) -> Iterator[str]:
    """Raises InputError at the end if the service would reject any of the message, get nothing, or find a fault."""
    from schemas.files.blocks import read_blocks

    decoder, payload = Decoder(config), b"".join(block.content for block in read_blocks(path))
    brokers = [each for each in config.mqtt if topic and Router(each.patterns).route(topic).use == "reading"]
    if topic and brokers:
        yield from _describe_mqtt(path, MqttReader(brokers[0], config), Received(topic, payload.strip()), seen)
        return
    if topic and topic not in decoder.topics:
        if config.broker.topic(topic) not in decoder.topics:
            hint = suggestion(topic, decoder.topics) or f"; it reads {', '.join(decoder.topics)}"
            raise InputError(f"the service does not read the topic {topic!r}{hint}")
        topic = config.broker.topic(topic)
    # A sample is most likely meant for a mapping, so on a tie those come first.
    topics = [topic] if topic else sorted(decoder.topics, key=lambda name: name.startswith(config.broker.topic("")))
    results = {name: decoder.decode(name, [payload], np.array([time.time()]), [headers]) for name in topics}
    topic = max(results, key=lambda name: _merit(results[name]))
    decoded, review = results[topic], Review(seen)
    yield f"{path} on {topic} becomes:"
    for site, (readings, _) in decoded.readings.items():
        review.add(site, readings)
        yield from _readings(site, readings)
    yield from (_request(request) for _, request in decoded.requests)
    if decoded.readings:
        parts = _parts(decoder.readers[topic], payload, headers)
        if unread := dict.fromkeys(key for mapper, message in parts for key in mapper.unread(message)):
            yield f"  Not read: {quoted(unread)}"
        if unfound := dict.fromkeys(path for mapper, message in parts for path in mapper.unfound(message)):
            yield f"  Not in this message: {quoted(unfound)}"
    if not (decoded.readings or decoded.requests):
        hint = ". For an MQTT message, give its topic with --topic" * bool(config.mqtt)
        raise InputError(_why_nothing(path, decoder, {topic: decoded} | results, payload, headers) + hint)
    for _, reason in decoded.refused:
        raise InputError(f"{path} goes to the rejects topic: {reason}")
    review.conclude(path)


def describe_file(path: Path, config: Config, seen: Seen) -> Iterator[str]:
    from schemas.files.readings import read_frames

    yield f"{path} becomes:"
    rows, rejects, review = 0, 0, Review(seen)
    for part in read_frames([path], config):
        if isinstance(part, Reject):
            if (rejects := rejects + 1) <= _SHOWN:
                yield f"  Rejected, {part.source}: {part.reason}"
            continue
        if rows < _SHOWN:
            yield from _readings(part.site, part.readings.take(slice(_SHOWN - rows)))
            yield from map(_request, part.requests)
        review.add(part.site, part.readings)
        rows += len(part.readings)
    yield f"  Readings in all: {rows:,}"
    if rejects:
        raise InputError(f"parts of {path} are rejected: {rejects:,} in all")
    review.conclude(path)


def _describe_mqtt(path: Path, reader: MqttReader, message: Received, seen: Seen) -> Iterator[str]:
    read, review = reader.read([message], time.time()), Review(seen)
    yield f"{path} on {message.topic} becomes:"
    for site, readings in read.readings.items():
        review.add(site, readings)
        yield from _readings(site, readings)
    for reason in read.refused.values():
        raise InputError(f"{path} goes to the rejects topic: {reason}")
    if not read.readings:
        raise InputError(f"{path} is passed over: it has no known channel, or its broker's `only` leaves it out")
    review.conclude(path)


def _parts(reader: MessageReader, payload: bytes, headers: Headers) -> list[tuple[Mapper, Any]]:
    """Each part of a message, with the mapper that takes it."""
    items, _ = reader.items([parse(payload, len(payload))])
    return [(mapper, items[at]) for mapper, own in reader.assigned(items, [headers] * len(items)) for at in own]


def _why_nothing(path: Path, decoder: Decoder, results: dict[str, Decoded], payload: bytes, headers: Headers) -> str:
    """A mapping that finds the message's node was most likely meant for it, so its reason is the real one."""
    refusals = [reason for decoded in results.values() for _, reason in decoded.refused]
    readers = [decoder.readers[topic] for topic in results if topic in decoder.readers]
    told = [why for topic in results if topic in decoder.readers for _, why in results[topic].refused]
    if telling := [reason for reason in told if "there is no node" not in reason]:
        return f"{path} goes to the rejects topic: {telling[0]}"
    for reader in readers:
        item = reader.items([parse(payload, len(payload))])[0][0]
        for mapper in reversed(reader.mappers):
            if (mapper.knows([item])[0] or not refusals) and (why := next(mapper.why_passed_over(item, headers), None)):
                return f"{path} is passed over by its mapping, because {why}"
    return f"{path} goes to the rejects topic: {(told + refusals)[0]}" if refusals else f"{path} holds nothing"


def _merit(decoded: Decoded) -> tuple[int, int, bool]:
    values = sum(np.isfinite(readings.values).sum() for readings, _ in decoded.readings.values())
    return values + len(decoded.requests), len(decoded.readings), not decoded.refused


def _readings(site: str, readings: Readings) -> Iterator[str]:
    for message in as_messages(site, readings):
        reading = msgspec.json.decode(message)
        with suppress(KeyError, ValueError, OverflowError):
            reading["time"] = instant(reading["time"])
        yield "  " + _json(reading)


def _request(request: Request) -> str:
    return "  " + _json(request.body)


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
