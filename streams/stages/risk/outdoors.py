"""A day's weather from the site's outdoor nodes."""

import math
from statistics import fmean

import msgspec

_SLOT_S = 900  # every time zone's midnight falls on a quarter of an hour
_LEAST_HOURS = 18  # with fewer, the day's extremes may have been missed
_OLDEST_S = 26 * 3600


class Series(msgspec.Struct):
    """One channel by the quarter of an hour, so that neither a spike nor a busy node outweighs the rest."""

    totals: dict[int, tuple[float, int]] = {}

    def add(self, time_s: float, value: float) -> None:
        if not math.isnan(value):
            slot = int(time_s // _SLOT_S)
            total, count = self.totals.get(slot, (0.0, 0))
            self.totals[slot] = total + value, count + 1

    def end_day(self, start_s: float, end_s: float) -> list[float]:
        """The means of the day's quarters, or none where too much of the day is missing."""
        ended = {slot: self.totals.pop(slot) for slot in sorted(self.totals) if slot * _SLOT_S < end_s}
        means = {slot: total / count for slot, (total, count) in ended.items() if slot * _SLOT_S >= start_s}
        hours = {(slot * _SLOT_S - start_s) // 3600 for slot in means}
        return list(means.values()) if len(hours) >= _LEAST_HOURS else []


class Outdoors(msgspec.Struct):
    temperature_c: Series = msgspec.field(default_factory=Series)
    humidity_pct: Series = msgspec.field(default_factory=Series)

    def add(self, arrival_s: float, time_s: float, temperature_c: float, humidity_pct: float) -> None:
        if 0 <= arrival_s - time_s < _OLDEST_S:
            self.temperature_c.add(time_s, temperature_c)
            self.humidity_pct.add(time_s, humidity_pct)

    def end_day(self, start_s: float, end_s: float) -> dict[str, float]:
        factors: dict[str, float] = {}
        if temperatures := self.temperature_c.end_day(start_s, end_s):
            factors |= {"temperature_max_c": max(temperatures), "temperature_mean_c": fmean(temperatures)}
        if humidities := self.humidity_pct.end_day(start_s, end_s):
            factors |= {"humidity_min_pct": min(humidities), "humidity_mean_pct": fmean(humidities)}
        return factors
