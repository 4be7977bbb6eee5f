"""What people ask of the service, on the commands topic."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from schemas.names import DEFAULT_SITE, Name, Text

Verdict = Literal["fire", "nuisance", "test"]


class _Command(msgspec.Struct, tag_field="command", kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    by: Name
    why: Text = ""
    site: Name = DEFAULT_SITE
    id: Annotated[str, msgspec.Meta(max_length=128)] = ""  # comes back in the notice; a repeat is applied once
    verified: bool = False  # the sender has checked that `by` is who gave the command


class Acknowledge(_Command, tag="acknowledge"):
    """A person has seen the incident as it is now: reminders stop until it gets worse."""

    incident: Name


class Close(_Command, tag="close"):
    """End an incident with what it turned out to be. A nuisance needs its cause."""

    incident: Name
    verdict: Verdict
    cause: Text = ""
    whole_fire: bool = False  # also close the other open incidents that have the same origin


class Correct(_Command, tag="correct"):
    """Replace the verdict on a closed incident, and what it has taught."""

    incident: Name
    verdict: Verdict
    cause: Text = ""


class AreaCommand(_Command, kw_only=True):
    """Names a room, a zone, a storey, or the part of a zone that is on one storey."""

    room: Name | None = None
    zone: Name | None = None
    storey: Name | None = None


class Maintain(AreaCommand, tag="maintenance", kw_only=True):
    """Mark the events of a room, a zone or a storey as maintenance until a time. A time in the past ends it."""

    until: Annotated[datetime, msgspec.Meta(tz=True)]


class StartWalkTest(AreaCommand, tag="walk-test-start", kw_only=True):
    """Put a room, a zone or a storey under test until a time."""

    until: Annotated[datetime, msgspec.Meta(tz=True)]


class EndWalkTest(AreaCommand, tag="walk-test-end", kw_only=True):
    """End a walk test, named by its id or its area. Neither is needed while the site has only one."""

    walk_test: Name | None = None


class Retire(_Command, tag="retire"):
    """Forget nodes that are gone for good, and clear their faults. It takes exactly one of its four fields."""

    node: Name | None = None
    fault: Name | None = None  # its nodes; of a silence, those that are still silent
    gateway: Name | None = None  # its silent nodes
    room: Name | None = None  # its nodes, and the room itself

    def __post_init__(self) -> None:
        if sum(map(bool, (self.node, self.fault, self.gateway, self.room))) != 1:
            raise ValueError("retire takes exactly one of node, fault, gateway and room")


class Withdraw(_Command, tag="withdraw"):
    """Take back a wrong verdict on an incident, and what it has taught."""

    incident: Name


class Reset(_Command, tag="reset"):
    """Forget all that a room has learned."""

    room: Name


class Inspect(_Command, tag="inspect"):
    """Ask what a room has learned."""

    room: Name


Command = Acknowledge | Close | Correct | Maintain | StartWalkTest | EndWalkTest | Retire | Withdraw | Reset | Inspect
