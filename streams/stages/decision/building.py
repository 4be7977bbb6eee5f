"""What the site's other nodes say of a reading: surges under a high ceiling, and rises that the whole site shares."""

import math

import msgspec
import numpy as np

from models.detector import site_wide
from models.detector.ceilings import HighCeilings, Surges
from models.detector.features import HEAT_SURGE
from schemas.channels import TEMPERATURE
from schemas.config.sites import Site
from schemas.events import Event, Notice, event_id, instant
from schemas.packing import Array
from streams.stages.decision.rows import Rows
from streams.stages.roster import Roster
from streams.stages.wording import sentence

_CAUSES = {"heat": "the heating or the weather", "smoke": "smoke from outdoors", "CO": "fumes from outdoors"}


class BuildingState(msgspec.Struct):
    surges: Surges = msgspec.field(default_factory=Surges)
    rises: Array = msgspec.field(default_factory=lambda: site_wide.new_sites(1))
    notices: list[tuple[float, Notice]] = []  # with the arrival of the row that each must follow


class Building:
    """Puts into each row's context what the other nodes show, and announces site-wide rises."""

    def __init__(self, site: str, settings: Site, state: BuildingState, rooms: Roster) -> None:
        self._site, self._state, self._rooms = site, state, rooms
        self._ceilings = HighCeilings(settings, state.surges)

    def apply(self, rows: Rows, part: slice, warns: Array) -> None:
        observed, context = rows.observed, rows.context[part]
        arrival_s = observed.arrival_s[part]
        shared, changes = site_wide.follow(
            self._state.rises,
            self._rooms["site_wide"],
            rows.room[part],
            arrival_s,
            observed.features[part],
            rows.belief[part],
            warns & (context["excused"] == 0),
            observed.floor[part],
            rows.ignored[part],
        )
        if shared.any():
            context["excused"][shared], context["lead"][shared], rows.untaught[part][shared] = True, np.nan, True
        for row, signal, count in changes:
            self._announce(float(arrival_s[row]), site_wide.SIGNALS[signal], count)
        if self._ceilings.surges_k:
            self._back_up(rows, part)

    def next_due_s(self) -> float:
        return self._state.notices[0][0] if self._state.notices else math.inf

    def meet_due(self) -> list[Event]:
        return [self._state.notices.pop(0)[1]]

    def _back_up(self, rows: Rows, part: slice) -> None:
        observed, ceilings = rows.observed, self._ceilings
        node, values, features = observed.node[part], observed.values[part], observed.features[part]
        counts = ~(np.isnan(values[:, TEMPERATURE]) | observed.backlog[part] | rows.outdoor[part])
        surging = node[counts & (features[:, HEAT_SURGE] >= ceilings.least_surge_k)]
        rooms = (
            ceilings.watched_rooms | {observed.rooms[place] for place in surging.tolist()} & ceilings.surges_k.keys()
        )
        if not rooms:
            return
        counts &= np.array([room in rooms for room in observed.rooms])[node]
        arrival_s, time_s = observed.arrival_s[part], observed.time_s[part]
        least_level = rows.context["least_level"][part]
        for row in np.flatnonzero(counts).tolist():
            room, name = observed.rooms[node[row]], observed.nodes[node[row]]
            times_s = float(arrival_s[row]), float(time_s[row])
            least_level[row] = ceilings.level(room, name, *times_s, values[row], features[row])

    def _announce(self, now_s: float, signal: str, rooms: int) -> None:
        change, time = "began" if rooms else "ended", instant(now_s)
        reason = sentence(f"the site-wide rise in {signal} is over")
        if rooms:
            reason = sentence(
                f"{signal} has risen in {rooms} rooms at once, perhaps from {_CAUSES[signal]}",
                "only a room that shows more than the others warns, and every room still alarms",
            )
        name, details = event_id(self._site, signal, change, time), {"change": change, "signal": signal, "rooms": rooms}
        notice = Notice(id=name, kind="site-wide", site=self._site, time=time, reason=reason, details=details)
        self._state.notices.append((now_s, notice))
