"""A batch of one topic's messages, as readings, requests and refusals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import msgspec
import numpy as np

from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.frames import Readings, Request, RequestBody
from schemas.messages.batch import coded, instants, read_batch
from schemas.messages.documents import parse
from schemas.messages.mapping import Headers, Mapper, mappers_of, read_message
from schemas.messages.reading import Reading
from schemas.messages.requests import read_command, read_factors
from schemas.messages.wall_clocks import WallClocks
from schemas.packing import Array

BLOCK_BYTES = 200_000  # of messages at a time, so that their objects stay in the processor's cache


class Decoded(msgspec.Struct):
    """A message may give readings and a refusal too, when only a part of it could be used."""

    readings: dict[str, tuple[Readings, Array]] = {}  # by site, with each row's place among the payloads
    requests: list[tuple[int, Request]] = []
    refused: list[tuple[int, str]] = []


class Decoder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._most_bytes = config.limits.message_bytes
        self._clocks = WallClocks()
        self._request_readers: dict[str, Callable[[Any], Sequence[RequestBody]]] = {
            config.broker.topic("commands"): read_command,
            config.broker.topic("site-factors"): read_factors,
        }
        self.mappers: dict[str, list[Mapper]] = {}
        for mapping in config.mappings:
            if mapping.topic:
                self.mappers.setdefault(mapping.topic, []).extend(mappers_of(mapping))
        readings = config.broker.topic("readings")
        self._plain_topic = None if readings in self.mappers else readings
        self.mappers.setdefault(readings, []).append(Mapper(Mapping(), plain=True))
        self.topics = list(dict.fromkeys([readings, *self._request_readers, *self.mappers]))

    def needs_headers(self, topic: str) -> bool:
        return any(mapper.mapping.headers for mapper in self.mappers.get(topic, ()))

    def decode(
        self, topic: str, payloads: Sequence[bytes | None], arrival_s: Array, headers: Sequence[Headers] | None = None
    ) -> Decoded:
        if topic in self._request_readers:
            return self._requests(self._request_readers[topic], payloads, arrival_s)
        refused = []

        def read_slowly(start: int, place: int) -> list[Reading]:
            place += start
            try:
                document = parse(payloads[place], self._most_bytes)
            except InputError as error:
                refused.append((place, str(error)))
                return []
            outcome = read_message(document, self.mappers[topic], headers[place] if headers else None)
            if outcome.complaints:
                refused.append((place, outcome.reason))
            return outcome.readings

        code_of: dict[tuple[str, str, str, str], int] = defaultdict(count().__next__)
        arrival_s, blocks = np.asarray(arrival_s, np.float64), []
        step = 1 + BLOCK_BYTES * len(payloads) // (1 + sum(map(len, filter(None, payloads))))
        for start in range(0, len(payloads), step):
            block, plain = payloads[start : start + step], topic == self._plain_topic
            batch = read_batch(block, partial(read_slowly, start), self._most_bytes, plain)
            rows, place = batch.rows, batch.place + start
            code = np.array([code_of[row.site, row.node, row.room, row.gateway] for row in rows], np.int32)
            stamp_s = instants([row.time for row in rows], rows, arrival_s[place], self._config, self._clocks)
            sequence = np.array([row.sequence for row in rows], np.int64)
            blocks.append((place, code, stamp_s, arrival_s[place], sequence, batch.values))
        by_site = _by_site(list(code_of), *map(np.concatenate, zip(*blocks, strict=True))) if code_of else {}
        return Decoded(by_site, [], sorted(refused))

    def _requests(
        self, read: Callable[[Any], Sequence[RequestBody]], payloads: Sequence[bytes | None], arrival_s: Array
    ) -> Decoded:
        decoded = Decoded()
        for place, payload in enumerate(payloads):
            try:
                bodies = read(parse(payload, self._most_bytes))
                decoded.requests += [(place, Request(float(arrival_s[place]), body)) for body in bodies]
            except InputError as error:
                decoded.refused.append((place, str(error)))
        return decoded


def _by_site(
    keys: list[tuple[str, str, str, str]], place: Array, code: Array, *columns: Array
) -> dict[str, tuple[Readings, Array]]:
    """`code` is each row's place in `keys`, each of which is a site and a sender."""
    sites, site = coded([key[0] for key in keys], len(keys))
    senders, sender, by_site = [key[1:] for key in keys], np.empty(len(keys), np.int32), {}
    for name, own, rows in zip(sites, _groups(site), _groups(site[code]), strict=True):
        sender[own] = np.arange(len(own))
        parts = (column.take(rows, axis=0) for column in columns)
        by_site[name] = Readings([senders[at] for at in own.tolist()], sender[code[rows]], *parts), place[rows]
    return by_site


def _groups(group: Array) -> list[Array]:
    """The places of the zeros, of the ones, and so on."""
    order, ends = group.argsort(kind="stable"), np.bincount(group).cumsum().tolist()
    return [order[part] for part in map(slice, [0, *ends], ends)]
