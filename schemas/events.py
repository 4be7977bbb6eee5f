"""What the service says, on its public topics.

Events hold no cycles, and readers of the past keep many, so the garbage collector is told to pass over them.
"""

from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any, Literal

import msgspec

from schemas.commands import Verdict
from schemas.risk import RiskGrade
from schemas.walk_tests import NodeResult, WalkTest

Level = Literal["warning", "alarm"]
Fire = Literal["unknown", "flaming", "smoldering"]
Change = Literal["raised", "escalated", "updated", "acknowledged", "reminded", "subsided", "closed"]
FaultKind = Literal[
    "silent-node",
    "dead-gateway",
    "quiet-site",
    "unreliable-link",
    "unwatched-room",
    "name-clash",
    "changing-names",
    "no-fire-channel",
    "implausible-value",
    "stuck-channel",
    "impossible-value",
    "missing-channel",
    "wrong-clock",
    "low-battery",
    "device-fault",
    "misnamed-channel",
    "drift",
    "too-many-nodes",
    "model-failed",
    "stage-failed",
    "not-watching",
    "too-many-sites",
    "input-lost",
    "input-delayed",
    "topic-failed",
    "unreachable",
]
NoticeKind = Literal[
    "command",
    "maintenance-ended",
    "walk-test-node",
    "walk-test-ended",
    "drift",
    "told",
    "site-wide",
    "joined",
    "outage",
]
EVERY_SITE = "*"  # the site of a fault of the whole service
BLINDING: tuple[FaultKind, ...] = ("silent-node", "dead-gateway", "quiet-site")  # nothing is heard of their nodes


class Masses(msgspec.Struct, gc=False):
    """Dempster-Shafer belief masses, which sum to 1. Arrays of masses have their columns in this order."""

    flaming: float
    smoldering: float
    no_fire: float
    uncertain: float


class Measurement(msgspec.Struct, gc=False):
    """One channel's value, with when and where it was measured."""

    value: float
    time: datetime
    node: str


class IncidentEvent(msgspec.Struct, kw_only=True, tag_field="type", tag="incident", gc=False):
    """One change of an incident. Each event holds the incident's whole present state."""

    id: str
    incident: str
    change: Change
    level: Level
    fire: Fire
    site: str
    room: str
    node: str
    time: datetime
    reason: str
    nodes: list[str]
    raised: datetime
    acknowledged: bool = False
    subsided: bool = False
    floor: bool = False  # a fixed limit or a device's own alarm was reached
    late: bool = False
    maintenance: bool = False
    masses: Masses | None = None
    evidence: dict[str, Masses] = {}
    readings: dict[str, float] = {}
    model: str = ""
    material: str | None = None
    material_confidence: float | None = None
    by: str | None = None
    verdict: Verdict | None = None
    cause: str | None = None
    verified: bool = False  # `by` is the name of an account that signed in
    storey: str | None = None
    zone: str | None = None
    directions: str | None = None  # the room's line for whoever responds
    label: str | None = None  # of `node`
    origin_room: str | None = None  # where this fire was first seen: this room, unless it spread from a neighbour
    origin_incident: str | None = None  # that room's incident; the same for all incidents of one fire
    readings_time: datetime | None = None  # when `readings` were measured
    peaks: dict[str, Measurement] = {}  # by channel, the highest since the incident was raised
    doubt: str | None = None  # why the readings may not be a fire
    learned: bool = False  # the room's own past decided the level
    test: bool = False  # set off in a walk test
    onset: Level | None = None  # with this event a new warning or alarm begins; count with `onset_of`
    node_count: int = 0  # of the nodes involved, since `nodes` names only the first 1,000


class Fault(msgspec.Struct, kw_only=True, tag_field="type", tag="fault", gc=False):
    """Something keeps the service from seeing. `fault` is the same when it is raised and when it is cleared."""

    id: str
    fault: str
    change: Literal["raised", "cleared"]
    kind: FaultKind
    site: str
    time: datetime
    reason: str
    room: str | None = None
    node: str | None = None
    channel: str | None = None
    gateway: str | None = None
    nodes: list[str] = []  # every node that it blinds in whole or in part
    rooms: list[str] = []  # and their rooms
    maintenance: bool = False  # all of those rooms are under maintenance
    storeys: list[str] = []  # of `rooms`
    zones: list[str] = []
    last_heard: datetime | None = None  # of silent nodes
    directions: str | None = None  # of `room`
    label: str | None = None  # of `node`
    recipient: str | None = None  # that is unreachable: contact-NAME or webhook-NAME
    unwatched_rooms: list[str] = []  # those of `rooms` that it leaves with no sound node


class Notice(msgspec.Struct, kw_only=True, tag_field="type", tag="notice", gc=False):
    """The result of a command, a step of a walk test, a message to a contact, or other news that pages nobody."""

    id: str
    kind: NoticeKind
    site: str
    time: datetime
    reason: str
    room: str | None = None
    node: str | None = None
    command: str | None = None  # its name
    command_id: str | None = None
    applied: bool | None = None
    by: str | None = None
    until: datetime | None = None  # of maintenance, or of an outage
    details: dict[str, Any] = {}
    verified: bool = False  # `by` is the name of an account that signed in
    rooms: list[str] = []  # all that maintenance begins or ends in; `room` is set too where there is only one
    walk_test: WalkTest | None = None  # the whole record, as a test starts and as it ends
    node_result: NodeResult | None = None  # of the test whose id is `details.walk_test`


class Reject(msgspec.Struct, kw_only=True, tag_field="type", tag="reject"):
    """Input that could not be used."""

    id: str
    time: datetime
    reason: str
    source: str  # topic:partition:offset, or file:line
    message: str  # its beginning


Event = IncidentEvent | Fault | Notice | RiskGrade | Reject

TOPIC_OF: dict[type[Event], str] = {
    IncidentEvent: "alarms",
    Fault: "faults",
    Notice: "notices",
    RiskGrade: "risk-grades",
    Reject: "rejects",
}


def onset_of(event: IncidentEvent) -> Level | None:
    """The level of the new warning or alarm that an event begins, if any. Whatever counts them counts by this.

    An alarm that flares up after subsiding is a new one. One that only gets worse is not, nor is a walk test's.
    """
    if event.origin_incident is None:  # written before events had the field
        return event.level if event.change in ("raised", "escalated") else None
    return event.onset


def event_id(*parts: object) -> str:
    """The same parts always give the same id, so that a repeat can be told from a new event."""
    return blake2b(msgspec.json.encode(parts), digest_size=10).hexdigest()


def instant(time_s: float) -> datetime:
    """Epoch seconds as an event's time, to the millisecond."""
    return datetime.fromtimestamp(round(float(time_s), 3), UTC)
