"""What the sections of the settings file have in common."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from schemas.errors import InputError

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A table of the settings file. A misspelt key must not pass for a default."""


def secret(variable: str) -> str:
    """The value of the environment variable that a `*_env` key names."""
    if not os.environ.get(variable):
        # Someone may have put the secret itself where the name belongs.
        name = variable if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", variable) else "that a *_env key names"
        raise InputError(f"the environment variable {name} is not set")
    return os.environ[variable]


def check_time_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones()) or "; they have names such as 'Europe/Berlin'"
        raise InputError(f"there is no time zone {name!r}{hint}") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence that offers the nearest known name, or nothing if none is near.

    >>> suggestion("Timezone", ["rooms", "time_zone"])
    "; did you mean 'time_zone'?"
    """
    by_lower = {other.lower(): other for other in sorted(known)}
    near = get_close_matches(name.lower(), by_lower, n=1) or [other for other in by_lower if name.lower() in other]
    return f"; did you mean {by_lower[near[0]]!r}?" if near else ""
