"""Quix Streams in three forms: `numpy` and `compiled` take a message at a time, and `sink` takes batches."""

import sys
from pathlib import Path
from typing import Any

import msgspec
from quixstreams import Application, State
from quixstreams.sinks import BatchingSink, SinkBatch

from benchmarks.speed.peers.batches import Batches
from benchmarks.speed.peers.rows import Rows
from schemas.config.loading import load_config
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, IncidentEvent
from streams.app.garbage import collect_rarely

NO_TELEMETRY = {"enable.metrics.push": False}  # librdkafka's; Quix has none of its own
KEEP_FETCHING = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 50}  # so that it never waits during a backlog
SINK_BATCH: dict[str, Any] = {"commit_interval": 0.5, "commit_every": 50_000, "consumer_poll_timeout": 0.05}


class StagesSink(BatchingSink):
    """A sink is given no state store, so a restart forgets every baseline and incident."""

    def __init__(self, app: Application, config: Config) -> None:
        super().__init__()
        self._batches_in, self._producer, self._topic = Batches(config), app.get_producer(), config.broker.topic
        self._payloads: list[bytes] = []
        self._appended_ms: list[int] = []

    def write(self, batch: SinkBatch) -> None:
        self._payloads += [item.value for item in batch]
        self._appended_ms += [item.timestamp for item in batch]

    def flush(self) -> None:
        """All partitions together, for the largest frames."""
        super().flush()
        if self._payloads:
            for event in self._batches_in.step(self._payloads, self._appended_ms):
                self._producer.produce(self._topic(TOPIC_OF[type(event)]), msgspec.json.encode(event))
            self._producer.flush()
            self._payloads, self._appended_ms = [], []


def run(form: str, settings: Path) -> None:
    config = load_config(settings)
    app = Application(
        broker_address=config.broker.servers,
        consumer_group=config.broker.group("quix"),
        auto_offset_reset="earliest",
        state_dir=settings.parent / "state",
        consumer_extra_config=NO_TELEMETRY | KEEP_FETCHING,
        producer_extra_config=NO_TELEMETRY,
        **(SINK_BATCH if form == "sink" else {}),
    )
    readings = app.dataframe(app.topic(config.broker.topic("readings"), value_deserializer="bytes"))
    if form == "sink":
        readings.sink(StagesSink(app, config))
    else:
        rows = Rows(config, compiled=form == "compiled")

        def detect(value: bytes, _: bytes, appended_ms: int, __: object, state: State) -> list[IncidentEvent]:
            return rows.step(value, appended_ms / 1000, state)

        events = readings.apply(detect, stateful=True, expand=True, metadata=True).apply(msgspec.json.encode)
        events.to_topic(app.topic(config.broker.topic("alarms"), value_serializer="bytes"))
    collect_rarely()
    app.run()


if __name__ == "__main__":
    run(sys.argv[1], Path(sys.argv[2]))
