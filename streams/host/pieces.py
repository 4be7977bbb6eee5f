"""A record of any size as Kafka messages. One that lacks a piece is never read."""

import re
from collections.abc import Iterator

import msgspec

from streams.kafka.topics import MAX_MESSAGE_BYTES

ABANDONED_AFTER_S = 600
_KEY = re.compile(rb"(?P<name>.+)/(?P<place>\d{1,9})/(?P<count>\d{1,9})")


def cut(name: str, record: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values. No two records may share a name.

    >>> list(cut("a-1", b"small"))
    [(b'a-1/0/1', b'small')]
    """
    starts = range(0, len(record), MAX_MESSAGE_BYTES)
    for place, start in enumerate(starts):
        yield f"{name}/{place}/{len(starts)}".encode(), record[start : start + MAX_MESSAGE_BYTES]


class _Unfinished(msgspec.Struct):
    begun_s: float
    pieces: dict[int, bytes] = {}


class Assembly(msgspec.Struct):
    """Puts records together again, although several writers' pieces are interleaved."""

    unfinished: dict[bytes, _Unfinished] = {}

    def add(self, key: bytes | None, value: bytes | None, time_s: float = 0) -> bytes | None:
        """The record that this piece completes, if any. A message that is no piece is passed over."""
        for name in [name for name, record in self.unfinished.items() if time_s - record.begun_s > ABANDONED_AFTER_S]:
            del self.unfinished[name]
        found = _KEY.fullmatch(key or b"")
        if not found or value is None:
            return None
        pieces = self.unfinished.setdefault(found["name"], _Unfinished(time_s)).pieces
        pieces[int(found["place"])] = value
        if len(pieces) < int(found["count"]):
            return None
        del self.unfinished[found["name"]]
        return b"".join(piece for _, piece in sorted(pieces.items()))
