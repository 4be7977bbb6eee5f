"""Any JSON message as readings, by one declarative mapping."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import chain
from math import inf, isnan, nan
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from schemas.channels import CHANNELS
from schemas.config.inputs import Channel, Mapping, each
from schemas.errors import InputError
from schemas.frames import NO_SEQUENCE
from schemas.messages.documents import find
from schemas.messages.numbers import AmbiguousError
from schemas.messages.presets import companions, completed
from schemas.messages.reading import ALARM_KEYS, MAX_SEQUENCE, Reading
from schemas.messages.stamps import parse_stamp
from schemas.messages.values import Gauge, alarm_bit, any_alarm, means_low_battery, spelled
from schemas.messages.vocabulary import BATTERY_FLAGS, TEMPERATURE_UNIT, UNKNOWN_UNIT, USUAL_NAMES, squash
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH, quoted

Headers = Sequence[tuple[str, bytes | None]] | None

_HISTORY_TIME = ("timestamp", "time")
_USUAL_GAUGES = {name: Gauge(channel, unit) for name, (channel, unit) in USUAL_NAMES.items()}


class MappedReading(Reading, gc=False):
    time_zone: str | None = None


class Outcome(msgspec.Struct):
    """What became of one message."""

    readings: list[Reading] = []
    complaints: list[str] = []
    read: list[tuple["Mapper", dict[str, Any]]] = []  # each part of it, with the mapper that took it

    @property
    def reason(self) -> str:
        more = len(self.complaints) - 1
        return self.complaints[0] + f" (and {more} more in this message)" * bool(more)


class Mapper:
    def __init__(self, mapping: Mapping, plain: bool = False) -> None:
        """A `plain` mapper takes only the contract's names, exactly as the fast path does."""
        self.mapping = completed(mapping)
        self.paths = {name: each(paths) for name, paths in asdict(self.mapping.paths).items()}
        self.listed = [(_gauge(name, channel), channel) for name, channel in mapping.listed.items()]
        self._plain = plain
        starts = ["", *(f"{path}." for path in self.paths["values"])]
        paths = [path for _, channel in self.listed for path in each(channel.path) + each(channel.unit_path)]
        self._listed_paths = {path.removeprefix(start) for path in paths for start in starts}
        self._claimed = set(map(squash, self._listed_paths))
        self._reads_battery = not plain and "battery_pct" not in mapping.channels
        self._plan = lru_cache(maxsize=256)(self._plan_for)

    def usual(self, key: str) -> Gauge | None:
        """How to read a key or column that the mapping does not list, if it has one of a channel's usual names."""
        if len(key) > MAX_NAME_LENGTH or (self._plain and key not in CHANNELS and key not in ALARM_KEYS):
            return None
        name = squash(key)
        gauge = _USUAL_GAUGES.get(name)
        if not gauge or name in self._claimed:
            return None
        listed = self.mapping.channels.get(gauge.channel)
        return gauge if listed is None or gauge.unit == UNKNOWN_UNIT or (listed and key in CHANNELS) else None

    def split(self, message: Any) -> list[Any]:
        batch = find(message, self.paths["batch"])
        return batch if isinstance(batch, list) else [message]

    def wants(self, message: dict[str, Any], headers: Headers) -> bool:
        for name, given in headers or ():
            if given is not None and name in self.mapping.headers and given != self.mapping.headers[name].encode():
                return False
        return all(spelled(find(message, (path,))) == spelled(value) for path, value in self.mapping.only.items())

    def knows(self, message: dict[str, Any]) -> bool:
        return bool(self.mapping.node) or find(message, self.paths["node"]) is not None

    def read(self, message: dict[str, Any], outcome: Outcome) -> None:
        """Add the message's readings to the outcome. Raises InputError when it gives none and should have."""
        node = as_name("node", find(message, self.paths["node"])) or self.mapping.node
        if not node:
            raise InputError(f"there is no node at {quoted(self.paths['node'])}; it has {quoted(message)}")
        if self.paths["payload"] and find(message, self.paths["payload"]) is None:
            return
        for path, value in self.mapping.refuse.items():
            if spelled(find(message, (path,))) == spelled(value):
                raise InputError(f"the message from {node!r} is not used, because {path} is {spelled(value)}")
        fields = self._fields(message)
        head = MappedReading(
            node,
            as_name("site", find(message, self.paths["site"])) or self.mapping.site or DEFAULT_SITE,
            self._optional_name("room", message, outcome) or self.mapping.room or "",
            self._optional_name("gateway", message, outcome),
            self.stamp(find(message, self.paths["time"])),
            self.stamp(find(message, self.paths["received"])),
            time_zone=self.mapping.time_zone,
        )
        before = len(outcome.readings)
        history = find(fields, self.paths["history"])
        for older in history if isinstance(history, list) else ():
            time = self.stamp(find(older, _HISTORY_TIME)) if isinstance(older, dict) else None
            if time is None:
                outcome.complaints.append(f"an entry in the history of {node!r} has no time")
            elif values := self._values(older, {}, outcome):
                outcome.readings.append(replace(head, time=time, received=head.received or head.time, **values))
        if values := self._values(fields, message, outcome):
            outcome.readings.append(replace(head, sequence=_sequence(find(message, self.paths["sequence"])), **values))
        if len(outcome.readings) == before:
            where = f" in {self.paths['values'][0]!r}" if self.paths["values"] else ""
            raise InputError(f"no known channel has a value{where}; it has {quoted(fields or message)}")

    def unread(self, message: dict[str, Any]) -> list[str]:
        """The keys among the message's values that the mapping takes nothing from."""
        fields = self._fields(message)
        paths = [*chain(*self.paths.values()), *self._listed_paths, TEMPERATURE_UNIT, *self._plan_for(tuple(fields))[1]]
        taken = set(paths) | {path.partition(".")[0] for path in paths}
        return [key for key in fields if key not in taken and not self.usual(key)]

    def unfound(self, message: dict[str, Any]) -> list[str]:
        """The listed channels' paths at which the message has nothing."""
        paths = [each(channel.path) for _, channel in self.listed if channel.path]
        return [options[0] for options in paths if _beside(self._fields(message), message, options) is None]

    def _fields(self, message: dict[str, Any]) -> dict[str, Any]:
        fields = find(message, self.paths["values"]) if self.paths["values"] else message
        return fields if isinstance(fields, dict) else {}

    def stamp(self, value: Any) -> datetime | float | None:
        if value is None:
            return None
        with suppress(ValueError, OverflowError):
            if isinstance(value, str):
                return parse_stamp(value[:MAX_NAME_LENGTH], self.mapping.day_first)
            if type(value) in (int, float):
                return float(value)
        return None

    def _optional_name(self, what: str, message: dict[str, Any], outcome: Outcome) -> str:
        try:
            return as_name(what, find(message, self.paths[what]))
        except InputError as error:
            outcome.complaints.append(f"{error}; the reading was used without it")
            return ""

    def _values(self, fields: dict[str, Any], message: dict[str, Any], outcome: Outcome) -> dict[str, float]:
        values: dict[str, float] = {}
        for gauge, channel in self.listed:
            unit = _beside(fields, message, each(channel.unit_path))
            for path in each(channel.path):
                self._add(values, in_unit(gauge, unit), _beside(fields, message, (path,)))
        unitless, keys = None, tuple(fields)
        usuals, battery_flags = self._plan(keys) if len("".join(keys)) < 1000 else self._plan_for(keys)
        for key, usual in usuals:
            value = fields[key]
            if usual.channel == "temperature_c" and not usual.unit:
                usual = in_unit(usual, fields.get(TEMPERATURE_UNIT) or message.get(TEMPERATURE_UNIT) or None)
            if usual.unit == UNKNOWN_UNIT and self._number(usual, value) == inf and alarm_bit(value) is None:
                unitless = key
            else:
                self._add(values, usual, value)
        if unitless and "smoke_pct_m" not in values and "smoke_pct_m" not in self.mapping.channels:
            values["smoke_pct_m"] = inf  # so that the node shows as blind to smoke
            outcome.complaints.append(f"{unitless!r} has no known unit; map it to smoke_pct_m or device_alarm")
        for gauge, channel in self.listed:
            if gauge.channel not in values:
                self._add(values, gauge, channel.absent)
        for key in battery_flags:
            if low := means_low_battery(key, fields[key]):
                values["battery_pct"] = 0.0
            elif values and low is not None:
                values.setdefault("battery_pct", 100.0)
        return values

    def _plan_for(self, keys: tuple[str, ...]) -> tuple[list[tuple[str, Gauge]], list[str]]:
        """The keys that have a channel's usual name, and those that may say "low battery". A device's seldom change."""
        usuals = [(key, gauge) for key in keys if (gauge := self.usual(key))]
        short = [key for key in keys if len(key) <= MAX_NAME_LENGTH and self._reads_battery]
        return usuals, [key for key in short if squash(key) in BATTERY_FLAGS]

    def _add(self, values: dict[str, float], gauge: Gauge, value: Any) -> None:
        channel = gauge.channel
        if channel == "smoke_pct_m" and (bit := alarm_bit(value)) is not None:
            channel, number = "device_alarm", bit
        elif isnan(number := self._number(gauge, value)):
            return
        if channel == "device_alarm":
            values[channel] = any_alarm(values.get(channel, nan), number)
        elif values.get(channel, inf) == inf:
            values[channel] = number

    def _number(self, gauge: Gauge, value: Any) -> float:
        try:
            return gauge.read(value, self.mapping.decimal)
        except AmbiguousError:
            return inf


def mappers_of(mapping: Mapping) -> list[Mapper]:
    return [*map(Mapper, companions(mapping)), Mapper(mapping)]


def read_message(document: Any, mappers: Sequence[Mapper], headers: Headers = None) -> Outcome:
    """Each reading in a message, by the first mapper that wants it and finds its node."""
    outcome = Outcome()
    messages = document if isinstance(document, list) else [document]
    if not messages:
        outcome.complaints.append("the message is an empty list")
    for mapper in mappers:
        if mapper.paths["batch"]:
            messages = [inner for message in messages for inner in mapper.split(message)]
    for place, message in enumerate(messages, 1):
        try:
            if not isinstance(message, dict):
                raise InputError("a reading must be a JSON object")
            if willing := [mapper for mapper in mappers if mapper.wants(message, headers)]:
                mapper = next((mapper for mapper in willing[:-1] if mapper.knows(message)), willing[-1])
                mapper.read(message, outcome)
                outcome.read.append((mapper, message))
        except InputError as error:
            outcome.complaints.append(f"item {place}: {error}" if len(messages) > 1 else str(error))
    return outcome


def _gauge(name: str, channel: Channel) -> Gauge:
    return Gauge(name, squash(channel.unit), channel.scale, channel.offset, frozenset(map(spelled, channel.alarm)))


def in_unit(gauge: Gauge, unit: Any) -> Gauge:
    return gauge if unit is None else replace(gauge, unit=squash(str(unit)[:MAX_NAME_LENGTH]))


def _beside(fields: dict[str, Any], message: dict[str, Any], paths: tuple[str, ...]) -> Any:
    value = find(fields, paths)
    return find(message, paths) if value is None else value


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


def _sequence(value: Any) -> int:
    if type(value) is int and 0 <= value <= MAX_SEQUENCE:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= (number := float(value)) <= MAX_SEQUENCE and number.is_integer():
            return int(number)
    return NO_SEQUENCE
