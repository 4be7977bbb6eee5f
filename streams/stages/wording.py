"""Measured values as a person would say them."""

import math
from collections.abc import Sequence

from schemas.channels import FIRE_SIGNALS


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


def some(names: Sequence[str], most: int = 10) -> str:
    """
    >>> some("abcd", most=2)
    'a, b and 2 more'
    """
    return listing([*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names)


def measured(values: Sequence[float], baselines: Sequence[float], above_normal_s: float) -> str:
    """The signals that stand above their baselines; if none does, all that there are.

    >>> nan = math.nan
    >>> measured([22.4, 1.9, 15, nan, nan, nan], [22, 0, 1, nan], 180)
    'smoke at 1.9 %/m and CO at 15 ppm (up 14 ppm), above normal for 3 min'
    """
    every, risen = [], []
    for signal, baseline in zip(FIRE_SIGNALS, baselines, strict=True):
        channel, value = signal.described, values[signal.channel]
        if math.isnan(value):
            continue
        level, up = channel.said(value), f"{value - baseline:.{channel.decimals}f} {signal.rise_unit}"
        every.append(f"{channel.label} at {level}")
        if value - baseline >= signal.notable_rise:
            risen.append(every[-1] if up == level else f"{every[-1]} (up {up})")
    if risen and above_normal_s >= 1:
        return f"{listing(risen)}, above normal for {duration(above_normal_s)}"
    return listing(risen or every)


def sentence(*clauses: str) -> str:
    text = "; ".join(clause for clause in clauses if clause)
    return text[:1].upper() + text[1:]
