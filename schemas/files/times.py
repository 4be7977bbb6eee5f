"""Which columns hold a row's time, and the zone that a table says it is in."""

import re
from datetime import UTC, datetime
from functools import cache, reduce
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from schemas.files.tables import Table
from schemas.messages.numbers import AmbiguousError
from schemas.messages.stamps import offset_of
from schemas.messages.vocabulary import squash

_DAY, _CLOCK = r"(\d{1,4}|[a-z]{3,9})[-./ ](\d\d?|[a-z]{3,9})[-./, ]+\d{1,4}", r"\d\d?:\d\d.*"
_FORMS = {"stamp": rf"{_DAY}[T, ]+{_CLOCK}", "day": _DAY, "clock": _CLOCK, "half": r"[ap]\.?m\.?"}
_OFFSET = re.compile(r"(?:gmt|utc|[(\[]) ?([-+\N{MINUS SIGN}])(\d\d?):?(\d\d)?", re.IGNORECASE)


def time_parts(table: Table, named: str | None) -> dict[str, str]:
    """The `time` column, with any `day`, `half` (AM or PM) and `zone`. Cells tell them in any language."""
    stamps, days, clocks, halves = (
        [column for column, cell in table.firsts.items() if re.fullmatch(form, cell, re.IGNORECASE)]
        for form in _FORMS.values()
    )
    time = named or _only(stamps)
    if (time is None and days) or time in days:
        time = _only(clocks) or time
    day = (_only(days) or table.name_of("date")) if time in clocks else None
    zone = table.name_of("time zone") or table.name_of("tz")
    parts = {"time": time, "day": day, "half": _only(halves), "zone": zone}
    return {part: column for part, column in parts.items() if column}


def joined(table: Table, parts: dict[str, str]) -> pl.Series:
    """Each row's time as one text."""
    columns = (table.cells(parts[part]) for part in ("day", "time", "half") if part in parts)
    return reduce(lambda first, second: first + " " + second, columns)


def stated_zone(table: Table, column: str, parts: dict[str, str]) -> str | int | None:
    """The zone, or the offset in seconds, that the column's name, a column of zones or a title gives."""
    zones = table.distinct(parts["zone"]) if "zone" in parts else []
    if len(zones) > 1:
        raise table.error(None, f"{parts['zone']!r} names several zones; put the offset in each time")
    titles = [title for title in table.header.titles if "timezone" in squash(title)]
    texts = [column, *(f"({zone})" for zone in zones), *titles]
    try:
        return next((zone for text in texts if (zone := _zone_in(text, table.time_zone or "UTC")) is not None), None)
    except AmbiguousError as error:
        raise table.error(None, f"{column!r} {error}") from None


def _zone_in(text: str, likely: str) -> str | int | None:
    """
    >>> [_zone_in(text, "UTC") for text in ("Time, GMT-05:00", "time [europe/berlin]", "Time (PST/PDT)", "Time (s)")]
    [-18000, 'Europe/Berlin', 'America/Ensenada', None]
    """
    zones = [likely, *_zones()]
    names = re.findall(r"[\w/+-]{3,}", text.upper())
    if named := next((zone for zone in zones if zone.upper() in names and "/" in zone), None):
        return named
    if offset := _OFFSET.search(text):
        return (1 if offset[1] == "+" else -1) * (3600 * int(offset[2]) + 60 * int(offset[3] or 0))
    if re.search("utc|gmt(?!/)", text, re.IGNORECASE):
        return "UTC"
    year = datetime.now(UTC).year
    for name in (name for name in names if re.fullmatch(r"([A-Z]{1,2}[SD]T|[CEW]ET|GMT)(/[A-Z]{2,3}T)?", name)):
        if name in zones:  # CET has its summer time
            return str(name)
        if "/" not in name:
            try:
                return _zone_in(f"({offset_of(name, year, likely)})", likely)
            except AmbiguousError:
                raise
            except ValueError:
                continue  # a word such as "last"
        for zone in zones:
            if {datetime(year, month, 15, tzinfo=ZoneInfo(zone)).tzname() for month in (1, 7)} == {*name.split("/")}:
                return zone
    return None


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _only(columns: list[str]) -> str | None:
    return columns[0] if len(columns) == 1 else None
