"""Goes through a frame's rows, faults and commands in order, with whatever falls due between them."""

import math

import numpy as np
from msgspec.structs import replace

from models.adaptation.spells import MEASURES
from models.detector import verdict
from models.detector.model import Detector
from models.detector.verdict import STANDARD
from models.material.model import load_stream_material
from schemas.config.settings import Config
from schemas.events import BLINDING, Event
from schemas.frames import ALARM, CALM, Beliefs, Finding, Observed
from schemas.packing import Array
from schemas.risk import SiteFactors
from streams.stages.decide import episodes, sightings
from streams.stages.decide.adaptation.stage import Adaptation
from streams.stages.decide.desk import Desk
from streams.stages.decide.incidents import Incidents
from streams.stages.decide.rows import Rows
from streams.stages.decide.state import DecideState
from streams.stages.faults import OpenFaults
from streams.stages.roster import backlog_of

NO_EVIDENCE = np.array([[0, 0, 0, 1]], np.float32)


class Decide:
    def __init__(self, site: str, config: Config, detector: Detector, state: DecideState | None = None) -> None:
        self.state = state = state or DecideState(OpenFaults(site))
        self._detector, self._calm_after_s = detector, float(config.incidents.calm_after_s)
        self._material = load_stream_material(config.detection.material_model)
        self._incidents = Incidents(site, config.incidents, state.ledger)
        settings = config.site(site)
        self._outdoor = settings.outdoor_nodes
        self._profiles = {name: verdict.PROFILES.index(room.profile) for name, room in settings.rooms.items()}
        state.rooms.slots(list(settings.rooms))  # so that they can be put in maintenance before their first reading
        self._adaptation = Adaptation(site, state, self._profiles) if config.detection.adapt else None
        self._teaching = self._adaptation.teaching if self._adaptation else None
        self._desk = Desk(site, config.incidents, state, self._incidents, self._teaching)

    def step(self, observed: Observed, evidence: dict[str, Array | None]) -> tuple[list[Event], Beliefs]:
        rows = self._lay_out(observed, {source: masses for source, masses in evidence.items() if masses is not None})
        events, row = self._report_failures(observed, evidence), 0
        for finding in observed.faults:
            events += self._follow(rows, row, finding.before_row)
            events += self._pass_time(min(finding.arrival_s, observed.watermark_s)) + self._note(finding)
            row = finding.before_row
        events += self._follow(rows, row, len(observed))
        for request in observed.requests:
            if not isinstance(request.body, SiteFactors):
                events += self._pass_time(min(request.arrival_s, observed.watermark_s))
                events += self._heed(self._desk.answer(request.body, request.arrival_s, observed.retired))
        return events + self._pass_time(observed.watermark_s), rows.beliefs

    def _lay_out(self, observed: Observed, evidence: dict[str, Array]) -> Rows:
        nodes, rooms, count = self.state.nodes, self.state.rooms, len(observed)
        track, room = nodes.slots(observed.nodes)[observed.node], rooms.slots(observed.rooms)[observed.node]
        if observed.backlog.any():  # a fire of two hours ago does not agree with what a neighbour sees now
            places = observed.node[observed.backlog].tolist()
            track[observed.backlog] = nodes.slots([backlog_of(observed.nodes[place]) for place in places])
            room[observed.backlog] = rooms.slots([backlog_of(observed.rooms[place]) for place in places])
        profile, outdoor = np.full(count, STANDARD, np.int8), np.zeros(count, bool)
        if self._profiles:
            profile = np.array([self._profiles.get(name, STANDARD) for name in observed.rooms], np.int8)[observed.node]
        if self._outdoor:
            outdoor = np.array([node in self._outdoor for node in observed.nodes], bool)[observed.node]
        beliefs = Beliefs(
            site=observed.site,
            nodes=observed.nodes,
            rooms=observed.rooms,
            node=observed.node,
            time_s=observed.time_s,
            values=observed.values,
            evidence=evidence,
            fused=self._detector.fuse(evidence) if evidence else NO_EVIDENCE.repeat(count, axis=0),
            level=np.empty(count, np.int8),
            watermark_s=observed.watermark_s,
        )
        (gravity, fire, stir), outlines = np.empty((3, count), np.int8), np.empty((count, len(MEASURES)), np.float32)
        ignored = outdoor | observed.backlog
        return Rows(observed, beliefs, track, room, profile, outdoor, ignored, gravity, fire, stir, outlines)

    def _judge(self, rows: Rows) -> None:
        """Give the next rows their levels, as far as the next moment at which a room may learn something."""
        observed, part = rows.observed, slice(rows.judged, len(rows.observed))
        quieted = None
        if self._adaptation:
            self._adaptation.expect_rows(float(observed.arrival_s[part.start]))
            part = slice(part.start, _reach(observed, part.start, part.stop, self._adaptation.next_due_s()))
            quieted = self._adaptation.weigh(rows, part)
        level, rows.fire[part] = verdict.judge(
            self.state.nodes["verdict"],
            self.state.rooms["verdict"],
            rows.track[part],
            rows.room[part],
            rows.profile[part],
            observed.steady_s[part],
            observed.time_s[part],
            rows.beliefs.fused[part],
            observed.features[part],
        )
        if quieted is not None:
            level[quieted] = CALM
        level[rows.outdoor[part]] = CALM
        level[observed.floor[part] != 0] = episodes.AT_FLOOR
        rows.beliefs.level[part], rows.judged = np.minimum(level, ALARM), part.stop
        level[observed.late[part]] |= episodes.LATE
        rows.gravity[part] = level

    def _follow(self, rows: Rows, row: int, stop: int) -> list[Event]:
        """Go through rows in order, with whatever falls due between them."""
        events: list[Event] = []
        observed, records = rows.observed, self.state.nodes["episode"]
        columns = rows.track, observed.steady_s, observed.values, observed.baselines, rows.gravity, rows.fire
        while row < stop:
            events += self._pass_time(min(observed.arrival_s[row], observed.watermark_s))
            if row == rows.judged:
                self._judge(rows)
            first, until = row, _reach(observed, row, min(stop, rows.judged), self._next_due_s())
            row, change = episodes.follow(records, *columns, row, until, self._calm_after_s)
            if self._adaptation:
                self._adaptation.learn(rows, slice(first, row))
            if change != episodes.NOTHING:
                episode = records[rows.track[row - 1]]
                events += self._heed(self._change(observed, rows.beliefs, row - 1, episode, change))
        return events

    def _change(self, observed: Observed, beliefs: Beliefs, row: int, episode: np.void, change: int) -> list[Event]:
        seen = sightings.sighting(observed, beliefs, row, episode, self._detector.version, self._material)
        if change == episodes.CALMED:
            if seen.backlog:
                return []
            return [*self._incidents.calm(seen.node, seen.time_s, seen.arrival_s, seen.measured)]
        if change == episodes.ROSE or (not seen.backlog and self._incidents.is_burning(seen.room, seen.node)):
            return [*self._incidents.burn(seen)]
        return []

    def _heed(self, events: list[Event]) -> list[Event]:
        if self._teaching:
            self._teaching.follow(events)
        return events

    def _next_due_s(self) -> float:
        learns_s = self._adaptation.next_due_s() if self._adaptation else math.inf
        return min(self._incidents.next_due_s(), self._desk.next_due_s(), learns_s)

    def _pass_time(self, now_s: float) -> list[Event]:
        events: list[Event] = []
        while (due_s := self._next_due_s()) < now_s:
            if due_s == self._desk.next_due_s():
                events += self._desk.meet_due()
            elif due_s == self._incidents.next_due_s():
                events += self._heed([*self._incidents.meet_due(self._measure)])
            elif self._adaptation:
                events += self._adaptation.meet_due()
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
        heard_again = fault.change == "cleared"
        return [fault, *self._incidents.lose(set(fault.nodes), finding.arrival_s, heard_again=heard_again)]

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


def _reach(observed: Observed, row: int, stop: int, due_s: float) -> int:
    """Where rows must be broken off for something that falls due."""
    if due_s >= observed.watermark_s:
        return stop
    return row + max(1, int(observed.arrival_s[row:stop].searchsorted(due_s, "right")))
