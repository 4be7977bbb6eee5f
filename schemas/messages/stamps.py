"""Dates and times in their usual spellings and units."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import msgspec
import numpy as np
from dateutil.parser import parse

from schemas.messages.numbers import AmbiguousError, quantity
from schemas.packing import Array

WALL_EPOCH = datetime.fromtimestamp(0, UTC).replace(tzinfo=None)
LATEST_S = 1e11  # the year 5138; as milliseconds it is 1973
_SPELLED = re.compile(
    r"(?:[A-Z]{3}(?:[A-Z]*day)?,? (?=\w+[-./ ]\w+[-./, ]+\d+(?:$|[T, ])))?"  # a weekday
    r"(?P<day>\w{1,9}[-./ ] ?\w{1,9}[-./, ] ?\d{1,4})"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?:(?P<half>[AP])\.? ?M\.?)?"
    r" ?(?P<zone>Z|[A-Z]{3,4})?(?P<offset>[-+]\d\d(?::?\d\d)?)?(?: [A-Z]{3,4})?)?",
    re.IGNORECASE,
)
_EITHER_ORDER = re.compile(r"(\d\d?)([-/])(\d\d?)[-/](\d{4}|\d\d)(?!\d)")


def parse_stamp(text: str, day_first: bool | None = None, time_zone: str | None = None) -> datetime | float:
    """A time, with or without an offset, or a number since the epoch. Raises ValueError.

    `time_zone` tells what an abbreviation such as CST means.

    >>> parse_stamp("31.01.2027 9:05").isoformat(), parse_stamp("1/31/27 9:05 PM EST").isoformat()
    ('2027-01-31T09:05:00', '2027-01-31T21:05:00-05:00')
    """
    text = text.strip()
    try:
        return msgspec.convert(text, datetime)
    except msgspec.ValidationError:
        found = _SPELLED.fullmatch(text)
    if found:
        hour, day = int(found["hour"] or 0), _day(found["day"], day_first)
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "P")
        offset = found["offset"] or (found["zone"] and offset_of(found["zone"].upper(), day.year, time_zone)) or ""
        text = f"{day}T{hour:02}{found['rest'] or ''}{offset}"
    with suppress(ValueError):
        number, unit = quantity(text, "," if text.count(",") == 1 else ".")
        if not unit:
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError("is not a date or time")


def shows_day_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 31/01/2027 begin with the day, where they show it.

    >>> [shows_day_first(dates) for dates in (["26/03/20"], ["26/03/20", "27/03/20"], ["26/03/20", "26/03/21"])]
    [None, True, False]
    """
    dates = [found for found in map(_EITHER_ORDER.match, texts) if found]
    for first, mark, second, last in (found.groups() for found in dates):
        is_past = int(first) <= datetime.now(UTC).year % 100
        may_be_a_year = mark == "/" and len(last) == 2 and int(last) <= 31 and is_past
        if int(second) > 12 >= int(first) or (int(first) > 12 >= int(second) and not may_be_a_year):
            return int(first) > 12
    short = [found for found in dates if len(found[4]) == 2]
    firsts, lasts = ({int(found[place]) for found in short} for place in (1, 4))
    # Of a day and a year, the day is the one that changes more.
    return len(firsts) > len(lasts) if max(firsts, default=0) > 12 and len(firsts) != len(lasts) else None


@lru_cache(maxsize=64)
def offset_of(abbreviation: str, year: int, time_zone: str | None) -> str:
    """What an abbreviation stands for in a time zone, or else in all that use it."""
    if abbreviation in ("Z", "UTC", "GMT"):
        return "Z"
    for zones in ([time_zone or "UTC"], available_timezones()):
        seasons = (datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for zone in zones for month in (1, 7))
        if len(offsets := {f"{season:%z}" for season in seasons if season.tzname() == abbreviation}) == 1:
            return offsets.pop()
    if offsets:
        raise AmbiguousError(f"is in {abbreviation}, which names several time zones; set the site's time_zone")
    raise ValueError("is not a date or time")


@lru_cache(maxsize=1024)
def _day(text: str, day_first: bool | None) -> date:
    with suppress(msgspec.ValidationError):  # year-month-day needs no guessing, which is slow
        return msgspec.convert(text, date)
    parts, found = re.split(r"[-./, ]+", text), _EITHER_ORDER.fullmatch(text)
    if found and (day_first := shows_day_first([text]) if day_first is None else day_first) is None:
        if int(parts[0]) > 12:
            raise AmbiguousError("may have the day or the year first; write dates as year-month-day")
        if int(parts[0]) != int(parts[1]):
            raise AmbiguousError("may have the day or the month first; write dates as year-month-day")
    is_short = len(parts[2]) == 2
    year_first = (len(parts[0]) == 4 and parts[0].isdecimal()) or bool(
        found and not day_first and is_short and int(parts[0]) > 12
    )
    month_at = 0 if parts[0].isalpha() or (found and not day_first and not year_first) else 1
    with suppress(ValueError, OverflowError):
        day = parse(" ".join(parts), dayfirst=bool(month_at) and not year_first, yearfirst=year_first).date()
        if parts[month_at].isalpha() or int(parts[month_at]) == day.month:  # dateutil swaps them rather than fail
            return day
    raise ValueError("is not a date or time")


def seconds(stamp: datetime | float | None) -> float:
    """A number as it is, and a time as epoch seconds. A local time counts as if it were in UTC."""
    if isinstance(stamp, datetime):
        return stamp.timestamp() if stamp.tzinfo else (stamp - WALL_EPOCH).total_seconds()
    return np.nan if stamp is None else stamp


def is_local(stamp: datetime | float | None) -> bool:
    return isinstance(stamp, datetime) and not stamp.tzinfo


def epoch_s(numbers: Array) -> Array:
    """Seconds, milliseconds, microseconds or nanoseconds since the epoch, told apart by size, as seconds.

    >>> epoch_s(np.array([1793889000.5, 1793889000500, 1793889000500000000, 1e30])).tolist()
    [1793889000.5, 1793889000.5, 1793889000.5, nan]
    """
    size = np.abs(numbers)
    if not np.count_nonzero(size >= LATEST_S):
        return numbers
    step = np.searchsorted(LATEST_S * np.array([1, 1e3, 1e6, 1e9]), size, side="right")
    microseconds = np.rint(numbers / np.array([1e-6, 1e-3, 1, 1e3, np.nan])[step])
    return np.where(step == 0, numbers, microseconds / 1e6)
