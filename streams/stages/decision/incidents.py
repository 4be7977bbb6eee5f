"""The life of an incident: one for each room and fire, from raised to closed."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from schemas.config.settings import Config
from schemas.events import IncidentEvent, Level, instant
from schemas.frames import CALM
from streams.bounded import remember
from streams.stages.decision import figures, spread
from streams.stages.decision.changes import (
    FIRE_RANK,
    SURGES_APART_S,
    Detection,
    begins_anew,
    is_growing,
    news_in,
    worsens,
)
from streams.stages.decision.ledger import Incident, Ledger
from streams.stages.decision.publishing import Publisher
from streams.stages.roster import Roster, backlog_of
from streams.stages.wording import duration, sentence, some

REMEMBERED = 500  # of a site's incidents that closed by themselves, and of its answers to commands


class Incidents:
    """A site's open incidents, and what nodes and the passing of time do to them."""

    def __init__(self, site: str, config: Config, ledger: Ledger, nodes: Roster) -> None:
        self._site, self._calm_after_s, self._ledger = site, config.incidents.calm_after_s, ledger
        self._nodes, self._neighbours = nodes, config.site(site).neighbours()
        self.open, self.publisher = ledger.open, Publisher(site, config, ledger, nodes)
        self._by_id = {incident.latest.incident: incident for incident in self.open.values()}
        self._rooms_of: dict[str, set[str]] = defaultdict(set)  # where a node has burnt since it was last calm
        for room, incident in self.open.items():
            for node in incident.burning:
                self._rooms_of[node].add(room)

    def find(self, name: str) -> Incident | None:
        return self._by_id.get(name)

    def next_to(self, room: str) -> list[Incident]:
        return [self.open[other] for other in sorted(self._neighbours.get(room, ())) if other in self.open]

    def of_nodes(self, nodes: Iterable[str]) -> dict[str, list[str]]:
        """By room, those of these nodes that are not yet calm there."""
        found = defaultdict(list)
        for node in nodes:
            for room in self._rooms_of.get(node, ()):
                if self.is_burning(room, node):
                    found[room].append(node)
        return dict(sorted(found.items()))

    def is_burning(self, room: str, node: str) -> bool:
        return room in self.open and node in self.open[room].burning

    def burn(self, seen: Detection, test: bool = False) -> list[IncidentEvent]:
        """A node has reached a level or a limit, its kind of fire has changed, or its values have surged."""
        incident = self.open.get(seen.room) or self._begin(seen, test)
        before, now_s = incident.latest, seen.arrival_s
        is_onset, news = begins_anew(incident, seen), news_in(incident, seen)
        is_worse = not before.test and worsens(incident, seen)
        self._note(incident, seen, is_onset)
        if is_onset:
            return [self._announce_onset(incident, seen, before)]
        if news is None:
            incident.latest = replace(before, peaks=incident.latest.peaks)
        elif is_worse and not seen.backlog and not is_growing(incident, now_s):
            incident.latest = replace(incident.latest, **self._join_neighbour(incident, now_s))
        if is_worse or seen.surged:
            incident.grew_s = now_s
        if news is None:
            self.publisher.refresh_soon(incident, now_s)
            return []
        if is_worse:
            events = self.publisher.escalate(incident, seen.time_s, now_s, news, seen.measured)
        elif seen.surged and before.acknowledged and not before.test:
            events = self.publisher.escalate(incident, seen.time_s, now_s, news, seen.measured, SURGES_APART_S)
        else:
            events = self.publisher.update(incident, seen.time_s, now_s, news, seen.measured)
        if len(incident.burning) > 1:  # another node may be worse
            self.publisher.refresh_soon(incident, now_s)
        return events

    def calm(self, node: str, time_s: float, now_s: float, reason: str = "") -> list[IncidentEvent]:
        events = []
        for room in self.of_nodes([node]):
            incident = self.open[room]
            events += self.publisher.call_if_due(incident, now_s)
            measured = self.publisher.take_figures(incident, [node])
            del incident.burning[node]
            incident.lost.discard(node)
            if incident.burning:
                self.publisher.refresh_soon(incident, now_s, urgent=False)
            else:
                why = reason or f"no sign of fire for {duration(self._calm_after_s)}"
                events.append(self._die_down(incident, time_s, now_s, sentence(why, measured)))
        self._rooms_of.pop(node, None)
        self._ledger.closed_in_alarm.pop(node, None)
        return events

    def lose(self, nodes: list[str], now_s: float, *, heard_again: bool) -> list[IncidentEvent]:
        """Nodes have gone silent, or are back. Silence never ends an incident."""
        events = []
        for room, burning in self.of_nodes(nodes).items():
            incident = self.open[room]
            if not (named := [node for node in burning if (node in incident.lost) == heard_again]):
                continue
            incident.lost.symmetric_difference_update(named)
            who = f"node {named[0]}" if len(named) == 1 else f"nodes {some(named)}"
            news = "no longer counted as lost" if heard_again else "lost: silence is no sign that the fire is over"
            self.publisher.take_figures(incident, named)
            events += self.publisher.update(incident, now_s, now_s, f"{who} {news}", "")
            if len(incident.burning) > 1:
                self.publisher.refresh_soon(incident, now_s)
        return events

    def retire(self, node: str, now_s: float) -> None:
        self._ledger.closed_in_alarm.pop(node, None)
        for room in self.of_nodes([node]):
            incident = self.open[room]
            del incident.burning[node]
            incident.lost.discard(node)
            incident.rearmed |= not incident.burning
            if not incident.burning and incident.latest.level == "warning":
                incident.settle_s = self.publisher.plan(incident, now_s)

    def make_real(self, incident: Incident, now_s: float, why: str) -> IncidentEvent:
        """What a walk test set off, or seemed to, can no longer be taken for a test."""
        measured, level = self.publisher.take_figures(incident), incident.latest.level
        origin = self._trace_origin(incident, level, now_s)
        return self.publisher.call(
            incident, "escalated", now_s, now_s, f"this is no test: {why}", measured, test=False, onset=level, **origin
        )

    def close(self, incident: Incident, time_s: float, now_s: float, reason: str, **fields: Any) -> IncidentEvent:
        closed = self.publisher.publish(incident, "closed", time_s, now_s, reason, **fields)
        del self.open[closed.room], self._by_id[closed.incident]
        self._ledger.closed_in_alarm |= {node: None for node, level in incident.burning.items() if level == "alarm"}
        return closed

    def next_due_s(self) -> float:
        return self.publisher.timers[0][0] if self.publisher.timers else math.inf

    def meet_due(self) -> list[IncidentEvent]:
        now_s, room = heapq.heappop(self.publisher.timers)
        if (incident := self.open.get(room)) and incident.settle_s == now_s:
            incident.settle_s = math.inf
            backlogs = [name for name in map(backlog_of, incident.nodes) if name in self._nodes]
            self._nodes["episode"]["level"][self._nodes.slots(backlogs)] = CALM  # so that the next is news again
            if not incident.burning and not incident.latest.subsided:
                self.publisher.plan(incident, now_s)  # for whatever else is due now
                return [self._die_down(incident, now_s, now_s, "No live reading shows it")]
        return self.publisher.meet_due(incident, now_s) if incident else []

    def _begin(self, seen: Detection, test: bool) -> Incident:
        name = self._ledger.incident_id(self._site, seen.room, seen.node, seen.time_s, seen.arrival_s)
        time = instant(seen.time_s)
        event = IncidentEvent(
            id="",
            incident=name,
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
            origin_room=seen.room,
            origin_incident=name,
            test=test,
        )
        self.open[seen.room] = self._by_id[name] = incident = Incident(event, rearmed=True)
        return incident

    def _note(self, incident: Incident, seen: Detection, is_onset: bool) -> None:
        before = incident.latest
        incident.nodes[seen.node] = None
        incident.limits = seen.limit if is_onset else seen.limit | incident.limits
        if seen.backlog:
            incident.settle_s = self.publisher.plan(incident, seen.arrival_s + self._calm_after_s)
        else:
            incident.burning[seen.node] = seen.level
            self._rooms_of[seen.node].add(seen.room)
        fields = {**seen.details, "node": seen.node, "readings_time": instant(seen.time_s)}
        fields["doubt"] = None if "alarm" in (seen.level, before.level) else fields.get("doubt")
        fields["floor"], fields["peaks"] = before.floor or bool(seen.limit), figures.higher(before.peaks, seen.peaks)
        if is_onset:
            fields |= {"fire": seen.fire, "subsided": False}
        elif seen.level == before.level:
            fields["fire"] = max(before.fire, seen.fire, key=FIRE_RANK.__getitem__)
        else:
            fields["learned"] = before.learned
        incident.latest = replace(before, **fields)

    def _announce_onset(self, incident: Incident, seen: Detection, before: IncidentEvent) -> IncidentEvent:
        now_s, test, publisher = seen.arrival_s, before.test, self.publisher
        origin = {} if test or seen.backlog else self._trace_origin(incident, seen.level, now_s)
        incident.rearmed = seen.level == "warning" or seen.backlog
        fields = {"onset": None if test else seen.level, **origin}
        why = ""
        if origin.get("origin_incident", before.incident) not in (before.incident, before.origin_incident):
            why = f"part of the fire first seen in room {origin['origin_room']}"
        if not before.id:
            return publisher.call(incident, "raised", seen.time_s, now_s, why, seen.measured, **fields)
        if before.level == "alarm":
            why = why or ("it has flared up again" if seen.level == "alarm" else "readings are rising again")
        if seen.level == "warning" and not before.acknowledged:  # the old alarm is calling for attention as it is
            return publisher.publish(incident, "updated", seen.time_s, now_s, sentence(why, seen.measured), **fields)
        return publisher.call(incident, "escalated", seen.time_s, now_s, why, seen.measured, level="alarm", **fields)

    def _trace_origin(self, incident: Incident, level: Level, now_s: float) -> dict[str, Any]:
        """At an onset: the origin's fields. A room stays with the fire that it is part of while that grows."""
        stays, incident.grew_s = incident.origin_s < math.inf and is_growing(incident, now_s), now_s
        if stays:
            return {}
        incident.origin_s = now_s if level == "alarm" else math.inf
        own = {"origin_room": incident.latest.room, "origin_incident": incident.latest.incident}
        return self._join_neighbour(incident, now_s) or own

    def _join_neighbour(self, incident: Incident, now_s: float) -> dict[str, Any]:
        if (source := spread.source(self.next_to(incident.latest.room), now_s)) is None:
            return {}
        incident.origin_s = source.origin_s
        return {"origin_room": source.latest.origin_room, "origin_incident": source.latest.origin_incident}

    def _die_down(self, incident: Incident, time_s: float, now_s: float, reason: str) -> IncidentEvent:
        event, incident.news, incident.refresh_s = incident.latest, "", math.inf
        if event.level == "alarm" and not event.test:
            incident.rearmed = True
            return self.publisher.publish(incident, "subsided", time_s, now_s, reason, subsided=True)
        closed = self.close(incident, time_s, now_s, reason, verdict="test" if event.test else None)
        remember(self._ledger.unjudged, closed.incident, closed, REMEMBERED)
        return closed
