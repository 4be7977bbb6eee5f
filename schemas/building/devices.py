"""The installer's spreadsheet: a row for each node, with its room and what is known of both."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from math import isfinite, nan
from pathlib import Path
from typing import Any, get_args

import msgspec

from schemas.building.flaws import Flaw, folded
from schemas.config.sites import Node, Profile, Room
from schemas.files.tables import Table, read_table
from schemas.messages.numbers import quantity
from schemas.messages.vocabulary import squash
from schemas.names import MAX_NAME_LENGTH, quoted

# For each key, the headings that stand for it, the likeliest first. A column serves the first key that wants it.
_HEADINGS = {
    "node": "node, node id, device id, dev eui, sensor id, detector id, device, sensor, detector, device eui, eui, "
    "node name, device name, sensor name, device no, sensor no, detector no, id, serial, serial number, serial no, "
    "address, tag, name",
    "room": "room, room name, room id, room no, room number, space, location, area, unit, shop",
    "site": "site",
    "storey": "storey, story, floor, level, floor level, floor no, floor number, lvl",
    "zone": "zone, fire zone, detection zone, alarm zone, zone name, zone no, zone number",
    "ceiling_m": "ceiling, ceiling height, ceiling ht, room height, height",
    "neighbours": "neighbours, neighbors, neighbour, neighbor, neighbouring rooms, neighboring rooms, adjacent, "
    "adjacent rooms, adjacent to, adjoins, next to",
    "directions": "directions, directions or hazards, directions and hazards, directions hazards, access, instructions",
    "hazards": "hazards, hazard",
    "profile": "profile, room profile",
    "label": "label, device label, description, device name, sensor name, name, location",
    "gateway": "gateway, gateway id",
    "interval_s": "interval, reporting interval",
    "outdoor": "outdoor, outdoors",
    "x": "x, pos x, x pos, position x, x position, x px",
    "y": "y, pos y, y pos, position y, y position, y px",
    "x_m": "x, pos x, x pos, position x, x position",
    "y_m": "y, pos y, y pos, position y, y position",
}
_METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "min": 60.0, "minutes": 60.0}
_UNITS = {"ceiling_m": _METRES, "x_m": _METRES, "y_m": _METRES, "interval_s": _SECONDS, "x": {}, "y": {}}
_CHOICES: dict[str, dict[str, Any]] = {
    "profile": {squash(profile): profile for profile in get_args(Profile)},
    "outdoor": dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False),
}
_NOTHING = ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "n/a", "#n/a", "none", "tbc", "tbd")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")
_ROOM_KEYS = ("storey", "zone", "ceiling_m", "directions", "profile")
_NODE_KEYS = ("room", "gateway", "interval_s", "outdoor", "label", "x", "y", "x_m", "y_m")

Row = dict[str, Any]  # the cells that say something, by key


class Devices:
    """What a spreadsheet says of one site. A cell that cannot be used is left out, and is a flaw."""

    def __init__(self, path: Path, site: str) -> None:
        self._table = table = read_table(path)
        self.columns = _find_columns(table)  # by key
        self.unread = [column for column in table.columns if column not in self.columns.values()]
        for key in ("node", "room"):
            if key not in self.columns:
                raise table.error(None, f"name one column {key!r}; there are {quoted(table.columns)}")
        self.flaws: list[Flaw] = []
        self.first_named: dict[str, str] = {}  # rooms that were renamed for their storey, with the name in the sheet
        rows = self._rows(site)
        self._part_storeys(rows)
        self.rooms = self._rooms(rows)
        self.nodes = self._nodes(rows)
        if not self.nodes:
            self.flaws.append(Flaw(f"{path} lists no node"))

    def _rows(self, site: str) -> dict[int, Row]:
        rows: dict[int, Row] = {place: {} for place in range(len(self._table))}
        heading = self.columns["node"]
        repeated_header = {place for place, text in enumerate(self._table.texts(heading)) if text.lower() == heading}
        for key, column in self.columns.items():
            texts = self._table.texts(column)
            values = self._numbers(key, column) if key in _UNITS else texts
            for place, (text, value) in enumerate(zip(texts, values, strict=True)):
                if text.lower() not in _NOTHING and place not in repeated_header:
                    try:
                        rows[place][key] = _checked(key, value)
                    except ValueError as error:
                        self._flag(place, f"{text[:60]!r} in column {column!r} {error}")
        sites = {row["site"] for row in rows.values() if "site" in row}
        if len(sites) > 1:
            if folded(site) not in map(folded, sites):
                raise self._table.error(None, f"no row is of the site {site!r}; there are {quoted(sorted(sites))}")
            rows = {place: row for place, row in rows.items() if folded(row.get("site", site)) == folded(site)}
        for row in rows.values():
            if "hazards" in row:
                row["directions"] = ". ".join(filter(None, (row.get("directions", "").rstrip("."), row["hazards"])))
        return rows

    def _numbers(self, key: str, column: str) -> list[Any]:
        """For each row a number in the key's unit, or the error that says why there is none."""
        units, errors = _UNITS[key], {}
        in_heading = [unit for unit in units for stem in _stems(key) if squash(column) == stem + unit]
        factor = units.get(in_heading[0] if in_heading else self._table.unit(column), 1.0)

        def read(text: str, decimal: str | None) -> float:
            try:
                number, unit = quantity(text, decimal)
                if unit and unit not in units:
                    raise ValueError(f"is not a number{' of ' + ', '.join(units) if units else ''}")
            except ValueError as error:
                errors[text] = error
                return nan
            return number * units.get(unit, factor)

        numbers = self._table.read_numbers(column, read, lambda bare: bare * factor).round(6).tolist()
        return [errors.get(text, number) for text, number in zip(self._table.cells(column), numbers, strict=True)]

    def _part_storeys(self, rows: dict[int, Row]) -> None:
        """Toilets on two storeys under one name would send whoever responds to the wrong storey."""
        first: dict[str, tuple[str, int]] = {}
        for place, row in rows.items():
            if "room" in row and "storey" in row:
                room, storey = row["room"], row["storey"]
                first_storey, first_place = first.setdefault(room, (storey, place))
                if folded(storey) != folded(first_storey):
                    row["room"] = f"{room} ({storey})"[-MAX_NAME_LENGTH:]
                    if row["room"] not in self.first_named:
                        self.first_named[row["room"]] = room
                        self._flag(
                            place,
                            f"the room {room!r} is on storey {storey!r} here and on {first_storey!r} in line "
                            f"{self._table.line(first_place)}; give each its own name (this is now {row['room']!r})",
                        )

    def _rooms(self, rows: dict[int, Row]) -> dict[str, Room]:
        facts: dict[str, Row] = {row["room"]: {"neighbours": ()} for row in rows.values() if "room" in row}
        said_in: dict[tuple[str, str], int] = {}
        for place, row in rows.items():
            if "room" not in row:
                continue
            name, known = row["room"], facts[row["room"]]
            if "neighbours" in row:
                listed = _listed_names(row["neighbours"], facts)
                known["neighbours"] = tuple(dict.fromkeys([*known["neighbours"], *listed]))
            for key in filter(row.__contains__, _ROOM_KEYS):
                first_line = self._table.line(said_in.setdefault((name, key), place))
                if known.setdefault(key, row[key]) == row[key]:
                    continue
                if key != "directions":
                    text = f"has the {key} {row[key]!r} here and {known[key]!r} in line {first_line}, which counts"
                    self._flag(place, f"the room {name!r} {text}")
                elif row[key] not in known[key]:  # no hazard may be dropped
                    known[key] = f"{known[key].rstrip('.')}. {row[key]}"[:2000]
        return {name: Room(**known) for name, known in facts.items()}

    def _nodes(self, rows: dict[int, Row]) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        places: dict[str, int] = {}
        for place, row in rows.items():
            if (name := row.get("node")) is None:
                continue
            if places.setdefault(name, place) != place:
                self._flag(place, f"the node {name!r} is also in line {self._table.line(places[name])}, which counts")
            elif "room" not in row and len(row) == 1 and " " in name:
                self._flag(place, f"{name!r} stands alone in its row, and is taken for a heading", certain=False)
            else:
                nodes[name] = Node(**{key: row[key] for key in _NODE_KEYS if key in row})
                if "room" not in row:
                    self._flag(place, f"the node {name!r} has no room, so it is in the one that it sends", False)
        return nodes

    def _flag(self, place: int, text: str, certain: bool = True) -> None:
        self.flaws.append(Flaw(str(self._table.error(place, text)), certain))


def _stems(key: str) -> list[str]:
    return [squash(heading) for heading in _HEADINGS[key].split(",")]


def _find_columns(table: Table) -> dict[str, str]:
    free = {squash(column): column for column in reversed(table.columns)}
    columns = {}
    for key in _HEADINGS:
        units = ["", *_UNITS.get(key, ())]
        headings = [heading for stem in _stems(key) for unit in units if (heading := stem + unit) in free]
        if headings and not (key in ("x", "y") and table.unit(free[headings[0]]) in _METRES):
            columns[key] = free.pop(headings[0])
    return columns


@lru_cache(maxsize=4096)  # most cells repeat one above them
def _checked(key: str, value: Any) -> Any:
    """A cell's value as the settings would take it. Raises ValueError."""
    if isinstance(value, ValueError):
        raise value
    if isinstance(value, float) and not isfinite(value):
        raise ValueError("is not a number")
    if key in _CHOICES:
        if squash(value) not in _CHOICES[key]:
            raise ValueError(f"must be one of {', '.join(get_args(Profile)) if key == 'profile' else 'yes, no'}")
        return _CHOICES[key][squash(value)]
    if key == "neighbours":
        return value
    if isinstance(value, str):
        value = "".join(filter(str.isprintable, " ".join(value.split())))
        if key == "storey":  # numbers as a data frame or a word processor writes them
            value = re.sub(r"^(-?\d+)[.,]0+$", r"\1", value.replace("\N{MINUS SIGN}", "-"))
        if key in ("directions", "hazards"):
            return value[:990]
        if len(value) > MAX_NAME_LENGTH:
            raise ValueError(f"is longer than {MAX_NAME_LENGTH} characters")
        if key == "node" and _ROUNDED_NUMBER.fullmatch(value):
            raise ValueError("was rounded by the spreadsheet; format the column as text, and enter it again")
        return value
    try:
        msgspec.convert({key: value}, Room if key in _ROOM_KEYS else Node)
    except msgspec.ValidationError:
        raise ValueError("is out of range; if it has another unit, put that in the heading") from None
    return value


def _listed_names(text: str, rooms: Container[str], separators: tuple[str, ...] = (r"[;|\n]", ",")) -> Iterator[str]:
    """The names in a cell. A room's own name is never split, whatever it holds.

    >>> list(_listed_names("Bank; Bar, east; 7, 8 9", ["Bar, east", "8", "9"]))
    ['Bank', 'Bar, east', '7', '8', '9']
    """
    name = " ".join(text.split())
    if name in rooms:
        yield name
    elif separators:
        for part in re.split(separators[0], text):
            yield from _listed_names(part, rooms, separators[1:])
    elif name:
        splits = (re.split(mark, name) for mark in (r" ?(?:/|&|\+|\band\b) ?", " "))
        yield from next((parts for parts in splits if all(part in rooms for part in parts)), [name[:MAX_NAME_LENGTH]])
