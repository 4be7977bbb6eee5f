"""The entries of the site log, and the fetched records that they are made from."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
import numpy as np
from aiokafka.partitioner import murmur2

from schemas.events import FaultKind, Reject, event_id, instant
from schemas.frames import Readings, Request
from schemas.packing import Array, Migration, Versioned, rename, stored_array

Partition = tuple[str, int]  # a topic, and a number within it
QUOTED_BYTES = 500
LOSS_STANDS_S = 3600.0

# Where a row or a request was read: a place in its entry's `positions`, the offset, and the record's timestamp.
ORIGIN = np.dtype([("source", np.int32), ("offset", np.int64), ("written_ms", np.int64), ("appended", np.bool_)])


@dataclass(slots=True)
class Batch:
    """What one poll has fetched from one partition."""

    partition: Partition
    records: list[Any]  # each has offset, timestamp, timestamp_type, key, value and headers
    next_offset: int
    lag: int  # offsets up to the partition's end
    expired: int = 0  # offsets that Kafka deleted before they were read


class SourcePosition(msgspec.Struct):
    """How far a source, which is one partition of an input topic, has been passed on."""

    source: str
    next_offset: int = 0
    newest_ms: int = 0  # of the records' timestamps
    complete_s: float = 0.0  # its watermark: all that arrived before this has been passed on


class SiteBatch(msgspec.Struct):
    site: str
    readings: Readings
    origins: Array


class RoutedRequest(msgspec.Struct):
    request: Request
    origins: Array  # one


class Problem(msgspec.Struct):
    """Trouble of the whole service. Its fault stands until it has not been reported for `stands_s`."""

    kind: FaultKind
    subject: str
    reason: str
    stands_s: float = 30.0


def _name_the_fields_plainly(entry: dict[str, Any]) -> None:
    rename(entry, marks="positions", parcels="batches", errands="requests")
    for part in entry["batches"] + entry["requests"]:
        part["origins"] = stored_array(part["origins"]).view(ORIGIN)


class Entry(Versioned):
    """One round of one worker's ingest, for the sites of one partition of the site log."""

    FORMAT: ClassVar[str] = "site log entry"
    VERSION: ClassVar[int] = 2
    MIGRATIONS: ClassVar[dict[int, Migration]] = {1: _name_the_fields_plainly}

    partitions: dict[str, int] = {}  # of each input topic, so that a source which has never spoken is missed
    positions: list[SourcePosition] = []
    batches: list[SiteBatch] = []
    requests: list[RoutedRequest] = []
    time_s: float = 0.0  # by the writer's steady clock, if it knows the time yet
    problems: list[Problem] = []  # in partition 0 only, so that each fault is raised once
    unlisted_sites: list[str] = []  # newly heard, and not in the settings


@lru_cache(maxsize=100_000)
def partition_of(site: str, partitions: int) -> int:
    """Where Kafka's own partitioner would put the site's name."""
    return int((murmur2(site.encode()) & 0x7FFFFFFF) % partitions)


def source_name(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"


def reject(source: str, time_s: float, reason: str, message: bytes = b"") -> Reject:
    quoted = message[:QUOTED_BYTES].decode(errors="backslashreplace")
    return Reject(id=event_id(source, quoted), time=instant(time_s), reason=reason, source=source, message=quoted)


def expiry(batch: Batch, now_s: float) -> tuple[Reject, Problem]:
    source, lost = source_name(*batch.partition), f"{batch.expired} messages expired in Kafka before they were read"
    reason = f"On {source}, {lost}. A fire in them has gone unseen"
    return (
        reject(f"{source}:{batch.next_offset - batch.expired}", now_s, lost),
        Problem("input-lost", batch.partition[0], reason, LOSS_STANDS_S),
    )
