"""The history as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any

from emberwatch.console.incidents import Summary
from schemas.channels import DESCRIBED

PEAKED = [channel.name for channel in DESCRIBED if channel.shows_fire and channel.unit]
_FIELDS = [name for name in Summary.__struct_fields__ if name not in ("worsened", "announcement", "peaks")]
COLUMNS = [*_FIELDS, *(f"peak_{channel}{suffix}" for channel in PEAKED for suffix in ("", "_time"))]
# A spreadsheet set to semicolons or tabs starts a new cell there, whatever the quotes.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def as_csv(incidents: list[Summary]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, _row(incident)) for incident in incidents)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _row(incident: Summary) -> list[object]:
    row = [getattr(incident, name) for name in _FIELDS]
    for peak in map(incident.peaks.get, PEAKED):
        row += [peak.value, peak.time] if peak else [None, None]
    return row


def _cell(value: object) -> object:
    """
    >>> _cell("=1+1"), _cell(["l2-07", "@home"])
    ("'=1+1", "l2-07;'@home")
    """
    return write(value) if (write := _WRITERS.get(type(value))) else value


@lru_cache(maxsize=4096)  # sites, rooms and names come again and again
def _text(text: str) -> str:
    return _FORMULA_START.sub(r"\1'", text)


_WRITERS: dict[type, Callable[[Any], str]] = {
    list: lambda names: _text(";".join(names)),
    str: _text,
    datetime: lambda time: time.isoformat(timespec="seconds"),
    bool: {True: "true", False: "false"}.__getitem__,
}
