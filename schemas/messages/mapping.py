"""Any JSON messages as readings, by one declarative mapping."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, compress, repeat
from operator import contains
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from schemas.config.inputs import Mapping, each
from schemas.errors import InputError
from schemas.flags import MOST_FLAGS, Flags, FlagSet
from schemas.frames import NO_SEQUENCE
from schemas.messages.batch import Batch, Stamp
from schemas.messages.documents import find, find_all, first_given
from schemas.messages.fields import FieldReader, Values, listed_key
from schemas.messages.presets import companions, completed
from schemas.messages.reading import MAX_SEQUENCE
from schemas.messages.stamps import parse_stamp
from schemas.messages.values import spelled
from schemas.messages.vocabulary import TEMPERATURE_UNIT
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH, quoted
from schemas.packing import Array

Headers = Sequence[tuple[str, bytes | None]] | None
Message = dict[str, Any]
Complaint = tuple[int, str, bool]  # the message's place, what is wrong, and whether that costs the whole message

NO_CHANNEL = "no known channel has a value"
_HISTORY_TIME = ("timestamp", "time")


class Mapper:
    """Finds the parts of readings in messages. Every method takes many messages, and works a column at a time."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = completed(mapping)
        self.paths = {name: each(paths) for name, paths in asdict(self.mapping.paths).items()}
        parts = ("node", "site", "room", "gateway", "time", "received", "sequence")
        self.fields = FieldReader(self.mapping, chain.from_iterable(self.paths[part] for part in parts))
        self.listed, self.usual = self.fields.listed, self.fields.usual
        self._own_paths = {
            listed_key(gauge.channel, path): (path,) for gauge, channel in self.listed for path in each(channel.path)
        } | {listed_key(gauge.channel): each(channel.unit_path) for gauge, channel in self.listed if channel.unit_path}

    def needs(self) -> list[str] | None:
        """The paths that it looks at, or None if it may look at anything."""
        if not self.paths["values"]:
            return None
        paths = chain(*(paths for part, paths in self.paths.items() if part != "history"), *self._own_paths.values())
        return [*paths, *self.mapping.only, *self.mapping.refuse, TEMPERATURE_UNIT, "name"]

    def wants(self, messages: list[Message], headers: Sequence[Headers] | None) -> Array:
        wanted = np.ones(len(messages), bool)
        for path, value in self.mapping.only.items():
            wanted &= _equal(find_all(messages, (path,)), value)
            if not wanted.any():
                return wanted
        for name, value in self.mapping.headers.items() if headers else ():
            allowed = None, value.encode()
            others = [
                row
                for row, own in enumerate(headers or ())
                for header, given in own or ()
                if header == name and given not in allowed
            ]
            wanted[others] = False
        return wanted

    def knows(self, messages: list[Message]) -> Array:
        nodes = find_all(messages, self.paths["node"])
        return np.array([node is not None or bool(self.mapping.node) for node in nodes], bool)

    def why_passed_over(self, message: Message, headers: Headers) -> Iterator[str]:
        for name, given in headers or ():
            if given is not None and self.mapping.headers.get(name, given.decode(errors="replace")).encode() != given:
                yield f"its header {name} is not {self.mapping.headers.get(name)!r}"
        for path, value in self.mapping.only.items():
            if spelled(found := find(message, (path,))) != spelled(value):
                yield f"{path} is {'missing' if found is None else spelled(found)[:60]}, not {spelled(value)}"
        if self.paths["payload"] and find(message, self.paths["payload"]) is None:
            yield f"it has nothing at {quoted(self.paths['payload'])}"

    def unread(self, message: Message) -> list[str]:
        """The keys among the message's values that the mapping takes nothing from."""
        return self.fields.unread(self._fields([message])[0])

    def unfound(self, message: Message) -> list[str]:
        """The listed channels' paths at which the message has nothing."""
        paths = [each(channel.path) for _, channel in self.listed if channel.path]
        return [options[0] for options in paths if _beside(self._fields([message]), [message], options) == [None]]

    def read(self, messages: list[Message], place: Array, complaints: list[Complaint]) -> Batch:
        """The messages' readings, each message's history before its present values."""
        refused: dict[int, str] = {}
        nodes = _names("node", find_all(messages, self.paths["node"]), self.mapping.node, refused)
        if not all(nodes):
            for row in (row for row, node in enumerate(nodes) if not node):
                has = quoted(messages[row])
                refused.setdefault(row, f"there is no node at {quoted(self.paths['node'])}; it has {has}")
        is_used = np.ones(len(messages), bool)
        if self.paths["payload"] and not all(payloads := find_all(messages, self.paths["payload"])):
            is_used = np.array([payload is not None for payload in payloads])
        for path, value in self.mapping.refuse.items():
            for row in np.flatnonzero(is_used & _equal(find_all(messages, (path,)), value)).tolist():
                refused.setdefault(
                    row, f"the message from {nodes[row]!r} is not used, because {path} is {spelled(value)}"
                )
        sites = _names("site", find_all(messages, self.paths["site"]), self.mapping.site or DEFAULT_SITE, refused)
        if refused or not is_used.all():
            complaints += [(int(place[row]), reason, True) for row, reason in refused.items()]
            is_used[list(refused)] = False
            used = is_used.tolist()
            nodes, sites = list(compress(nodes, used)), list(compress(sites, used))
            messages, place = list(compress(messages, used)), place[is_used]
        return self._read(messages, place, sites, nodes, complaints) if messages else Batch.merged([])

    def stamp(self, value: Any) -> Stamp:
        with suppress(ValueError, OverflowError):
            if isinstance(value, str):
                return parse_stamp(value[:MAX_NAME_LENGTH], self.mapping.day_first)
            if type(value) in (int, float):
                return float(value)
        return None

    def _read(
        self, messages: list[Message], place: Array, sites: list[str], nodes: list[str], complaints: list[Complaint]
    ) -> Batch:
        unusable: dict[int, str] = {}
        rooms = _names("room", find_all(messages, self.paths["room"]), self.mapping.room, unusable)
        gateways = _names("gateway", find_all(messages, self.paths["gateway"]), None, unusable)
        complaints += [
            (int(place[row]), f"{why}; the reading was used without it", False) for row, why in unusable.items()
        ]
        fields = self._fields(messages)
        read = self._values(fields, messages, place, complaints)
        live = Batch(
            place,
            list(zip(sites, nodes, rooms, gateways, strict=True)),
            self._stamps(find_all(messages, self.paths["time"])),
            self._stamps(find_all(messages, self.paths["received"])),
            [self.mapping.time_zone] * len(messages),
            _sequences(find_all(messages, self.paths["sequence"])),
            read.values,
            read.flags,
        )
        history = self._history(find_all(fields, self.paths["history"]), live, complaints)
        if not read.is_reading.all():
            where = f" in {self.paths['values'][0]!r}" if self.paths["values"] else ""
            for row in np.flatnonzero(~read.is_reading & ~np.isin(place, history.place)).tolist():
                has = quoted(fields[row] or messages[row])
                complaints.append((int(place[row]), f"{NO_CHANNEL}{where}; it has {has}", True))
            live = live.take(np.flatnonzero(read.is_reading))
        return Batch.merged([history, live])

    def _history(self, histories: list[Any], live: Batch, complaints: list[Complaint]) -> Batch:
        rows, entries, times = [], [], []
        for row, history in enumerate(histories if any(histories) else ()):
            for entry in history if isinstance(history, list) else ():
                if (time := self.stamp(find(entry, _HISTORY_TIME))) is None:
                    why = f"an entry in the history of {live.names[row][1]!r} has no time"
                    complaints.append((int(live.place[row]), why, False))
                else:
                    rows.append(row)
                    entries.append(entry)
                    times.append(time)
        if not rows:
            return Batch.merged([])
        older = live.take(np.array(rows))
        read = self._values(entries, [{}] * len(rows), older.place, complaints)
        older.received = first_given(older.received, older.time)
        older.time, older.values, older.flags, older.sequence[:] = [*times], read.values, read.flags, NO_SEQUENCE
        return older.take(np.flatnonzero(read.is_reading))

    def _values(
        self, fields: list[Message], messages: list[Message], place: Array, complaints: list[Complaint]
    ) -> Values:
        found = {key: _beside(fields, messages, paths) for key, paths in self._own_paths.items()}
        if self.paths["values"] and any(find_all(messages, (TEMPERATURE_UNIT,))):
            found[TEMPERATURE_UNIT] = _beside(fields, messages, (TEMPERATURE_UNIT,))
        if self.paths["values"] and any(map(contains, fields, repeat("value"))):  # Telegraf names it in the envelope
            found["name"] = _beside(fields, messages, ("name",))
        given: list[FlagSet] = []
        if any(listed := find_all(fields, ("flags",))):
            given = list(map(_flags, listed))
            found["flags"] = [None if own else other for own, other in zip(given, listed, strict=True)]
        if found:
            rows = zip(fields, zip(*found.values(), strict=True), strict=True)
            fields = [own | dict(zip(found, row, strict=True)) for own, row in rows]
        read = self.fields.read(fields)
        complaints += [(int(place[row]), why, False) for row, why in read.complaints.items()]
        if any(given):
            others = read.flags.rows() if read.flags else [()] * len(given)
            read.flags = Flags.of([(own + other)[:MOST_FLAGS] for own, other in zip(given, others, strict=True)])
            read.is_reading |= np.array(list(map(bool, given)))
        return read

    def _fields(self, messages: list[Message]) -> list[Message]:
        fields = find_all(messages, self.paths["values"]) if self.paths["values"] else messages
        return fields if set(map(type, fields)) == {dict} else [own if type(own) is dict else {} for own in fields]

    def _stamps(self, column: list[Any]) -> list[Stamp]:
        try:
            return msgspec.convert(column, list[datetime | float | None])
        except (msgspec.ValidationError, OverflowError):
            return list(map(self.stamp, column))


def mappers_of(mapping: Mapping) -> list[Mapper]:
    return [*map(Mapper, companions(mapping)), Mapper(mapping)]


def as_name(what: str, value: Any) -> str:
    if type(value) is str and len(value) <= MAX_NAME_LENGTH:
        return value
    if type(value) is float and value.is_integer():
        value = int(value)
    if value is not None and type(value) not in (str, int, float):
        raise InputError(f"the {what} must be text or a number")
    name = "" if value is None else str(value)
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"the {what}'s name is longer than {MAX_NAME_LENGTH} characters")
    return name


def _names(what: str, column: list[Any], default: str | None, unusable: dict[int, str]) -> list[str]:
    kinds = set(map(type, column))
    if kinds == {str} and max(map(len, column)) <= MAX_NAME_LENGTH:
        return column
    names = [default or ""] * len(column)
    for row, value in enumerate(column if kinds != {type(None)} else ()):
        try:
            names[row] = as_name(what, value) or names[row]
        except InputError as error:
            unusable.setdefault(row, str(error))
    return names


def _equal(column: list[Any], value: Any) -> Array:
    wanted = spelled(value)
    if column.count(column[0]) == len(column) and len(set(map(type, column))) == 1:
        return np.full(len(column), spelled(column[0]) == wanted)
    return np.array([spelled(found) == wanted for found in column], bool)


def _beside(fields: list[Message], messages: list[Message], paths: tuple[str, ...]) -> list[Any]:
    column = find_all(fields, paths)
    return first_given(column, find_all(messages, paths)) if None in column else column


def _flags(listed: Any) -> FlagSet:
    """Flags as a plain reading spells them. A device may use the key for something else."""
    try:
        return msgspec.convert(listed, FlagSet)
    except msgspec.ValidationError:
        return ()


def _sequences(column: list[Any]) -> Array:
    kinds = set(map(type, column))
    if kinds == {int} and min(column) >= 0 and max(column) <= MAX_SEQUENCE:
        return np.array(column, np.int64)
    return np.full(len(column), NO_SEQUENCE) if kinds == {type(None)} else np.array(list(map(_sequence, column)))


def _sequence(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= (number := float(value)) <= MAX_SEQUENCE and number.is_integer():
            return int(number)
    return NO_SEQUENCE
