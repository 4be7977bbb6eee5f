"""What travels between the stages: many readings of one site, in columns."""

from typing import Literal, Self

import msgspec
import numpy as np

from schemas.channels import CHANNELS
from schemas.commands import Command, Retire
from schemas.events import Fault
from schemas.flags import Flags
from schemas.packing import Array
from schemas.risk import SiteFactors

Sender = tuple[str, str, str]  # node, room, gateway; the last two are empty where not given
RequestBody = Command | SiteFactors
NO_SEQUENCE = -1
CALM, WARNING, ALARM = range(3)  # a row's level
UNKNOWN, FLAMING_FIRE, SMOLDERING_FIRE = range(3)  # a row's kind of fire; the columns of masses are numbered apart


class Readings(msgspec.Struct):
    """Readings as they were sent, in order of arrival."""

    senders: list[Sender]
    sender: Array  # int32: each row's place in `senders`
    stamp_s: Array  # float64: the reading's own time, NaN where it has none
    arrival_s: Array  # float64
    sequence: Array  # int64
    values: Array  # float32, a column for each channel: NaN where not sent, infinite where sent but not a number
    flags: Flags | None = None

    def __len__(self) -> int:
        return len(self.sender)

    @classmethod
    def empty(cls) -> Self:
        no_times, no_values = np.empty(0), np.empty((0, len(CHANNELS)), np.float32)
        return cls([], np.empty(0, np.int32), no_times, no_times, np.empty(0, np.int64), no_values)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0] + [len(part.senders) for part in parts[:-1]], dtype=np.int32)
        return cls(
            [sender for part in parts for sender in part.senders],
            np.concatenate([part.sender + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.stamp_s for part in parts]),
            np.concatenate([part.arrival_s for part in parts]),
            np.concatenate([part.sequence for part in parts]),
            np.concatenate([part.values for part in parts]),
            Flags.concatenate([part.flags for part in parts], list(map(len, parts))),
        )

    def take(self, rows: Array | slice) -> Self:
        """Some rows, with only the senders that they use."""
        used, sender = np.unique(self.sender[rows], return_inverse=True)
        return type(self)(
            [self.senders[place] for place in used.tolist()],
            sender.astype(np.int32),
            self.stamp_s[rows],
            self.arrival_s[rows],
            self.sequence[rows],
            self.values[rows],
            self.flags and self.flags.take(rows),
        )


class Request(msgspec.Struct):
    arrival_s: float
    body: RequestBody


class Frame(msgspec.Struct):
    """A stretch of one site's log: readings, then requests. With neither, it only tells that time has passed."""

    site: str
    readings: Readings = msgspec.field(default_factory=Readings.empty)
    requests: list[Request] = []
    watermark_s: float = 0.0  # with this frame, all that arrived up to this time has been given


class Finding(msgspec.Struct):
    """A fault's place in its frame."""

    before_row: int
    arrival_s: float
    fault: Fault


class NodeChange(msgspec.Struct):
    """What has become of some nodes between two rows, whether or not a fault tells of it."""

    before_row: int
    arrival_s: float
    change: Literal["silent", "heard", "unconfirmed"]  # the last: nothing sound has followed a reading past a limit
    nodes: list[str]
    room: str = ""  # of an unconfirmed reading
    doubt: str = ""
    rooms: list[str] = []  # of each silent node


class Removal(msgspec.Struct):
    """Nodes that are forgotten at the end of a frame, and the rooms that this leaves with none."""

    command: Retire | None  # none where their names have expired or given way
    nodes: list[str]
    rooms: list[str]


class Observed(msgspec.Struct):
    """A frame after checking: copies are gone, bad values are NaN, and each row has its features."""

    site: str
    nodes: list[str]
    rooms: list[str]  # of each of `nodes`
    node: Array  # int32: each row's place in `nodes`
    time_s: Array  # float64: the stamp, or the arrival where the stamp is broken
    steady_s: Array  # float64: a clock of the node's own that never goes back; only differences mean anything
    arrival_s: Array  # float64
    values: Array  # float32
    baselines: Array  # float32, a column for each of SIGNALS
    features: Array  # float32
    floor: Array  # int8: the fixed limit that the row has reached, or 0
    backlog: Array  # bool: older than a reading that came before it, so scored apart from the live ones
    late: Array  # bool
    faults: list[Finding]
    requests: list[Request]
    watermark_s: float
    room_of: dict[str, str] = {}  # of every known node, where a request starts a walk test
    doubts: dict[int, str] = {}  # by row: why what cannot be told from a fire is no alarm. Such a row warns
    changes: list[NodeChange] = []
    removals: list[Removal] = []

    def __len__(self) -> int:
        return len(self.node)


class Beliefs(msgspec.Struct):
    """Every reading with what was made of it, for the console and the sinks. An empty one is a sign of life."""

    site: str
    nodes: list[str]
    rooms: list[str]
    node: Array
    time_s: Array
    values: Array
    evidence: dict[str, Array]  # float32 masses by source
    fused: Array  # float32 masses
    level: Array  # int8
    watermark_s: float
    silent: list[str] = []  # nodes that fell silent, and still are after these rows
    forgotten: list[str] = []  # nodes that are retired, or whose names have expired or given way
    site_dropped: bool = False  # the site's own name has, and this empty frame is its last

    def __len__(self) -> int:
        return len(self.node)
