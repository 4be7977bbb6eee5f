"""Dates and times in their usual spellings and units."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
import numpy as np

from schemas.messages.numbers import AmbiguousError, quantity
from schemas.packing import Array

WALL_EPOCH = datetime.fromtimestamp(0, UTC).replace(tzinfo=None)
LATEST_S = 1e11  # the year 5138; as milliseconds it is 1973
_SPELLED = re.compile(
    r"(?P<day>\w{1,9}[-./ ] ?\w{1,9}[-./, ] ?\d{1,4})"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?P<half>[AP]M)?"
    r" ?(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?(?: UTC)?)?",
    re.IGNORECASE,
)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)\b")
_DAY_FORMATS = ("%Y %m %d", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %y", "%d %b %y")


def parse_stamp(text: str, day_first: bool | None = None) -> datetime | float:
    """A time, with or without an offset, or a number since the epoch. Raises ValueError.

    >>> parse_stamp("31.01.2027 9:05").isoformat(), parse_stamp("1/31/27 9:05 PM UTC").isoformat()
    ('2027-01-31T09:05:00', '2027-01-31T21:05:00+00:00')
    """
    text = text.strip()
    try:
        return msgspec.convert(text, datetime)
    except msgspec.ValidationError:
        found = _SPELLED.fullmatch(text)
    if found:
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "PM")
        offset = found["offset"] or ("Z" if found["utc"] else "")
        text = f"{_iso_day(found['day'], day_first)}T{hour:02}{found['rest'] or ''}{offset}"
    with suppress(ValueError):
        number, unit = quantity(text, "," if text.count(",") == 1 else ".")
        if not unit:
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError("is not a date or time")


def shows_day_first(text: str) -> bool | None:
    """What a date such as 31/01/2027 shows about the order of day and month, if anything."""
    found = _EITHER_ORDER.match(text)
    if not found or (int(found[1]) > 12) == (int(found[2]) > 12):
        return None
    return int(found[1]) > 12


@lru_cache(maxsize=1024)
def _iso_day(text: str, day_first: bool | None) -> str:
    parts = re.split(r"[-./, ]+", text)
    if _EITHER_ORDER.fullmatch(text) and int(parts[0]) != int(parts[1]):
        day_first = shows_day_first(text) if day_first is None else day_first
        if day_first is None:
            raise AmbiguousError("may have the day or the month first; write dates as year-month-day")
        if not day_first:
            parts[:2] = parts[1], parts[0]
    for form in _DAY_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(" ".join(parts), form).replace(tzinfo=UTC).date().isoformat()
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
