"""The channels' usual names and units. The words themselves are in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from schemas.channels import CHANNELS

Conversion = Callable[[Any], Any]  # of one number, or of an array

VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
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
CONVERSIONS: dict[str, dict[str, Conversion]] = {
    channel: {
        spelling: conversion
        for unit, conversion in units.items()
        for spelling in (squash(unit), *VOCABULARY["units"]["spellings"].get(squash(unit), ()))
    }
    for channel, units in UNITS.items()
}

STEMS: dict[str, list[str]] = VOCABULARY["stems"]
UNKNOWN_UNIT = "?"
USUAL_NAMES: dict[str, tuple[str, str]] = {  # squashed name: channel, and the unit if the name has one
    **{
        stem + unit: (channel, unit)
        for channel in CHANNELS
        for stem in STEMS[channel]
        for unit in (*CONVERSIONS[channel], *(() if channel in VOCABULARY["units"]["required"] else ("",)))
    },
    **{
        stem + name + unit: ("temperature_c", unit or name)
        for stem in ("", *STEMS["temperature_c"])
        for name in VOCABULARY["units"]["temperature_alone"]
        for unit in ("", *CONVERSIONS["temperature_c"])
    },
    "smoke": ("smoke_pct_m", UNKNOWN_UNIT),  # an alarm bit on many devices, raw counts on others
}

TEMPERATURE_UNIT = "TempUnit"  # the key or column that names the unit of a temperature beside it
NO_VALUE_WORDS = frozenset(VOCABULARY["values"]["none"])
