"""A table's cells as the values of channels."""

from collections.abc import Iterator

import numpy as np

from schemas.channels import CHANNELS, DEVICE_ALARM
from schemas.files.columns import FIELD, VALUE, Layout
from schemas.files.tables import Table
from schemas.messages.mapping import in_unit
from schemas.messages.values import Gauge, alarm_bit
from schemas.messages.vocabulary import UNKNOWN_UNIT
from schemas.packing import Array

_MOST_UNITS = 50


def read_values(table: Table, layout: Layout) -> Array:
    values = np.full((len(table), len(CHANNELS)), np.nan, np.float32)
    for field, gauge, rows in _stretches(table, layout):
        part = table if isinstance(rows, slice) else table.take(rows)
        column = VALUE if layout.long else field
        for channel, numbers in _channels(part, column, gauge, field, layout):
            known = values[rows, channel]
            with np.errstate(over="ignore"):
                if channel == DEVICE_ALARM:
                    values[rows, channel] = np.where((known == 1) | (numbers == 1), 1, np.fmax(known, numbers))
                else:
                    values[rows, channel] = np.where(np.isfinite(known) | np.isnan(numbers), known, numbers)
    return values


def _stretches(table: Table, layout: Layout) -> Iterator[tuple[str, Gauge, Array | slice]]:
    """Each field, with the rows that one gauge reads of it."""
    for field, gauge in layout.gauges:
        if layout.long:
            yield field, gauge, table.cells(FIELD).eq_missing(field).to_numpy()
        elif field in layout.unit_columns:
            units = table.cells(layout.unit_columns[field])
            if len(distinct := units.unique().to_list()) > _MOST_UNITS:
                raise table.error(None, f"{layout.unit_columns[field]!r} does not hold the units of {field!r}")
            yield from ((field, in_unit(gauge, unit), units.eq_missing(unit).to_numpy()) for unit in distinct)
        else:
            yield field, gauge, slice(None)


def _channels(table: Table, column: str, gauge: Gauge, name: str, layout: Layout) -> Iterator[tuple[int, Array]]:
    """A column's numbers. Under smoke, a truth value is the device's alarm and no level."""
    numbers = _numbers(table, column, gauge)
    if gauge.channel == "smoke_pct_m" and np.isinf(numbers).any():
        bits = table.read_numbers(column, _bit, lambda bare: bare * np.nan)
        numbers[~np.isnan(bits)] = np.nan
        yield DEVICE_ALARM, bits
    if gauge.unit == UNKNOWN_UNIT and np.isinf(numbers).any():
        if sum(other.channel == "smoke_pct_m" for _, other in layout.gauges) > 1:
            return
        bare = table.cells(column).str.contains(r"^[-+]?[\d.,]+$").fill_null(False)
        if bare.any():
            fix = "name it smoke_pct_m if it is in %/m, device_alarm if it is an alarm bit, or add a mapping"
            raise table.error(int(bare.arg_max() or 0), f"{name!r} has no unit; {fix}")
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
