"""Goes through a frame's rows, faults and commands in order, with whatever falls due between them."""

import heapq
import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from models.detector.model import Detector
from models.material.model import load_stream_material
from schemas.channels import SIGNALS
from schemas.config.settings import Config
from schemas.events import Event, Fault
from schemas.frames import CALM, WARNING, Beliefs, Finding, NodeChange, Observed
from schemas.packing import Array
from schemas.risk import SiteFactors
from streams.stages.decision import detections, episodes
from streams.stages.decision.command_handler import CommandHandler
from streams.stages.decision.forgetting import forget
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.judging import Judge, reach
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState
from streams.stages.faults import OpenFaults

WATERMARK_PATIENCE_S = 30.0  # a fire's timers wait no longer for a partition that lags


class _Timed(Protocol):
    def next_due_s(self) -> float: ...
    def meet_due(self) -> Sequence[Event]: ...


class DecisionStage:
    """Turns one site's observed readings and their evidence into incidents, and carries out commands."""

    def __init__(self, site: str, config: Config, detector: Detector, state: DecisionState | None = None) -> None:
        self.state = state = state or DecisionState(OpenFaults(site))
        self._detector, self._calm_after_s = detector, float(config.incidents.calm_after_s)
        self._material = load_stream_material(config.detection.material_model)
        self._settings, self._incidents = config.site(site), Incidents(site, config, state.ledger, state.nodes)
        state.rooms.slots(list(self._settings.rooms))  # so that commands can name them before their first reading
        self._judge = Judge(site, config, detector, state)
        self._adaptation = self._judge.adaptation
        self._commands = CommandHandler(site, config, state, self._incidents, self._adaptation)
        self._maintenance, self._walk_tests = self._commands.maintenance, self._commands.walk_tests
        self._timed: list[_Timed] = [self._maintenance, self._walk_tests, self._incidents, self._judge.building]
        self._watermark_s = self._horizon_s = 0.0  # of this frame: how far learning's timers may run, and the others

    def step(self, observed: Observed, evidence: dict[str, Array | None]) -> tuple[list[Event], Beliefs]:
        self._watermark_s = self._horizon_s = observed.watermark_s
        if len(observed):
            self._horizon_s = max(self._horizon_s, float(observed.arrival_s[-1]) - WATERMARK_PATIENCE_S)
        rows = self._judge.lay_out(
            observed, {source: masses for source, masses in evidence.items() if masses is not None}
        )
        if self.state.ledger.walk_tests:  # rooms learn nothing from them
            rows.ignored |= observed.arrival_s <= self.state.rooms["walk_test_until_s"][rows.room]
        events, row = self._report_failures(observed, evidence), 0
        found: list[Sequence[Finding | NodeChange]] = [observed.faults, observed.changes]
        for news in heapq.merge(*found, key=attrgetter("before_row", "arrival_s")):
            events += self._follow(rows, row, news.before_row)
            events += self._pass_time(news.arrival_s)
            events += self._note(news) if isinstance(news, Finding) else self._change_nodes(news)
            row = news.before_row
        events += self._follow(rows, row, len(observed))
        for request in observed.requests:
            if not isinstance(request.body, SiteFactors):
                events += self._pass_time(request.arrival_s)
                incident = self._incidents.find(getattr(request.body, "incident", ""))
                events += self._heed([*self._incidents.publisher.call_if_due(incident, request.arrival_s)])
                events += self._heed(self._commands.answer(request.body, request.arrival_s, observed))
        events += self._pass_time(math.inf)
        for removal in observed.removals:
            if removal.command is None:
                forget(removal, observed.watermark_s, self.state, self._incidents, self._settings)
            rows.beliefs.forgotten += removal.nodes
        is_silent = {node: it.change == "silent" for it in observed.changes if not it.doubt for node in it.nodes}
        rows.beliefs.silent = [node for node, silent in is_silent.items() if silent and node in self.state.nodes]
        return events, rows.beliefs

    def _follow(self, rows: Rows, row: int, stop: int) -> list[Event]:
        """Go through rows in order, with whatever falls due between them."""
        events: list[Event] = []
        observed, records = rows.observed, self.state.nodes["episode"]
        measured = observed.time_s, observed.steady_s, observed.values, observed.baselines, observed.floor
        columns = rows.track, *measured, rows.severity, rows.fire
        while row < stop:
            events += self._pass_time(observed.arrival_s[row])
            if row == rows.judged:
                self._judge.judge(rows)
            first, until = row, reach(observed, row, min(stop, rows.judged), self._next_due_s())
            row, change = episodes.follow(records, *columns, row, until, self._calm_after_s)
            if self._adaptation:
                self._adaptation.learn(rows, slice(first, row))
            if change != episodes.NOTHING:
                episode = records[rows.track[row - 1]]
                events += self._heed(self._change(rows, row - 1, episode, change))
        return events

    def _change(self, rows: Rows, row: int, episode: np.void, change: int) -> list[Event]:
        observed = rows.observed
        room, node = observed.rooms[observed.node[row]], observed.nodes[observed.node[row]]
        now_s = float(observed.arrival_s[row])
        if observed.backlog[row] and change != episodes.ROSE:
            return []
        if change == episodes.CALMED:
            tested = self._walk_tests.lose([node], now_s, "has steadied")
            return [*tested, *self._incidents.calm(node, float(observed.time_s[row]), now_s)]
        if change != episodes.ROSE and not self._incidents.is_burning(room, node):
            return []
        if change in (episodes.PEAKED, episodes.MOVED):
            self._incidents.publisher.refresh_soon(self._incidents.open[room], now_s, change == episodes.PEAKED)
            return []
        seen = detections.detection(rows, row, episode, self._detector.version, self._material)
        returned = change == episodes.RETURNED
        return self._walk_tests.burn(seen._replace(surged=returned or change == episodes.SURGED, returned=returned))

    def _heed(self, events: list[Event]) -> list[Event]:
        if self._adaptation:
            self._adaptation.follow(events)
        return events

    def _next_due_s(self) -> float:
        """The next timer that may run in this frame."""
        due_s = min([part.next_due_s() for part in self._timed])
        learning_s = self._adaptation.next_due_s() if self._adaptation else math.inf
        return min(
            due_s if due_s < self._horizon_s else math.inf, learning_s if learning_s < self._watermark_s else math.inf
        )

    def _pass_time(self, now_s: float) -> list[Event]:
        events: list[Event] = []
        while (due_s := self._next_due_s()) < now_s:
            part = next(part for part in (*self._timed, self._adaptation) if part and part.next_due_s() == due_s)
            events += self._heed([*part.meet_due()])
        return events

    def _note(self, finding: Finding) -> list[Event]:
        fault, now_s = self._located(finding.fault), finding.arrival_s
        fault.maintenance = self._maintenance.covers(fault.rooms, now_s)
        if fault.change == "raised" and fault.kind in ("impossible-value", "missing-channel"):
            return [fault, *self._doubt_excused(fault.nodes, fault.rooms, now_s)]
        return [fault]

    def _doubt_excused(self, nodes: list[str], rooms: list[str], now_s: float) -> list[Event]:
        """A rise is excused on trust that the next readings would show it grow."""
        known, events = self.state.nodes, list[Event]()
        for node, room in zip(nodes, rooms, strict=True):
            if node in known and known["episode"]["excused"][known.slot(node)]:
                doubt = "it failed during a rise that had been taken for harmless"
                events += self._change_nodes(NodeChange(0, now_s, "unconfirmed", [node], room, doubt))
        return events

    def _change_nodes(self, change: NodeChange) -> list[Event]:
        if change.change != "unconfirmed":
            is_heard = change.change == "heard"
            doubted = [] if is_heard else self._doubt_excused(change.nodes, change.rooms, change.arrival_s)
            return doubted + self._lose(change.nodes, change.arrival_s, heard_again=is_heard)
        nodes, (node,) = self.state.nodes, change.nodes
        if node not in nodes or (episode := nodes["episode"][nodes.slot(node)])["level"] != CALM:
            return []
        episode["level"], episode["calm_since_s"] = WARNING, np.inf
        episode["highest"], episode["highest_s"] = episodes.fresh_values(episode)[list(SIGNALS)], episode["time_s"]
        # What stood high must be measured again before the node is calm.
        episode["unseen_since"] = episode["values"][list(SIGNALS)] - episode["baselines"] >= episodes.NOTABLE_RISES
        return self._heed(self._walk_tests.burn(detections.last_word(change, episode, self._detector.version)))

    def _lose(self, nodes: list[str], now_s: float, *, heard_again: bool) -> list[Event]:
        tested = [] if heard_again else self._walk_tests.lose(nodes, now_s, "has gone silent")
        return self._heed([*tested, *self._incidents.lose(nodes, now_s, heard_again=heard_again)])

    def _located(self, fault: Fault) -> Fault:
        rooms = [self._settings.room(name) for name in fault.rooms]
        storeys, zones = {room.storey or "" for room in rooms}, {room.zone or "" for room in rooms}
        return replace(
            fault,
            # Receivers filter by these, so a partial list would hide the rooms that it leaves out.
            storeys=sorted(storeys) if all(storeys) else [],
            zones=sorted(zones) if all(zones) else [],
            directions=self._settings.room(fault.room).directions if fault.room else None,
            label=self._settings.node(fault.node).label if fault.node else None,
        )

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
