"""Many messages as rows: plain readings at once, and all others one by one."""

import struct
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from itertools import chain, compress, count, starmap
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import astuple

from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.messages.documents import MAX_NESTING, past_limits
from schemas.messages.reading import ALARM_KEYS, Reading
from schemas.messages.stamps import epoch_s, is_local, seconds
from schemas.messages.wall_clocks import RepeatedHourError, WallClocks
from schemas.packing import Array

K = TypeVar("K", bound=Hashable)

# A reading that holds one of these keys fails this type, and so takes the slow path, which reads it.
_Plain: Any = msgspec.defstruct("Plain", [(key, None, None) for key in ALARM_KEYS], bases=(Reading,), gc=False)
_decode_plain: Callable[[Any], Any] = msgspec.json.Decoder(_Plain | list[_Plain]).decode
_FIRST_CHANNEL = Reading.__struct_fields__.index(CHANNELS[0])
_channels_of = itemgetter(slice(_FIRST_CHANNEL, _FIRST_CHANNEL + len(CHANNELS)))
_pack_channels = struct.Struct(f"{len(CHANNELS)}d").pack


class Batch(msgspec.Struct):
    rows: list[Reading]
    place: Array  # of each row's message
    values: Array


def read_batch(
    payloads: Sequence[bytes | None], read_slowly: Callable[[int], list[Reading]], most_bytes: int, plain: bool
) -> Batch:
    """`read_slowly` gets the place of each message that is not made of well-formed plain readings, in any order."""
    bodies = _plain_bodies(payloads, most_bytes) if plain else [[]] * len(payloads)
    if [] in bodies:
        bodies = [body or read_slowly(place) for place, body in enumerate(bodies)]
    batch = _flattened(bodies)
    blank = np.isnan(batch.values).all(axis=1)
    if np.count_nonzero(blank):
        for place in np.unique(batch.place[blank]).tolist():
            bodies[place] = read_slowly(place)
        batch = _flattened(bodies)
    return batch


def _plain_bodies(payloads: Sequence[bytes | None], most_bytes: int) -> list[Any]:
    """Each message's reading or list of readings, and an empty list where it is anything else."""
    if max(map(len, filter(None, payloads)), default=0) > 2 * MAX_NESTING:
        payloads = [None if payload and past_limits(payload, most_bytes) else payload for payload in payloads]
    # Each on its own: joined into one document, two broken messages could pass for a good one.
    bodies: list[Any] = []
    decoding = map(_decode_plain, payloads)
    while len(bodies) < len(payloads):
        try:
            bodies.extend(decoding)  # keeps what it has appended when it fails, and goes on from there
        except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError):
            bodies.append([])
    return bodies


def _flattened(bodies: list[Any]) -> Batch:
    rows, place = bodies, np.arange(len(bodies))
    if list in map(type, bodies):
        lists = [body if type(body) is list else (body,) for body in bodies]
        rows, place = list(chain.from_iterable(lists)), place.repeat(list(map(len, lists)))
    return Batch(rows, place, _values(rows))


def _values(rows: list[Reading]) -> Array:
    try:
        values = np.frombuffer(b"".join(starmap(_pack_channels, map(_channels_of, map(astuple, rows)))))
    except struct.error:  # a null; numpy takes it for NaN, at half the speed
        values = np.fromiter(chain.from_iterable(map(_channels_of, map(astuple, rows))), np.float64)
    with np.errstate(over="ignore"):
        return values.astype(np.float32).reshape(-1, len(CHANNELS))


def coded(keys: Iterable[K], length: int) -> tuple[list[K], Array]:
    """The distinct keys in order of appearance, and each key's place among them."""
    code_of: dict[K, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, keys), np.int32, length)
    return list(code_of), codes


def instants(stamps: list[Any], rows: list[Reading], arrival_s: Array, config: Config, clocks: WallClocks) -> Array:
    """One stamp for each row, as epoch seconds."""
    kinds = set(map(type, stamps))
    if datetime not in kinds:
        return epoch_s(np.array(stamps, np.float64))
    if len(kinds) == 1 and all(map(attrgetter("tzinfo"), stamps)):
        return np.fromiter(map(datetime.timestamp, stamps), np.float64, len(stamps))
    stamp_s = np.fromiter(map(seconds, stamps), np.float64, len(stamps))
    stamp_s = np.where([type(stamp) is float for stamp in stamps], epoch_s(stamp_s), stamp_s)
    by_zone = defaultdict(list)
    for row in compress(count(), map(is_local, stamps)):
        by_zone[getattr(rows[row], "time_zone", None) or config.site(rows[row].site).time_zone].append(row)
    for zone, local in by_zone.items():
        nodes = np.array([hash((rows[row].site, rows[row].node)) for row in local])
        try:
            stamp_s[local] = clocks.instants(stamp_s[local], zone, arrival_s[local], nodes)
        except RepeatedHourError as error:
            raise RepeatedHourError(local[error.row], zone) from None
    return stamp_s
