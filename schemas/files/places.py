"""Wide tables, whose columns each name a place beside what is measured there."""

import re
from collections import defaultdict

from schemas.files.tables import Table
from schemas.messages.keys import ELSEWHERE, meaning, split_entity
from schemas.messages.words import KEY_WORDS, words

Keys = dict[str, str]  # by column: the usual name that it stands for

_DEGREES = re.compile(r"[(\[]?(?:°\s?|deg\.? ?)([CF])\b[)\]]?", re.IGNORECASE)
_UNIT = re.compile(r"\s*([(\[][^()\[\]]*[)\]]|°\s?[CF]|%)$", re.IGNORECASE)
_WATCHES = ("temperature_c", "smoke_pct_m", "co_ppm", "pm25_ugm3")


def keys_by_place(table: Table, columns: list[str], has_nodes: bool) -> dict[str, Keys]:
    """Columns that name no place are under "". In a table that has a node column, all are."""
    titles = dict(zip(table.header.names, table.header.written, strict=True))
    split = {column: ("", column) if has_nodes else split_name(titles[column]) for column in columns}
    if not any(meaning(key).channel == "temperature_c" for _, key in split.values()):
        units = {column: _degrees(table, column) for column in columns if not meaning(column).channel}
        units = {column: unit for column, unit in units.items() if unit}
        for column, unit in units.items() if len(units) == 1 or not has_nodes else ():
            split[column] = _DEGREES.sub("", titles[column]).strip(" ,_") * (len(units) > 1), f"temperature {unit}"
    watched = {place for place, key in split.values() if meaning(key).channel in _WATCHES or _is_alarm(key)}
    by_place: dict[str, Keys] = defaultdict(dict, {"": {}})
    for column, (place, key) in split.items():
        if place in watched and (place or key != titles[column]):
            by_place[place][column] = key
        else:
            by_place[""][column] = column
    probes = [key for keys in by_place.values() for key in keys.values() if meaning(key).channel == "temperature_c"]
    if len(by_place) > 1 and len(probes) <= 1 and all(meaning(column).channel for column in _placed(by_place)):
        return {"": {column: column for column in columns}}  # "Room Temp" and "Temp 1" are the file's own node
    return by_place


def split_name(name: str) -> tuple[str, str]:
    """A column's or an entity's name as a place and a key. The place may come first or last.

    >>> [split_name(name) for name in ("Shop 2 Temp (°F)", "Temperature Kitchen (°C)", "smoke_detector_attic")]
    [('Shop 2', 'Temp (°F)'), ('Kitchen', 'Temperature (°C)'), ('attic', 'smoke_detector')]
    """
    place, key = split_entity(name)
    if place or not any(meaning(key)) or meaning(key).is_setting:
        return place, key
    unit = found[0] if (found := _UNIT.search(key)) else ""
    bare, options = key.removesuffix(unit), []
    for gap in re.finditer(r"[\s_.:{(-]+", bare):
        start, place = bare[: gap.start()], bare[gap.end() :].rpartition("=")[2].strip(' "})')
        channel = meaning(start + unit).channel  # with no unit, co_raw is no CO at a place called raw
        is_whole = (
            channel == "temperature_c"
            or (channel and unit)
            or (_is_alarm(start) and meaning(start).numbers in ("bit", "doubt"))
        )
        if (
            is_whole
            and place
            and KEY_WORDS["alarm"].isdisjoint(words(place))
            and (place.isdecimal() or not (meaning(key).channel or _is_alarm(key)))
        ):
            options.append((place, start + unit))
    return options[-1] if options else ("", key)


def _placed(by_place: dict[str, Keys]) -> list[str]:
    return [column for place, keys in by_place.items() if place for column in keys]


def _is_alarm(key: str) -> bool:
    return meaning(key).role == "alarm"


def _degrees(table: Table, column: str) -> str:
    """The unit of a column that holds air temperatures without saying so."""
    found = _DEGREES.search(
        f"{column} {table.firsts.get(column, '')} °{table.unit(column)}".replace("℃", "°C").replace("℉", "°F")
    )
    return found[1] if found and (ELSEWHERE - {"max", "maximum"}).isdisjoint(words(column)) else ""
