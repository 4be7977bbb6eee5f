"""What a key or a column's name means: a level, one of a device's bits, or nearly a channel's name."""

import re
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from schemas.channels import CHANNELS, SIGNALS
from schemas.messages.vocabulary import STEMS, UNKNOWN_UNIT, USUAL_NAMES, VOCABULARY, squash
from schemas.messages.words import KEY_WORDS, NEGATIONS, UNIT_WORDS, words
from schemas.names import MAX_NAME_LENGTH

INSIDE = "\x1f"  # joins the keys on the way into nested objects; a dot would not do, since keys may hold dots
UNSURE = INSIDE + "?"  # ends a key whose value may be its alarm, or may only say that the device runs

# alarm: a fire detector's bit. doubt: some alarm's bit. state: its value says what it is about.
Role = Literal["", "alarm", "doubt", "state", "fault", "test", "low-battery", "battery", "descriptor"]
# Whether a number is the key's bit too; or 1 may be, as a warning; or may be, unless the node has sent other levels.
Numbers = Literal["", "bit", "doubt", "unitless", "ias-zone"]

_CHIP = re.compile(r"\d+|(?:ds|sht|dht|am|bme|bmp|aht|htu|hdc|si|scd|sen|sps|sds|pms|mhz|mcp|lm|tmp|max|pt|mq)\d\w*")
_DEGREES = re.compile(r"°\s?[cf]\b", re.IGNORECASE)
_NUMBER_SIGN = re.compile(r"(?<![a-z])no[ ._]+(?=\d)", re.IGNORECASE)  # as in "Alarm No. 2"
_RUN_ON_NO = re.compile(r"^no(?=smoke|fire|alarm|fault)", re.IGNORECASE)
_CHANNEL_OF = {stem: channel for channel in reversed(CHANNELS) for stem in STEMS[channel]} | {"monoxide": "co_ppm"}
_VITAL = {CHANNELS[channel] for channel in SIGNALS}
_LONG_WORDS = ("temperature", "humidity", "smoke", "obscuration", "monoxide", "battery", "alarm")
_KNOWN = UNIT_WORDS.union(_CHANNEL_OF, *(listed for name, listed in KEY_WORDS.items() if name != "misspelt"))
_HAZARD_OR_ALARM = KEY_WORDS["fire"] | KEY_WORDS["heat"] | KEY_WORDS["danger"] | KEY_WORDS["alarm"]
_OF_A_BIT = _HAZARD_OR_ALARM | KEY_WORDS["sensed"] | KEY_WORDS["state"] | KEY_WORDS["bit"] | KEY_WORDS["level"]
_MAY_END_A_BIT = KEY_WORDS["state"] | KEY_WORDS["bit"] | KEY_WORDS["fire"] | {"sensor"}
_SETTINGS = KEY_WORDS["settings"] | KEY_WORDS["qualifiers"] | KEY_WORDS["labels"]
ELSEWHERE = KEY_WORDS["not_air"] | KEY_WORDS["other"] | _SETTINGS
_NO_PLACE = ELSEWHERE - {"door", "window"}
_OF_THE_DEVICE = KEY_WORDS["fault"] | KEY_WORDS["test"] | KEY_WORDS["battery"] | KEY_WORDS["low"]
# Not "alarms": no_alarms may be a count.
_DENIED = KEY_WORDS["fire"] | KEY_WORDS["sensed"] | KEY_WORDS["well"] | {"alarm", "fault", "active"}
_WHEN_UNWELL: dict[Role, Role] = {"alarm": "doubt", "doubt": "doubt", "fault": "fault", "battery": "low-battery"}
_BEGINS_A_KEY = {*_CHANNEL_OF, *_HAZARD_OR_ALARM, *_OF_THE_DEVICE, *KEY_WORDS["hot"], "carbon", "relative", "air"}


class Meaning(NamedTuple):
    """A key may have several: `co` is a level with a number, and the device's alarm with a truth value."""

    channel: str = ""  # of a number
    unit: str = ""
    role: Role = ""  # of a truth value or of words
    numbers: Numbers = ""
    near: str = ""  # the channel that a number may be meant for
    misspelt: bool = False
    is_setting: bool = False  # or the past, so it can only warn
    truth: Literal["", "inverted", "only"] = ""  # false is the bad news; or any other value means something else


@lru_cache(maxsize=8192)
def meaning(key: str) -> Meaning:
    """
    >>> meaning("SHT3X" + INSIDE + "Temperature").channel, meaning("COAlarm").role, meaning("tempreature").near
    ('temperature_c', 'alarm', 'temperature_c')
    """
    found = _inverted(key := key[-MAX_NAME_LENGTH:]) or _meaning(key)
    if key.endswith(UNSURE):
        return Meaning(role="doubt", numbers="bit", truth=meaning(key.removesuffix(UNSURE)).truth)
    if found.truth:
        return found
    return found if found.role in ("alarm", "doubt") else _alarm_of_a_place(key) or found


def _inverted(key: str) -> Meaning | None:
    """A bit such as smoke_ok or no_fire. False may be a fire or a broken sensor, so it warns."""
    around, inside, own = key.rpartition(INSIDE)
    name = [word for word in words(_RUN_ON_NO.sub("no ", _NUMBER_SIGN.sub("", own))) if not word.isdecimal()]
    is_well = bool(name) and name[-1] in KEY_WORDS["well"]
    if name[-1:] == ["clear"]:  # alarm_clear is a command
        is_well = len(name) > 1 and name[-2] in KEY_WORDS["fire"]
    denials = [at for at, pair in enumerate(pairwise(name)) if pair[0] in NEGATIONS and pair[1] in _DENIED]
    if not is_well and not denials:
        return None
    rest = [word for at, word in enumerate(name[: len(name) - is_well]) if at not in denials]
    found = _meaning(shorter := around + inside + " ".join(rest))
    found = found if found.role in ("alarm", "doubt") else _alarm_of_a_place(shorter) or found
    if found.is_setting or not (role := _WHEN_UNWELL.get(found.role)):
        return None
    return Meaning(role=role, numbers="bit", truth="inverted" if (is_well + len(denials)) % 2 else "")


def _alarm_of_a_place(key: str) -> Meaning | None:
    """A place's name may hold any word: battery_room_smoke is no battery's bit, but test_smoke is a test's."""
    name = words(key)
    start = len(name) - 1 - bool(KEY_WORDS["alarm"].union(KEY_WORDS["sensed"], KEY_WORDS["state"]) & {*name[-1:]})
    if start < 1 or name[start] not in KEY_WORDS["fire"] or name[start - 1] in _SETTINGS | _OF_THE_DEVICE:
        return None
    if any(squash(container) in _SETTINGS for container in key.split(INSIDE)[:-1]):
        return None
    return Meaning(role="doubt", numbers="doubt")


def _meaning(key: str) -> Meaning:
    *containers, name = key.split(INSIDE)
    own = words(_NUMBER_SIGN.sub("", name))
    outer = [word for container in containers for word in words(container)]
    if squash(name) in VOCABULARY["ias_zone"]["keys"]:
        return Meaning(role="doubt", numbers="ias-zone")
    if squash(name) in KEY_WORDS["descriptors"]:
        return Meaning(role="descriptor", numbers="ias-zone" if squash(name) == "zonetype" else "")
    if squash(name) in KEY_WORDS["fire_if_true"] and _SETTINGS.isdisjoint(outer):
        return Meaning(role="doubt", numbers="bit", truth="only")
    if _SETTINGS.intersection(own + outer):
        return _setting(own, outer)
    role, numbers = _role(own, [word for word in outer if word in _KNOWN])
    usual = _level(own) or (_level(words(containers[-1]) + own) if containers else None)
    if usual == ("smoke_pct_m", UNKNOWN_UNIT) and "smoke" not in squash(key):
        usual = None  # a table with a bare "Rauch" column is still read, with a fault
    elsewhere = (KEY_WORDS["not_air"] - {"battery"} | KEY_WORDS["other"]).intersection(own + outer)
    if usual and usual[0] != "device_alarm":
        if (elsewhere and usual[0] != "battery_pct") or (usual[0] == "temperature_c" and "battery" in outer):
            return Meaning()
        if KEY_WORDS["alarm"].isdisjoint(outer) or not role:  # under "alarms", co is a bit
            is_bare_co = usual == ("co_ppm", "") and KEY_WORDS["level"].isdisjoint(own)
            return Meaning(
                *usual,
                role,
                "doubt" if usual[1] == UNKNOWN_UNIT and role == "alarm" else "unitless" if is_bare_co else "",
            )
    if numbers == "bit" or elsewhere or role in ("fault", "test", "battery") or KEY_WORDS["state"].intersection(own):
        return Meaning(role=role, numbers=numbers)
    if (spelt := list(map(_respelt, own))) != own:
        if _role(spelt, [])[0] in ("alarm", "doubt"):
            role, numbers = "doubt", "bit" if "alarm" in spelt else ""
        near = next(filter(None, map(_CHANNEL_OF.get, spelt)), "") if numbers != "bit" else ""
        return Meaning(role=role, numbers=numbers, near=near, misspelt=True)
    near = next((channel for channel in map(_CHANNEL_OF.get, own + outer[-1:]) if channel in _VITAL), "")
    return Meaning(role=role, numbers=numbers, near=near or ("temperature_c" if _DEGREES.search(name) else ""))


def split_entity(entity: str) -> tuple[str, str]:
    """An entity's name as the place that it begins with, and a key.

    >>> split_entity("sensor.living_room_temperature_2"), split_entity("hall_smoke_alarm"), split_entity("cpu_temp")
    (('living_room_2', 'temperature'), ('hall', 'smoke_alarm'), ('', 'cpu_temp'))
    """
    name = re.sub(r"^(binary_)?sensor\.", "", entity[:MAX_NAME_LENGTH])
    name, number = (found[1], found[2]) if (found := re.fullmatch(r"(.*[a-z]{3})(_\d+)", name)) else (name, "")
    options, before = [], ""
    for part in re.finditer(r"[^\W_]+", name):
        first, key = next(iter(words(name[part.start() :])), ""), name[part.start() :]
        if first in _BEGINS_A_KEY and not (before in _NO_PLACE and meaning(key).channel not in ("", "smoke_pct_m")):
            rank = 0 if meaning(key).channel else 1 if first in _OF_THE_DEVICE else 2
            options += [(rank, part.start())] if any(meaning(key)) else []
        before = before if part[0].lower() == "air" else part[0].lower()  # supply air is not the room's
    if not options:
        return "", name + number
    start = min(options)[1]
    place = name[:start].strip(" ._-/:")
    return place + number, name[start:]


def _setting(own: list[str], outer: list[str]) -> Meaning:
    labels = KEY_WORDS["labels"].intersection(own)
    names_a_state = labels <= {"id", "name"} and KEY_WORDS["state"].intersection(own)
    if (labels and not names_a_state) or KEY_WORDS["labels"].intersection(outer):
        return Meaning()
    role, _ = _role(*([word for word in part if word not in _SETTINGS] for part in (own, outer)))
    if role in ("alarm", "doubt") and not labels and KEY_WORDS["settings"].isdisjoint(own + outer):
        ends_in_alarm = (KEY_WORDS["alarm"] | KEY_WORDS["sensed"]).intersection(own[-1:])
        return Meaning(role="doubt", numbers="doubt" if ends_in_alarm else "", is_setting=True)
    is_other = KEY_WORDS["other"].intersection(own + outer)
    return Meaning() if is_other else Meaning(role="state", is_setting=True)


def _level(name: list[str]) -> tuple[str, str] | None:
    """The channel and unit. Words such as "ambient" and a chip's name or number may stand beside them."""
    bare = [word for word in name if word not in KEY_WORDS["level"]]
    unnumbered = [word for word in bare if not _CHIP.fullmatch(word)]
    for joined in ("".join(name), "".join(bare), "".join(unnumbered)):
        usual = USUAL_NAMES.get(joined)
        # With no unit, smoke_value or smoke_level is some maker's own scale.
        if usual and (usual[1] != UNKNOWN_UNIT or name == ["smoke"]):
            return usual
    if len(channels := set(map(_CHANNEL_OF.get, unnumbered))) == 1 and len(unnumbered) == 2:
        return USUAL_NAMES.get(unnumbered[0])  # the name twice, as in Shelly's humidity:0 with rh inside
    return ("battery_pct", UNKNOWN_UNIT) if channels == {"battery_pct"} else None


def _role(own: list[str], outer: list[str]) -> tuple[Role, Numbers]:
    name = [word for word in outer + own if not word.isdecimal() and word != "type"]
    has = set(name).intersection
    alarming = has(KEY_WORDS["alarm"])
    if has(KEY_WORDS["fault"]):
        return "fault", "bit"
    if has(KEY_WORDS["battery"]):
        return (
            ("low-battery", "bit") if alarming or has(KEY_WORDS["low"]) else ("battery", "bit" if has({"volt"}) else "")
        )
    if has(KEY_WORDS["test"]):
        return ("state", "") if has({"result"}) else ("test", "bit")
    if has(KEY_WORDS["other"] | KEY_WORDS["low"] | {*STEMS["humidity_pct"], *STEMS["co2_ppm"]}):
        # "Smoke alarm, door 3" is a smoke alarm; a fire door is none.
        return ("doubt", "bit") if alarming and has(KEY_WORDS["fire"]) and name[-1] != "door" else ("", "")
    sensed = alarming or has(KEY_WORDS["sensed"])
    hot = has(KEY_WORDS["heat"]) or (has(STEMS["temperature_c"]) and has(KEY_WORDS["hot"]))
    understood = not name or name[-1] in _OF_A_BIT or name[-1] in UNIT_WORDS or name[-1] in STEMS["temperature_c"]
    if has(KEY_WORDS["fire"]) or (hot and sensed) or name == ["device", "alarm"]:
        if has({"prealarm", "pre", "warning", "warn"}) or not (understood or "".join(name) in USUAL_NAMES):
            return "doubt", "bit" if sensed else ""
        if sensed or name == ["fire"]:
            return "alarm", "bit"
        return "alarm", "doubt" if name[-1] in _MAY_END_A_BIT else ""
    if alarming or ((hot or has(KEY_WORDS["danger"]) or (sensed and has(STEMS["temperature_c"]))) and understood):
        return "doubt", "bit" if sensed else "doubt"
    is_input = len(own) == 2 and own[0] in KEY_WORDS["inputs"] and own[1].isdecimal()
    if is_input or (name and (name[-1] in KEY_WORDS["state"] or name[-1] == "value")):
        return "state", ""
    return "", ""


def _respelt(word: str) -> str:
    if word in _KNOWN or len(word) < 4 or word in KEY_WORDS["misspelt"]:
        return str(VOCABULARY["keys"]["misspelt"].get(word, word))
    alike = [other for other in _LONG_WORDS if other[0] == word[0]]
    return next(iter(get_close_matches(word, alike, n=1, cutoff=0.8)), word)
