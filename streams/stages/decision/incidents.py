"""The life of an incident: one for each room and fire, from raised to closed."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from schemas.commands import Close
from schemas.config.detection import IncidentTiming
from schemas.events import Change, Fire, IncidentEvent, Level, event_id, instant
from schemas.times import DAY_S
from streams.bounded import remember
from streams.stages.wording import duration, listing, sentence

FIRE_RANK: dict[Fire, int] = {"unknown": 0, "smoldering": 1, "flaming": 2}  # an incident's kind only moves up
PROMPT_REMINDERS = 12  # then each wait doubles, so that a forgotten alarm does not drown out the next
DAILY_REMINDERS = 100  # up to this many come at least daily
REMEMBERED = 500  # of a site's warnings that closed by themselves, and of its answers to commands


class Detection(NamedTuple):
    """What one node shows at one moment."""

    room: str
    node: str
    level: Level
    fire: Fire
    time_s: float
    arrival_s: float
    backlog: bool
    measured: str
    details: dict[str, Any]  # further fields of the event


class Incident(msgspec.Struct):
    latest: IncidentEvent
    burning: dict[str, Level] = {}  # the nodes that are not yet calm
    lost: list[str] = []
    rearmed: bool = False  # it has died down, so the next alarm level is news
    reminders: int = 0
    last_ids: list[str] = []
    remind_s: float = math.inf
    settle_s: float = math.inf  # old readings cannot show a calm spell, so theirs ends by the clock


class Ledger(msgspec.Struct):
    open: dict[str, Incident] = {}  # by room
    unjudged: dict[str, IncidentEvent] = {}  # warnings that closed by themselves can still get a verdict
    maintenance_s: dict[str, float] = {}  # until when, by room


class Incidents:
    def __init__(self, site: str, timing: IncidentTiming, ledger: Ledger) -> None:
        self._site, self._timing, self._ledger, self.open = site, timing, ledger, ledger.open
        self._agenda = sorted(
            (due_s, room) for room, it in self.open.items() for due_s in (it.remind_s, it.settle_s) if due_s < math.inf
        )
        self._rooms_of: dict[str, set[str]] = defaultdict(set)  # where a node has burnt since it was last calm
        for room, incident in self.open.items():
            for node in incident.burning:
                self._rooms_of[node].add(room)

    def find(self, name: str) -> Incident | None:
        return next((incident for incident in self.open.values() if incident.latest.incident == name), None)

    def burn(self, seen: Detection) -> list[IncidentEvent]:
        """A node has reached a level, or its kind of fire has changed."""
        is_new = seen.room not in self.open
        incident = self.open[seen.room] = self.open.get(seen.room) or self._begin(seen)
        before = incident.latest
        if seen.backlog:
            incident.settle_s = self._plan(seen.room, seen.arrival_s + self._timing.calm_after_s)
        else:
            incident.burning[seen.node] = seen.level
            self._rooms_of[seen.node].add(seen.room)
        live_alarm = seen.level == "alarm" and not seen.backlog
        fire = max(before.fire, seen.fire, key=FIRE_RANK.__getitem__) if seen.level == before.level else before.fire

        change: Change = "updated"
        if is_new:
            change, why = "raised", ""
        elif seen.level == "alarm" and before.level == "warning":
            change, why, fire = "escalated", "", seen.fire
        elif live_alarm and incident.rearmed:
            change, why = "reminded", "it has flared up again"
        elif seen.node not in before.nodes:
            why = f"it has spread to node {seen.node}"
        elif fire != before.fire:
            why = f"it is now {fire}"
        elif not seen.backlog and before.subsided:
            why = "readings are rising again"
        elif before.late and not seen.details["late"]:
            why = "live readings show it too"
        elif seen.details["floor"] and not before.floor:
            why = ""  # the measured values name the limit
        else:
            return []

        fields = {**seen.details, "node": seen.node, "fire": fire, "subsided": False}
        fields["nodes"] = list(dict.fromkeys([*before.nodes, seen.node]))
        fields["floor"] = before.floor or seen.details["floor"]
        if change != "updated":
            incident.rearmed = not live_alarm
            fields |= {"level": seen.level, **self._call_for_attention(incident, seen.level, seen.arrival_s)}
        return [self._tell(incident, change, seen.time_s, seen.arrival_s, sentence(why, seen.measured), **fields)]

    def is_burning(self, room: str, node: str) -> bool:
        return room in self.open and node in self.open[room].burning

    def calm(self, node: str, time_s: float, arrival_s: float, measured: str) -> list[IncidentEvent]:
        reason = sentence(f"no sign of fire for {duration(self._timing.calm_after_s)}", measured)
        over = [it for it in self._around([node]) if it.burning.pop(node, None) and not it.burning]
        self._rooms_of.pop(node, None)
        return [self._die_down(incident, time_s, arrival_s, reason, node=node) for incident in over]

    def lose(self, nodes: set[str], now_s: float, *, heard_again: bool) -> list[IncidentEvent]:
        """Nodes have gone silent, or are back. Silence never ends an incident."""
        events = []
        for incident in self._around(nodes):
            among = incident.lost if heard_again else incident.burning
            if not (named := [node for node in among if node in nodes]):
                continue
            incident.lost = [node for node in incident.lost if node not in nodes] + ([] if heard_again else named)
            who = f"node {named[0]}" if len(named) == 1 else f"nodes {listing(named)}"
            news = "no longer counted as lost" if heard_again else "lost: silence is no sign that the fire is over"
            events.append(self._tell(incident, "updated", now_s, now_s, sentence(f"{who} {news}"), node=named[0]))
        return events

    def retire(self, node: str, now_s: float) -> None:
        for incident in self._around([node]):
            if incident.burning.pop(node, None) and not incident.burning:
                incident.rearmed = True
            incident.lost = [other for other in incident.lost if other != node]
            if not incident.burning and incident.latest.level == "warning":
                incident.settle_s = self._plan(incident.latest.room, now_s)

    def acknowledge(self, incident: Incident, by: str, why: str, now_s: float) -> IncidentEvent:
        incident.remind_s = math.inf
        reason = sentence(f"acknowledged by {by}", why)
        return self._tell(incident, "acknowledged", now_s, now_s, reason, acknowledged=True, by=by)

    def close(self, incident: Incident, command: Close, now_s: float) -> IncidentEvent:
        if self.open.get(incident.latest.room) is incident:
            del self.open[incident.latest.room]
        cause = f" ({command.cause})" if command.cause else ""
        reason = sentence(f"closed by {command.by} as {command.verdict}{cause}", command.why)
        judged = {"by": command.by, "verdict": command.verdict, "cause": command.cause or None}
        return self._tell(incident, "closed", now_s, now_s, reason, **judged)

    def announce_again(self, incident: Incident, now_s: float, why: str) -> IncidentEvent:
        attention = self._call_for_attention(incident, incident.latest.level, now_s)
        return self._tell(incident, "reminded", now_s, now_s, sentence(why), **attention)

    def next_due_s(self) -> float:
        return self._agenda[0][0] if self._agenda else math.inf

    def meet_due(self, measure: Callable[[str], str]) -> list[IncidentEvent]:
        """Do what is next on the agenda, unless it has been overtaken."""
        now_s, room = heapq.heappop(self._agenda)
        incident, events = self.open.get(room), []
        if incident and incident.settle_s == now_s:
            incident.settle_s = math.inf
            if not incident.burning and not incident.latest.subsided:
                events.append(self._die_down(incident, now_s, now_s, "No live reading shows it"))
        if incident and incident.remind_s == now_s:
            incident.reminders += 1
            wait_s = self._timing.remind_after_s * 2 ** max(incident.reminders - PROMPT_REMINDERS, 0)
            wait_s = min(wait_s, DAY_S * 2 ** max(incident.reminders - DAILY_REMINDERS, 0))
            incident.remind_s = self._plan(room, now_s + wait_s)
            lost = f"lost: {listing(incident.lost)}" if incident.lost else ""
            measured = measure(incident.latest.node)
            reason = sentence("nobody has acknowledged this alarm", lost, measured and f"last reading: {measured}")
            events.append(self._tell(incident, "reminded", now_s, now_s, reason))
        return events

    def _around(self, nodes: Iterable[str]) -> list[Incident]:
        rooms = {room for node in nodes for room in self._rooms_of.get(node, ())}
        return [self.open[room] for room in sorted(rooms) if room in self.open]

    def _begin(self, seen: Detection) -> Incident:
        time = instant(seen.time_s)
        return Incident(
            IncidentEvent(
                id="",
                incident=event_id(self._site, seen.room, seen.node, time),
                change="raised",
                level=seen.level,
                fire=seen.fire,
                site=self._site,
                room=seen.room,
                node=seen.node,
                time=time,
                reason="",
                nodes=[],
                raised=time,
            )
        )

    def _call_for_attention(self, incident: Incident, level: Level, now_s: float) -> dict[str, bool]:
        if level == "alarm":
            incident.reminders = 0
            incident.remind_s = self._plan(incident.latest.room, now_s + self._timing.remind_after_s)
        return {"acknowledged": False}

    def _die_down(
        self, incident: Incident, time_s: float, arrival_s: float, reason: str, **fields: Any
    ) -> IncidentEvent:
        if incident.latest.level == "alarm":
            incident.rearmed = True
            return self._tell(incident, "subsided", time_s, arrival_s, reason, subsided=True, **fields)
        closed = self._tell(incident, "closed", time_s, arrival_s, reason, **fields)
        del self.open[closed.room]
        remember(self._ledger.unjudged, closed.incident, closed, REMEMBERED)
        return closed

    def _plan(self, room: str, due_s: float) -> float:
        heapq.heappush(self._agenda, (due_s, room))
        return due_s

    def _tell(
        self, incident: Incident, change: Change, time_s: float, arrival_s: float, reason: str, **fields: Any
    ) -> IncidentEvent:
        event = replace(incident.latest, change=change, time=instant(time_s), reason=reason, **{"by": None, **fields})
        # Two changes from one stamp must not share an id, or the second would be dropped as a repeat.
        while (name := event_id(event.site, event.room, event.node, change, event.time)) in incident.last_ids:
            event.time += timedelta(milliseconds=1)
        event.id, incident.last_ids = name, [*incident.last_ids[-7:], name]
        event.maintenance = arrival_s < self._ledger.maintenance_s.get(event.room, -math.inf)
        incident.latest = event
        return event
