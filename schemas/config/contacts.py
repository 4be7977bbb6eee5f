"""The people whom `sink notify` tells, and their hours of duty."""

import re
from datetime import datetime
from functools import cache
from typing import Annotated

import msgspec

from schemas.config.outputs import split_url
from schemas.config.section import Section
from schemas.errors import InputError
from schemas.events import FaultKind, Level
from schemas.names import Name

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES
BLINDING_MANY: tuple[FaultKind, ...] = ("dead-gateway", "quiet-site")
_SERIOUS: tuple[FaultKind, ...] = (*BLINDING_MANY, "stage-failed", "input-lost", "input-delayed", "too-many-sites")
_TO = r"\s*(?:[-\u2013\u2014]|\bto\b)\s*"
_CLOCK = r"([01]?\d|2[0-3]|24(?=[:.]00))[:.]([0-5]\d)"
_SHIFT = re.compile(rf"(?P<days>\D*?)[\s:,]*(?:{_CLOCK}{_TO}{_CLOCK})?")


class Contact(Section, frozen=True):
    name: Name
    url_env: str  # holds an Apprise address
    after_s: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0  # told only if nobody has acknowledged by then
    sites: tuple[Name, ...] = ()  # all where empty, as are the next two
    storeys: tuple[Name, ...] = ()
    zones: tuple[Name, ...] = ()
    level: Level | None = None  # with `after_s`, alarms and the warnings that stay unanswered; else all
    hours: tuple[Name, ...] | Name = ()  # always where empty
    fault_kinds: tuple[FaultKind, ...] = (*_SERIOUS, "unwatched-room")  # the last, whatever has left a room so

    def __post_init__(self) -> None:
        duty_minutes(self.hours)

    @property
    def takes_warnings(self) -> bool:
        return self.level == "warning" if self.level else not self.after_s

    def is_on_duty(self, local: datetime) -> bool:
        return local.weekday() * DAY_MINUTES + local.hour * 60 + local.minute in duty_minutes(self.hours)


class Notify(Section, frozen=True):
    console_url: str | None = None  # as a phone reaches it

    def __post_init__(self) -> None:
        parts = None if self.console_url is None else split_url(self.console_url)
        if parts and (parts.username is not None or parts.query or parts.fragment):
            raise InputError("console_url goes into every message, so it takes no user, password, ? or #")

    @property
    def link_problem(self) -> str:
        if self.console_url is None:
            return "messages have no link to acknowledge by: set notify.console_url, as a phone reaches the console"
        if re.fullmatch(r"(.*\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1?", split_url(self.console_url).hostname or ""):
            return f"messages link to {self.console_url}, which no phone can open: correct notify.console_url"
        return ""


@cache
def duty_minutes(hours: tuple[str, ...] | str) -> frozenset[int]:
    """The minutes of the week, from Monday 00:00. A shift that passes midnight belongs to the day it starts on.

    >>> minutes = duty_minutes(("Mon-Fri 08:00-18:00", "Sun 22:00-06:00"))
    >>> len(minutes) / 60, 0 in minutes
    (58.0, True)
    """
    shifts = [hours] if isinstance(hours, str) else hours or ["00:00-24:00"]
    return frozenset(minute % WEEK_MINUTES for shift in shifts for minute in _shift_minutes(shift))


def _shift_minutes(shift: str) -> list[int]:
    found = _SHIFT.fullmatch(shift.strip().lower())
    days = _days(found["days"]) if found and shift.strip() else None
    if not (found and days):
        raise InputError(f"cannot read the hours {shift!r}; write them as 'Mon-Fri 08:00-18:00' or '22:00-06:00'")
    start, end = (int(found[at]) * 60 + int(found[at + 1]) for at in (2, 4)) if found[2] else (0, DAY_MINUTES)
    length = (end - start) % DAY_MINUTES or DAY_MINUTES
    return [day * DAY_MINUTES + start + minute for day in days for minute in range(length)]


def _days(text: str) -> list[int] | None:
    days = []
    for span in text.split(",") if text else ["mon-sun"]:
        names = re.split(_TO, span.strip())
        ends = [number for name in names for number, day in enumerate(DAYS) if len(name) > 1 and day.startswith(name)]
        if not len(ends) == len(names) <= 2:
            return None
        days += [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]
    return days
