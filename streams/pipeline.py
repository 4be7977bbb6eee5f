"""All the stages in one process, for replay and the demo."""

from typing import NamedTuple

from models.detector.model import Detector, load_detector
from models.material.model import load_stream_material
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs, Frame
from streams.stages.decision import DecisionStage
from streams.stages.features import FeatureStage
from streams.stages.risk import RiskStage
from streams.stages.score import score


class Stages(NamedTuple):
    watch: FeatureStage
    decide: DecisionStage
    daily: RiskStage


class Pipeline:
    def __init__(self, config: Config, detector: Detector | None = None) -> None:
        self._config, self.detector = config, detector or load_detector(config.detection.model)
        load_stream_material(config.detection.material_model)  # a bad one is refused now, not at the first reading
        self.sites: dict[str, Stages] = {}

    def step(self, frame: Frame) -> tuple[list[Event], Beliefs]:
        site, config, detector = frame.site, self._config, self.detector
        if site not in self.sites:
            self.sites[site] = Stages(
                FeatureStage(site, config), DecisionStage(site, config, detector), RiskStage(site, config)
            )
        watch, decide, daily = self.sites[site]
        observed = watch.step(frame)
        evidence = {str(source): score(detector, source, observed) for source in config.detection.evidence}
        events, beliefs = decide.step(observed, evidence)
        return events + daily.step(observed, events), beliefs
