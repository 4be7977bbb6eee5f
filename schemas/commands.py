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
    """A person has seen the incident: reminders stop."""

    incident: Name


class Close(_Command, tag="close"):
    """End an incident with what it turned out to be. A nuisance needs its cause."""

    incident: Name
    verdict: Verdict
    cause: Text = ""


class Maintain(_Command, tag="maintenance"):
    """Mark a room's events as maintenance until a time. A time in the past ends it."""

    room: Name
    until: Annotated[datetime, msgspec.Meta(tz=True)]


class Retire(_Command, tag="retire"):
    """Forget a node that is gone for good, and clear its faults."""

    node: Name


class Withdraw(_Command, tag="withdraw"):
    """Take back what a wrong verdict on an incident has taught."""

    incident: Name


class Reset(_Command, tag="reset"):
    """Forget all that a room has learned."""

    room: Name


class Inspect(_Command, tag="inspect"):
    """Ask what a room has learned."""

    room: Name


Command = Acknowledge | Close | Maintain | Retire | Withdraw | Reset | Inspect
