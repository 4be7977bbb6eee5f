"""Which of a table's columns hold the parts of a reading."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from glob import escape
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.channels import CHANNELS
from schemas.config.inputs import Mapping, each
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.places import Keys, keys_by_place, split_name
from schemas.files.tables import Table
from schemas.files.times import time_parts
from schemas.messages.fields import listed_key
from schemas.messages.mapping import Mapper
from schemas.messages.values import Gauge
from schemas.messages.vocabulary import CONVERSIONS, STEMS, TEMPERATURE_UNIT, UNKNOWN_UNIT, squash
from schemas.messages.words import KEY_WORDS, words
from schemas.names import quoted

_USUAL_COLUMNS = {
    "node": "node, node id, device, device id, device name, sensor, sensor id",
    "site": "site",
    "room": "room",
    "gateway": "gateway",
    "time": "time, timestamp, date time, time utc, timestamp utc, time s, date, last changed, last updated, created at",
    "received": "received",
    "sequence": "sequence",
    # The long form has one value a row, and names what it is in another column.
    "field": "field, entity id, metric, measurement, parameter, quantity, variable, channel, type, point, point name, "
    "key, name, sensor, unit, units",
    "value": "value, state, reading",
    "unit": "unit, units, unit of measurement",
}
# With no node column, the first of these that is filled and varies tells the nodes apart.
_LIKE_NODES = "serial number, serial, mac address, mac, dev eui, logger, sensor name, location, room, zone"


class Source(msgspec.Struct):
    """Cells that one gauge reads."""

    column: str
    gauge: Gauge
    fields: list[str] = []  # in the long form, only the rows that these name
    unit_column: str | None = None


class StatusSource(msgspec.Struct):
    """A column, or in the long form a field, that may hold bits or is nearly a channel."""

    name: str
    key: str  # that a message would have for it
    is_level: bool  # so its numbers are no bits


class Layout(msgspec.Struct):
    mapper: Mapper
    parts: dict[str, str]  # the column of each part that has one
    sources: list[Source]
    status: list[StatusSource]
    nodes: dict[str, str] = {}  # by field, where it names the node too, as `sensor.hall_smoke` does
    place: str | None = None  # in a table with columns for several places; "" for the columns that name none

    @property
    def has_channel(self) -> bool:
        return bool(self.sources) or any(self.mapper.fields.meaning(it.key).role == "alarm" for it in self.status)

    @property
    def long(self) -> bool:
        return "field" in self.parts


def named_for(path: Path, mapping: Mapping) -> bool:
    return mapping.files is not None and fnmatch(path.name.lower(), mapping.files.lower())


def layouts(table: Table, config: Config) -> Iterator[tuple[Table, Layout]]:
    """Each row under the first mapping that fits the table and wants the row."""
    declined = None
    for mapping in (mapping for mapping in config.mappings if _fits(table, mapping)):
        wanted = np.ones(len(table), bool)
        for column, value in mapping.only.items():
            wanted &= table.equals(column, value) if mapping.files or column in table else True
        yield from ((table.take(wanted), layout) for layout in _required(table, _layouts(table, Mapper(mapping))))
        if wanted.all():
            return
        table, declined = table.take(~wanted), declined or mapping
    if not declined:
        yield from ((table, layout) for layout in _required(table, _layouts(table, Mapper(Mapping()))))
    elif (layout := _layouts(table, Mapper(replace(declined, node=None, room=None, channels={})))[0]).long:
        yield table, layout  # a mapping for one of an export's sensors must not lose the others


def _fits(table: Table, mapping: Mapping) -> bool:
    """A mapping made for a topic or for other files must not rescale a column that happens to share a name."""
    if mapping.files is not None:
        return named_for(table.path, mapping)
    fields = table.distinct("_field") if "_field" in table.columns else []
    names = set(map(squash, [*table.columns, *fields]))
    found = [not names.isdisjoint(map(squash, each(listed.path))) for listed in mapping.listed.values() if listed.path]
    return bool(found) and all(found) if mapping.topic else not found or any(found)


def _layouts(table: Table, mapper: Mapper) -> list[Layout]:
    found = {}
    for part, usual in _USUAL_COLUMNS.items():
        names = [*each(getattr(mapper.mapping.paths, part, None)), *usual.split(", ")]
        found[part] = list(filter(None, map(table.name_of, names)))
    found["time"] += [column for column in table.columns if re.match(r"(date ?)?time(stamp)?\b(?! ?zone)", column)]
    parts = {part: columns[0] for part, columns in found.items() if columns and part != "field"}
    if "time" in parts or "received" not in parts:
        parts |= time_parts(table, parts.get("time"))
    if "node" not in parts and "entity_id" not in table:
        parts |= _node_part(table, mapper)
    wide = _wide_layouts(table, mapper, parts)
    if "value" not in parts or (wide[0].has_channel and "_field" not in table.columns):
        return wide
    candidates = (_long_layout(table, mapper, parts | {"field": column}) for column in found["field"])
    return next(([layout] for layout in candidates if layout.has_channel or layout.parts["field"] == "_field"), wide)


def _node_part(table: Table, mapper: Mapper) -> dict[str, str]:
    for column in filter(None, map(table.name_of, () if mapper.mapping.node else _LIKE_NODES.split(", "))):
        names = table.cells(column)
        counts_rows = names.n_unique() == len(names) and names.str.contains(r"^\d{1,6}$").all()
        if not names.null_count() and names.n_unique() > 1 and not counts_rows:
            return {"node": column}
    return {}


def _wide_layouts(table: Table, mapper: Mapper, parts: dict[str, str]) -> list[Layout]:
    columns = [column for column in table.columns if parts.get("value") == column or column not in parts.values()]
    columns = [column for column in columns if not _is_limit(column, table.firsts.get(column, ""))]
    if mapper.mapping.channels or ("value" in parts and "unit" in parts):
        return [_wide_layout(table, mapper, parts, dict(zip(columns, columns, strict=True)))]
    by_place = keys_by_place(table, columns, has_nodes="node" in parts or bool(mapper.mapping.node))
    found = {place: _wide_layout(table, mapper, parts, keys) for place, keys in by_place.items()}
    if len(found) == 1:
        return [found[""]]
    placed = [replace(layout, place=place) for place, layout in found.items() if place and layout.has_channel]
    rest = [replace(found[""], place="")] if found[""].has_channel or found[""].status else []
    return placed + rest if placed else [found[""]]


def _is_limit(column: str, first: str) -> bool:
    """Loggers repeat their thresholds in each row, under "High Alarm"."""
    has_number = re.fullmatch(r"-?[\d.,]+", first) and first not in ("0", "1")
    return bool(has_number) and "alarm" in words(column) and not KEY_WORDS["hot"].isdisjoint(words(column))


def _wide_layout(table: Table, mapper: Mapper, parts: dict[str, str], keys: Keys) -> Layout:
    gauges, listed = [(column, gauge) for column, gauge, _ in _listed(mapper, table.columns)], mapper.mapping.listed
    taken, usual = {gauge.channel for _, gauge in gauges}, defaultdict(list)
    for column, key in keys.items():
        if (gauge := mapper.usual(key)) and (gauge.channel not in taken or gauge.unit == UNKNOWN_UNIT):
            usual["" if gauge.unit == UNKNOWN_UNIT else gauge.channel].append((column, gauge))
    for channel, found in usual.items():
        if channel in CHANNELS:
            found = [pair for pair in found if squash(pair[0]) == squash(channel)] or found
            if len(found) > 1:
                raise _needs_mapping(table, parts, f"{quoted(dict(found))} could each be {channel}")
        gauges += found
    sources = []
    for column, gauge in gauges:
        names = each(listed[gauge.channel].unit_path) if gauge.channel in listed else ()
        if gauge.channel == "temperature_c" and not gauge.unit and gauge.channel not in listed:
            names = (TEMPERATURE_UNIT,)
        unit_column = next(filter(None, map(table.name_of, names)), None)
        sources.append(Source(column, _with_unit_row(table, column, gauge), unit_column=unit_column))
    return Layout(mapper, parts, sources, _status(mapper, keys, sources) + _listed_status(mapper, table.columns))


def _long_layout(table: Table, mapper: Mapper, parts: dict[str, str]) -> Layout:
    if parts.get("node") == parts["field"]:
        del parts["node"]
        parts |= _node_part(table, mapper)
    fields, nodes, keys = table.distinct(parts["field"]), {}, {}
    gauges = {field: gauge for field, gauge, _ in _listed(mapper, fields)}
    for field in (field for field in fields if field not in gauges):  # such as Home Assistant's sensor.hall_smoke_2
        place, keys[field] = split_name(field)
        if parts["field"] == parts.get("unit"):
            keys[field] = f"temperature {field}" if squash(field) in ("c", "f", "degc", "degf") else ""
        elif "node" in parts:
            keys[field] = re.sub(r"^(binary_)?sensor\.", "", field)
        elif place:
            nodes[field] = place
        if gauge := mapper.usual(keys[field]):
            gauges[field] = gauge
    by_gauge = defaultdict(list)
    for field, gauge in gauges.items():
        by_gauge[gauge].append(field)
    sources = [Source(parts["value"], gauge, named, parts.get("unit")) for gauge, named in by_gauge.items()]
    status = _status(mapper, keys, sources)
    # Any entity of an export has a state; only a node's own tells of that node.
    status = [it for it in status if "node" in parts or mapper.fields.meaning(it.key).role != "state"]
    return Layout(mapper, parts, sources, status + _listed_status(mapper, fields), nodes)


def _status(mapper: Mapper, keys: dict[str, str], sources: list[Source]) -> list[StatusSource]:
    missing = set(CHANNELS) - {source.gauge.channel for source in sources}
    meanings = {name: mapper.fields.meaning(key) for name, key in keys.items()}
    telling = (name for name, found in meanings.items() if found.role or found.near in missing)
    return [StatusSource(name, keys[name], bool(mapper.usual(keys[name]))) for name in telling]


def _listed_status(mapper: Mapper, names: list[str]) -> list[StatusSource]:
    return [
        StatusSource(name, listed_key(gauge.channel, path), gauge.channel != "device_alarm")
        for name, gauge, path in _listed(mapper, names)
        if gauge.channel in ("device_alarm", "smoke_pct_m", "co_ppm")
    ]


def _listed(mapper: Mapper, names: list[str]) -> Iterator[tuple[str, Gauge, str]]:
    """The names that the mapping lists, each with its gauge and its spelling there."""
    by_spelling = {spell(name): name for spell in (squash, str.lower) for name in names}
    for gauge, channel in mapper.listed:
        for path in each(channel.path):
            if name := by_spelling.get(path.strip().lower()) or by_spelling.get(squash(path)):
                yield name, gauge, path


def _with_unit_row(table: Table, column: str, gauge: Gauge) -> Gauge:
    unit = table.unit(column)
    if not unit or gauge.channel == "device_alarm" or (gauge.scale, gauge.offset) != (1, 0):
        return gauge
    if not gauge.conversion(unit):
        raise table.error(None, f"{column!r} cannot be read from the unit below it; map it with a scale")
    return replace(gauge, unit=unit) if unit in CONVERSIONS[gauge.channel] else gauge


def _guess(name: str) -> tuple[str | None, str]:
    """The channel and unit that a name hints at.

    >>> _guess("Value (°F)"), _guess("north co_raw"), _guess("lux")
    (('temperature_c', 'f'), ('co_ppm', ''), (None, ''))
    """
    pieces = [squash(word) for word in re.split(r"[\s_()\[\],]+|(?<!\d)\.|(?=°)", name)]
    channel = next((channel for word in pieces for channel in CHANNELS if word in STEMS[channel]), None)
    channel = channel or ("temperature_c" if re.search(r"°\s?[cf]\b", name, re.IGNORECASE) else None)
    return channel, next((word for word in pieces if channel and word in CONVERSIONS[channel]), "")


def _required(table: Table, found: list[Layout]) -> list[Layout]:
    layout = found[0]
    if not layout.has_channel and not layout.long:
        raise _needs_mapping(table, layout.parts, "no column is a known channel, such as temperature_c or smoke_pct_m")
    if "time" not in layout.parts and "received" not in layout.parts:
        raise _needs_mapping(table, layout.parts, "there is no time column")
    return found


def _needs_mapping(table: Table, parts: dict[str, str], problem: str) -> InputError:
    """An error that proposes the mapping, as far as the names and the first row show it."""
    firsts = table.firsts
    times = [column for column, cell in firsts.items() if re.search(r"\d:\d\d|^\d{10,}$", cell)]
    settings = {"files": json.dumps(escape(table.path.name), ensure_ascii=False)}
    if "time" not in parts:
        settings["paths.time" if times else "# paths.time"] = json.dumps((times or ["COLUMN"])[0], ensure_ascii=False)
    unknown = []
    for column in [column for column in firsts if column not in times and column != parts.get("time")][:20]:
        (channel, unit), path = _guess(column), json.dumps(column, ensure_ascii=False)
        if channel:
            settings.setdefault(f"channels.{channel}", f'{{ path = {path}, unit = "{unit}" }}' if unit else path)
        elif re.match(r"[-+]?\d", firsts[column]):
            unknown.append(f"# channels.CHANNEL = {path}")
    proposal = "\n".join(["[[mappings]]", *map(" = ".join, settings.items()), *unknown])
    remedy = f"Rename them, or check this mapping and add it to the settings:\n\n{proposal}"
    return table.error(None, f"{problem}; it has {quoted(table.columns)}. {remedy}")
