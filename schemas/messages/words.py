"""Keys and values cut into words, and what a value such as "No Alarm" says."""

import enum
import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from schemas.messages.vocabulary import CONVERSIONS, NO_VALUE_WORDS, STEMS, VOCABULARY, squash

KEY_WORDS = {name: frozenset(listed) for name, listed in VOCABULARY["keys"].items()}
_VALUE_WORDS = {name: frozenset(listed) for name, listed in VOCABULARY["values"].items()}
NEGATIONS = _VALUE_WORDS["negations"]
_FAULT_VALUES = KEY_WORDS["fault"] | _VALUE_WORDS["fault"]
UNIT_WORDS = frozenset(unit for units in CONVERSIONS.values() for unit in units)
# What words that are run together may consist of, longest first.
_PIECES = sorted(
    {
        *("temperature", "temp", "humidity", "hum", "co2", "pm25", "pm10", "pm1", "ppm", "c", "f", "enabled", "count"),
        *KEY_WORDS["well"],
        *(word for name in ("fire", "heat", "hot", "alarm", "sensed", "state") for word in KEY_WORDS[name]),
        *(word for name in ("level", "bit", "fault", "test", "battery", "low", "other") for word in KEY_WORDS[name]),
    }
    - {"t", "in", "is", "on"},
    key=lambda word: (-len(word), word),
)
_WHOLE = UNIT_WORDS.union(*(words for name, words in (KEY_WORDS | _VALUE_WORDS).items() if name != "descriptors"))
_WHOLE |= {*_FAULT_VALUES, *KEY_WORDS["test"], *KEY_WORDS["alarm"], *STEMS["co2_ppm"], *STEMS["h2_ppm"]}
_DENIABLE = _VALUE_WORDS["on"].union(*(KEY_WORDS[name] for name in ("fire", "heat", "alarm", "level")), ["carbon"])
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])")
_CLAUSES = re.compile(r"[,;|+&(、。]| - |\b(?:and|with|but|und|aber|mais|pero|maar)\b")
_PARTICLES = re.compile(r"(?i)(?<![a-z])pm[ _]?(?:(2|0)[._,p ]?(5)|(10|1)(?:[._,p]0)?)(?!\d)")
_PHRASES = re.compile("|".join(phrase.replace(" ", "[ _-]?") for phrase in sorted(KEY_WORDS["phrases"])), re.I)
_ENGLISH = {
    spelling: english.split()
    for english, listed in VOCABULARY["translations"].items()
    for word in listed.split()
    for spelling in (word, re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)), word.translate(_UMLAUTS))
    if spelling not in _WHOLE
}
# Chinese and Japanese have no spaces, so their words are found anywhere, longest first.
_UNSPACED = re.compile("|".join(sorted((word for word in _ENGLISH if word >= "\u3000"), key=len, reverse=True)))


class Sense(enum.Flag):
    """What a value says. A list or a sentence may say several things."""

    NOTHING = 0
    OFF = enum.auto()
    ON = enum.auto()  # of whatever its key names
    ALARM = enum.auto()  # of some kind
    FIRE = enum.auto()
    DOUBT = enum.auto()  # under a detector's key
    TEST = enum.auto()
    FAULT = enum.auto()
    LOW = enum.auto()
    LOW_BATTERY = enum.auto()
    OTHER = enum.auto()  # about something else, such as a leak
    UNKNOWN = enum.auto()
    MAYBE_FIRE = enum.auto()  # under any key


SET = Sense.ON | Sense.ALARM | Sense.FIRE


def words(text: str) -> list[str]:
    """
    >>> words("COAlarm"), words("smokealarm2"), words("PMS5003_PM2.5"), words("Temp, °F (LGR S/N: 7)")
    (['co', 'alarm'], ['smoke', 'alarm', '2'], ['pms5003', 'pm25'], ['temp', 'f'])
    """
    text = re.sub(r"\([^()]*:[^()]*\)", " ", unicodedata.normalize("NFKC", text)).replace("%", " pct ")
    text = _PARTICLES.sub(lambda found: f" pm{''.join(filter(None, found.groups()))} ", text)
    text = _PHRASES.sub(lambda found: f" {squash(found[0])} ", text)
    parts = filter(None, map(squash, _BOUNDARY.split(text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text))))
    cut = [word for part in parts for word in (part not in _WHOLE and part not in _ENGLISH and _split(part)) or (part,)]
    said = [english for word in cut for english in _ENGLISH.get(word, (word,))]
    return _as_value(said) if KEY_WORDS["fire_if_true"] & {*said} and KEY_WORDS["alarm"] & {*said} else said


def _as_value(said: list[str]) -> list[str]:
    """In a value, or beside an alarm word, "brand" is a fire and "de" says nothing."""
    kept = [word for word in said if word not in _VALUE_WORDS["fillers"]]
    return ["fire" if word in KEY_WORDS["fire_if_true"] else word for word in kept]


def _split(text: str) -> tuple[str, ...] | None:
    """Words that are run together, as in a lower-cased header. An unknown one may stand before an alarm's name."""
    known = re.fullmatch(r"(.+?)((?:smoke|fire)alarm|alarm)", text)
    return _pieces(text) or (known and (known[1], *(_pieces(known[2]) or ())))


@lru_cache(maxsize=4096)
def _pieces(text: str) -> tuple[str, ...] | None:
    if not text or text.isdecimal():
        return (text,) if text else ()
    for piece in _PIECES:
        if text.startswith(piece) and (rest := _pieces(text[len(piece) :])) is not None:
            return piece, *rest
    return None


@lru_cache(maxsize=4096)
def senses(value: bool | str) -> Sense:
    """
    >>> senses("Smoke detected"), senses("no smoke detected"), senses("testing alarm with low battery")
    (<Sense.FIRE: 8>, <Sense.OFF: 1>, <Sense.TEST|LOW_BATTERY: 288>)
    """
    if isinstance(value, bool):
        return Sense.ON if value else Sense.OFF
    if (text := value.strip().lower()) in NO_VALUE_WORDS:
        return Sense.OFF if text in _VALUE_WORDS["off"] else Sense.NOTHING
    said = Sense.OFF if text == "[]" else Sense.NOTHING
    for clause in filter(None, map(_as_value, map(words, _CLAUSES.split(unicodedata.normalize("NFKC", value))))):
        sense = _clause(clause)
        said |= sense if sense & SET or not _may_tell_of_fire(clause) else sense & ~Sense.OFF | Sense.MAYBE_FIRE
    return said or (Sense.NOTHING if _VALUE_WORDS["hushed"].intersection(words(value)) else Sense.UNKNOWN)


def _may_tell_of_fire(clause: list[str]) -> bool:
    """A sentence names a fire, and nothing in it surely takes that back."""
    has, pairs = set(clause).intersection, list(pairwise(clause))
    if has(_VALUE_WORDS["off"] - _VALUE_WORDS["weak_off"]) or clause[-1] in _VALUE_WORDS["negations"]:
        return False
    if any(first in _VALUE_WORDS["negations"] and second in _DENIABLE for first, second in pairs):
        return False
    if any(first in KEY_WORDS["fire"] and second in _VALUE_WORDS["places"] for first, second in pairs):
        return True
    if clause[0] in KEY_WORDS["fire"] and "no" in clause[1:3] and clause[-1] not in _WHOLE:  # Portuguese for "in the"
        return True
    if not has(KEY_WORDS["fire"] | KEY_WORDS["heat"]):
        return len(clause) == 2 and bool(has(KEY_WORDS["hot"]) and has(STEMS["temperature_c"]))
    if clause[-1] in ("fire", "smoke") and len(has(_WHOLE) - _VALUE_WORDS["places"]) == 1:  # "Kitchen fire"
        return True
    if "door" in clause[2:] and {*clause[:2]} == {"fire", "alarm"}:  # unlike "fire door alarm"
        return True
    is_longer = has(_VALUE_WORDS["negations"]) or any(word not in _WHOLE and word.isalpha() for word in clause)
    return bool(has(KEY_WORDS["alarm"] | _VALUE_WORDS["on"]) and (is_longer or has({"prealarm", "pre"})))


def _clause(clause: list[str]) -> Sense:
    has = set(clause).intersection
    if has(_VALUE_WORDS["negations"]):
        # "not ok" is no all-clear.
        if has(_VALUE_WORDS["off"] - _VALUE_WORDS["negations"]):
            return Sense.DOUBT
        return Sense.OFF
    if has(_VALUE_WORDS["off"]):
        return Sense.OFF
    if has(_FAULT_VALUES):
        return Sense.FAULT
    if has(KEY_WORDS["test"]):
        return Sense.TEST
    if has(_VALUE_WORDS["hushed"]):
        return Sense.NOTHING
    if has(KEY_WORDS["battery"]):
        return Sense.LOW_BATTERY if has(KEY_WORDS["low"] | KEY_WORDS["alarm"]) else Sense.OTHER
    if has(KEY_WORDS["low"]):
        return Sense.LOW | (Sense.DOUBT if has(_VALUE_WORDS["doubt"]) else Sense.NOTHING)
    if has(KEY_WORDS["other"] | {*STEMS["humidity_pct"], *STEMS["co2_ppm"]}) and not has(KEY_WORDS["fire"] - {"fire"}):
        return Sense.OTHER
    alarming, on = has(KEY_WORDS["alarm"]), has(_VALUE_WORDS["on"])
    if has(_VALUE_WORDS["doubt"] - {"high"} if alarming else _VALUE_WORDS["doubt"]):
        return Sense.DOUBT
    if hazards := has(KEY_WORDS["fire"] | KEY_WORDS["heat"]):
        alone = hazards & KEY_WORDS["fire"] and not set(clause) - hazards - {"carbon"}
        return Sense.FIRE if alarming or on or alone else Sense.DOUBT if hazards == set(clause) else Sense.UNKNOWN
    if alarming or (on and has(KEY_WORDS["danger"])):
        return Sense.ALARM
    return Sense.ON if on else Sense.UNKNOWN
