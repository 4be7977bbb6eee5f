"""What a device sent for one channel, as a number in that channel's unit."""

from math import inf, isfinite, isnan, nan
from typing import Any

import msgspec

from schemas.messages.numbers import AmbiguousError, quantity
from schemas.messages.vocabulary import ALARM_WORDS, CONVERSIONS, NO_VALUE_WORDS, Conversion, squash, unchanged


class Gauge(msgspec.Struct, frozen=True):
    """How to read one field or column. A result is NaN for no value, and infinite for one that cannot be read."""

    channel: str
    unit: str = ""  # squashed; the channel's own where empty
    scale: float = 1.0
    offset: float = 0.0
    alarm: frozenset[str] = frozenset()  # as `spelled`; where given, all other values mean no alarm

    def read(self, value: Any, decimal: str | None = None) -> float:
        if type(value) is float and not self.unit and not self.alarm:  # most values
            return number if isfinite(number := value * self.scale + self.offset) else inf
        if value is None or (isinstance(value, str) and value.strip().lower() in NO_VALUE_WORDS):
            return nan
        if self.alarm:
            return float(spelled(value) in self.alarm)
        if self.channel == "device_alarm" and (bit := alarm_bit(value)) is not None:
            return bit
        try:
            if isinstance(value, str):
                number = self.convert(*quantity(value, decimal))
            else:
                number = self.convert(float(value)) if type(value) in (int, float) else inf
        except AmbiguousError:
            raise
        except (ValueError, OverflowError):
            return inf
        return number if isfinite(number) else inf

    def convert(self, number: Any, unit: str = "") -> Any:
        """One number or an array of them. A unit beside the number counts before the gauge's."""
        number = number * self.scale + self.offset
        conversion = self.conversion(unit)
        return conversion(number) if conversion else number + inf

    def conversion(self, unit: str) -> Conversion | None:
        known = CONVERSIONS[self.channel]
        if unit not in known and (self.unit.startswith(unit) or self.unit.endswith(unit)):
            unit = self.unit  # none, or shortened, as % under smoke_pct_m
        return known.get(unit) if unit else unchanged


def alarm_bit(value: Any) -> float | None:
    """1 or 0 for a truth value or a word such as "No Alarm", and None for anything else."""
    if isinstance(value, bool):
        return float(value)
    return ALARM_WORDS.get(squash(value)) if isinstance(value, str) and len(value) < 20 else None


def means_low_battery(key: str, value: Any) -> bool | None:
    """For one of BATTERY_FLAGS; None where the value says nothing.

    >>> means_low_battery("Volt", "2.4(low battery)"), means_low_battery("Volt", 3), means_low_battery("lowBattery", 1)
    (True, False, True)
    """
    if squash(key) == "volt":
        return None if value is None else "low" in spelled(value)
    bit = value if value in (0, 1) else alarm_bit(value)
    return None if bit is None else bool(bit)


def any_alarm(first: float, second: float) -> float:
    """Two alarm bits of one device as one. An unreadable bit does not hide one that is set."""
    if 1 in (first, second):
        return 1.0
    return second if isnan(first) else max(first, second)


def spelled(value: Any) -> str:
    """A value in the form in which it is compared with a setting, so that 1, 1.0 and "1" are the same."""
    return str(value).strip().lower().removesuffix(".0")
