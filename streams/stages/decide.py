"""The deciding stage: fuses the evidence, judges each row, and keeps the site's incidents."""

import math

import numpy as np
from msgspec.structs import replace

from models.detector import verdict
from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import BLINDING, Event
from schemas.frames import ALARM, CALM, Beliefs, Finding, Observed
from schemas.packing import Array
from schemas.risk import SiteFactors
from streams.stages import episodes, sightings
from streams.stages.desk import Desk
from streams.stages.faults import OpenFaults
from streams.stages.incidents import Incidents
from streams.stages.memory import DecideState
from streams.stages.roster import backlog_of

__all__ = ["Decide", "DecideState"]

STANDARD = verdict.PROFILES.index("standard")
NO_EVIDENCE = np.array([[0, 0, 0, 1]], np.float32)


class Decide:
    def __init__(self, site: str, config: Config, detector: Detector, state: DecideState | None = None) -> None:
        self.state = state = state or DecideState(OpenFaults(site))
        self._detector, self._calm_after_s = detector, float(config.incidents.calm_after_s)
        self._material = sightings.material_model(config.detection.material_model)
        self._incidents = Incidents(site, config.incidents, state.ledger)
        self._desk = Desk(site, config.incidents, state, self._incidents)
        settings = config.site(site)
        self._outdoor = {name for name, node in settings.nodes.items() if node.outdoor}
        self._profiles = {name: verdict.PROFILES.index(room.profile) for name, room in settings.rooms.items()}
        state.rooms.slots(list(settings.rooms))  # so that they can be put in maintenance before their first reading

    def step(self, observed: Observed, evidence: dict[str, Array | None]) -> tuple[list[Event], Beliefs]:
        track = self._tracks(observed)
        given = {source: masses for source, masses in evidence.items() if masses is not None}
        beliefs, fire = self._judge(observed, track, given)
        events, row = self._report_failures(observed, evidence), 0
        for finding in observed.faults:
            events += self._follow(observed, beliefs, track, fire, row, finding.before_row)
            events += self._pass_time(min(finding.arrival_s, observed.watermark_s)) + self._note(finding)
            row = finding.before_row
        events += self._follow(observed, beliefs, track, fire, row, len(observed))
        for request in observed.requests:
            if not isinstance(request.body, SiteFactors):
                events += self._pass_time(min(request.arrival_s, observed.watermark_s))
                events += self._desk.answer(request.body, request.arrival_s, observed.retired)
        return events + self._pass_time(observed.watermark_s), beliefs

    def _tracks(self, observed: Observed) -> Array:
        """Each row's slot among the nodes."""
        track: Array = self.state.nodes.slots(observed.nodes)[observed.node]
        if observed.backlog.any():
            places = observed.node[observed.backlog].tolist()
            track[observed.backlog] = self.state.nodes.slots([backlog_of(observed.nodes[place]) for place in places])
        return track

    def _judge(self, observed: Observed, track: Array, evidence: dict[str, Array]) -> tuple[Beliefs, Array]:
        nodes, rooms = self.state.nodes, self.state.rooms
        room = rooms.slots(observed.rooms)[observed.node]
        profile = np.full(len(observed), STANDARD, np.int8)
        if self._profiles:
            profile = np.array([self._profiles.get(name, STANDARD) for name in observed.rooms], np.int8)[observed.node]
        if observed.backlog.any():  # a fire of two hours ago does not agree with what a neighbour sees now
            places = observed.node[observed.backlog].tolist()
            room[observed.backlog] = rooms.slots([backlog_of(observed.rooms[place]) for place in places])
        fused = self._detector.fuse(evidence) if evidence else NO_EVIDENCE.repeat(len(observed), axis=0)
        level, fire = verdict.judge(
            nodes["verdict"],
            rooms["verdict"],
            track,
            room,
            profile,
            observed.steady_s,
            observed.time_s,
            fused,
            observed.features,
        )
        if self._outdoor:
            level[np.array([node in self._outdoor for node in observed.nodes], bool)[observed.node]] = CALM
        level[observed.floor != 0] = ALARM
        beliefs = Beliefs(
            site=observed.site,
            nodes=observed.nodes,
            rooms=observed.rooms,
            node=observed.node,
            time_s=observed.time_s,
            values=observed.values,
            evidence=evidence,
            fused=fused,
            level=level,
            watermark_s=observed.watermark_s,
        )
        return beliefs, fire

    def _follow(
        self, observed: Observed, beliefs: Beliefs, track: Array, fire: Array, row: int, stop: int
    ) -> list[Event]:
        """Go through rows in order, with whatever falls due between them."""
        events: list[Event] = []
        records = self.state.nodes["episode"]
        columns = track, observed.steady_s, observed.values, observed.baselines, beliefs.level, fire
        while row < stop:
            events += self._pass_time(min(observed.arrival_s[row], observed.watermark_s))
            until, due_s = stop, self._next_due_s()
            if due_s < observed.watermark_s:
                until = row + max(1, int(observed.arrival_s[row:stop].searchsorted(due_s, "right")))
            row, change = episodes.follow(records, *columns, row, until, self._calm_after_s)
            if change != episodes.NOTHING:
                events += self._change(observed, beliefs, row - 1, records[track[row - 1]], change)
        return events

    def _change(self, observed: Observed, beliefs: Beliefs, row: int, episode: np.void, change: int) -> list[Event]:
        seen = sightings.sighting(observed, beliefs, row, episode, self._detector.version, self._material)
        if change == episodes.CALMED:
            return (
                [] if seen.backlog else [*self._incidents.calm(seen.node, seen.time_s, seen.arrival_s, seen.measured)]
            )
        if change == episodes.ROSE or (not seen.backlog and self._incidents.is_burning(seen.room, seen.node)):
            return [*self._incidents.burn(seen)]
        return []

    def _next_due_s(self) -> float:
        return min(self._incidents.next_due_s(), self._desk.next_due_s())

    def _pass_time(self, now_s: float) -> list[Event]:
        events: list[Event] = []
        while (due_s := self._next_due_s()) < now_s:
            events += (
                self._desk.meet_due() if due_s == self._desk.next_due_s() else self._incidents.meet_due(self._measure)
            )
        return events

    def _measure(self, node: str) -> str:
        nodes = self.state.nodes
        return sightings.measured(nodes["episode"][nodes.slot(node)]) if node in nodes else ""

    def _note(self, finding: Finding) -> list[Event]:
        fault, until_s = finding.fault, self.state.ledger.maintenance_s
        if fault.rooms and all(finding.arrival_s < until_s.get(room, -math.inf) for room in fault.rooms):
            fault = replace(fault, maintenance=True)
        if fault.kind not in BLINDING:
            return [fault]
        return [
            fault,
            *self._incidents.lose(set(fault.nodes), finding.arrival_s, heard_again=fault.change == "cleared"),
        ]

    def _report_failures(self, observed: Observed, evidence: dict[str, Array | None]) -> list[Event]:
        events: list[Event] = []
        if len(observed):
            faults, time_s = self.state.faults, observed.time_s[0]
            failed = [source for source, masses in evidence.items() if masses is None]
            for source in failed:
                reason = f"Model {source} gives no evidence; the other models and the fixed limits go on"
                events += faults.raise_fault(source, "model-failed", time_s, reason)
            for source in [source for source in faults.by_subject if source not in failed]:
                events += faults.clear(source, time_s, f"Model {source} no longer fails")
        return events
