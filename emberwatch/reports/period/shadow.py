"""What the conventional rule would have done on the readings of a replay, beside what we did."""

import datetime as dt
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from statistics import median

import msgspec

from schemas.events import IncidentEvent, instant, onset_of

SAME_CAUSE_S = 3600  # two alarms in one room that are no further apart

Alarm = tuple[str, float]  # its room and time


class Pair(msgspec.Struct):
    room: str
    ours: dt.datetime | None
    conventional: dt.datetime | None


class Comparison(msgspec.Struct):
    alarms: int  # of the conventional rule
    both: int
    only_ours: int
    only_conventional: int
    median_lead_s: float | None  # of ours, where both alarmed
    pairs: list[Pair]


def compare(events: Iterable[IncidentEvent], conventional: list[Alarm]) -> Comparison:
    """Each conventional alarm is paired with the nearest of ours that is still free."""
    ours = defaultdict(list)
    for event in sorted(events, key=lambda event: event.time):
        if onset_of(event) == "alarm":
            ours[event.room].append(event.time.timestamp())
    pairs, leads_s = [], []
    for room, time_s in sorted(conventional):
        place = bisect_left(ours[room], time_s)
        near = [own_s for own_s in ours[room][max(place - 1, 0) : place + 1] if abs(own_s - time_s) <= SAME_CAUSE_S]
        if (own_s := min(near, key=lambda own_s: abs(own_s - time_s), default=None)) is not None:
            ours[room].remove(own_s)
            leads_s.append(time_s - own_s)
        pairs.append(Pair(room, None if own_s is None else instant(own_s), instant(time_s)))
    alone = [Pair(room, instant(time_s), None) for room, times_s in ours.items() for time_s in times_s]
    return Comparison(
        alarms=len(pairs),
        both=len(leads_s),
        only_ours=len(alone),
        only_conventional=len(pairs) - len(leads_s),
        median_lead_s=median(leads_s) if leads_s else None,
        pairs=sorted(pairs + alone, key=lambda pair: pair.ours or pair.conventional or instant(0)),
    )
