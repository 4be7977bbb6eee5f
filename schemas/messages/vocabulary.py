"""The names, units and words that devices and exports use for what they measure."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from schemas.channels import CHANNELS

Conversion = Callable[[Any], Any]  # of one number, or of an array

FEET_PER_METRE = 1 / 0.3048
CO_PPM_PER_MG_M3 = 24.45 / 28.01  # at 25 °C and sea level


@lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """A name or unit without what people vary: case, spaces and punctuation.

    >>> squash("Smoke (%/m)"), squash("PM1.0 [µg/m³]")
    ('smokepctm', 'pm1ugm3')
    """
    name = unicodedata.normalize("NFKC", name).lower().replace("%", "pct").replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\W_]", "", re.sub(r"(?<=pm1)[._,]0|(?<=pm10)[._,]0", "", name))


def unchanged(value: Any) -> Any:
    return value


def _per_foot(pct: Any) -> Any:
    passed = 1 - pct / 100
    return 100 * (1 - passed * abs(passed) ** (FEET_PER_METRE - 1))  # keeps the sign, so impossible stays impossible


_MASS: dict[str, Conversion] = {"ug/m3": unchanged, "mg/m3": lambda mg: mg * 1000}
_GAS: dict[str, Conversion] = {"ppm": unchanged, "ppb": lambda ppb: ppb / 1000}

# Each channel's own unit comes first.
UNITS: dict[str, dict[str, Conversion]] = {
    "temperature_c": {"C": unchanged, "F": lambda f: (f - 32) / 1.8, "K": lambda k: k - 273.15},
    "smoke_pct_m": {"%/m": unchanged, "%/ft": _per_foot, "dB/m": lambda db: 100 * (1 - 10 ** (-db / 10))},
    "co_ppm": _GAS | {"mg/m3": lambda mg: mg * CO_PPM_PER_MG_M3},
    "humidity_pct": {"%": unchanged},
    "pm1_ugm3": _MASS,
    "pm25_ugm3": _MASS,
    "pm10_ugm3": _MASS,
    "pm05_cm3": {"/cm3": unchanged},
    "pm1_cm3": {"/cm3": unchanged},
    "voc_ppb": {"ppb": unchanged, "ppm": lambda ppm: ppm * 1000},
    "h2_ppm": _GAS,
    "co2_ppm": _GAS | {"%": lambda pct: pct * 10_000},
    "battery_pct": {"%": unchanged},
    "device_alarm": {},
}
_OTHER_SPELLINGS = {
    "c": ("celsius", "degc"),
    "f": ("fahrenheit", "degf"),
    "k": ("kelvin",),
    "pct": ("percent", "pctrh", "pcth", "rh"),
    "pctm": ("pctobsm", "obsm"),
    "pctft": ("pctobsft", "obsft"),
}
CONVERSIONS: dict[str, dict[str, Conversion]] = {
    channel: {
        spelling: conversion
        for unit, conversion in units.items()
        for spelling in (squash(unit), *_OTHER_SPELLINGS.get(squash(unit), ()))
    }
    for channel, units in UNITS.items()
}

STEMS = {
    "temperature_c": ("temperature", "temp", "airtemperature"),
    "smoke_pct_m": ("smoke", "smokedensity", "obscuration"),
    "co_ppm": ("co", "carbonmonoxide"),
    "humidity_pct": ("humidity", "hum", "rh", "relativehumidity"),
    "pm1_ugm3": ("pm1",),
    "pm25_ugm3": ("pm25",),
    "pm10_ugm3": ("pm10",),
    "pm05_cm3": ("pm05",),
    "pm1_cm3": ("pm1",),
    "voc_ppb": ("voc", "tvoc"),
    "h2_ppm": ("h2",),
    "co2_ppm": ("co2", "carbondioxide"),
    "battery_pct": ("battery",),
    "device_alarm": ("devicealarm", "firealarm", "smokealarm", "heatalarm", "hightempalarm"),
}
# Devices give these in several units, or as an index (VOC) or in volts (battery): the bare name is not enough.
_NEED_A_UNIT = {"smoke_pct_m", "pm05_cm3", "pm1_cm3", "voc_ppb", "battery_pct"}

UNKNOWN_UNIT = "?"
USUAL_NAMES: dict[str, tuple[str, str]] = {  # squashed name: channel, and the unit if the name has one
    stem + unit: (channel, unit)
    for channel in CHANNELS
    for stem in STEMS[channel]
    for unit in (*CONVERSIONS[channel], *(() if channel in _NEED_A_UNIT else ("",)))
} | {"smoke": ("smoke_pct_m", UNKNOWN_UNIT)}  # an alarm bit on many devices, raw counts on others

TEMPERATURE_UNIT = "TempUnit"  # the key or column that names the unit of a temperature beside it
BATTERY_FLAGS = ("batterylow", "lowbattery", "volt")  # squashed; Netvox devices append the words to their voltage

ALARM_WORDS = dict.fromkeys(("true", "alarm", "on", "yes", "fire", "detected", "triggered"), 1.0) | dict.fromkeys(
    ("false", "noalarm", "off", "no", "nofire", "notdetected", "normal", "ok", "clear"), 0.0
)
NO_VALUE_WORDS = frozenset({"", "-", "--", "na", "n/a", "#n/a", "null", "none"})
