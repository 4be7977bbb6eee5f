"""What `emberwatch check --sample` says of a message or a file of readings."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from schemas.config.section import suggestion
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject, instant
from schemas.frames import Readings, Request
from schemas.messages.decoder import Decoded, Decoder
from schemas.messages.documents import parse
from schemas.messages.encoding import as_messages
from schemas.messages.mapping import Headers, read_message
from schemas.names import quoted

_SHOWN = 5

Seen = set[tuple[str, str, str]]  # each (site, room, node) that the samples name


def describe_message(path: Path, config: Config, topic: str | None, headers: Headers, seen: Seen) -> Iterator[str]:
    """Raises InputError at the end if the service would reject any of the message, or get nothing from it."""
    decoder, payload = Decoder(config), path.read_bytes()
    if topic and topic not in decoder.topics:
        if config.broker.topic(topic) not in decoder.topics:
            hint = suggestion(topic, decoder.topics) or f"; it reads {', '.join(decoder.topics)}"
            raise InputError(f"the service does not read the topic {topic!r}{hint}")
        topic = config.broker.topic(topic)
    # A sample is most likely meant for a mapping, so on a tie those come first.
    topics = [topic] if topic else sorted(decoder.topics, key=lambda name: name.startswith(config.broker.topic("")))
    results = {name: decoder.decode(name, [payload], np.array([time.time()]), [headers]) for name in topics}
    topic = max(results, key=lambda name: _merit(results[name]))
    decoded = results[topic]
    yield f"{path} on {topic} becomes:"
    for site, (readings, _) in decoded.readings.items():
        seen.update((site, room, node) for node, room, _ in readings.senders)
        yield from _readings(site, readings)
    yield from (_request(request) for _, request in decoded.requests)
    if decoded.readings:
        parts = read_message(parse(payload, len(payload)), decoder.mappers[topic], headers).read
        if unread := dict.fromkeys(key for mapper, message in parts for key in mapper.unread(message)):
            yield f"  Not read: {quoted(unread)}"
        if unfound := dict.fromkeys(path for mapper, message in parts for path in mapper.unfound(message)):
            yield f"  Not in this message: {quoted(unfound)}"
    for _, reason in decoded.refused:
        raise InputError(f"{path} goes to the rejects topic: {reason}")
    if not (decoded.readings or decoded.requests):
        raise InputError(f"{path} is passed over: by its mapping's headers, only or payload, it is not a reading")


def describe_file(path: Path, config: Config, seen: Seen) -> Iterator[str]:
    from schemas.files.readings import read_frames

    yield f"{path} becomes:"
    rows, rejects = 0, 0
    for part in read_frames([path], config):
        if isinstance(part, Reject):
            if (rejects := rejects + 1) <= _SHOWN:
                yield f"  Rejected, {part.source}: {part.reason}"
            continue
        if rows < _SHOWN:
            yield from _readings(part.site, part.readings.take(slice(_SHOWN - rows)))
            yield from map(_request, part.requests)
        seen.update((part.site, room, node) for node, room, _ in part.readings.senders)
        rows += len(part.readings)
    yield f"  Readings in all: {rows:,}"
    if rejects:
        raise InputError(f"parts of {path} are rejected: {rejects:,} in all")


def _merit(decoded: Decoded) -> tuple[int, bool, bool]:
    values = sum(np.isfinite(readings.values).sum() for readings, _ in decoded.readings.values())
    found_node = not any("there is no node" in reason or "cannot be read" in reason for _, reason in decoded.refused)
    return values + len(decoded.requests), not decoded.refused, found_node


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
