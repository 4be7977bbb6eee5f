"""Measured values as a person would say them."""

import math
from collections.abc import Sequence

from schemas.channels import SIGNALS

# Each of these is by SIGNALS.
NOTABLE_RISES = (2.0, 0.5, 3.0, 50.0)  # the least that is worth a mention
SIGNAL_NAMES = ("temperature", "smoke", "CO", "PM2.5")
_LEVELS = ("{:.1f} °C", "{:.1f} %/m", "{:.0f} ppm", "{:.0f} µg/m³")
_RISES = ("{:.1f} K", "{:.1f} %/m", "{:.0f} ppm", "{:.0f} µg/m³")


def duration(seconds: float) -> str:
    """
    >>> duration(45), duration(200), duration(4 * 3600), duration(3 * 86_400)
    ('45 s', '3 min', '4 h', '3 days')
    """
    for unit, unit_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def listing(parts: Sequence[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]] if len(parts) > 2 else parts)


def measured(values: Sequence[float], baselines: Sequence[float], above_normal_s: float) -> str:
    """The signals that stand above their baselines; if none does, all that there are.

    >>> nan = math.nan
    >>> measured([22.4, 1.9, 15, nan, nan, nan], [22, 0, 1, nan], 180)
    'smoke at 1.9 %/m and CO at 15 ppm (up 14 ppm), above normal for 3 min'
    """
    every, risen = [], []
    for signal, channel in enumerate(SIGNALS):
        value, rise = values[channel], values[channel] - baselines[signal]
        if math.isnan(value):
            continue
        level, up = _LEVELS[signal].format(value), _RISES[signal].format(rise)
        every.append(f"{SIGNAL_NAMES[signal]} at {level}")
        if rise >= NOTABLE_RISES[signal]:
            risen.append(every[-1] if up == level else f"{every[-1]} (up {up})")
    if risen and above_normal_s >= 1:
        return f"{listing(risen)}, above normal for {duration(above_normal_s)}"
    return listing(risen or every)


def sentence(*clauses: str) -> str:
    text = "; ".join(clause for clause in clauses if clause)
    return text[:1].upper() + text[1:]
