"""The history as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from datetime import datetime

from emberwatch.console.incidents import Summary

COLUMNS = [name for name in Summary.__struct_fields__ if name != "announcement"]
# A spreadsheet set to semicolons or tabs starts a new cell there, whatever the quotes.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def as_csv(incidents: list[Summary]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(getattr(incident, column)) for column in COLUMNS] for incident in incidents)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _cell(value: object) -> object:
    """
    >>> _cell("=1+1"), _cell(["l2-07", "@home"])
    ("'=1+1", "l2-07;'@home")
    """
    match value:
        case list():
            return _cell(";".join(value))
        case str():
            return _FORMULA_START.sub(r"\1'", value)
        case datetime():
            return value.isoformat(timespec="seconds")
        case bool():
            return str(value).lower()
    return value
