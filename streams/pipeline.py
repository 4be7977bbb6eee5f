"""The one assembly of the stages. The worker, replay, the demo and evaluation all run it."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from models.detector.model import Detector, load_detector
from models.material.model import load_stream_material
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs, Frame, Observed
from schemas.packing import Array, V, deserialize, serialize
from streams.stages.decision import DecisionStage, DecisionState
from streams.stages.features import FeatureStage, FeatureState
from streams.stages.risk import RiskStage, RiskState
from streams.stages.score import score

Evidence = dict[str, Array | None]  # each model's masses; None from one that failed
StageName = Literal["features", "decision", "risk"]
STAGES: tuple[StageName, ...] = get_args(StageName)


class SitePipeline:
    """One site's stages. `step` takes a frame through them all; the worker's agents call its three parts."""

    def __init__(
        self, site: str, config: Config, detector: Detector, stored: Mapping[StageName, Any] | None = None
    ) -> None:
        self.site, self._config, self._detector = site, config, detector

        def state(stage: StageName, kind: type[V]) -> V | None:
            return deserialize(stored[stage], kind, "the stored state") if stored else None

        self.features = FeatureStage(site, config, state("features", FeatureState))
        self.decision = DecisionStage(site, config, detector, state("decision", DecisionState))
        self.risk = RiskStage(site, config, state("risk", RiskState))

    def step(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        observed = self.observe(frame)
        return self.decide(observed, self.score(observed))

    def observe(self, frame: Frame) -> Observed:
        return self.features.step(frame)

    def score(self, observed: Observed) -> Evidence:
        return {source: score(self._detector, source, observed) for source in self._config.detection.evidence}

    def decide(self, observed: Observed, evidence: Evidence) -> tuple[list[Event], Beliefs]:
        events, beliefs = self.decision.step(observed, evidence)
        return events + self.risk.step(observed, events), beliefs

    def stored(self) -> dict[StageName, bytes]:
        return {stage: serialize(getattr(self, stage).state) for stage in STAGES}


class Pipeline:
    """The stages of every site that a frame names, in one process."""

    def __init__(self, config: Config, detector: Detector | None = None) -> None:
        self._config, self.detector = config, detector or load_detector(config.detection.model)
        load_stream_material(config.detection.material_model)  # a bad one is refused now, not at the first reading
        self.sites: dict[str, SitePipeline] = {}

    def step(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        if frame.site not in self.sites:
            self.sites[frame.site] = SitePipeline(frame.site, self._config, self.detector)
        return self.sites[frame.site].step(frame)
