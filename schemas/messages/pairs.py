"""Name/value pairs, such as {"name": "smoke_alarm", "value": true}, as the keys that they stand for."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from schemas.messages.keys import INSIDE, UNSURE, meaning
from schemas.messages.status import is_event
from schemas.messages.values import is_status, spelled
from schemas.messages.vocabulary import VOCABULARY, squash
from schemas.messages.words import KEY_WORDS, Sense, senses, words
from schemas.names import MAX_NAME_LENGTH

_PART_OF = {key: part for part, keys in VOCABULARY["pairs"].items() for key in keys}
_PLACE_IN_LIST = re.compile(rf"(?<={INSIDE})\d+{INSIDE}$")


class Pair(NamedTuple):
    """One object's keys, by the part that each may play."""

    start: str  # of the key that it stands for
    names: list[str]
    values: list[str]
    states: list[str]
    units: list[str]


def pairs_among(keys: Iterable[str], is_free: Callable[[str], bool]) -> list[Pair]:
    objects: dict[str, Pair] = {}
    for key in keys:
        around, inside, own = key.rpartition(INSIDE)
        part = _part(own)
        if part in ("values", "states") and _part(around.rpartition(INSIDE)[2]) == "values":  # a value in an object
            (around, inside, _), part = around.rpartition(INSIDE), "states"
        if part and is_free(key):
            # A list's order may change, and only the same key clears an alarm.
            start = _PLACE_IN_LIST.sub("", around + inside)
            getattr(objects.setdefault(around, Pair(start, [], [], [], [])), part).append(key)
    return [pair for pair in objects.values() if pair.names and (pair.values or pair.states)]


def unpaired(fields: dict[str, Any], pairs: list[Pair]) -> dict[str, Any]:
    """Flat fields, with each value under its name where the vocabulary knows that."""
    flat, repeats = dict(fields), count(2)
    for pair in pairs:
        names = {fields[key][-MAX_NAME_LENGTH:]: key for key in pair.names if type(fields[key]) is str}
        for name, key in names.items():
            if pair.values and meaning(key).role == "state" and _is_only_a_setting(name):
                del flat[key]  # alone, a code of "alarm_volume" would warn
        of_a_bit = any(is_status(fields[key]) for key in pair.values or pair.states)
        if not (name := _best(tuple(names), of_a_bit)):
            continue
        for key in pair.values + pair.states:
            value, new = fields[key], name
            is_bit = is_status(value) or value in (0, 1, "0", "1")
            if key in pair.values:
                del flat[key]
                with_units = [f"{name} {flat.pop(unit, '')}"[-MAX_NAME_LENGTH:] for unit in pair.units]
                new = next((longer.strip() for longer in with_units if meaning(longer).channel), name)
                if is_bit and (meaning(names[name]).role == "state" or is_event(name)):
                    flat.pop(names[name], None)  # alone, "smoke_detected" would tell of a fire
            elif is_bit and not pair.values and _may_be_its_alarm(name, key, value):
                new += UNSURE
            else:
                continue
            if pair.start + new in flat:  # a second probe of that name
                new = f"{next(repeats)}{INSIDE}{new}"
            flat[pair.start + new] = value
    return flat


def _part(key: str) -> str | None:
    return _PART_OF.get(squash(key[:MAX_NAME_LENGTH]))


@lru_cache(maxsize=4096)
def _best(names: tuple[str, ...], of_a_bit: bool) -> str:
    """Of a name, a type and so on, the one that says most. A "Fire exit" of the type "door" is a door."""
    is_other = not KEY_WORDS["other"].isdisjoint(map(squash, names))
    ranked = []
    for name, found in zip(names, map(meaning, names), strict=True):
        if found.role == "alarm":
            ranked.append((1, name))
        elif found.channel:
            ranked.append((4 if of_a_bit else 0, name))
        elif any(found) and not is_other and not (found.is_setting and found.role == "state"):
            ranked.append((2 + (found.role != "doubt"), name))
    return min(ranked, default=(0, ""))[1]


@lru_cache(maxsize=4096)
def _is_only_a_setting(name: str) -> bool:
    is_setting = not (KEY_WORDS["settings"] | KEY_WORDS["labels"]).isdisjoint(words(name))
    return is_setting and not senses(name) & (Sense.FIRE | Sense.MAYBE_FIRE)


def _may_be_its_alarm(name: str, key: str, value: Any) -> bool:
    """An "active" status, or a "smoke detector" that is on, may only mean that it runs."""
    found, own, is_active = meaning(name), squash(key.rpartition(INSIDE)[2]), spelled(value) == "active"
    is_device = not {"detector", "sensor"}.isdisjoint(words(name)[-2:]) and found.numbers != "bit"
    if (is_active and own == "status") or (is_device and (is_active or own in ("status", "active", "on"))):
        return False
    return found.role == "alarm" or (found.role == "doubt" and found.numbers == "bit")
