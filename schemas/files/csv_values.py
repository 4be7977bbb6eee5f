"""A table's cells as the values of channels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import astuple

from schemas.channels import CHANNELS, DEVICE_ALARM
from schemas.files.columns import Layout
from schemas.files.rows import Catalogue
from schemas.files.tables import Table
from schemas.messages.values import Gauge, alarm_bit, in_unit, is_status
from schemas.messages.vocabulary import UNKNOWN_UNIT
from schemas.packing import Array

_MOST_UNITS = 50


def read_values(table: Table, layout: Layout) -> Array:
    values = np.full((len(table), len(CHANNELS)), np.nan, np.float32)
    for column, gauge, rows in _stretches(table, layout):
        part = table if isinstance(rows, slice) else table.take(rows)
        for channel, numbers in _channels(part, column, gauge, layout):
            known = values[rows, channel]
            with np.errstate(over="ignore"):
                if channel == DEVICE_ALARM:
                    values[rows, channel] = _any_alarm(known, numbers)
                else:
                    values[rows, channel] = np.where(np.isfinite(known) | np.isnan(numbers), known, numbers)
    return values


def read_flags(table: Table, layout: Layout, values: Array, catalogue: Catalogue) -> tuple[Array, Array]:
    """Each row's flags, and whether they make it a reading. Adds the device's own alarm to the values."""
    codes, is_reading, everywhere = np.zeros(len(table), int), np.zeros(len(table), bool), np.ones(len(table), bool)
    parts = [(everywhere, {key: column for column, key in layout.status.items()})] if layout.status else []
    if layout.long:
        named = table.cells(layout.parts["field"]).eq_missing
        parts = [(named(field).to_numpy(), {key: layout.parts["value"]}) for field, key in layout.status.items()]
    for rows, columns in parts:
        cells = {key: _typed(table.cells(column).filter(rows)) for key, column in columns.items()}
        levels = {key for key, own in cells.items() if own.dtype.is_float() and layout.mapper.usual(key)}
        read = layout.mapper.fields.read_columns(
            {key: cells[key].to_list() for key in cells if key not in levels}, rows.sum()
        )
        values[rows, DEVICE_ALARM] = _any_alarm(values[rows, DEVICE_ALARM], read.values[:, DEVICE_ALARM])
        codes[rows], is_reading[rows] = catalogue.flag_codes(read.flags), read.is_reading
    return codes, is_reading


def _typed(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else cells


def _any_alarm(first: Array, second: Array) -> Array:
    return np.where((first == 1) | (second == 1), 1, np.fmax(first, second))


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


def _channels(table: Table, column: str, gauge: Gauge, layout: Layout) -> Iterator[tuple[int, Array]]:
    """A column's numbers. Under smoke or CO, a truth value is the device's alarm and no level."""
    numbers = _numbers(table, column, gauge)
    if gauge.channel in ("smoke_pct_m", "co_ppm") and np.isinf(numbers).any():
        cells = table.cells(column)
        numbers[cells.is_in(list(filter(is_status, table.distinct(column)))).fill_null(False).to_numpy()] = np.nan
        yield DEVICE_ALARM, table.read_numbers(column, _bit, lambda bare: bare * np.nan)
    if gauge.unit == UNKNOWN_UNIT and np.isinf(numbers).any():
        if sum(source.gauge.channel == "smoke_pct_m" for source in layout.sources) > 1 and not layout.long:
            return
        bare = table.cells(column).str.contains(r"^[-+]?[\d.,]+$").fill_null(False)
        if bare.any():
            fix = "name it smoke_pct_m if it is in %/m, device_alarm if it is an alarm bit, or add a mapping"
            row = int(bare.arg_max() or 0)
            name = table.cells(layout.parts["field"])[row] if layout.long else column
            raise table.error(row, f"{name!r} has no unit; {fix}")
    yield CHANNELS.index(gauge.channel), numbers


def _numbers(table: Table, column: str, gauge: Gauge) -> Array:
    def alarms(bare: Array) -> Array:
        distinct, which = np.unique(bare, return_inverse=True)
        return np.array([np.nan if np.isnan(number) else gauge.read(number) for number in distinct.tolist()])[which]

    def levels(bare: Array) -> Array:
        return np.asarray(gauge.convert(bare))

    return table.read_numbers(column, gauge.read, alarms if gauge.alarm else levels)


def _bit(text: str, _: str | None) -> float:
    bit = alarm_bit(text)
    return np.nan if bit is None else bit
