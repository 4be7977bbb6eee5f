"""What lasts as long as a worker's process."""

from dataclasses import dataclass

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.messages.decoder import Decoder
from streams.host.overrides import App, StateTable
from streams.host.reader import Reader
from streams.monitoring.metrics import Metrics


@dataclass(frozen=True)
class Service:
    config: Config
    detector: Detector
    decoder: Decoder
    metrics: Metrics
    app: App
    table: StateTable
    input_reader: Reader
    reader: Reader
    partitions: int  # of each topic that is divided by site
