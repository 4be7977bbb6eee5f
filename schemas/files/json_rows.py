"""JSON Lines as readings and requests. A line is read as the same message on a topic would be."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import nan
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject
from schemas.files.blocks import BLOCK_SIZE, Block
from schemas.files.columns import named_for
from schemas.files.rows import NO_REQUEST, ROW, Catalogue, Timeline, new_rows, node_of
from schemas.frames import RequestBody
from schemas.messages.batch import instants, read_batch
from schemas.messages.documents import parse
from schemas.messages.mapping import Mapper, Outcome, mappers_of, read_message
from schemas.messages.reading import Reading
from schemas.messages.requests import read_command, read_factors
from schemas.messages.wall_clocks import RepeatedHourError
from schemas.packing import Array

_BATCH_LINES = 4096  # few enough for their objects to stay in the processor's cache


class _RequestRow(Reading, gc=False):
    """Carries a request through the same timing and ordering as the readings around it."""

    request: int = NO_REQUEST


class JsonReader:
    def __init__(self, timeline: Timeline, config: Config, catalogue: Catalogue) -> None:
        self._timeline, self._config, self._catalogue = timeline, config, catalogue
        self._mappers: list[Mapper] = []

    def read(self, blocks: Iterable[Block]) -> Iterator[Array | Reject]:
        for block in blocks:
            if not self._mappers:
                self._choose_mappers(has_nodes=b'"node"' in block.content)
            payloads, lines = self._messages(block)
            records = bytearray()
            for start in range(0, len(payloads), _BATCH_LINES):
                batch = slice(start, start + _BATCH_LINES)
                rows, rejects = self._rows(payloads[batch], lines[batch])
                records += rows.tobytes()
                yield from rejects
            yield np.frombuffer(records, ROW)

    def _choose_mappers(self, has_nodes: bool) -> None:
        path = self._timeline.path
        mappings = [mapping for mapping in self._config.mappings if named_for(path, mapping)] or [
            mapping for mapping in self._config.mappings if mapping.files is None
        ]
        node = None if has_nodes else node_of(path)
        for mapping in mappings:
            nameless = not mapping.topic and not mapping.preset and mapping.paths.node is None
            self._mappers += mappers_of(replace(mapping, node=mapping.node or node) if nameless else mapping)
        # A mapping that may claim a plain reading has to see every line.
        self._all_plain = not any(mapper.knows({"node": "any"}) for mapper in self._mappers)
        self._mappers.append(Mapper(Mapping(node=node), plain=True))

    def _messages(self, block: Block) -> tuple[list[bytes], Array]:
        """The block's lines. A small file may also be one JSON document, laid out in any way."""
        lines = block.content.split(b"\n")[:-1]
        if block.first_line == 1:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                return _items(block.content)
            if lines[0].strip() in (b"[", b"{"):
                self._refuse_document(block)
        return lines, np.arange(block.first_line, block.first_line + len(lines))

    def _refuse_document(self, block: Block) -> None:
        fix = "write one message a line"
        if len(block.content) >= BLOCK_SIZE:
            raise InputError(f"{self._timeline.path}: a single JSON document may have {BLOCK_SIZE:,} characters; {fix}")
        raise InputError(f"{self._timeline.path} is neither one sound JSON document nor JSON Lines; {fix}")

    def _rows(self, payloads: list[bytes], lines: Array) -> tuple[Array, list[Reject]]:
        refused, requests_before = [], len(self._catalogue.requests)

        def read_slowly(place: int) -> list[Reading]:
            try:
                outcome = self._read_line(payloads[place]) if payloads[place].strip() else Outcome()
            except InputError as error:
                outcome = Outcome(complaints=[str(error)])
            if outcome.complaints:
                refused.append((place, outcome.reason))
            return outcome.readings

        batch = read_batch(payloads, read_slowly, self._config.limits.message_bytes, self._all_plain)
        rows, timeline = batch.rows, self._timeline
        received, stamps, no_times = [row.received for row in rows], [row.time for row in rows], np.full(len(rows), nan)
        try:
            received_s = instants(received, rows, no_times, self._config, timeline.received_clocks)
            stamp_s = instants(stamps, rows, received_s, self._config, timeline.stamp_clocks)
        except RepeatedHourError as error:
            raise InputError(f"{timeline.path}, line {lines[batch.place[error.row]]}: {error}") from None
        arrival_s = timeline.arrivals(stamp_s, received_s)
        rejects = []
        for place, reason in sorted(refused):
            near_s = arrival_s[max(int(np.searchsorted(batch.place, place, side="right")) - 1, 0)] if rows else None
            text = payloads[place][:1000].decode(errors="replace")
            rejects.append(timeline.reject(int(lines[place]), reason, text, near_s))
        sender = self._catalogue.codes((row.site, row.node, row.room, row.gateway) for row in rows)
        records = new_rows(arrival_s, stamp_s, sender, batch.values)
        records["sequence"] = [row.sequence for row in rows]
        if len(self._catalogue.requests) > requests_before:
            records["request"] = [getattr(row, "request", NO_REQUEST) for row in rows]
        return records, rejects

    def _read_line(self, payload: bytes) -> Outcome:
        document = parse(payload, self._config.limits.message_bytes)
        if isinstance(document, dict):
            if document.get("command", "factors") != "factors":
                return self._request_rows(read_command(document), document)
            if "command" in document or ("date" in document and self._is_no_reading(document)):
                return self._request_rows(read_factors(document), document)
        return read_message(document, self._mappers)

    def _is_no_reading(self, document: dict[str, Any]) -> bool:
        return "node" not in document and not read_message(document, self._mappers).readings

    def _request_rows(self, bodies: Iterable[RequestBody], document: dict[str, Any]) -> Outcome:
        outcome, stamp = Outcome(), self._mappers[-1].stamp
        time, received = stamp(document.get("time")), stamp(document.get("received"))
        if time is None and received is None and ("time" in document or "received" in document):
            raise InputError("the request's time is not a date or time")
        for body in bodies:
            place = len(self._catalogue.requests)
            self._catalogue.requests.append(body)
            outcome.readings.append(
                _RequestRow("", body.site, time=time, received=received, device_alarm=0, request=place)
            )
        return outcome


def _items(content: bytes) -> tuple[list[bytes], Array]:
    listed = content.lstrip().startswith(b"[")
    items = msgspec.json.decode(content if listed else b"[%b]" % content, type=list[msgspec.Raw])
    payloads, lines, line, end = list(map(bytes, items)), [], 1, 0
    for payload in payloads:
        start = content.index(payload, end)
        lines.append(line := line + content.count(b"\n", end, start))
        line, end = line + payload.count(b"\n"), start + len(payload)
    return payloads, np.array(lines)
