"""One site's stages. After a crash they run guarded for a while, and what crashes them again is rejected."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs, Frame, Observed
from schemas.packing import Array, envelope, serialize
from streams.host.rejects import reject
from streams.host.slicing import halve_frame, halve_observed
from streams.pipeline import STAGES, Evidence, SitePipeline, StageName
from streams.stages.faults import OpenFaults

log = logging.getLogger(__name__)

GUARDED_FOR_S = 3600.0
CLEARED_AFTER_S = 300.0
MOST_CRASHES = 100  # in one frame; then parts that crash are given up whole
STORED_AS = {"features": "features", "decision": "deciding", "risk": "daily"}

Part = TypeVar("Part", Frame, Observed)
Result = TypeVar("Result")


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
        self._stages = SitePipeline(name, config, detector, {s: state.sealed.get(STORED_AS[s]) for s in STAGES})
        self._spare: SitePipeline | None = None
        self.troubles: list[Event] = []

    def state(self) -> SiteState:
        """The stages are left for the snapshot to pack, which saves a copy of each."""
        envelopes = {STORED_AS[stage]: envelope(getattr(self._stages, stage).state) for stage in STAGES}
        return SiteState(self._faults, self._crashed_s, envelopes)

    def observe(self, frame: Frame, now_s: float, wary: bool) -> list[Observed]:
        if not self._is_guarded(now_s, wary):
            return [self._stages.observe(frame)]
        observed = []
        for part, result in _bisect(self._stages, "features", self._stages.observe, frame, halve_frame):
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
        stages = self._stages
        if not self._is_guarded(now_s, wary):
            yield stages.decide(observed, evidence)
            return

        def decide(part: Observed) -> tuple[list[Event], Beliefs]:
            return stages.decision.step(part, evidence if part is observed else stages.score(part))

        for part, result in _bisect(stages, "decision", decide, observed, halve_observed):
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

    def _observe_afresh(self, frame: Frame) -> list[Observed]:
        """A features stage with no past still checks the rows against the floor, if it is the past that is at fault."""
        spare = self._spare = self._spare or SitePipeline(self._name, self._config, self._detector)
        result = _attempt(spare, "features", spare.observe, replace(frame, requests=[]))
        return [] if isinstance(result, Exception) else [replace(result, faults=[])]

    def _decide_by_floor(self, part: Observed) -> tuple[list[Event], Beliefs] | Exception:
        stages = self._stages
        result = _attempt(stages, "decision", lambda rows: stages.decision.step(rows, {}), replace(part, requests=[]))
        if isinstance(result, Exception):
            self.troubles += [finding.fault for finding in part.faults]
        return result

    def _grade(self, part: Observed, events: list[Event], now_s: float) -> list[Event]:
        result = _attempt(self._stages, "risk", lambda rows: self._stages.risk.step(rows, events), part)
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


def _bisect(
    stages: SitePipeline, stage: StageName, step: Callable[[Part], Result], whole: Part, halve: Callable[[Part], Any]
) -> Iterator[tuple[Part, Result | Exception]]:
    """Step through the whole in as few parts as will go. A part that crashes leaves the stage as it was."""
    parts, crashes = [whole], 0
    while parts:
        part = parts.pop()
        result = _attempt(stages, stage, step, part)
        if isinstance(result, Exception):
            crashes += 1
            if crashes == 1:
                log.error("The %s stage crashed again", stage, exc_info=result)
            if crashes < MOST_CRASHES and (halves := halve(part)):
                parts += reversed(halves)
                continue
        yield part, result


def _attempt(stages: SitePipeline, stage: StageName, step: Callable[[Part], Result], part: Part) -> Result | Exception:
    backup = serialize(getattr(stages, stage).state)
    try:
        return step(part)
    except Exception as error:
        stages.restore(stage, backup)
        return error
