"""A record of any size as Kafka messages. One that lacks a chunk is never read."""

import re
import secrets
from collections.abc import Iterator

import msgspec

from streams.kafka.topics import MAX_MESSAGE_BYTES

ABANDONED_AFTER_S = 600
_KEY = re.compile(rb"(?P<name>.+)/(?P<place>\d{1,9})/(?P<count>\d{1,9})")


def chunks(record: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values, under a name that is never used again."""
    name, starts = secrets.token_hex(8), range(0, len(record), MAX_MESSAGE_BYTES)
    for place, start in enumerate(starts):
        yield f"{name}/{place}/{len(starts)}".encode(), record[start : start + MAX_MESSAGE_BYTES]


class _Unfinished(msgspec.Struct):
    begun_s: float
    chunks: dict[int, bytes] = {}


class Reassembly(msgspec.Struct):
    """Puts records together again, although several writers' chunks are interleaved.

    >>> [Reassembly().add(*chunk) for chunk in chunks(b"small")]
    [b'small']
    """

    unfinished: dict[bytes, _Unfinished] = {}

    def add(self, key: bytes | None, value: bytes | None, time_s: float = 0) -> bytes | None:
        """The record that this chunk completes, if any. A message that is no chunk is passed over."""
        for name in [name for name, record in self.unfinished.items() if time_s - record.begun_s > ABANDONED_AFTER_S]:
            del self.unfinished[name]
        found = _KEY.fullmatch(key or b"")
        if not found or value is None:
            return None
        received = self.unfinished.setdefault(found["name"], _Unfinished(time_s)).chunks
        received[int(found["place"])] = value
        if len(received) < int(found["count"]):
            return None
        del self.unfinished[found["name"]]
        return b"".join(chunk for _, chunk in sorted(received.items()))
