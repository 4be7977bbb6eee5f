"""Rooms whose events are marked as maintenance for a time."""

import heapq
import math
from typing import Any

from schemas.commands import Maintain
from schemas.config.settings import Config
from schemas.events import Event, Notice, instant
from streams.stages.decision.areas import RefusalError, area_name, local_time, rooms_in
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.state import DecisionState
from streams.stages.wording import duration, sentence, some


class Maintenance:
    """Begins and ends maintenance. An incident that outlasts it calls for attention again."""

    def __init__(self, site: str, config: Config, state: DecisionState, incidents: Incidents) -> None:
        self._site, self._settings, self._longest_s = site, config.site(site), config.incidents.longest_maintenance_s
        self._rooms, self._ledger, self._incidents = state.rooms, state.ledger, incidents
        self._until_s = state.ledger.maintenance_s
        self._timers = sorted((until_s, room) for room, until_s in self._until_s.items())

    def apply(self, command: Maintain, now_s: float) -> tuple[str, dict[str, Any]]:
        """What was done, and further fields of the notice."""
        rooms, area = rooms_in(command, self._settings, self._rooms), area_name(command)
        until_s = max(command.until.timestamp(), now_s)
        if until_s - now_s > self._longest_s:
            raise RefusalError(f"maintenance can last {duration(self._longest_s)} at most")
        done = f"{area} is under maintenance until {local_time(instant(until_s), self._settings)}"
        if until_s == now_s:
            rooms, done = [room for room in rooms if room in self._until_s], f"maintenance of {area} is ended"
            if not rooms:
                raise RefusalError(f"that time has passed, and {area} is not under maintenance")
        for room in rooms:
            self._until_s[room] = until_s
            heapq.heappush(self._timers, (until_s, room))
        return done, {"until": instant(until_s), **_naming(rooms)}

    def covers(self, rooms: list[str], now_s: float) -> bool:
        return bool(rooms) and all(now_s < self._until_s.get(room, -math.inf) for room in rooms)

    def next_due_s(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    def meet_due(self) -> list[Event]:
        now_s, rooms = self.next_due_s(), []
        while self.next_due_s() == now_s:
            if self._until_s.get(room := heapq.heappop(self._timers)[1]) == now_s:
                del self._until_s[room]
                rooms.append(room)
        if not rooms:
            return []
        time = instant(now_s)
        reason = sentence(f"maintenance of room{'s' * (len(rooms) > 1)} {some(rooms)} has ended")
        name = self._ledger.notice_id(self._site, rooms[0], "maintenance-ended", time)
        events: list[Event] = [
            Notice(id=name, kind="maintenance-ended", site=self._site, time=time, reason=reason, **_naming(rooms))
        ]
        publisher, why = self._incidents.publisher, "maintenance is over, and it is not calm"
        for incident in filter(None, map(self._incidents.open.get, rooms)):
            if incident.burning and not incident.latest.test:
                events.append(publisher.call(incident, "reminded", now_s, now_s, why, publisher.take_figures(incident)))
        return events


def _naming(rooms: list[str]) -> dict[str, Any]:
    return {"rooms": rooms, "room": rooms[0] if len(rooms) == 1 else None}
