"""A batch of one topic's messages, as readings, requests and refusals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import msgspec
import numpy as np

from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.flags import Flags
from schemas.frames import Readings, Request, RequestBody
from schemas.messages.batch import Batch, Names, coded, groups
from schemas.messages.documents import parse
from schemas.messages.mapping import Headers, Mapper, mappers_of
from schemas.messages.message_reader import MessageReader, leave_plain_readings
from schemas.messages.requests import read_command, read_factors
from schemas.messages.wall_clocks import WallClocks
from schemas.packing import Array

BLOCK_BYTES = 300_000  # of messages at a time, so that their objects stay in the processor's cache


class Decoded(msgspec.Struct):
    """A message may give readings and a refusal too, when only a part of it could be used."""

    readings: dict[str, tuple[Readings, Array]] = {}  # by site, with each row's place among the payloads
    requests: list[tuple[int, Request]] = []
    refused: list[tuple[int, str]] = []


class Decoder:
    """Reads the input topics: plain readings, each mapping's topic, commands and factors."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._most_bytes = config.limits.message_bytes
        self._clocks = WallClocks()
        self._request_readers: dict[str, Callable[[Any], Sequence[RequestBody]]] = {
            config.broker.topic("commands"): read_command,
            config.broker.topic("site-factors"): read_factors,
        }
        mappers: dict[str, list[Mapper]] = {}
        for mapping in config.mappings:
            if mapping.topic:
                mappers.setdefault(mapping.topic, []).extend(mappers_of(mapping))
        readings = config.broker.topic("readings")
        mappers.setdefault(readings, []).append(Mapper(Mapping()))
        self.readers = {
            topic: MessageReader(own, self._most_bytes, plain=topic == readings and leave_plain_readings(own[:-1]))
            for topic, own in mappers.items()
        }
        self.topics = list(dict.fromkeys([readings, *self._request_readers, *self.readers]))

    def needs_headers(self, topic: str) -> bool:
        return topic in self.readers and any(mapper.mapping.headers for mapper in self.readers[topic].mappers)

    def decode(
        self, topic: str, payloads: Sequence[bytes | None], arrival_s: Array, headers: Sequence[Headers] | None = None
    ) -> Decoded:
        if topic in self._request_readers:
            return self._requests(self._request_readers[topic], payloads, arrival_s)
        sorter, refused = SiteSorter(self._config, self._clocks), []
        arrival_s = np.asarray(arrival_s, np.float64)
        step = 1 + BLOCK_BYTES * len(payloads) // (1 + sum(map(len, filter(None, payloads))))
        for start in range(0, len(payloads), step):
            block = slice(start, start + step)
            batch, reasons = self.readers[topic].read(payloads[block], headers and headers[block])
            batch.place = batch.place + start
            sorter.add(batch, arrival_s[batch.place])
            refused += [(start + place, reason) for place, reason in reasons.items()]
        return Decoded(sorter.by_site(), [], sorted(refused))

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


class SiteSorter:
    """Collects batches, and parts their rows by site."""

    def __init__(self, config: Config, clocks: WallClocks) -> None:
        self._config, self._clocks = config, clocks
        self._code_of: dict[Names, int] = defaultdict(count().__next__)
        self._columns: list[tuple[Array, ...]] = []
        self._flags: list[Flags | None] = []

    def add(self, batch: Batch, arrival_s: Array) -> None:
        batch.names = self._config.with_sites(batch.names)
        code = np.fromiter(map(self._code_of.__getitem__, batch.names), np.int32, len(batch))
        stamp_s = batch.instants(batch.time, arrival_s, self._config, self._clocks)
        self._columns.append((batch.place, code, stamp_s, arrival_s, batch.sequence, batch.values))
        self._flags.append(batch.flags)

    def by_site(self) -> dict[str, tuple[Readings, Array]]:
        """Each site's readings, with each row's place."""
        if not (keys := list(self._code_of)):
            return {}
        place, code, *columns = map(np.concatenate, zip(*self._columns, strict=True))
        flags = Flags.concatenate(self._flags, [len(block[0]) for block in self._columns])
        sites, site = coded([key[0] for key in keys], len(keys))
        senders, sender, by_site = [key[1:] for key in keys], np.empty(len(keys), np.int32), {}
        for name, own, rows in zip(sites, groups(site), groups(site[code]), strict=True):
            sender[own] = np.arange(len(own))
            stamp_s, arrival_s, sequence, values = (column.take(rows, axis=0) for column in columns)
            named, own_flags = [senders[at] for at in own.tolist()], flags and flags.take(rows)
            readings = Readings(named, sender[code[rows]], stamp_s, arrival_s, sequence, values, own_flags)
            by_site[name] = readings, place[rows]
        return by_site
