"""A table's rows as readings."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject
from schemas.files.blocks import Block
from schemas.files.cells import read_cells
from schemas.files.columns import Layout, layouts
from schemas.files.csv_values import read_flags, read_values
from schemas.files.rows import PART, Catalogue, Timeline, new_rows, node_of
from schemas.files.tables import Table
from schemas.files.times import joined, stated_zone
from schemas.frames import NO_SEQUENCE
from schemas.messages.batch import Names
from schemas.messages.reading import MAX_SEQUENCE
from schemas.messages.values import spelled
from schemas.messages.wall_clocks import RepeatedHourError
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH
from schemas.packing import Array

_UNTIMED = "the row's time is missing, or is not a date or time"
_NUMBER_OR_TIME = re.compile(r"^[-+]?\d|\d:\d\d")
_NAMES = ("site", "node", "room", "gateway")


class TableReader:
    def __init__(self, timeline: Timeline, config: Config, catalogue: Catalogue) -> None:
        self._timeline, self._config, self._catalogue = timeline, config, catalogue
        self._day_first: bool | None = None

    def read(self, blocks: Iterable[Block]) -> Iterator[Array | Reject]:
        for cells in read_cells(self._timeline.path, blocks):
            table = Table(self._timeline.path, cells)
            for line, reason, text in table.broken:
                yield self._timeline.reject(line, reason, text)
            try:
                parts = list(layouts(table, self._config))
            except InputError as error:
                if not table.header.sheet:
                    raise
                if any(map(_NUMBER_OR_TIME.search, table.firsts.values())):  # else the sheet is only notes
                    yield self._timeline.reject(table.header.line, str(error), "")  # others may hold the readings
                continue
            for part, layout in parts:
                mapping = layout.mapper.mapping
                part.decimal = mapping.decimal
                part.day_first = self._day_first if mapping.day_first is None else mapping.day_first
                part.time_zone = mapping.time_zone or self._config.site(mapping.site or DEFAULT_SITE).time_zone
                if len(part):
                    yield from self._rows(part, layout)
                self._day_first = part.day_first

    def _rows(self, table: Table, layout: Layout) -> Iterator[Array | Reject]:
        names, sender = _senders(table, layout)
        names = self._config.with_sites(names)
        values = read_values(table, layout)
        flags, is_flagged = read_flags(table, layout, values, self._catalogue)
        no_times = np.full(len(table), np.nan)
        received_s = self._times(table, layout, "received", no_times, names, sender)
        stamp_s = self._times(table, layout, "time", received_s, names, sender)
        arrival_s = self._timeline.arrivals(stamp_s, received_s)
        too_long = np.fromiter(map(len, chain.from_iterable(names)), int).reshape(len(names), -1) > MAX_NAME_LENGTH
        long_site_or_node, long_room_or_gateway = too_long[:, 0] | too_long[:, 1], too_long[:, 2] | too_long[:, 3]
        if too_long.any():
            names = [(site, node, _if_short(room), _if_short(gateway)) for site, node, room, gateway in names]
        blank = np.isnan(values).all(axis=1) & ~is_flagged
        # A note or a row of totals has no time either, but it names no node that has other rows.
        untimed, is_node = np.isnan(stamp_s) & np.isnan(received_s), np.zeros(len(names), bool)
        is_node[sender[~untimed]] = "node" in layout.parts
        faults: dict[str, Array] = {
            "the row has no node": np.array([not key[1] for key in names])[sender],
            f"the node's or site's name is longer than {MAX_NAME_LENGTH} characters": long_site_or_node[sender],
            _UNTIMED: untimed & ~is_node[sender],
            "no known channel has a value": blank & (not layout.long and layout.place is None),  # others may have
        }
        for column, value in layout.mapper.mapping.refuse.items():
            if column in table:
                faults[f"the row is not used, because {column} is {spelled(value)}"] = table.equals(column, value)
        bad = np.any(list(faults.values()), axis=0)
        shortened = f"the room's or gateway's name is longer than {MAX_NAME_LENGTH} characters; it was left out"
        faults[shortened] = long_room_or_gateway[sender]
        faults[f"{_UNTIMED}; it was used as if it had come with the row before"] = untimed
        for row in np.flatnonzero(np.any(list(faults.values()), axis=0)).tolist():
            reason = next(reason for reason, rows in faults.items() if rows[row])
            yield self._timeline.reject(
                table.line(row), reason, table.header.separator.join(table.row(row)), arrival_s[row]
            )
        rows = new_rows(arrival_s, stamp_s, self._catalogue.codes(names)[sender], values)
        rows["sequence"], rows["flags"] = PART if layout.long else _sequences(table, layout), flags
        yield rows[~(bad | blank)] if (bad | blank).any() else rows

    def _times(
        self, table: Table, layout: Layout, part: str, arrival_s: Array, names: list[Names], sender: Array
    ) -> Array:
        if part not in layout.parts:
            return np.full(len(table), np.nan)
        column = layout.parts[part]
        time_s, local = table.stamps(column, joined(table, layout.parts) if part == "time" else None)
        time_s[np.isinf(time_s)] = np.nan
        stated = stated_zone(table, column, layout.parts) if local.any() else None
        if isinstance(stated, int):
            time_s[local] -= stated
        elif local.any():
            clocks = self._timeline.stamp_clocks if part == "time" else self._timeline.received_clocks
            fixed = layout.mapper.mapping.time_zone or stated
            zones = np.array([fixed or self._config.site(key[0]).time_zone for key in names])
            nodes = np.array([hash(key[:2]) for key in names])
            for zone in np.unique(zones).tolist():
                rows = np.flatnonzero(local & (zones == zone)[sender])
                try:
                    time_s[rows] = clocks.instants(time_s[rows], zone, arrival_s[rows], nodes[sender[rows]])
                except RepeatedHourError as error:
                    raise table.error(rows[error.row], str(error)) from None
        return time_s


def _senders(table: Table, layout: Layout) -> tuple[list[Names], Array]:
    """The distinct sites, nodes, rooms and gateways, and each row's place among them."""
    mapping, parts = layout.mapper.mapping, layout.parts
    if "node" not in parts and not layout.nodes and layout.place is None:
        _require_one_node(table, layout)
    node = layout.place or mapping.node
    node = node or ("" if "node" in parts else (table.header.sheet or node_of(table.path))[:MAX_NAME_LENGTH])
    defaults = dict(zip(_NAMES, (mapping.site or DEFAULT_SITE, node, mapping.room or "", ""), strict=True))
    cells = {part: table.cells(parts[part]).fill_null(defaults[part]) for part in _NAMES if part in parts}
    if layout.nodes:
        cells["node"] = table.cells(parts["field"]).replace_strict(layout.nodes, default=node)
    if not (given := pl.DataFrame(cells)).width:
        return [(defaults["site"], node, defaults["room"], "")], np.zeros(len(table), np.int32)
    first_row = given.with_row_index().select(pl.col("index").first().over(given.columns)).to_series().to_numpy()
    is_first = first_row == np.arange(len(given))
    distinct, sender = given.filter(is_first), (is_first.cumsum() - 1)[first_row]
    columns = [distinct[part].to_list() if part in given else [defaults[part]] * len(distinct) for part in _NAMES]
    return list(zip(*columns, strict=True)), sender


def _if_short(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else ""


def _require_one_node(table: Table, layout: Layout) -> None:
    """Several nodes under a column name that is not known must not pass for one."""
    keys = [column for part, column in layout.parts.items() if part not in ("value", "unit")]
    rows = pl.DataFrame({column: table.cells(column) for column in keys})
    if (readings := rows.n_unique()) > len(table) * 0.75:
        return
    for column in table.columns:
        if column in (*keys, *(source.column for source in layout.sources), "table", "date"):
            continue
        cells = table.cells(column)
        if cells.n_unique() <= len(table) / readings * 2 and rows.with_columns(cells).n_unique() > len(table) * 0.9:
            row = int(rows.select(pl.struct(pl.all()).is_first_distinct()).to_series().arg_min() or 0)
            raise table.error(row, f"times repeat, and no column is called node; if {column!r} is, rename or map it")


def _sequences(table: Table, layout: Layout) -> Array | int:
    if "sequence" not in layout.parts:
        return NO_SEQUENCE
    numbers = table.cells(layout.parts["sequence"]).cast(pl.Float64, strict=False).to_numpy()
    return np.where((numbers >= 0) & (numbers <= MAX_SEQUENCE) & (numbers == numbers.round()), numbers, NO_SEQUENCE)
