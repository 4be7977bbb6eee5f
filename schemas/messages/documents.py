"""One message's bytes as JSON, within the limits, and the way to a value inside it."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any, TypedDict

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


def within_limits(payloads: Sequence[bytes | None], most_bytes: int) -> Sequence[bytes | None]:
    """The messages, with None for each that is past a limit. Only those with many brackets are looked into."""
    given: Any = payloads if all(payloads) else [payload or b"" for payload in payloads]
    lengths = np.fromiter(map(len, given), np.int64, len(given))
    if lengths.max(initial=0) <= 2 * MAX_NESTING:
        return payloads
    letters = np.frombuffer(bytearray().join(given), np.uint8)
    letters |= 0x20  # makes "[" into "{"
    openings = np.flatnonzero(np.equal(letters, ord("{"), out=letters.view(bool))).searchsorted(lengths.cumsum())
    openings[1:] -= openings[:-1].copy()
    within = list(payloads)
    for place in np.flatnonzero((openings > MAX_NESTING) | (lengths > most_bytes)).tolist():
        if past_limits(within[place] or b"", most_bytes):
            within[place] = None
    return within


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
            quoted = with_nans_quoted(payload)
            return _ANY.decode(quoted.removeprefix(BOM_UTF8).rstrip(b"\0").decode(errors="replace"))
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"the message is not JSON ({str(error).removeprefix('JSON is malformed: ')})") from None


def with_nans_quoted(payload: bytes) -> bytes:
    return _STRING_OR_NOT_A_NUMBER.sub(lambda found: b'"NaN"' if found["bare"] else found[0], payload)


def decode_each(decode: Callable[[Any], Any], payloads: Sequence[bytes | None]) -> tuple[list[Any], list[int]]:
    """What a strict decoder makes of each message, and the places at which it failed and left None."""
    # Each on its own: joined into one document, two broken messages could pass for a good one.
    documents: list[Any] = []
    failed, decoding = [], map(decode, payloads)
    while len(documents) < len(payloads):
        try:
            documents.extend(decoding)  # keeps what it has appended when it fails, and goes on from there
        except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError):
            failed.append(len(documents))
            documents.append(None)
    return documents, failed


def outline(paths: Iterable[str]) -> Any:
    """A type under which msgspec builds only what lies on these paths, and skips the rest of a message."""
    return _outline([_ways(path) for path in paths], in_list=True)


def find(document: Any, paths: tuple[str, ...]) -> Any:
    """The value at the first path that has one. A key may hold dots itself, and a number picks from a list.

    >>> find({"sensors": [{"PM2.5": 9}]}, ("pm25", "sensors.0.PM2.5"))
    9
    """
    return find_all([document], paths)[0]


def find_all(documents: list[Any], paths: tuple[str, ...]) -> list[Any]:
    """As `find`, for many documents at once."""
    return _at(documents, _all_ways(paths)) or [None] * len(documents)


def first_given(first: list[Any] | None, second: list[Any]) -> list[Any]:
    if first is None or first.count(None) == len(first):
        return second
    return [other if value is None else value for value, other in zip(first, second, strict=True)]


Ways = tuple[tuple[str, int | None, "Ways"], ...]  # each first key, the place in a list that it names, and the rest


def _at(values: list[Any], ways: Ways) -> list[Any] | None:
    """None where no document has anything."""
    found = None
    for key, place, rest in ways:
        inner: list[Any] | None = _members(values, key, place)
        if rest:
            inner = _at(inner, rest) if inner and any(inner) else None
        if not inner or (inner[0] is None and inner.count(None) == len(inner)):
            continue
        if not all(inner):
            inner = [None if value == "" else value for value in inner] if "" in inner else inner
        elif found is None:
            return inner
        found = first_given(found, inner)
    return found


def _members(values: list[Any], key: str, place: int | None) -> list[Any]:
    try:
        if place is not None and set(map(type, values)) == {list}:
            return list(map(itemgetter(place), values))
        return list(map(dict.get, values, repeat(key)))
    except (TypeError, IndexError):
        return [_member(value, key, place) for value in values]


def _member(value: Any, key: str, place: int | None) -> Any:
    if type(value) is dict:
        return value.get(key)
    return value[place] if place is not None and type(value) is list and place < len(value) else None


def _outline(options: list[Ways], in_list: bool = False) -> Any:
    if () in options:  # a path ends here
        return Any
    by_key: dict[str, list[Ways]] = {}
    for key, _, rest in (way for ways in options for way in ways):
        by_key.setdefault(key, []).append(rest)
    members = {key: _outline(rests) for key, rests in by_key.items()}
    kind: Any = TypedDict("Outline", members, total=False)  # type: ignore[misc]
    if listed := [rest for key, rests in by_key.items() if key.isdecimal() for rest in rests]:
        return Any if in_list else kind | list[_outline(listed)]  # type: ignore[misc]
    return kind | list[kind] if in_list else kind


@cache  # paths come from the settings only
def _all_ways(paths: tuple[str, ...]) -> Ways:
    return tuple(way for path in paths for way in _ways(path))


def _ways(path: str) -> Ways:
    splits = [(path[:end], path[end + 1 :]) for end, letter in enumerate(path + ".") if letter == "."]
    return tuple((key, int(key) if key.isdecimal() else None, _ways(rest) if rest else ()) for key, rest in splits)
