"""A message's alarm, fault and test bits, as the device's alarm and as flags."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf, isfinite, isnan, nan
from typing import Any, NamedTuple

from schemas.flags import MOST_FLAGS, Flag, FlagKind, FlagSet
from schemas.messages.keys import Meaning
from schemas.messages.values import Gauge, is_lost, spelled
from schemas.messages.vocabulary import VOCABULARY
from schemas.messages.words import KEY_WORDS, SET, Sense, senses, words
from schemas.names import MAX_NAME_LENGTH

_IAS_ZONE = VOCABULARY["ias_zone"]
_TRUTHS = {word: truth for truth in (True, False) for word in VOCABULARY["values"][str(truth).lower()]}
_EVENT_WORDS = KEY_WORDS["sensed"].intersection(VOCABULARY["values"]["on"])
_ANY_KEY_MAY_SAY: dict[Sense, FlagKind] = {Sense.TEST: "test", Sense.FAULT: "fault", Sense.LOW_BATTERY: "low-battery"}


class Bit(NamedTuple):
    """A key that tells a device's status."""

    key: str  # as a person is shown it
    meaning: Meaning
    gauge: Gauge | None = None  # where a mapping says how to read it


class Status(NamedTuple):
    device_alarm: float
    flags: FlagSet
    is_news: bool  # enough to make a reading of a message that has no value; a lamp's "state" is not


def read_status(bits: Sequence[Bit], values: Sequence[Any]) -> Status:
    """Any alarm wins, and one that cannot be read does not hide one that is set."""
    given = [(bit, value) for bit, value in zip(bits, values, strict=True) if value is not None]
    described = [_described(bit, value) for bit, value in given if bit.meaning.role == "descriptor"]
    is_detector = any(KEY_WORDS["fire"].intersection(name) for name in described)
    alarms, flags, is_news = [], [], False
    for bit, value in given:
        if not bit.meaning.role:
            flags.append(Flag(bit.key, "misnamed", bit.meaning.near))
            is_news = True
        elif bit.meaning.role != "descriptor" or is_event(value):
            alarm, kinds = _read(bit, value, is_detector)
            alarms += [] if isnan(alarm) else [alarm]
            shown = spelled(value) if not isinstance(value, str) else value
            flags += [Flag(bit.key, kind, "" if kind == "clear" else shown[:MAX_NAME_LENGTH]) for kind in kinds]
            is_news |= bool(kinds) and (kinds != ["clear"] or _is_all_clear(bit, value))
    if len(flags) == 1 and flags[0].key == "device_alarm" and flags[0].kind in ("alarm", "clear"):
        flags = []  # the value says it all
    if len(flags) > MOST_FLAGS:
        flags = sorted(flags, key=lambda flag: flag.kind == "clear")[:MOST_FLAGS]
    return Status(1.0 if 1 in alarms else max(alarms, default=nan), tuple(flags), is_news)


def _described(bit: Bit, value: Any) -> list[str]:
    return ["fire"] if bit.meaning.numbers and _number(value) in _IAS_ZONE["fire_types"] else words(str(value))


def is_event(value: Any) -> bool:
    """As a type, "smoke alarm" may be a kind of device, but "smoke detected" is not."""
    return isinstance(value, str) and Sense.FIRE in senses(value) and not _EVENT_WORDS.isdisjoint(words(value))


def _read(bit: Bit, value: Any, is_detector: bool) -> tuple[float, list[FlagKind]]:
    if bit.meaning.truth and (truth := _truth(value)) is not None:
        value = truth != (bit.meaning.truth == "inverted")
    elif bit.meaning.truth == "only" or (bit.meaning.truth and _number(value) is not None):
        return nan, []
    role, number = bit.meaning.role, _number(value)
    if (
        bit.meaning.numbers == "ias-zone"
        and number is not None
        and 0 <= number < 1 << 16
        and not (bit.gauge and bit.gauge.alarm)
    ):
        return _ias_zone(int(number), is_detector or role == "alarm")
    if bit.gauge and (bit.gauge.alarm or number is not None):
        return _alarm_number(bit.gauge.read(value))
    if number is not None:
        if not bit.meaning.numbers:
            return nan, []
        if bit.meaning.numbers == "unitless":
            return nan, ["unitless"]
        if bit.meaning.numbers == "doubt":
            is_set = number == 1 or (role == "alarm" and not bit.meaning.near)
            return nan, ["clear"] if not number else ["doubt"] if is_set else []
        if role == "alarm":
            return _alarm_number(number)
        if role == "battery":
            return nan, ["clear"]
    said = senses(value if number is None else bool(number))
    if bit.meaning.is_setting or role == "descriptor":
        is_set = bool(said & (Sense.MAYBE_FIRE | (SET if role == "doubt" else Sense.ALARM | Sense.FIRE)))
        return nan, ["doubt"] if is_set else ["clear"] if Sense.OFF in said else []
    if not said:
        return nan, ["fault"] if role == "alarm" and is_lost(value) else []
    kinds: list[FlagKind] = [kind for sense, kind in _ANY_KEY_MAY_SAY.items() if sense in said]
    if role in ("fault", "test", "low-battery"):
        is_sound = Sense.OFF in said or kinds or spelled(value) in VOCABULARY["values"]["sound"]
        if said & (SET | Sense.DOUBT) or (role == "fault" and not is_sound):
            kinds.append(role)
    elif role == "battery":
        kinds += ["low-battery"] if Sense.LOW in said else []
    elif _is_fire(bit, said, is_detector):
        return 1.0, ["alarm", *kinds]
    elif Sense.MAYBE_FIRE in said or _may_be_fire(bit, said, is_detector):
        return nan, ["doubt", *kinds]
    elif role == "alarm" and not kinds and not said & (Sense.OFF | Sense.OTHER):
        return inf, ["doubt"] if spelled(value) != "nan" else []
    is_clear = Sense.OFF in said and (role == "alarm" or (is_detector and role in ("state", "doubt")))
    return 0.0 if is_clear else nan, list(dict.fromkeys(kinds)) or ["clear"]


def _truth(value: Any) -> bool | None:
    """None for a word such as "alarm" or "normal", which means the same under any key."""
    if (number := _number(value)) is not None:
        return bool(number) if number in (0, 1) else None
    return _TRUTHS.get(" ".join(words(str(value))))


def _ias_zone(bits: int, of_fire: bool) -> tuple[float, list[FlagKind]]:
    is_set = bool(bits & _IAS_ZONE["masks"]["alarm"])
    kinds: list[FlagKind] = [kind for kind, mask in _IAS_ZONE["masks"].items() if kind != "alarm" and bits & mask]
    return float(is_set) if of_fire else nan, ["clear" if not is_set else "alarm" if of_fire else "doubt", *kinds]


def _is_fire(bit: Bit, said: Sense, is_detector: bool) -> bool:
    if bit.meaning.role == "alarm":
        return bool(said & SET)
    is_alarm = Sense.ALARM in said or (Sense.ON in said and bit.key.lower() == "alarm")
    return Sense.FIRE in said or (is_detector and is_alarm)


def _may_be_fire(bit: Bit, said: Sense, is_detector: bool) -> bool:
    if bit.meaning.role != "state":
        return bool(said & (SET | Sense.DOUBT))
    is_on = Sense.ON in said and "status" not in bit.key.lower()  # an "active" status may only mean that it runs
    return Sense.ALARM in said or (is_detector and (is_on or Sense.DOUBT in said))


def _alarm_number(number: float) -> tuple[float, list[FlagKind]]:
    """Any number but 0 and 1 is passed on, to count as an impossible value and to warn."""
    return number, ["alarm"] if number == 1 else ["clear"] if number == 0 else []


def _number(value: Any) -> float | None:
    if isinstance(value, bool):
        return None
    with suppress(ValueError, OverflowError):
        if isfinite(number := float(int(value, 16) if str(value).startswith("0x") else value)):
            return number
    return None if isinstance(value, str) else inf


def _is_all_clear(bit: Bit, value: Any) -> bool:
    if bit.meaning.is_setting or bit.meaning.role != "state":
        return not bit.meaning.is_setting
    return isinstance(value, str) and value.lower() not in ("off", "false") and Sense.OFF in senses(value)
