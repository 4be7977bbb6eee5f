"""A batch of one topic's messages, as readings, requests and refusals."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.frames import Readings, Request
from schemas.messages.batch import Batch, coded, instants, read_batch
from schemas.messages.documents import parse
from schemas.messages.mapping import Headers, Mapper, read_message
from schemas.messages.reading import Reading
from schemas.messages.requests import Body, read_command, read_factors
from schemas.messages.stamps import WallClocks
from schemas.packing import Array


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
        self._request_readers: dict[str, Callable[[Any], Sequence[Body]]] = {
            config.broker.topic("commands"): read_command,
            config.broker.topic("site-factors"): read_factors,
        }
        self.mappers: dict[str, list[Mapper]] = {}
        for mapping in config.mappings:
            if mapping.topic:
                self.mappers.setdefault(mapping.topic, []).append(Mapper(mapping))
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

        def read_slowly(place: int) -> list[Reading]:
            try:
                document = parse(payloads[place], self._most_bytes)
            except InputError as error:
                refused.append((place, str(error)))
                return []
            outcome = read_message(document, self.mappers[topic], headers[place] if headers else None)
            if outcome.complaints:
                refused.append((place, outcome.reason))
            return outcome.readings

        batch = read_batch(payloads, read_slowly, self._most_bytes, plain=topic == self._plain_topic)
        return Decoded(self._by_site(batch, arrival_s) if batch.rows else {}, [], sorted(refused))

    def _requests(
        self, read: Callable[[Any], Sequence[Body]], payloads: Sequence[bytes | None], arrival_s: Array
    ) -> Decoded:
        decoded = Decoded()
        for place, payload in enumerate(payloads):
            try:
                bodies = read(parse(payload, self._most_bytes))
                decoded.requests += [(place, Request(float(arrival_s[place]), body)) for body in bodies]
            except InputError as error:
                decoded.refused.append((place, str(error)))
        return decoded

    def _by_site(self, batch: Batch, arrival_s: Array) -> dict[str, tuple[Readings, Array]]:
        rows, place, values = batch.rows, batch.place, batch.values
        sites, site = coded([row.site for row in rows], len(rows))
        ends = [len(rows)]
        if len(sites) > 1:
            order, ends = site.argsort(kind="stable"), np.bincount(site).cumsum().tolist()
            rows, place, values = [rows[row] for row in order.tolist()], place[order], values.take(order, axis=0)
        arrival_s = np.asarray(arrival_s, np.float64)[place]
        stamp_s = instants([row.time for row in rows], rows, arrival_s, self._config, self._clocks)
        sequence = np.array([row.sequence for row in rows], np.int64)
        names = [(row.node, row.room, row.gateway) for row in rows]
        by_site = {}
        for name, part in zip(sites, map(slice, [0, *ends], ends), strict=True):
            senders, sender = coded(names[part], part.stop - part.start)
            readings = Readings(senders, sender, stamp_s[part], arrival_s[part], sequence[part], values[part])
            by_site[name] = readings, place[part]
        return by_site
