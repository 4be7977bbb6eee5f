"""Records of plain numbers and arrays as MessagePack: the form of frames, state and model files."""

from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from schemas.errors import InputError

Array = np.ndarray[Any, np.dtype[Any]]
T = TypeVar("T")


class Versioned(msgspec.Struct):
    """A record that outlives the process. Raise VERSION, with a migration, whenever its layout changes."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]


V = TypeVar("V", bound=Versioned)


class _Envelope(msgspec.Struct):
    format: str
    version: int
    body: msgspec.Raw


def pack(record: object) -> bytes:
    return _ENCODER.encode(record)


def unpack(packed: bytes | msgspec.Raw, kind: type[T]) -> T:
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=_array_from_parts)


def envelope(record: Versioned) -> Any:
    """A record under its format's name and version. Packed inside another, it reads back as sealed bytes."""
    return {"format": record.FORMAT, "version": record.VERSION, "body": record}


def seal(record: Versioned) -> bytes:
    return pack(envelope(record))


def unseal(sealed: bytes, kind: type[V], name: str = "the record") -> V:
    try:
        found = unpack(sealed, _Envelope)
        if found.format != kind.FORMAT:
            raise InputError(f"{name} is an Emberwatch {found.format}, but a {kind.FORMAT} is needed")
        if found.version != kind.VERSION:
            raise InputError(f"{name} has format version {found.version}; this release reads {kind.VERSION}")
        return unpack(found.body, kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{name} is not an Emberwatch {kind.FORMAT}, or is damaged ({error})") from error


def save(record: Versioned, path: Path) -> None:
    path.write_bytes(seal(record))


def load(path: Path, kind: type[V]) -> V:
    return unseal(path.read_bytes(), kind, str(path))


def _array_as_parts(array: Array) -> object:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"cannot pack a {type(array).__name__}")
    return _describe(array.dtype), array.shape, array.tobytes()


def _array_from_parts(_: type, parts: Any) -> Array:
    description, shape, content = parts
    return np.frombuffer(bytearray(content), _dtype(description)).reshape(shape)


@cache
def _describe(dtype: np.dtype[Any]) -> bytes:
    return msgspec.json.encode(dtype_to_descr(dtype))


@cache
def _dtype(description: bytes) -> np.dtype[Any]:
    return descr_to_dtype(msgspec.json.decode(description))


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_array_as_parts)
