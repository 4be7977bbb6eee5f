"""A partition's whole state as entries of the Faust table.

A snapshot holds every stage's state together with the log offset that it has reached, so they cannot drift apart.
Its pieces have keys that are never used again: neither compaction nor a writer that dies halfway can harm the last
whole one.
"""

from collections.abc import Iterable
from typing import ClassVar

import msgspec

from schemas.packing import Versioned, deserialize
from streams.host.pieces import Assembly
from streams.host.sequencer import Sequencer
from streams.host.sites import SiteState

CRASH = b"crash"


class Snapshot(Versioned):
    FORMAT: ClassVar[str] = "snapshot"
    VERSION: ClassVar[int] = 1

    partitions: int  # of the log, which decides where a site belongs
    offset: int = 0
    wary_until_s: float = 0.0
    assembly: Assembly = msgspec.field(default_factory=Assembly)
    sequencer: Sequencer = msgspec.field(default_factory=Sequencer)
    sites: dict[str, SiteState] = {}


class Crash(Versioned):
    """Left in the table by a worker whose stage raised an exception."""

    FORMAT: ClassVar[str] = "crash note"
    VERSION: ClassVar[int] = 1

    time_s: float  # the log's


def newest(entries: Iterable[tuple[bytes, bytes]]) -> tuple[Snapshot | None, Crash | None]:
    """The last whole snapshot among a partition's entries, and the last crash."""
    assembly, sealed, crash = Assembly(), None, None
    for key, value in entries:
        if key.endswith(CRASH):
            crash = deserialize(value, Crash, "the stored crash note")
        else:
            sealed = assembly.add(key, value) or sealed
    return deserialize(sealed, Snapshot, "the stored state") if sealed else None, crash
