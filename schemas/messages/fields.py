"""The keys and values of many messages as channels and flags, a column at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from math import inf, nan
from typing import Any, NamedTuple

import msgspec
import numpy as np

from schemas.channels import BATTERY, CHANNELS, DESCRIBED, DEVICE_ALARM, SMOKE
from schemas.config.inputs import Channel, Mapping, each
from schemas.flags import Flags
from schemas.messages.batch import coded, groups
from schemas.messages.keys import INSIDE, Meaning, Numbers, meaning
from schemas.messages.numbers import AmbiguousError
from schemas.messages.pairs import pairs_among, unpaired
from schemas.messages.status import Bit, Status, read_status
from schemas.messages.values import Gauge, in_unit, is_status, spelled
from schemas.messages.vocabulary import UNKNOWN_UNIT, VOCABULARY, squash
from schemas.names import MAX_NAME_LENGTH
from schemas.packing import Array

LISTED = "\0"  # begins the key under which a mapping hands over what it found at one of its own paths
MAX_DEPTH = 8
_NUMBERS, _NESTED = {float, int}, {dict, list}
_UNITS = VOCABULARY["units"]
_PROBE_CODES_C = np.array(VOCABULARY["probes"]["codes_c"], float)

Column = Sequence[Any]


class Values(msgspec.Struct):
    values: Array  # float32, as in Readings
    flags: Flags | None
    is_reading: Array  # bool: the row has a value, or a flag that is news
    complaints: dict[int, str]  # by row


class _Level(NamedTuple):
    key: str
    gauge: Gauge
    unit_keys: list[str]
    has_bit: bool
    is_sure: bool  # listed in the mapping, or under the channel's own name


class _Plan(NamedTuple):
    """How to read one set of keys. A device's seldom change."""

    levels: list[_Level]
    bits: dict[str, Bit]
    near: dict[str, Bit]
    status: Callable[..., Status]


class FieldReader:
    """Reads a mapping's own channels, and every other key by the vocabulary."""

    def __init__(self, mapping: Mapping, taken: Iterable[str] = ()) -> None:
        """`taken` are the paths of a reading's other parts, such as its node."""
        self._mapping = mapping
        self.listed = [(_gauge(name, channel), channel) for name, channel in mapping.listed.items()]
        starts = ["", *(f"{path}." for path in each(mapping.paths.values))]
        paths = [path for _, channel in self.listed for path in each(channel.path) + each(channel.unit_path)]
        self._taken = {squash(path.removeprefix(start)) for path in (*paths, *taken) for start in starts}
        self._ignored = set(map(squash, (*mapping.ignore, *each(mapping.paths.history))))
        self._plan = lru_cache(maxsize=1024)(self._plan_for)
        self._pairs = lru_cache(maxsize=1024)(partial(pairs_among, is_free=self.is_left_to_vocabulary))

    def is_left_to_vocabulary(self, key: str) -> bool:
        return squash(key) not in self._taken and self._ignored.isdisjoint(map(squash, (key, *key.split(INSIDE))))

    def meaning(self, key: str) -> Meaning:
        """What the vocabulary makes of a key, as far as the mapping leaves that to it."""
        if not self.is_left_to_vocabulary(key := key[-MAX_NAME_LENGTH:]):
            return Meaning()
        found, channels = meaning(key), self._mapping.channels
        if found.channel in channels and not (key == found.channel and channels[key]):
            found = found._replace(channel="", unit="")
        if found.near in channels:
            found = found._replace(near="")
        if (found.role in ("alarm", "doubt") or found.is_setting) and channels.get("device_alarm") == ():
            found = found._replace(role="")
        return found

    def usual(self, key: str) -> Gauge | None:
        """How to read a column that the mapping does not list, if it has one of a channel's usual names."""
        found = self.meaning(key)
        is_unsure = (found.channel, found.unit) == ("battery_pct", UNKNOWN_UNIT)
        return Gauge(found.channel, found.unit) if found.channel and not is_unsure else None

    def unread(self, fields: dict[str, Any]) -> list[str]:
        flat = flattened(fields)
        flat = unpaired(flat, self._pairs.__wrapped__(flat))
        plan = self._plan_for(tuple(flat))
        read = {*plan.bits, *chain.from_iterable((level.key, *level.unit_keys) for level in plan.levels)}
        read -= {key for key, bit in plan.bits.items() if not bit.meaning.numbers and type(flat[key]) in _NUMBERS}
        read |= {level.key for level in plan.levels}
        return [_shown(key) for key in flat if key not in read and squash(key) not in self._taken | self._ignored]

    def read(self, messages: list[dict[str, Any]], may_pair: bool = True) -> Values:
        if list(chain.from_iterable(messages)) == list(messages[0]) * len(messages):  # all have the same keys
            return self._read_alike(tuple(messages[0]), messages, may_pair)
        shapes, shape = coded(map(tuple, messages), len(messages))
        rows_of = groups(shape)
        parts = [
            self._read_alike(keys, [messages[row] for row in rows.tolist()], may_pair)
            for keys, rows in zip(shapes, rows_of, strict=True)
        ]
        back = np.concatenate(rows_of).argsort()
        flags = Flags.concatenate([part.flags for part in parts], list(map(len, rows_of)))
        return Values(
            np.concatenate([part.values for part in parts])[back],
            flags and Flags(flags.sets, flags.code[back]),
            np.concatenate([part.is_reading for part in parts])[back],
            {
                int(rows[row]): text
                for part, rows in zip(parts, rows_of, strict=True)
                for row, text in part.complaints.items()
            },
        )

    def read_columns(self, columns: dict[str, Column], length: int) -> Values:
        """Cells are numbers, text, truth values or None."""
        return self._read(columns, {key: set(map(type, column)) for key, column in columns.items()}, length)

    def _read_alike(self, keys: tuple[str, ...], messages: list[dict[str, Any]], may_pair: bool) -> Values:
        columns: dict[str, Column] = dict(zip(keys, zip(*map(dict.values, messages), strict=True), strict=True))
        kinds = {key: set(map(type, column)) for key, column in columns.items()}
        if any(map(_NESTED.intersection, kinds.values())):
            return self.read(list(map(flattened, messages)))
        if may_pair and (pairs := (self._pairs if _is_short(keys) else self._pairs.__wrapped__)(keys)):
            return self.read([unpaired(message, pairs) for message in messages], may_pair=False)
        return self._read(columns, kinds, len(messages))

    def _read(self, columns: dict[str, Column], kinds: dict[str, set[type]], length: int) -> Values:
        keys = tuple(columns)
        plan = self._plan(keys) if _is_short(keys) else self._plan_for(keys)
        values = np.full((length, len(CHANNELS)), nan, np.float32)
        complaints: dict[int, str] = {}
        with np.errstate(all="ignore"):
            by_channel: dict[int, Array] = {}
            is_sure: dict[int, Array] = defaultdict(lambda: np.zeros(length, bool))
            for level in plan.levels:  # the sure ones come first
                channel = CHANNELS.index(level.gauge.channel)
                numbers = self._level(level, columns, kinds[level.key])
                if channel == SMOKE and level.gauge.unit == UNKNOWN_UNIT:
                    unitless = np.isinf(numbers) & np.isnan(by_channel.get(SMOKE, nan))
                    advice = f"{_shown(level.key)!r} has no known unit; map it to smoke_pct_m or device_alarm"
                    complaints |= dict.fromkeys(np.flatnonzero(unitless).tolist(), advice)
                if channel in by_channel:
                    numbers = _better(channel, by_channel[channel], numbers, is_sure[channel])
                if level.is_sure and len(plan.levels) > 1:
                    is_sure[channel] = np.isfinite(numbers)
                by_channel[channel] = numbers
            for channel, numbers in by_channel.items():
                values[:, channel] = numbers
            flags, is_news = self._status(plan, columns, kinds, values)
        for gauge, listed in self.listed:
            if listed.absent is not None:
                column = values[:, CHANNELS.index(gauge.channel)]
                column[np.isnan(column)] = gauge.read(listed.absent)
        return Values(values, flags, np.logical_or(is_news, ~np.isnan(values).all(axis=1)), complaints)

    def _level(self, level: _Level, columns: dict[str, Column], kinds: set[type]) -> Array:
        column = columns[level.key]
        if level.has_bit and kinds == {bool}:
            return np.full(len(column), nan)
        if level.has_bit and not kinds <= _NUMBERS:
            column = [None if is_status(value) else value for value in column]
        numbers = self._numbers(level.gauge, column, kinds)
        for key in level.unit_keys:  # the nearest comes last
            for unit in set(columns[key]) - {None, ""}:
                gauge = in_unit(level.gauge, unit)
                if gauge.conversion("") or squash(key.rpartition(INSIDE)[2]) not in _UNITS["keys"]:
                    rows = [row for row, named in enumerate(columns[key]) if named == unit]
                    numbers[rows] = self._numbers(gauge, [column[row] for row in rows], kinds)
        return numbers

    def _numbers(self, gauge: Gauge, column: Column, kinds: set[type]) -> Array:
        if (gauge.channel, gauge.unit) == (CHANNELS[BATTERY], UNKNOWN_UNIT):
            # Percent on some devices, volts or millivolts on others: only what can be nothing else is read.
            level = self._numbers(Gauge(gauge.channel), column, kinds)
            return np.where((level <= 100) & ((level > 30) | ((level >= 5) & (level % 1 == 0))), level, nan)
        if kinds <= _NUMBERS:
            try:
                numbers = gauge.convert(np.array(column, float))
                return np.where(np.isfinite(numbers), numbers, inf)
            except OverflowError:
                pass
        return np.array([self._number(gauge, value) for value in column], float)

    def _number(self, gauge: Gauge, value: Any) -> float:
        try:
            return gauge.read(value, self._mapping.decimal)
        except AmbiguousError:
            return inf

    def _status(
        self, plan: _Plan, columns: dict[str, Column], kinds: dict[str, set[type]], values: Array
    ) -> tuple[Flags | None, Array | bool]:
        """Fills in the device's alarm. Each distinct combination of bits is read once."""
        told: list[Column | None] = [_bits(bit, columns[key], kinds[key]) for key, bit in plan.bits.items()]
        for key, bit in plan.near.items():
            lacking = np.isnan(values[:, CHANNELS.index(bit.meaning.near)]).tolist()
            told.append(
                [(lacks and _is_number(value)) or None for lacks, value in zip(lacking, columns[key], strict=True)]
            )
        if not any(told):
            return None, False
        blank = [None] * len(values)
        combinations, code = coded(zip(*(column or blank for column in told), strict=True), len(values))
        statuses = [plan.status(*map(_cut, combination)) for combination in combinations]
        values[:, DEVICE_ALARM] = np.array([status.device_alarm for status in statuses])[code]
        flags = Flags.of([status.flags for status in statuses])
        return flags and Flags(flags.sets, flags.code[code]), np.array([status.is_news for status in statuses])[code]

    def _plan_for(self, keys: tuple[str, ...]) -> _Plan:
        levels, bits = [], {}
        for gauge, channel in self.listed:
            unit_keys = [key for key in [listed_key(gauge.channel)] if key in keys]
            for path in each(channel.path):
                if (key := listed_key(gauge.channel, path)) not in keys:
                    continue
                if gauge.channel == "device_alarm":
                    bits[key] = Bit(_shown(path), Meaning(role="alarm", numbers=_listed_numbers(path)), gauge)
                    continue
                if has_bit := gauge.channel in ("smoke_pct_m", "co_ppm"):
                    bits[key] = Bit(_shown(path), Meaning(gauge.channel, role="alarm"))
                levels.append(_Level(key, gauge, unit_keys, has_bit, True))
        meanings = {key: self.meaning(key) for key in keys if not key.startswith(LISTED)}
        measured = {key: found for key, found in meanings.items() if found.channel}
        units = [key for key in meanings if _is_unit(key) and squash(key) not in self._ignored]
        if _UNITS["display_only_beside"] in keys:
            units = []
        for key, found in sorted(measured.items(), key=lambda item: (item[0] not in CHANNELS, item[1].unit == "?")):
            unit_keys = sorted(_units_for(key, found, units, measured), key=len) if found.unit in ("", "?") else []
            levels.append(_Level(key, Gauge(found.channel, found.unit), unit_keys, bool(found.role), key in CHANNELS))
            if unit_keys and found.numbers == "unitless":
                meanings[key] = found._replace(numbers="")
        bits |= {key: Bit(_shown(key), found) for key, found in meanings.items() if found.role}
        # A detector with a bit of its own is watched, whatever the scale of the level beside it.
        has_alarm = any(bit.meaning.role == "alarm" and not bit.meaning.near for bit in bits.values() if _is_bit(bit))
        has_alarm |= any(found.role == "alarm" and found.unit == UNKNOWN_UNIT for found in measured.values())
        near = {
            key: Bit(_shown(key), found._replace(role=""))
            for key, found in meanings.items()
            if found.near and (found.misspelt or not has_alarm or found.near not in ("smoke_pct_m", "co_ppm"))
        }
        status = lru_cache(maxsize=256, typed=True)(partial(_status_of, [*bits.values(), *near.values()]))
        return _Plan(levels, bits, near, status)


def listed_key(channel: str, path: str = "") -> str:
    """With no path, the key of the channel's unit."""
    return f"{LISTED}{channel}{LISTED}{path}"


def flattened(fields: dict[str, Any], start: str = "", depth: int = 0) -> dict[str, Any]:
    """Nested objects' values under their joined keys. A list of words becomes one text."""
    flat = {}
    for key, value in fields.items():
        if type(value) not in _NESTED:
            flat[start + key] = value
        elif not value or depth == MAX_DEPTH or key.startswith(LISTED):
            flat[start + key] = "[]" if not value else "{}"
        elif type(value) is dict:
            flat |= flattened(value, start + key[:MAX_NAME_LENGTH] + INSIDE, depth + 1)
        elif len(value) == 2 and type(value[0]) is str and type(value[1]) in (bool, int, float) and key.isdecimal():
            flat |= flattened({key: {"name": value[0], "value": value[1]}}, start, depth)
        elif _NESTED.isdisjoint(map(type, value)):
            flat[start + key] = f"[{', '.join(map(str, value))}]"
        else:
            flat |= flattened({key: {str(place): item for place, item in enumerate(value)}}, start, depth)
    return flat


def _gauge(name: str, channel: Channel) -> Gauge:
    alarm = frozenset(map(spelled, channel.alarm))
    return Gauge(name, squash(channel.unit), channel.scale, channel.offset, alarm, channel.signed)


def _listed_numbers(path: str) -> Numbers:
    return "ias-zone" if meaning(path.rpartition(".")[2]).numbers == "ias-zone" else "bit"


def _better(channel: int, known: Array, new: Array, is_sure: Array) -> Array:
    """Of several probes the highest counts, so that none hides a fire. One that gives an error code does not."""

    def rank(numbers: Array) -> Array:
        sound = (numbers <= DESCRIBED[channel].possible[1]) & ~np.isin(numbers, _PROBE_CODES_C if not channel else [])
        return np.where(
            sound, numbers, np.where(np.isfinite(numbers), -1e300, np.where(np.isinf(numbers), -1e301, -inf))
        )

    return np.where(is_sure | (rank(known) >= rank(new)), known, new)


def _bits(bit: Bit, column: Column, kinds: set[type]) -> Column | None:
    """Only what may tell a status, so that changing levels do not make every combination a new one."""
    if not bit.meaning.numbers and kinds <= {*_NUMBERS, type(None)}:
        return None
    if bit.meaning.numbers == "unitless" and kinds <= _NUMBERS:
        return list(map({1: "1"}.get, column)) if 1 in column else None
    if (bit.meaning.channel or (bit.meaning.is_setting and not bit.meaning.numbers)) and kinds != {bool}:
        ones = (1, "1") if bit.meaning.numbers else ()
        return [value if is_status(value) else "1" if value in ones else None for value in column]
    if bool in kinds and kinds & _NUMBERS:  # or True and 1 would count as the same
        return [spelled(value) if type(value) in _NUMBERS else value for value in column]
    return column


def _units_for(key: str, found: Meaning, units: list[str], measured: dict[str, Meaning]) -> Iterator[str]:
    container = key.rpartition(INSIDE)[0]
    for unit in units:
        around, _, name = unit.rpartition(INSIDE)
        if squash(name) not in _UNITS["keys"]:
            if found.channel == "temperature_c" and container.startswith(around):
                yield unit
        elif around == container and (found.channel == "temperature_c" or container or len(measured) == 1):
            yield unit


def _status_of(bits: list[Bit], *values: Any) -> Status:
    return read_status(bits, values)


def _is_short(keys: tuple[str, ...]) -> bool:
    """Enough to be kept in a cache."""
    return sum(map(len, keys)) < 2000


def _is_bit(bit: Bit) -> bool:
    return bool(bit.meaning.numbers) and not bit.meaning.channel


def _is_unit(key: str) -> bool:
    return squash(key[-MAX_NAME_LENGTH:].rpartition(INSIDE)[2]) in _UNITS["keys"] + _UNITS["temperature_keys"]


def _is_number(value: Any) -> bool:
    return type(value) in _NUMBERS or (type(value) is str and value.lstrip("-")[:1].isdecimal())


def _cut(value: Any) -> Any:
    return value[:MAX_NAME_LENGTH] if type(value) is str else value


def _shown(key: str) -> str:
    return key[-MAX_NAME_LENGTH:].replace(INSIDE, ".")
