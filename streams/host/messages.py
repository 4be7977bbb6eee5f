"""What the agents tell each other through the internal topics."""

from typing import ClassVar

import msgspec
import numpy as np

from schemas.frames import Observed, Readings, Request
from schemas.packing import Array, Versioned

# Where a row or a request was read: a place in its entry's `marks`, the offset, and the record's timestamp.
ORIGIN = np.dtype([("mark", np.int32), ("offset", np.int64), ("written_ms", np.int64), ("appended", np.bool_)])


class Mark(msgspec.Struct):
    """How far a source, which is one partition of an input topic, has been passed on."""

    source: str
    next_offset: int = 0
    newest_ms: int = 0  # of the records' timestamps
    complete_s: float = 0.0  # its watermark: all that arrived before this has been passed on


class Parcel(msgspec.Struct):
    site: str
    readings: Readings
    origins: Array


class Errand(msgspec.Struct):
    request: Request
    origins: Array  # one


class Entry(Versioned):
    """One round of one ingest, for the sites of one partition of the site log."""

    FORMAT: ClassVar[str] = "site log entry"
    VERSION: ClassVar[int] = 1

    partitions: dict[str, int]  # of each input topic, so that a source which has never spoken is known to be missing
    marks: list[Mark]
    parcels: list[Parcel] = []
    errands: list[Errand] = []


class FeatureBundle(Versioned):
    FORMAT: ClassVar[str] = "feature bundle"
    VERSION: ClassVar[int] = 1

    number: int
    frames: list[Observed]


class EvidenceBundle(Versioned):
    FORMAT: ClassVar[str] = "evidence bundle"
    VERSION: ClassVar[int] = 1

    number: int  # of the feature bundle
    source: str
    masses: list[Array | None]  # for each of its frames


def source_name(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"
