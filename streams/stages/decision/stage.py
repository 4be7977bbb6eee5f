"""Goes through a frame's rows, faults and commands in order, with whatever falls due between them."""

import math

import numpy as np
from msgspec.structs import replace

from models.detector.model import Detector
from models.material.model import load_stream_material
from schemas.config.settings import Config
from schemas.events import BLINDING, Event
from schemas.frames import Beliefs, Finding, Observed
from schemas.packing import Array
from schemas.risk import SiteFactors
from streams.stages.decision import detections, episodes
from streams.stages.decision.command_handler import CommandHandler
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.judging import Judge, reach
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState
from streams.stages.faults import OpenFaults


class DecisionStage:
    def __init__(self, site: str, config: Config, detector: Detector, state: DecisionState | None = None) -> None:
        self.state = state = state or DecisionState(OpenFaults(site))
        self._detector, self._calm_after_s = detector, float(config.incidents.calm_after_s)
        self._material = load_stream_material(config.detection.material_model)
        self._incidents = Incidents(site, config.incidents, state.ledger)
        state.rooms.slots(
            list(config.site(site).rooms)
        )  # so that they can be put in maintenance before their first reading
        self._judge = Judge(site, config, detector, state)
        self._adaptation = self._judge.adaptation
        self._teaching = self._adaptation.teaching if self._adaptation else None
        self._commands = CommandHandler(site, config.incidents, state, self._incidents, self._teaching)

    def step(self, observed: Observed, evidence: dict[str, Array | None]) -> tuple[list[Event], Beliefs]:
        rows = self._judge.lay_out(
            observed, {source: masses for source, masses in evidence.items() if masses is not None}
        )
        events, row = self._report_failures(observed, evidence), 0
        for finding in observed.faults:
            events += self._follow(rows, row, finding.before_row)
            events += self._pass_time(min(finding.arrival_s, observed.watermark_s)) + self._note(finding)
            row = finding.before_row
        events += self._follow(rows, row, len(observed))
        for request in observed.requests:
            if not isinstance(request.body, SiteFactors):
                events += self._pass_time(min(request.arrival_s, observed.watermark_s))
                events += self._heed(self._commands.answer(request.body, request.arrival_s, observed.retired))
        return events + self._pass_time(observed.watermark_s), rows.beliefs

    def _follow(self, rows: Rows, row: int, stop: int) -> list[Event]:
        """Go through rows in order, with whatever falls due between them."""
        events: list[Event] = []
        observed, records = rows.observed, self.state.nodes["episode"]
        columns = rows.track, observed.steady_s, observed.values, observed.baselines, rows.severity, rows.fire
        while row < stop:
            events += self._pass_time(min(observed.arrival_s[row], observed.watermark_s))
            if row == rows.judged:
                self._judge.judge(rows)
            first, until = row, reach(observed, row, min(stop, rows.judged), self._next_due_s())
            row, change = episodes.follow(records, *columns, row, until, self._calm_after_s)
            if self._adaptation:
                self._adaptation.learn(rows, slice(first, row))
            if change != episodes.NOTHING:
                episode = records[rows.track[row - 1]]
                events += self._heed(self._change(observed, rows.beliefs, row - 1, episode, change))
        return events

    def _change(self, observed: Observed, beliefs: Beliefs, row: int, episode: np.void, change: int) -> list[Event]:
        seen = detections.detection(observed, beliefs, row, episode, self._detector.version, self._material)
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
        return min(self._incidents.next_due_s(), self._commands.next_due_s(), learns_s)

    def _pass_time(self, now_s: float) -> list[Event]:
        events: list[Event] = []
        while (due_s := self._next_due_s()) < now_s:
            if due_s == self._commands.next_due_s():
                events += self._commands.meet_due()
            elif due_s == self._incidents.next_due_s():
                events += self._heed([*self._incidents.meet_due(self._measure)])
            elif self._adaptation:
                events += self._adaptation.meet_due()
        return events

    def _measure(self, node: str) -> str:
        nodes = self.state.nodes
        return detections.measured(nodes["episode"][nodes.slot(node)]) if node in nodes else ""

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
