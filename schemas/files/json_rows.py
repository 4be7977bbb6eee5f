"""JSON Lines as readings and requests. A line is read as the same message on a topic would be."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import nan
from typing import Any
from unicodedata import normalize

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.channels import CHANNELS
from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject
from schemas.files.blocks import BLOCK_SIZE, Block
from schemas.files.columns import named_for
from schemas.files.rows import NO_REQUEST, ROW, Catalogue, Timeline, new_rows, node_of
from schemas.frames import NO_SEQUENCE
from schemas.messages.batch import Batch
from schemas.messages.documents import parse, with_nans_quoted
from schemas.messages.mapping import Mapper, mappers_of
from schemas.messages.message_reader import MessageReader, Refusals, leave_plain_readings
from schemas.messages.requests import read_command, read_factors
from schemas.messages.wall_clocks import RepeatedHourError
from schemas.packing import Array

_BATCH_LINES = 4096  # few enough for their objects to stay in the processor's cache


class JsonReader:
    """Reads a file's lines with the mappings that are meant for it, and as plain readings."""

    def __init__(self, timeline: Timeline, config: Config, catalogue: Catalogue) -> None:
        self._timeline, self._config, self._catalogue = timeline, config, catalogue

    def read(self, blocks: Iterable[Block]) -> Iterator[Array | Reject]:
        reader = None
        for block in blocks:
            reader = reader or self._reader(has_nodes=b'"node"' in block.content)
            may_ask = b'"command"' in block.content or b'"date"' in block.content
            payloads, lines = self._messages(block)
            records = bytearray()
            for start in range(0, len(payloads), _BATCH_LINES):
                batch = slice(start, start + _BATCH_LINES)
                rows, rejects = self._rows(reader, payloads[batch], lines[batch], may_ask)
                records += rows.tobytes()
                yield from rejects
            yield np.frombuffer(records, ROW)

    def _reader(self, has_nodes: bool) -> MessageReader:
        path = self._timeline.path
        mappings = [mapping for mapping in self._config.mappings if named_for(path, mapping)] or [
            mapping for mapping in self._config.mappings if mapping.files is None
        ]
        node, mappers = None if has_nodes else node_of(path), []
        for mapping in mappings:
            nameless = not mapping.topic and not mapping.preset and mapping.paths.node is None
            mappers += mappers_of(replace(mapping, node=mapping.node or node) if nameless else mapping)
        plain = leave_plain_readings(mappers)
        return MessageReader([*mappers, Mapper(Mapping(node=node))], self._config.limits.message_bytes, plain)

    def _messages(self, block: Block) -> tuple[list[bytes], Array]:
        """The block's lines. A small file may also be one JSON document, laid out in any way."""
        lines = block.content.split(b"\n")[:-1]
        if block.first_line == 1:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                return _items(block.content)
            if lines[0].strip() in (b"[", b"{"):
                return self._document(block)
        return lines, np.arange(block.first_line, block.first_line + len(lines))

    def _document(self, block: Block) -> tuple[list[bytes], Array]:
        """One that is not strict JSON. Python writes a bare NaN, which must spoil only its own value."""
        path, content = self._timeline.path, with_nans_quoted(block.content)
        try:
            return _items(content)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if len(block.content) >= BLOCK_SIZE:
                limit = f"a single JSON document may have {BLOCK_SIZE:,} characters"
                raise InputError(f"{path}: {limit}; write one message a line") from None
            cause, *at = re.split(r" \(byte (\d+)\)", str(error).removeprefix("JSON is malformed: "))
            line = content.count(b"\n", 0, int(at[0]) - 1 if at else -1) + 1
            raise InputError(f"{path}, line {line}: neither one sound JSON document nor JSON Lines ({cause})") from None

    def _rows(
        self, reader: MessageReader, payloads: list[bytes], lines: Array, may_ask: bool
    ) -> tuple[Array, list[Reject]]:
        batch, refused = reader.read(payloads)
        batch.names = self._config.with_sites(batch.names)
        request: Array | int = NO_REQUEST
        if may_ask:
            batch, request = self._with_requests(reader, payloads, batch, refused)
        timeline, no_times = self._timeline, np.full(len(batch), nan)
        try:
            received_s = batch.instants(batch.received, no_times, self._config, timeline.received_clocks)
            stamp_s = batch.instants(batch.time, received_s, self._config, timeline.stamp_clocks)
        except RepeatedHourError as error:
            raise InputError(f"{timeline.path}, line {lines[batch.place[error.row]]}: {error}") from None
        arrival_s, rejects = timeline.arrivals(stamp_s, received_s), []
        for place, reason in sorted(refused.items()):
            near_s = arrival_s[max(int(batch.place.searchsorted(place, "right")) - 1, 0)] if len(batch) else None
            if text := payloads[place].strip()[:1000].decode(errors="replace"):
                rejects.append(timeline.reject(int(lines[place]), reason, text, near_s))
        rows = new_rows(arrival_s, stamp_s, self._catalogue.codes(batch.names), batch.values)
        rows["sequence"], rows["request"] = batch.sequence, request
        rows["flags"] = self._catalogue.flag_codes(batch.flags)
        return rows, rejects

    def _with_requests(
        self, reader: MessageReader, payloads: list[bytes], batch: Batch, refused: Refusals
    ) -> tuple[Batch, Array]:
        """A row for each request, so that it is timed and ordered as the readings around it are."""
        parts, asking, read, first = [], [], set(batch.place.tolist()), len(self._catalogue.requests)
        for place, payload in enumerate(payloads):
            if b'"command"' not in payload and (place in read or b'"date"' not in payload):
                continue
            try:
                document = parse(payload, self._config.limits.message_bytes)
                if isinstance(document, dict) and (
                    "command" in document or document.keys() & {"date", "node"} == {"date"}
                ):
                    asking.append(place)
                    refused.pop(place, None)
                    parts += self._request_rows(reader.mappers[-1], document, place)
            except InputError as error:
                refused[place] = str(error)
        batch = batch.take(np.flatnonzero(~np.isin(batch.place, asking)))
        request = np.append(np.full(len(batch), NO_REQUEST), np.arange(first, first + len(parts)))
        order = np.concatenate([part.place for part in (batch, *parts)]).argsort(kind="stable")
        return Batch.merged([batch, *parts]), request[order]

    def _request_rows(self, mapper: Mapper, document: dict[str, Any], place: int) -> list[Batch]:
        # Accents as `Catalogue` gives them to readings, or a command would miss its room.
        document = {key: normalize("NFC", it) if isinstance(it, str) else it for key, it in document.items()}
        bodies = (read_factors if document.get("command", "factors") == "factors" else read_command)(document)
        time, received = mapper.stamp(document.get("time")), mapper.stamp(document.get("received"))
        if time is None and received is None and ("time" in document or "received" in document):
            raise InputError("the request's time is not a date or time")
        self._catalogue.requests += bodies
        blank = np.array([NO_SEQUENCE]), np.zeros((1, len(CHANNELS)), np.float32)
        return [
            Batch(np.array([place]), [(body.site, "", "", "")], [time], [received], [None], *blank) for body in bodies
        ]


def _items(content: bytes) -> tuple[list[bytes], Array]:
    listed = content.lstrip().startswith(b"[")
    items = msgspec.json.decode(content if listed else b"[%b]" % content, type=list[msgspec.Raw])
    payloads, lines, line, end = list(map(bytes, items)), [], 1, 0
    for payload in payloads:
        start = content.index(payload, end)
        lines.append(line := line + content.count(b"\n", end, start))
        line, end = line + payload.count(b"\n"), start + len(payload)
    return payloads, np.array(lines)
