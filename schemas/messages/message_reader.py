"""Many messages' bytes as one batch of readings, and the reasons for what was refused."""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, starmap
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from schemas.channels import CHANNELS
from schemas.errors import InputError
from schemas.flags import Flags
from schemas.messages.batch import Batch
from schemas.messages.documents import decode_each, find, find_all, outline, parse, within_limits
from schemas.messages.mapping import Complaint, Headers, Mapper
from schemas.messages.reading import Reading
from schemas.packing import Array

Refusals = dict[int, str]  # by the message's place


class _Exact(Reading, forbid_unknown_fields=True, gc=False):
    """A reading with nothing but the contract's keys. Any other key may be an alarm, so a mapper must see it."""


_decode_exact: Callable[[Any], Any] = msgspec.json.Decoder(_Exact | list[_Exact]).decode
_FIRST_CHANNEL = Reading.__struct_fields__.index(CHANNELS[0])
_channels_of = itemgetter(slice(_FIRST_CHANNEL, _FIRST_CHANNEL + len(CHANNELS)))
_pack_channels = struct.Struct(f"{len(CHANNELS)}d").pack
_TRIED_FIRST = 8  # messages; if none of them is exact, trying the others would only cost time


class MessageReader:
    """Gives each message to the first mapper that wants it and finds its node.

    With `plain`, the last mapper reads plain readings and no other would take one, so exact ones can skip the mappers.
    """

    def __init__(self, mappers: Sequence[Mapper], most_bytes: int, plain: bool = False) -> None:
        self.mappers, self._most_bytes, self._plain = mappers, most_bytes, plain
        needs = [mapper.needs() for mapper in mappers]
        self._skips = all(needs)  # the parts of a message that no mapper looks at
        kind = outline(chain.from_iterable(filter(None, needs))) if self._skips else Any
        self._decode = msgspec.json.Decoder(kind).decode

    def read(
        self, payloads: Sequence[bytes | None], headers: Sequence[Headers] | None = None
    ) -> tuple[Batch, Refusals]:
        within, parts = within_limits(payloads, self._most_bytes), []
        places = list(range(len(payloads)))
        if self._plain and _may_be_exact(within):
            exact, places = _read_exact(within)
            if not places:
                return exact, {}
            parts, within = [exact], [within[place] for place in places]
        documents, failed = decode_each(self._decode, within)
        unparsed: Refusals = {}
        for at in failed:
            try:
                documents[at] = parse(payloads[places[at]], self._most_bytes)
            except InputError as error:
                unparsed[at] = str(error)
        own_headers = headers and [headers[place] for place in places]
        batch, refused = self.read_documents(documents, own_headers)
        if self._skips and (again := [at for at in refused if at not in unparsed]):  # so that they name every key
            whole = [parse(payloads[places[at]], self._most_bytes) for at in again]
            _, reasons = self.read_documents(whole, own_headers and [own_headers[at] for at in again])
            refused |= {again[at]: reason for at, reason in reasons.items()}
        batch.place = np.array(places, int)[batch.place]
        return Batch.merged([*parts, batch]), {places[at]: reason for at, reason in (refused | unparsed).items()}

    def read_documents(self, documents: list[Any], headers: Sequence[Headers] | None = None) -> tuple[Batch, Refusals]:
        items, place = self.items(documents)
        complaints: list[Complaint] = []
        if set(map(type, items)) != {dict}:
            complaints += [(at, _not_an_object(item), True) for at, item in enumerate(items) if type(item) is not dict]
        own_headers = [headers[at] for at in place.tolist()] if headers and len(items) != len(documents) else headers
        parts = [
            mapper.read(_chosen(items, at), at, complaints)
            for mapper, at in self.assigned(items, own_headers)
            if len(at)
        ]
        batch = Batch.merged(parts)
        batch.place = place[batch.place]
        return batch, _reasons(complaints, place)

    def items(self, documents: list[Any]) -> tuple[list[Any], Array]:
        """The messages inside lists and batches, and the place of the document that each came in."""
        items, place = _spread(documents, np.arange(len(documents)))
        for paths in dict.fromkeys(mapper.paths["batch"] for mapper in self.mappers):
            if paths and any(find_all(items, paths)):
                batches = [inner if type(inner := find(item, paths)) is list else [item] for item in items]
                items, place = _spread(batches, place)
        return items, place

    def assigned(self, items: list[Any], headers: Sequence[Headers] | None) -> list[tuple[Mapper, Array]]:
        """Each mapper with the places of its items. If none finds an item's node, the last that wants it says so."""
        if set(map(type, items)) == {dict}:
            at = np.arange(len(items))
        else:
            at = np.flatnonzero([type(item) is dict for item in items])
        owner, is_open = np.full(len(items), -1), np.ones(len(items), bool)
        for number, mapper in enumerate(self.mappers):
            if len(at := at[is_open[at]]):
                wanted = at[mapper.wants(_chosen(items, at), headers and _chosen(headers, at))]
                owner[wanted] = number
                if len(wanted) and mapper is not self.mappers[-1]:
                    is_open[wanted] = ~mapper.knows(_chosen(items, wanted))
        return [(mapper, np.flatnonzero(owner == number)) for number, mapper in enumerate(self.mappers)]


def leave_plain_readings(mappers: Sequence[Mapper]) -> bool:
    """Whether none of these mappers could find its node in an exact plain reading."""
    starts = {path.partition(".")[0] for mapper in mappers for path in mapper.paths["node"]}
    return starts.isdisjoint(Reading.__struct_fields__) and not any(mapper.mapping.node for mapper in mappers)


def _may_be_exact(payloads: Sequence[bytes | None]) -> bool:
    tried = (decode_each(_decode_exact, [payload]) for payload in payloads[:_TRIED_FIRST])
    return len(payloads) < 100 or any(not failed for _, failed in tried)  # a few long lists would be read twice


def _read_exact(payloads: Sequence[bytes | None]) -> tuple[Batch, list[int]]:
    """The readings of the messages that are exact, and the places of the others."""
    bodies, others = decode_each(_decode_exact, payloads)
    rows, place = bodies, np.arange(len(bodies))
    if others or list in map(type, bodies):
        lists = [body if type(body) is list else (body,) if body else () for body in bodies]
        rows, place = list(chain.from_iterable(lists)), place.repeat(list(map(len, lists)))
        others = [at for at, inner in enumerate(lists) if not inner]
    batch = Batch(
        place,
        [(row.site, row.node, row.room, row.gateway) for row in rows],
        [row.time for row in rows],
        [row.received for row in rows],
        [None] * len(rows),
        np.array([row.sequence for row in rows], np.int64),
        _values(rows),
        Flags.of([row.flags for row in rows]),
    )
    blank = [row for row in np.flatnonzero(np.isnan(batch.values).all(axis=1)).tolist() if not rows[row].flags]
    if blank:  # a mapper says what is wrong with them
        others = sorted({*others, *place[blank].tolist()})
        batch = batch.take(np.flatnonzero(~np.isin(place, others)))
    return batch, others


def _values(rows: list[Reading]) -> Array:
    try:
        values = np.frombuffer(b"".join(starmap(_pack_channels, map(_channels_of, map(astuple, rows)))))
    except struct.error:  # a null; numpy takes it for NaN, at half the speed
        values = np.fromiter(chain.from_iterable(map(_channels_of, map(astuple, rows))), np.float64)
    with np.errstate(over="ignore"):
        return values.astype(np.float32).reshape(-1, len(CHANNELS))


def _spread(documents: list[Any], place: Array) -> tuple[list[Any], Array]:
    if list not in map(type, documents):
        return documents, place
    lists = [document if type(document) is list and document else [document] for document in documents]
    return list(chain.from_iterable(lists)), place.repeat(list(map(len, lists)))


def _chosen(items: Any, at: Array) -> Any:
    return items if len(at) == len(items) else [items[place] for place in at.tolist()]


def _not_an_object(item: Any) -> str:
    return "the message is an empty list" if item == [] else "a reading must be a JSON object"


def _reasons(complaints: list[Complaint], place: Array) -> Refusals:
    by_place = defaultdict(list)
    for at, why, is_whole in sorted(complaints, key=itemgetter(0)):
        first, end = place.searchsorted([place[at], place[at] + 1])
        by_place[int(place[at])].append(f"item {at - first + 1}: {why}" if is_whole and end - first > 1 else why)
    return {
        at: first + f" (and {len(more)} more in this message)" * bool(more) for at, (first, *more) in by_place.items()
    }
