"""A table's cells as the values of channels. Levels are read here, in bulk; bits as a message's are."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import astuple

from schemas.channels import CHANNELS, DEVICE_ALARM
from schemas.files.columns import Layout
from schemas.files.rows import Catalogue
from schemas.files.tables import Table
from schemas.messages.fields import Column
from schemas.messages.values import Gauge, in_unit, is_status
from schemas.messages.vocabulary import UNKNOWN_UNIT
from schemas.packing import Array

_MOST_UNITS = 50


def read_values(table: Table, layout: Layout) -> Array:
    """The levels. Of a channel's columns, the first with a sound one counts."""
    values = np.full((len(table), len(CHANNELS)), np.nan, np.float32)
    for column, gauge, rows in _stretches(table, layout):
        if (channel := CHANNELS.index(gauge.channel)) != DEVICE_ALARM:
            levels = _levels(table if isinstance(rows, slice) else table.take(rows), column, gauge, layout)
            known = values[rows, channel]
            with np.errstate(over="ignore"):
                values[rows, channel] = np.where(np.isfinite(known) | np.isnan(levels), known, levels)
    return values


def read_flags(table: Table, layout: Layout, values: Array, catalogue: Catalogue) -> tuple[Array, Array]:
    """Each row's flags, and whether they make it a reading. Adds the device's own alarm to the values."""
    codes, is_reading = np.zeros(len(table), int), np.zeros(len(table), bool)
    parts = [(np.ones(len(table), bool), layout.status)]
    if layout.long:
        named = table.cells(layout.parts["field"]).eq_missing
        by_field = defaultdict(list)
        for source in layout.status:
            by_field[source.name].append(source)
        parts = [(named(field).to_numpy(), sources) for field, sources in by_field.items()]
    for rows, sources in parts:
        columns: dict[str, Column] = {}
        for source in sources:
            cells = _typed(table.cells(layout.parts["value"] if layout.long else source.name).filter(rows))
            if not (source.is_level and cells.dtype.is_float()) or cells.is_in([0.0, 1.0]).all():  # perhaps a bit
                columns[source.key] = cells.to_list()
        if columns:
            read = layout.mapper.fields.read_columns(columns, rows.sum())
            values[rows, DEVICE_ALARM] = read.values[:, DEVICE_ALARM]
            codes[rows], is_reading[rows] = catalogue.flag_codes(read.flags), read.is_reading
    return codes, is_reading


def _typed(cells: pl.Series) -> pl.Series:
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else cells


def _stretches(table: Table, layout: Layout) -> Iterator[tuple[str, Gauge, Array | slice]]:
    """Each column, with the rows that one gauge reads of it."""
    for column, gauge, fields, unit_column in map(astuple, layout.sources):
        rows: Any = table.cells(layout.parts["field"]).is_in(fields).fill_null(False).to_numpy() if fields else True
        if unit_column is None:
            yield column, gauge, slice(None) if rows is True else rows
            continue
        units = table.cells(unit_column)
        if len(distinct := units.filter(np.broadcast_to(rows, len(table))).unique().to_list()) > _MOST_UNITS:
            raise table.error(None, f"{unit_column!r} does not hold the units of {column!r}")
        yield from ((column, in_unit(gauge, unit), rows & units.eq_missing(unit).to_numpy()) for unit in distinct)


def _levels(table: Table, column: str, gauge: Gauge, layout: Layout) -> Array:
    """Under smoke or CO, a truth value is the device's alarm and no level."""
    levels = table.read_numbers(column, gauge.read, gauge.convert)
    if gauge.channel in ("smoke_pct_m", "co_ppm") and np.isinf(levels).any():
        statuses = list(filter(is_status, table.distinct(column)))
        levels[table.cells(column).is_in(statuses).fill_null(False).to_numpy()] = np.nan
    if gauge.unit == UNKNOWN_UNIT and np.isinf(levels).any():
        if sum(source.gauge.channel == "smoke_pct_m" for source in layout.sources) > 1 and not layout.long:
            return levels * np.nan
        bare = table.cells(column).str.contains(r"^[-+]?[\d.,]+$").fill_null(False)
        if bare.any():
            fix = "name it smoke_pct_m if it is in %/m, device_alarm if it is an alarm bit, or add a mapping"
            row = int(bare.arg_max() or 0)
            name = table.cells(layout.parts["field"])[row] if layout.long else column
            raise table.error(row, f"{name!r} has no unit; {fix}")
    return levels
