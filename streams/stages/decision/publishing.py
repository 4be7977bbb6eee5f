"""Turns an incident's changes into events, and decides when they may call for attention."""

import heapq
import math
from datetime import timedelta
from itertools import islice
from typing import Any

from msgspec.structs import replace

from schemas.config.settings import Config
from schemas.events import Change, IncidentEvent, event_id, instant
from schemas.times import DAY_S
from streams.stages.decision import figures
from streams.stages.decision.ledger import Incident, Ledger
from streams.stages.roster import Roster
from streams.stages.wording import sentence, some

CALLS_APART_S = 60.0
REFRESH_S, SLOWEST_REFRESH_S = 30.0, 900.0
SEEN_AFTER_S = 5.0  # an acknowledgement that comes sooner after an event was given without knowing of it
PROMPT_REMINDERS = 12  # then each wait doubles, so that a forgotten alarm does not drown out the next
DAILY_REMINDERS = 100  # up to this many come at least daily
NODES_TOLD_SINGLY = 20  # a larger incident's news waits for a refresh, or its events would grow with the square
NODES_NAMED = 1000
_REASONS_KEPT = 3


class Publisher:
    """Makes every incident event, and keeps the timers of those that come later. `now_s` is always arrival time."""

    def __init__(self, site: str, config: Config, ledger: Ledger, nodes: Roster) -> None:
        self._settings, self._timing, self._ledger, self._nodes = config.site(site), config.incidents, ledger, nodes
        self.timers = sorted(
            (due_s, room)
            for room, it in ledger.open.items()
            for due_s in (it.remind_s, it.escalate_s, it.refresh_s, it.settle_s)
            if due_s < math.inf
        )

    def plan(self, incident: Incident, due_s: float) -> float:
        heapq.heappush(self.timers, (due_s, incident.latest.room))
        return due_s

    def publish(
        self, incident: Incident, change: Change, time_s: float, now_s: float, reason: str, **fields: Any
    ) -> IncidentEvent:
        number = incident.changes[change] = incident.changes.get(change, 0) + 1
        event = successor(incident.latest, number, change, time_s, reason, **fields)
        room = self._settings.room(event.room)
        event.storey, event.zone, event.directions = room.storey, room.zone, room.directions
        event.label = self._settings.node(event.node).label
        event.nodes, event.node_count = list(islice(incident.nodes, NODES_NAMED)), len(incident.nodes)
        rooms = event.room, event.origin_room or event.room  # a room's maintenance does not excuse a fire from outside
        event.maintenance = all(now_s < self._ledger.maintenance_s.get(each, -math.inf) for each in rooms)
        event.maintenance |= event.subsided and incident.latest.maintenance  # it was over before the work was
        incident.latest, incident.told_s = event, now_s
        return event

    def take_figures(self, incident: Incident, only: list[str] | None = None) -> str:
        """Bring an incident's values up to date from all its nodes, or only some, and say them."""
        event = incident.latest
        names = only or incident.burning or ([] if event.late else [event.node])
        if (found := figures.of_nodes(self._nodes, names, incident.lost)) is None:
            return ""
        peaks = figures.higher(event.peaks, found.peaks) if incident.burning else event.peaks
        incident.latest = replace(event, peaks=peaks, **found.fields)
        if not (only or incident.news):
            incident.refresh_s = math.inf
        return found.measured

    def update(self, incident: Incident, time_s: float, now_s: float, why: str, measured: str) -> list[IncidentEvent]:
        """Tell news that needs no new acknowledgement."""
        count, told = len(incident.nodes), incident.latest.node_count
        if count <= NODES_TOLD_SINGLY or count >= 2 * told:
            return [self.publish(incident, "updated", time_s, now_s, sentence(why, measured))]
        incident.news = why or incident.news
        self.refresh_soon(incident, now_s)
        return []

    def refresh_soon(self, incident: Incident, now_s: float, urgent: bool = True) -> None:
        """Values that only waver are told ever more seldom, as an incident ages."""
        wait_s = REFRESH_S if urgent else min(max((now_s - incident.grew_s) / 4, REFRESH_S), SLOWEST_REFRESH_S)
        if (due_s := max(now_s, incident.told_s + wait_s)) < incident.refresh_s:
            incident.refresh_s = self.plan(incident, due_s)

    def call(
        self, incident: Incident, change: Change, time_s: float, now_s: float, why: str, measured: str, **fields: Any
    ) -> IncidentEvent:
        """Call for attention, which needs a new acknowledgement."""
        reason = sentence(*dict.fromkeys([*incident.worse, why]), measured)
        event = self.publish(incident, change, time_s, now_s, reason, acknowledged=False, **fields)
        incident.worse, incident.escalate_s, incident.called_s, incident.reminders = [], math.inf, now_s, 0
        if event.level == "alarm" and not event.test:
            incident.remind_s = self.plan(incident, now_s + self._timing.remind_after_s)
        return event

    def escalate(
        self, incident: Incident, time_s: float, now_s: float, why: str, measured: str, apart_s: float = CALLS_APART_S
    ) -> list[IncidentEvent]:
        """An alarm has got worse. Too soon after the last call, the news goes out at once and the call follows."""
        if (due_s := incident.called_s + apart_s) <= now_s:
            return [self.call(incident, "escalated", time_s, now_s, why, measured)]
        if why not in incident.worse and len(incident.worse) < _REASONS_KEPT:
            incident.worse.append(why)
        if due_s < incident.escalate_s:
            incident.escalate_s = self.plan(incident, due_s)
        events = self.update(incident, time_s, now_s, why, measured)
        incident.worse_told_s = now_s if events else incident.refresh_s
        return events

    def acknowledge(self, incident: Incident, now_s: float, reason: str, **fields: Any) -> IncidentEvent:
        incident.remind_s = math.inf
        if now_s - incident.worse_told_s >= SEEN_AFTER_S:
            incident.worse, incident.escalate_s = [], math.inf
        self.take_figures(incident)
        return self.publish(incident, "acknowledged", now_s, now_s, reason, acknowledged=True, **fields)

    def meet_due(self, incident: Incident, now_s: float) -> list[IncidentEvent]:
        """The event whose time has come, if it has not been overtaken. One stands for all that are due together."""
        if now_s not in (incident.escalate_s, incident.remind_s, incident.refresh_s):
            return []
        before, news, incident.news, incident.refresh_s = incident.latest, incident.news, "", math.inf
        measured = self.take_figures(incident)
        if incident.escalate_s == now_s:
            return [self.call(incident, "escalated", now_s, now_s, news, measured)]
        if incident.remind_s == now_s:
            return [self._remind(incident, now_s, measured)]
        if news or (before.readings, before.peaks) != (incident.latest.readings, incident.latest.peaks):
            return [self.publish(incident, "updated", now_s, now_s, sentence(news, measured))]
        return []

    def call_if_due(self, incident: Incident | None, now_s: float) -> list[IncidentEvent]:
        """For what would end an incident's call: it must not overtake one that only waits for the watermark."""
        return self.meet_due(incident, incident.escalate_s) if incident and incident.escalate_s < now_s else []

    def _remind(self, incident: Incident, now_s: float, measured: str) -> IncidentEvent:
        incident.reminders += 1
        wait_s = self._timing.remind_after_s * 2 ** max(incident.reminders - PROMPT_REMINDERS, 0)
        wait_s = min(wait_s, DAY_S * 2 ** max(incident.reminders - DAILY_REMINDERS, 0))
        incident.remind_s = self.plan(incident, now_s + wait_s)
        lost = f"lost: {some(sorted(incident.lost))}" if incident.lost else ""
        reason = sentence("nobody has acknowledged this alarm", lost, measured and f"last reading: {measured}")
        return self.publish(incident, "reminded", now_s, now_s, reason)


def successor(
    last: IncidentEvent, mark: object, change: Change, time_s: float, reason: str, **fields: Any
) -> IncidentEvent:
    """An incident's next event. The mark tells its id from that of any other such change, whatever a clock does."""
    momentary = {"by": None, "verified": False, "onset": None}
    event = replace(last, change=change, time=instant(time_s), reason=reason, **(momentary | fields))
    if change == last.change and timedelta(0) <= last.time - event.time < timedelta(seconds=1) and last.id:
        event.time = last.time + timedelta(milliseconds=1)  # a time series keeps only one point for each time
    event.id = event_id(last.incident, mark, change, event.node, event.time)
    return event
