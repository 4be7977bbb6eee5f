"""One site's stages. After a crash they run guarded for a while, and what crashes them again is rejected."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs, Frame, Observed
from schemas.packing import Array, envelope
from streams.host.guard import Guarded
from streams.host.rejects import reject
from streams.host.slicing import halve_frame, halve_observed
from streams.stages.decision import DecisionStage, DecisionState
from streams.stages.faults import OpenFaults
from streams.stages.features import FeatureStage, FeatureState
from streams.stages.risk import RiskStage, RiskState
from streams.stages.score import score

GUARDED_FOR_S = 3600.0
CLEARED_AFTER_S = 300.0

Evidence = dict[str, Array | None]


class SiteState(msgspec.Struct):
    faults: OpenFaults
    crashed_s: dict[str, float] = {}  # by stage, the log's time of its last crash
    sealed: dict[str, msgspec.Raw] = {}  # by stage


class Site:
    """`now_s` is always the log's time. What is rejected, and the faults for it, gather in `troubles`."""

    def __init__(self, name: str, config: Config, detector: Detector, state: SiteState | None = None) -> None:
        state = state or SiteState(OpenFaults(name))
        self._name, self._config, self._detector = name, config, detector
        self._faults, self._crashed_s = state.faults, state.crashed_s
        self._watch = Guarded(partial(FeatureStage, name, config), FeatureState, state.sealed.get("features"))
        self._decide = Guarded(
            partial(DecisionStage, name, config, detector), DecisionState, state.sealed.get("deciding")
        )
        self._daily = Guarded(partial(RiskStage, name, config), RiskState, state.sealed.get("daily"))
        self._spare: Guarded[FeatureStage] | None = None
        self.troubles: list[Event] = []

    def state(self) -> SiteState:
        """The stages are left for the snapshot to pack, which saves a copy of each."""
        stages: dict[str, Guarded[Any]] = {"features": self._watch, "deciding": self._decide, "daily": self._daily}
        envelopes = {name: envelope(guarded.stage.state) for name, guarded in stages.items()}
        return SiteState(self._faults, self._crashed_s, envelopes)

    def observe(self, frame: Frame, now_s: float, wary: bool) -> list[Observed]:
        if not self._is_guarded(now_s, wary):
            return [self._watch.stage.step(frame)]
        observed = []
        for part, result in self._watch.sift(FeatureStage.step, frame, halve_frame):
            if isinstance(result, Exception):
                nodes = [node for node, _, _ in part.readings.senders]
                self._give_up("features", result, part, nodes, part.readings.arrival_s, now_s)
                observed += self._observe_afresh(part)
            else:
                observed.append(result)
        return observed

    def conclude(
        self, observed: Observed, evidence: Evidence, now_s: float, wary: bool
    ) -> Iterator[tuple[list[Event], Beliefs]]:
        if not self._is_guarded(now_s, wary):
            events, beliefs = self._decide.stage.step(observed, evidence)
            yield events + self._daily.stage.step(observed, events), beliefs
            return

        def decide(stage: DecisionStage, part: Observed) -> tuple[list[Event], Beliefs]:
            return stage.step(part, evidence if part is observed else self._score(part))

        for part, result in self._decide.sift(decide, observed, halve_observed):
            if isinstance(result, Exception):
                self._give_up("deciding", result, part, part.nodes, part.arrival_s, now_s)
                result = self._decide_by_floor(part)
            if not isinstance(result, Exception):
                yield result[0] + self._grade(part, result[0], now_s), result[1]

    def _is_guarded(self, now_s: float, wary: bool) -> bool:
        for stage, crashed_s in list(self._crashed_s.items()):
            if now_s > crashed_s + CLEARED_AFTER_S:
                self.troubles += self._faults.clear(stage, now_s, f"The {stage} stage no longer fails")
            if now_s > crashed_s + GUARDED_FOR_S:
                del self._crashed_s[stage]
        return wary or bool(self._crashed_s)

    def _score(self, observed: Observed) -> Evidence:
        return {source: score(self._detector, source, observed) for source in self._config.detection.evidence}

    def _observe_afresh(self, frame: Frame) -> list[Observed]:
        """A features stage with no past still checks the rows against the floor, if it is the past that is at fault."""
        self._spare = self._spare or Guarded(partial(FeatureStage, self._name, self._config), FeatureState, None)
        result = self._spare.attempt(FeatureStage.step, replace(frame, requests=[]))
        return [] if isinstance(result, Exception) else [replace(result, faults=[])]

    def _decide_by_floor(self, part: Observed) -> tuple[list[Event], Beliefs] | Exception:
        result = self._decide.attempt(lambda stage, rows: stage.step(rows, {}), replace(part, requests=[]))
        if isinstance(result, Exception):
            self.troubles += [finding.fault for finding in part.faults]
        return result

    def _grade(self, part: Observed, events: list[Event], now_s: float) -> list[Event]:
        result = self._daily.attempt(lambda stage, rows: stage.step(rows, events), part)
        if isinstance(result, Exception):
            self._give_up("daily", result, part, [], part.arrival_s[:0], now_s)
            return []
        return result

    def _give_up(
        self, stage: str, error: Exception, part: Frame | Observed, nodes: list[str], arrival_s: Array, now_s: float
    ) -> None:
        self._crashed_s[stage] = now_s
        cause = f"{stage} stage ({type(error).__name__})"
        lost = [(request.arrival_s, msgspec.json.encode(request.body)) for request in part.requests]
        if len(arrival_s):
            lost.append((float(arrival_s[0]), msgspec.json.encode({"readings": len(arrival_s), "nodes": nodes})))
        for time_s, what in lost:
            self.troubles.append(reject(f"{self._name}@{time_s:.3f}", time_s, f"it crashes the {cause}", what))
        time_s = lost[0][0] if lost else part.watermark_s or now_s
        reason = f"Some input crashes the {cause} and is rejected; the fixed limits are still tried on it"
        self.troubles += self._faults.raise_fault(stage, "stage-failed", time_s, reason, nodes=sorted(set(nodes)))
