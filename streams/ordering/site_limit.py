"""The limit on sites in a partition: who gets in, who gives way, and what becomes of the rest."""

from collections.abc import Callable

from msgspec.structs import replace

from models.sensors.heartbeat import MISSED_REPORTS, UNKNOWN_INTERVAL_S
from schemas.events import Reject
from schemas.frames import Readings
from streams.ordering.reorder_buffer import LogTime, ReorderBuffer
from streams.ordering.site_log import Problem, reject
from streams.ordering.urgency import near_fixed_limit

MOST_SITES = 1000  # those that the settings list are always watched
RESERVED_SITES = 200  # beyond that, for sites whose readings come near a fixed limit
OVERFLOW_SITE = "overflow"  # beyond those too, such readings are watched here
MOST_REPLACED = 5  # for one entry, since setting up a site takes milliseconds
HEARD_ONCE_S = 10.0  # a site whose input has all come within this time
UNHEARD_S = 86_400.0
MANY_HEARD_ONCE = 20  # so many go early, under one fault
EARLY_S = 0.85 * MISSED_REPORTS * UNKNOWN_INTERVAL_S  # before each would raise a fault for its silence
HEARD_ONCE = "heard once"  # in that fault's subject
MOST_EXPIRED = 100  # at a time
EARLY_STANDS_S = 3600.0
REFUSAL_STANDS_S = 900.0


class SiteLimit:
    """Acts on a sequencer's buffers. A site that is listed or has an open incident never goes: `may_drop` tells."""

    def __init__(self, partition: int, may_drop: Callable[[str], bool]) -> None:
        self.partition, self._may_drop = partition, may_drop
        self.dropped: list[str] = []  # for the caller to take
        self._refused: dict[str, str] = {}  # by site, where its input was read
        self._expendable: list[str] | None = None

    def admit(
        self, buffers: dict[str, ReorderBuffer], site: str, readings: Readings | None, source: str, now: LogTime
    ) -> tuple[str, Readings] | None:
        """The site under which a new name's input is watched, and its readings there. None if it is refused."""
        readings = readings or Readings.empty()
        if len(buffers) < MOST_SITES:
            return site, readings
        is_urgent = near_fixed_limit(readings).any()
        if is_urgent and len(buffers) < MOST_SITES + RESERVED_SITES:
            return site, readings
        if self._expendable is None:
            quiet = (each for each in buffers.values() if _is_heard_once(each) or _is_unheard(each, now))
            self._expendable = self._droppable(sorted(quiet, key=lambda each: each.heard_s))[:MOST_REPLACED]
        if self._expendable and self._drop(buffers, self._expendable.pop(0)):
            return site, readings
        self._refused.setdefault(site, source)
        if not is_urgent:
            return None
        senders = [(f"{site}/{node}", f"{site}/{room or node}", "") for node, room, _ in readings.senders]
        return f"{OVERFLOW_SITE}-{self.partition}", replace(readings, senders=senders)

    def expire(
        self, buffers: dict[str, ReorderBuffer], now: LogTime, is_flooded: bool
    ) -> tuple[list[str], list[Problem]]:
        """Drop names that were heard once: after a day, or early if they are many. Gives those that went early."""
        once = [each for each in buffers.values() if _is_heard_once(each) and now.time_s - each.heard_s > HEARD_ONCE_S]
        is_early = is_flooded or (len(once) >= MANY_HEARD_ONCE and len(self._droppable(once)) >= MANY_HEARD_ONCE)
        unheard_s = EARLY_S if is_early else UNHEARD_S
        sites = self._droppable([each for each in once if now.time_s - each.heard_s > unheard_s])[:MOST_EXPIRED]
        for site in sites:
            self._drop(buffers, site)
        if not (is_early and sites):
            return [], []
        reason = (
            f"Many sites, such as {sites[0]!r}, were heard once and not again, and are forgotten until they report. "
            "A sender may be making up names; list real sites in the settings"
        )
        return sites, [Problem("too-many-sites", f"{HEARD_ONCE} {self.partition}", reason, EARLY_STANDS_S)]

    def conclude(self, now: LogTime) -> tuple[list[Reject], list[Problem]]:
        """Call this after each entry. It tells of what was refused."""
        refused, self._refused, self._expendable = self._refused, {}, None
        if not refused:
            return [], []
        site, source = next(iter(refused.items()))
        whom = f"site {site!r}" + (f" and {len(refused) - 1} more" if len(refused) > 1 else "")
        reason = f"There is no room for {whom}, so only the fixed limits are checked; list real sites in the settings"
        problem = Problem("too-many-sites", str(self.partition), reason, REFUSAL_STANDS_S)
        return [reject(source, now.time_s, reason, ", ".join(refused).encode())], [problem]

    def _droppable(self, buffers: list[ReorderBuffer]) -> list[str]:
        return [buffer.site for buffer in buffers if not buffer.is_holding and self._may_drop(buffer.site)]

    def _drop(self, buffers: dict[str, ReorderBuffer], site: str) -> bool:
        if buffers[site].is_holding:  # heard again in this very entry
            return False
        del buffers[site]
        self.dropped.append(site)
        return True


def _is_heard_once(buffer: ReorderBuffer) -> bool:
    return buffer.heard_s - buffer.first_heard_s < HEARD_ONCE_S


def _is_unheard(buffer: ReorderBuffer, now: LogTime) -> bool:
    return now.time_s - buffer.heard_s > UNHEARD_S
