"""A partition's whole state, as it is stored in the changelog.

A checkpoint holds every stage's state together with the log offset that it has reached, so they cannot drift apart.
Its chunks have keys that are never used again: neither compaction nor a writer that dies halfway can harm the last
whole one.
"""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec

from schemas.packing import Migration, Versioned, deserialize, rename
from streams.kafka.chunking import Reassembly
from streams.ordering.sequencer import Sequencer
from streams.pipeline import StageName
from streams.stages.faults import OpenFaults


class SiteState(msgspec.Struct):
    faults: OpenFaults  # of stages that fail
    failed_s: dict[str, float] = {}  # the log's time of the last failure behind each
    stages: dict[StageName, msgspec.Raw] = {}
    set_aside: set[str] = set()  # nodes whose readings hang a stage


class Message(msgspec.Struct):
    """A message to write to one of our topics."""

    topic: str  # without the prefix
    key: bytes | None
    value: bytes
    partition: int | None = None


def _name_the_fields_plainly(checkpoint: dict[str, Any]) -> None:
    del checkpoint["wary_until_s"], checkpoint["sequencer"]["slowest"]
    rename(checkpoint, assembly="reassembly")
    for record in checkpoint["reassembly"]["unfinished"].values():
        rename(record, pieces="chunks")
    rename(checkpoint["sequencer"], marks="positions", lanes="buffers")
    for buffer in checkpoint["sequencer"]["buffers"].values():
        rename(buffer, homes="source_of", is_hasty="is_out_of_order")
        if buffer["new_until_s"] is not None:  # it has been heard, and may have been for long
            buffer |= {"first_heard_s": -math.inf, "heard_s": checkpoint["sequencer"]["now"]["time_s"]}
    for site in checkpoint["sites"].values():
        rename(site, crashed_s="failed_s", sealed="stages")
        rename(site["stages"], deciding="decision", daily="risk")


class Checkpoint(Versioned):
    FORMAT: ClassVar[str] = "snapshot"
    VERSION: ClassVar[int] = 2
    MIGRATIONS: ClassVar[dict[int, Migration]] = {1: _name_the_fields_plainly}

    partitions: int  # of the log, which decides where a site belongs
    offset: int = 0
    reassembly: Reassembly = msgspec.field(default_factory=Reassembly)
    sequencer: Sequencer = msgspec.field(default_factory=Sequencer)
    sites: dict[str, SiteState] = {}
    unsent: list[Message] = []  # events whose topics were refusing them


def newest(messages: Iterable[tuple[bytes, bytes]]) -> Checkpoint | None:
    """The last whole checkpoint among a partition's messages."""
    reassembly, stored = Reassembly(), None
    for key, value in messages:
        stored = reassembly.add(key, value) or stored
    return deserialize(stored, Checkpoint, "the stored state") if stored else None
