"""Which of a table's columns hold the parts of a reading."""

from fnmatch import fnmatch
from pathlib import Path

import msgspec
from msgspec.structs import replace

from schemas.channels import CHANNELS, SIGNALS
from schemas.config.inputs import Mapping, each
from schemas.config.settings import Config
from schemas.files.tables import Table
from schemas.messages.mapping import Mapper
from schemas.messages.values import Gauge
from schemas.messages.vocabulary import CONVERSIONS, STEMS, TEMPERATURE_UNIT, UNKNOWN_UNIT, squash
from schemas.names import quoted

_USUAL_COLUMNS = {
    "node": ("node", "node id", "device", "device id", "device name", "sensor", "sensor id"),
    "site": ("site",),
    "room": ("room",),
    "gateway": ("gateway",),
    "time": ("time", "timestamp", "date time", "time utc", "timestamp utc", "time s", "date"),
    "received": ("received",),
    "sequence": ("sequence",),
}
_VITAL = {CHANNELS[channel] for channel in SIGNALS}
FIELD, VALUE = "_field", "_value"  # InfluxDB's long form: a row for each channel of a reading


class Layout(msgspec.Struct):
    mapper: Mapper
    parts: dict[str, str]  # the column of each part that has one
    gauges: list[tuple[str, Gauge]]  # by column, or in the long form by field
    unit_columns: dict[str, str]  # for a column whose unit stands in another
    long: bool
    unread: list[str]  # columns that look like a vital channel which no other column gives


def named_for(path: Path, mapping: Mapping) -> bool:
    return mapping.files is not None and fnmatch(path.name.lower(), mapping.files.lower())


def find_layout(table: Table, config: Config) -> Layout:
    long = FIELD in table.columns and VALUE in table.columns
    fields = table.cells(FIELD).drop_nulls().unique(maintain_order=True).to_list() if long else table.columns
    by_name = {spell(field): field for spell in (squash, str.lower) for field in fields}

    def field_at(path: str) -> str | None:
        return by_name.get(path.strip().lower()) or by_name.get(squash(path))

    def fits(mapping: Mapping) -> bool:
        """A mapping made for a topic or for other files must not rescale a column that happens to share a name."""
        if mapping.files is not None:
            return named_for(table.path, mapping)
        found = [any(map(field_at, each(channel.path))) for channel in mapping.listed.values() if channel.path]
        if mapping.topic:
            return bool(found) and all(found)
        return not found or any(found)

    mapper = Mapper(next(filter(fits, config.mappings), Mapping()))
    parts = {}
    for part, usual in _USUAL_COLUMNS.items():
        own = each(getattr(mapper.mapping.paths, part))
        if column := next(filter(None, map(table.name_of, (*own, *usual))), None):
            parts[part] = column
    gauges = [
        (field, gauge) for gauge, channel in mapper.listed for field in filter(None, map(field_at, each(channel.path)))
    ]
    gauges += _usual_gauges(table, mapper, fields, {gauge.channel for _, gauge in gauges})
    unit_columns = {} if long else _unit_columns(table, mapper, gauges)
    if not long:
        gauges = [(column, _with_unit_row(table, column, gauge)) for column, gauge in gauges]
        _require_enough(table, parts, gauges)
    missing = _VITAL - {gauge.channel for _, gauge in gauges} - set(mapper.mapping.channels)
    stems = {stem for channel in missing for stem in STEMS[channel]}
    used = {*dict(gauges), *parts.values(), *unit_columns.values()}
    unread = [field for field in fields if field not in used and _first_word(field) in stems]
    return Layout(mapper, parts, gauges, unit_columns, long, unread)


def _usual_gauges(table: Table, mapper: Mapper, fields: list[str], taken: set[str]) -> list[tuple[str, Gauge]]:
    by_channel: dict[str, list[tuple[str, Gauge]]] = {}
    for field in fields:
        if (gauge := mapper.usual(field)) and (gauge.channel not in taken or gauge.unit == UNKNOWN_UNIT):
            by_channel.setdefault("" if gauge.unit == UNKNOWN_UNIT else gauge.channel, []).append((field, gauge))
    gauges = []
    for channel, found in by_channel.items():
        if channel in CHANNELS and channel != "device_alarm":
            found = [pair for pair in found if squash(pair[0]) == squash(channel)] or found
            if len(found) > 1:
                names = quoted(field for field, _ in found)
                raise table.error(None, f"{names} could each be {channel}; keep one, or add a mapping")
        gauges += found
    return gauges


def _unit_columns(table: Table, mapper: Mapper, gauges: list[tuple[str, Gauge]]) -> dict[str, str]:
    listed, found = mapper.mapping.listed, {}
    for column, gauge in gauges:
        usual = (TEMPERATURE_UNIT,) if gauge.channel == "temperature_c" and not gauge.unit else ()
        names = each(listed[gauge.channel].unit_path) if gauge.channel in listed else usual
        if name := next(filter(None, map(table.name_of, names)), None):
            found[column] = name
    return found


def _with_unit_row(table: Table, column: str, gauge: Gauge) -> Gauge:
    unit = table.unit(column)
    if not unit or gauge.channel == "device_alarm" or (gauge.scale, gauge.offset) != (1, 0):
        return gauge
    if not gauge.conversion(unit):
        raise table.error(None, f"{column!r} cannot be read from the unit below it; map it with a scale")
    return replace(gauge, unit=unit) if unit in CONVERSIONS[gauge.channel] else gauge


def _require_enough(table: Table, parts: dict[str, str], gauges: list[tuple[str, Gauge]]) -> None:
    has = f"it has {quoted(table.columns)}. Rename them, or add a mapping to the settings"
    if not gauges:
        raise table.error(None, f"no column is a known channel, such as temperature_c or smoke_pct_m; {has}")
    if "time" not in parts and "received" not in parts:
        raise table.error(None, f"there is no time column; {has}")


def _first_word(name: str) -> str:
    return squash(name.replace("_", " ").replace("(", " ").replace("[", " ").partition(" ")[0])
