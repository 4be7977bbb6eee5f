"""Labelled rows, and reading them from a user's table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from models.material.model import UNKNOWN
from schemas.channels import CHANNELS
from schemas.errors import InputError
from schemas.messages.vocabulary import squash
from schemas.packing import Array

if TYPE_CHECKING:
    from schemas.files.tables import Table

MOST_COLUMNS = 1000
LARGEST_VALUE = 1e100
# Numbers that say when, where or which. They would tell the training fires apart, and no later ones.
_BOOKKEEPING = re.compile(
    r"|unnamed.*|index|row|(.*[ _])?(id|label|number)|time(stamp|_m?s)?|date(time)?|received|sequence"
    r"|node|site|room|gateway|position|batch|experiment|battery_pct|device_alarm"
)
_CHANNEL_OF = {squash(channel): channel for channel in CHANNELS}
_NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Samples:
    """Rows in the order of recording, each with its material and the place where it was measured."""

    rows: Array
    labels: Array
    positions: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Array) -> "Samples":
        return Samples(self.rows[which], self.labels[which], self.positions[which])

    @property
    def materials(self) -> list[str]:
        return sorted(set(self.labels.tolist()))


def join(*parts: Samples) -> Samples:
    return Samples(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.positions for part in parts]),
    )


def choose_columns(table: "Table", choices: Sequence[str], besides: Sequence[str | None]) -> dict[str, str]:
    """The model's name for each column that it uses, and its heading: from HEADING[=NAME], or every measurement."""
    reserved = {table.name_of(heading) for heading in besides if heading}
    pairs = [(_tidy(heading), _tidy(name or heading)) for heading, _, name in (c.partition("=") for c in choices)]
    pairs = pairs or [(name, name) for name in table.columns if name not in reserved and _is_measurement(table, name)]
    columns = {_CHANNEL_OF.get(squash(name), name): heading for heading, name in pairs}
    if not len(table):
        raise InputError(f"{table.path} has no rows")
    if not columns:
        raise InputError(f"{table.path} has no column of measurements; name them with --column")
    if len(columns) < len(pairs):
        raise InputError("two --column options give the same name")
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"{table.path} has {len(columns)} columns of numbers; choose at most {MOST_COLUMNS}")
    for heading in columns.values():
        if heading in table and table.name_of(heading) in reserved:
            raise InputError(f"{heading!r} holds labels or positions, so it cannot be a --column as well")
    return columns


def read_rows(table: "Table", columns: dict[str, str]) -> Array:
    """Each column under its heading or the model's name for it, with NaN for empty cells."""
    found = [name if name in table and heading not in table else heading for name, heading in columns.items()]
    return np.column_stack([table.numbers(heading) for heading in found])


def read_samples(
    table: "Table",
    label: str,
    columns: dict[str, str],
    *,
    ignore: Sequence[str] = (),
    position: str | None = None,
    known: Sequence[str] = (),
) -> Samples:
    """The complete, labelled rows. Labels that are typed alike are one, spelled as `known` or as first seen."""
    spelling = {_folded(material): material for material in ("", *known, UNKNOWN)}
    spelling |= {_folded(text): "" for text in ignore}
    texts = map(str.strip, table.texts(label))
    labels = np.array([spelling.setdefault(_folded(text), text) for text in texts], object)
    positions = table.texts(position) if position else [str(table.path)] * len(table)
    rows = read_rows(table, columns)
    usable = (labels != "") & (np.abs(rows) < LARGEST_VALUE).all(axis=1)
    if not usable.any():
        raise InputError(f"{table.path} has no row with both a label and a value in every column used")
    return Samples(rows, labels, np.array(positions, object))[usable]


def _is_measurement(table: "Table", heading: str) -> bool:
    """Mostly numbers, so that one mistyped cell is reported instead of costing the column."""
    if _BOOKKEEPING.fullmatch(heading):
        return False
    try:
        return bool(np.isfinite(table.numbers(heading)).any())
    except InputError:
        cells = [cell.strip() for cell in table.texts(heading) if cell.strip()]
        return 2 * sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells) > len(cells)


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")


def _tidy(heading: str) -> str:
    return heading.strip().lower()
