"""Records of plain numbers and arrays as MessagePack: the form of frames, state and model files."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from zlib import crc32

import cramjam
import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from schemas.errors import InputError

Array = np.ndarray[Any, np.dtype[Any]]
Migration = Callable[[dict[str, Any]], None]  # edits a stored record, given as plain dicts and lists
T = TypeVar("T")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_COMPRESSED_FROM_BYTES = 256 << 10  # of one array, so that packing a large site does not double its memory


class Versioned(msgspec.Struct):
    """A record that outlives the process.

    A new field needs only a default. Any other change raises VERSION and adds a step to MIGRATIONS.
    """

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]
    MIGRATIONS: ClassVar[dict[int, Migration]] = {}  # by the version that each starts from


V = TypeVar("V", bound=Versioned)


class _Envelope(msgspec.Struct):
    format: str
    version: int
    body: msgspec.Raw
    crc32: int | None = None  # of the body, in files. Kafka checks its own records


def pack(record: object) -> bytes:
    return _ENCODER.encode(record)


def unpack(packed: bytes | msgspec.Raw, kind: type[T]) -> T:
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=_array_from_parts)


def envelope(record: Versioned) -> Any:
    """A record under its format's name and version. Packed inside another, it reads back as serialized bytes."""
    return {"format": record.FORMAT, "version": record.VERSION, "body": record}


def serialize(record: Versioned) -> bytes:
    return pack(envelope(record))


def compress(stored: bytes | memoryview) -> bytes:
    """`deserialize` opens either form. Kafka's own compression would have to be the same for a producer's topics."""
    return bytes(cramjam.zstd.compress(stored, level=1))


def deserialize(stored: bytes, kind: type[V], name: str = "the record") -> V:
    try:
        if memoryview(stored)[:4] == _ZSTD_MAGIC:
            stored = bytes(cramjam.zstd.decompress(stored))
        found = unpack(stored, _Envelope)
        if found.format != kind.FORMAT:
            raise InputError(f"{name} is an Emberwatch {found.format}, but a {kind.FORMAT} is needed")
        if found.crc32 is not None and found.crc32 != crc32(found.body):
            raise InputError(f"{name} is damaged: its checksum is wrong")
        if found.version == kind.VERSION:
            return unpack(found.body, kind)
        if found.version not in kind.MIGRATIONS:
            raise InputError(f"{name} has format version {found.version}; this release reads up to {kind.VERSION}")
        return unpack(pack(migrated(unpack(found.body, dict[str, Any]), found.version, kind)), kind)
    except (msgspec.DecodeError, cramjam.DecompressionError) as error:
        raise InputError(f"{name} is not an Emberwatch {kind.FORMAT}, or is damaged ({error})") from error


def migrated(record: dict[str, Any], version: int, kind: type[Versioned]) -> dict[str, Any]:
    for step in range(version, kind.VERSION):
        kind.MIGRATIONS[step](record)
    return record


def brought_forward(records: Array, blank: Array) -> Array:
    """Stored records in the layout of one new record: fields are matched by name, and a new one gets its default.

    >>> stored, blank = np.array([(7,)], [("count", "i2")]), np.array([(0.5, 0)], [("share", "f4"), ("count", "i4")])
    >>> brought_forward(stored, blank).tolist()
    [(0.5, 7)]
    """
    if records.dtype == blank.dtype and records.shape[1:] == blank.shape[1:]:
        return records
    if blank.dtype.names and records.dtype.names:
        present = blank.repeat(len(records), axis=0)
        for field in set(blank.dtype.names) & set(records.dtype.names):
            present[field] = brought_forward(records[field], blank[field])
        return present
    if records.shape[1:] != blank.shape[1:] or not np.can_cast(records.dtype, blank.dtype):
        found, needed = (f"{array.dtype}{list(array.shape[1:])}" for array in (records, blank))
        raise ValueError(f"it holds {found} where {needed} is needed, and no migration converts it")
    return records.astype(blank.dtype)


def rename(record: dict[str, Any], **names: str) -> None:
    """Give fields of a record that is being migrated their new names."""
    record.update({new: record.pop(old) for old, new in names.items() if old in record})


def stored_array(parts: Any) -> Array:
    """An array of a record that is being migrated. The migration may put any array in its place."""
    return parts if isinstance(parts, np.ndarray) else _array_from_parts(np.ndarray, parts)


def save(record: Versioned, path: Path) -> None:
    body = pack(record)
    path.write_bytes(pack(_Envelope(record.FORMAT, record.VERSION, msgspec.Raw(body), crc32(body))))


def load(path: Path, kind: type[V]) -> V:
    return deserialize(path.read_bytes(), kind, str(path))


def _array_as_parts(array: Array) -> object:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"cannot pack a {type(array).__name__}")
    if array.nbytes < _COMPRESSED_FROM_BYTES:
        return _describe(array.dtype), array.shape, array.tobytes()
    return _describe(array.dtype), array.shape, compress(array.ravel().view(np.uint8).data), "zstd"


def _array_from_parts(_: type, parts: Any) -> Array:
    description, shape, content, *is_compressed = parts
    content = cramjam.zstd.decompress(content) if is_compressed else content
    return np.frombuffer(bytearray(content), _dtype(description)).reshape(shape)


@cache
def _describe(dtype: np.dtype[Any]) -> bytes:
    return msgspec.json.encode(dtype_to_descr(dtype))


@cache
def _dtype(description: bytes) -> np.dtype[Any]:
    return descr_to_dtype(msgspec.json.decode(description))


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_array_as_parts)
