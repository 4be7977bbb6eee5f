"""One message's bytes as JSON, within the limits, and the way to a value inside it."""

import re
from codecs import BOM_UTF8
from functools import cache
from typing import Any

import msgspec
import numpy as np

from schemas.errors import InputError

MAX_NESTING = 200

_TOO_DEEP = f"the message is nested more than {MAX_NESTING} levels deep"
_ANY = msgspec.json.Decoder(float_hook=float)  # with the hook, 1e999 is infinite instead of an error
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_NOT_A_NUMBER = re.compile(_STRING + rb"|(?P<bare>[-+]?\b(?:nan|inf|infinity|ovf)\b)", re.I | re.S)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def past_limits(payload: bytes, most_bytes: int) -> str | None:
    if len(payload) > most_bytes:
        return f"the message has {len(payload):,} bytes, and the limit is {most_bytes:,}"
    if _too_deep(payload) and _too_deep(re.sub(_STRING, b"", payload, flags=re.S)):
        return _TOO_DEEP
    return None


def _too_deep(payload: bytes) -> bool:
    steps = payload.translate(_STEPS, _NOT_BRACKETS)
    return len(steps) > MAX_NESTING and bool(np.frombuffer(steps, np.int8).cumsum().max() > MAX_NESTING)


def parse(payload: bytes | None, most_bytes: int) -> Any:
    """Any JSON. A bare `nan` or a byte that is not UTF-8, as firmware writes them, spoils only its own value."""
    if not payload:
        raise InputError("the message is empty" + " (a tombstone)" * (payload is None))
    if reason := past_limits(payload, most_bytes):
        raise InputError(reason)
    try:
        try:
            return _ANY.decode(payload)
        except (msgspec.DecodeError, UnicodeError):
            quoted = _STRING_OR_NOT_A_NUMBER.sub(lambda found: b'"NaN"' if found["bare"] else found[0], payload)
            return _ANY.decode(quoted.removeprefix(BOM_UTF8).rstrip(b"\0").decode(errors="replace"))
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"the message is not JSON ({str(error).removeprefix('JSON is malformed: ')})") from None


def find(document: Any, paths: tuple[str, ...]) -> Any:
    """The value at the first path that has one. A key may hold dots itself, and a number picks from a list.

    >>> find({"sensors": [{"PM2.5": 9}]}, ("pm25", "sensors.0.PM2.5"))
    9
    """
    for path in paths:
        if (value := _at(document, _ways(path))) is not None and value != "":
            return value
    return None


Ways = tuple[tuple[str, int | None, "Ways"], ...]  # each first key, the place in a list that it names, and the rest


def _at(value: Any, ways: Ways) -> Any:
    for key, place, rest in ways:
        if type(value) is dict:
            inner = value.get(key)
        elif place is not None and type(value) is list and place < len(value):
            inner = value[place]
        else:
            return None
        if inner is not None and (not rest or (inner := _at(inner, rest)) is not None):
            return inner
    return None


@cache  # paths come from the settings only
def _ways(path: str) -> Ways:
    splits = [(path[:end], path[end + 1 :]) for end, letter in enumerate(path + ".") if letter == "."]
    return tuple((key, int(key) if key.isdecimal() else None, _ways(rest) if rest else ()) for key, rest in splits)
