"""What a device sent for one channel, as a number in that channel's unit."""

import re
from functools import lru_cache
from math import inf, isfinite, nan
from typing import Any

import msgspec
from msgspec.structs import replace

from schemas.messages.numbers import AmbiguousError, quantity
from schemas.messages.vocabulary import CONVERSIONS, NO_VALUE_WORDS, Conversion, squash, unchanged
from schemas.messages.words import SET, Sense, senses
from schemas.names import MAX_NAME_LENGTH

_WHOLE_NUMBER = re.compile(r"\+?0{0,20}(-?\d+)(?:[.,]0+)?")


class Gauge(msgspec.Struct, frozen=True):
    """How to read one field or column. A result is NaN for no value, and infinite for one that cannot be read."""

    channel: str
    unit: str = ""  # squashed; the channel's own where empty
    scale: float = 1.0
    offset: float = 0.0
    alarm: frozenset[str] = frozenset()  # as `spelled`; where given, all other values mean no alarm
    signed: bool = False  # a 16-bit register in two's complement

    def read(self, value: Any, decimal: str | None = None) -> float:
        if value is None or (isinstance(value, str) and value.strip().lower() in NO_VALUE_WORDS):
            return nan
        if self.alarm:
            return float(spelled(value) in self.alarm)
        if self.channel == "device_alarm" and (bit := alarm_bit(value)) is not None:
            return bit
        try:
            if isinstance(value, str):
                number = self.convert(*quantity(value.lstrip("<>≤≥= "), decimal))  # a sensor at the end of its scale
            else:
                number = self.convert(float(value)) if type(value) in (int, float) else inf
        except AmbiguousError:
            raise
        except (ValueError, OverflowError):
            return inf
        return number if isfinite(number) else inf

    def convert(self, number: Any, unit: str = "") -> Any:
        """One number or an array of them. A unit beside the number counts before the gauge's."""
        if self.signed:
            number = number - 65_536 * ((number >= 32_768) & (number < 65_536))
        if (self.scale, self.offset) != (1, 0):
            number = number * self.scale + self.offset
        conversion = self.conversion(unit)
        return conversion(number) if conversion else number + inf

    def conversion(self, unit: str) -> Conversion | None:
        known = CONVERSIONS[self.channel]
        if unit not in known and (self.unit.startswith(unit) or self.unit.endswith(unit)):
            unit = self.unit  # none, or shortened, as % under smoke_pct_m
        return known.get(unit) if unit else unchanged


def in_unit(gauge: Gauge, unit: Any) -> Gauge:
    return gauge if unit is None else replace(gauge, unit=squash(str(unit)[:MAX_NAME_LENGTH]))


def alarm_bit(value: Any) -> float | None:
    """1 or 0 for a truth value or a word such as "No Alarm", and None for anything else."""
    if not isinstance(value, bool | str):
        return None
    return _alarm_bit(value[:MAX_NAME_LENGTH] if isinstance(value, str) else value)


def is_status(value: Any) -> bool:
    """Whether it is a truth value or a word such as "pre-alarm", where a level could stand."""
    return isinstance(value, bool) or (isinstance(value, str) and _is_status(value[:MAX_NAME_LENGTH]))


@lru_cache(maxsize=4096)
def _is_status(text: str) -> bool:
    said = not text[:1].isdecimal() and senses(text) & (SET | Sense.OFF | Sense.DOUBT | Sense.TEST | Sense.MAYBE_FIRE)
    return bool(said) or is_lost(text)


def is_lost(value: Any) -> bool:
    """Whether a hub says, in place of a detector's state, that it has lost the detector."""
    return isinstance(value, str) and value.lower() == "unavailable"


@lru_cache(maxsize=4096)
def _alarm_bit(value: bool | str) -> float | None:
    said = senses(value)
    return 1.0 if said & SET else 0.0 if Sense.OFF in said else None


def spelled(value: Any) -> str:
    """A value in the form in which it is compared with a setting, so that 1, 1.0 and "01" are the same."""
    text = str(value).strip().lower()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
