"""One site's stages in a worker, and setting aside the input that fails them."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs, Frame
from schemas.packing import envelope
from streams.ordering.site_log import reject
from streams.ordering.urgency import near_fixed_limit
from streams.pipeline import STAGES, SitePipeline
from streams.rehearsal import HANGS, isolate, rehearse
from streams.stages.faults import OpenFaults
from streams.stages.features import FeatureStage
from streams.state.checkpoint import SiteState

CLEARED_AFTER_S = 300.0
MOST_FAILURES = 30  # in one frame; then parts that fail are set aside whole
SUBJECT = "stages"

Step = Callable[[Frame], tuple[list[Event], Beliefs]]


class GuardedSite:
    """A site's pipeline with the record of its failures. `now_s` is always the log's time."""

    def __init__(self, name: str, config: Config, detector: Detector, state: SiteState | None = None) -> None:
        state = state or SiteState(OpenFaults(name))
        self.stages = SitePipeline(name, config, detector, state.stages)
        self._config, self._state = config, replace(state, stages={})
        self._blank_features: FeatureStage | None = None

    def state(self) -> SiteState:
        """The stages are left for the checkpoint to pack, which saves a copy of each."""
        return replace(self._state, stages={stage: envelope(getattr(self.stages, stage).state) for stage in STAGES})

    def recover(self, now_s: float) -> list[Event]:
        """Clear what has not failed for a while."""
        state, events = self._state, list[Event]()
        for subject in [subject for subject, at_s in state.failed_s.items() if now_s > at_s + CLEARED_AFTER_S]:
            events += state.faults.clear(subject, now_s, "No input fails the stages any longer")
            del state.failed_s[subject]
            state.set_aside.clear()
        return events

    def screen(self, frame: Frame) -> Frame:
        """Finding a row that hangs takes seconds, so its node's next rows are left out unless they may show a fire."""
        if not self._state.set_aside:
            return frame
        readings = frame.readings
        is_trusted = np.array([node not in self._state.set_aside for node, _, _ in readings.senders], bool)
        return replace(frame, readings=readings.take(is_trusted[readings.sender] | near_fixed_limit(readings)))

    def step_carefully(self, frame: Frame, now_s: float) -> Iterator[tuple[list[Event], Beliefs | None]]:
        """Take the frame through the stages in parts that have been rehearsed."""
        for part, failure in isolate(frame, partial(_rehearse, self.stages.step), _halve, MOST_FAILURES):
            if not failure:
                yield self.stages.step(part)
                continue
            yield self._set_aside(part, failure, now_s), None
            for fallback in (self._without_risk, self._by_fixed_limits, self._with_no_past):
                if not _rehearse(fallback, part):
                    yield fallback(part)
                    break

    def _without_risk(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        observed = self.stages.observe(frame)
        return self.stages.decision.step(observed, self.stages.score(observed))

    def _by_fixed_limits(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        return self.stages.decision.step(self.stages.observe(replace(frame, requests=[])), {})

    def _with_no_past(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        self._blank_features = self._blank_features or FeatureStage(frame.site, self._config)
        observed = self._blank_features.step(replace(frame, requests=[]))
        return self.stages.decision.step(replace(observed, faults=[], changes=[], removals=[]), {})

    def _set_aside(self, part: Frame, failure: str, now_s: float) -> list[Event]:
        state, readings = self._state, part.readings
        nodes = sorted({node for node, _, _ in readings.senders})
        state.failed_s[SUBJECT] = now_s
        if failure == HANGS:
            state.set_aside.update(nodes)
        lost = [(request.arrival_s, msgspec.json.encode(request.body)) for request in part.requests]
        if len(readings):
            lost.append((readings.arrival_s[0], msgspec.json.encode({"readings": len(readings), "nodes": nodes})))
        rejects = [reject(f"{part.site}@{at_s:.3f}", at_s, f"it {failure} a stage", what) for at_s, what in lost]
        reason = f"Some input {failure} a stage and is set aside; the fixed limits are still tried on it"
        time_s = lost[0][0] if lost else now_s
        return [*rejects, *state.faults.raise_fault(SUBJECT, "stage-failed", time_s, reason, nodes=nodes)]


def _rehearse(step: Step, frame: Frame) -> str | None:
    return rehearse(partial(step, frame), len(frame.readings))


def _halve(frame: Frame) -> list[Frame]:
    """Parts that together say the same, or none if it is a single row, a single request or only time passing."""
    readings, requests = frame.readings, frame.requests
    if len(readings) + len(requests) < 2:
        return []
    if not len(readings):
        return [replace(frame, requests=requests[:1]), replace(frame, requests=requests[1:])]
    rows = len(readings) if requests else len(readings) // 2
    watermark_s = min(frame.watermark_s, float(readings.arrival_s[rows - 1]))
    first = Frame(frame.site, readings.take(slice(rows)), [], watermark_s)
    return [first, replace(frame, readings=readings.take(slice(rows, None)))]
