"""Many messages at once through the decoder and the stages, with the state in memory only."""

import numpy as np

from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Frame
from schemas.messages.decoder import Decoder
from streams.pipeline import Pipeline


class Batches:
    def __init__(self, config: Config) -> None:
        self._decoder, self._pipeline, self._topic = Decoder(config), Pipeline(config), config.broker.topic("readings")

    def step(self, payloads: list[bytes], appended_ms: list[int]) -> list[Event]:
        arrival_s = np.array(appended_ms) / 1000
        by_site = self._decoder.decode(self._topic, payloads, arrival_s).readings
        frames = [Frame(site, readings, [], float(arrival_s.min())) for site, (readings, _) in by_site.items()]
        return [event for frame in frames for event in self._pipeline.step(frame)[0]]
