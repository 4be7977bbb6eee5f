"""A worker's input partitions: fetching them, and writing what ingest makes of them."""

import time
from typing import NamedTuple

from streams.host.clock import BrokerClock
from streams.host.ingest import Ingest
from streams.host.messages import Entry
from streams.host.outbox import Outbox
from streams.host.reader import Batch, Place
from streams.host.service import Service
from streams.kafka.topics import LOG

INPUT_BYTES = 1 << 20  # of a partition in a round


class Fetched(NamedTuple):
    asked: dict[Place, int]
    asked_s: float
    batches: list[Batch]


class Intake:
    def __init__(self, service: Service, outbox: Outbox) -> None:
        self._service, self._outbox, self._log = service, outbox, service.config.broker.topic(LOG)
        self._ingest = Ingest(service.decoder, {}, service.partitions)
        self._partitions = dict.fromkeys(service.decoder.topics, 0)
        self.clock = BrokerClock()
        self.positions: dict[Place, int] = {}  # all before these is acknowledged in the log, so they may be committed
        self.lags: dict[Place, int] = {}
        self.progressed_s = time.monotonic()

    @property
    def catching_up(self) -> bool:
        return self._ingest.catching_up

    async def open(self, sources: set[Place]) -> None:
        service = self._service
        committed = await service.app.consumer.committed(sources)
        self.positions = await service.input_reader.starts(sources - committed.keys()) | committed
        self._ingest = Ingest(service.decoder, dict(sorted(self.positions.items())), service.partitions)
        await service.input_reader.answers()  # a new partition may be why we are here
        await self._write({0: Entry(self._count_partitions(), [])})  # its receipt sets the clock

    async def fetch(self) -> Fetched:
        asked, asked_s = self._ingest.wanted(), self.clock.now_s()
        return Fetched(asked, asked_s, await self._service.input_reader.fetch(asked, INPUT_BYTES))

    async def ingest(self, fetched: Fetched) -> None:
        asked, asked_s, batches = fetched
        entries, rejects = self._ingest.step(asked, batches, asked_s, self.clock.now_s(), self._count_partitions())
        self.lags |= {batch.place: batch.lag for batch in batches}
        batches.clear()
        # The next round waits for these. If it could overtake one that fails, the log would have a hole.
        await self._write(entries)
        await self._outbox.write(self._outbox.events(rejects))
        self.positions, self.progressed_s = self._ingest.positions, time.monotonic()
        metrics = self._service.metrics
        metrics.count_readings(sum(len(parcel.readings) for entry in entries.values() for parcel in entry.parcels))
        metrics.count_events(rejects)

    async def _write(self, entries: dict[int, Entry]) -> None:
        outbox = self._outbox
        pieces = (piece for number, entry in entries.items() for piece in outbox.internal((self._log, number), entry))
        if receipts := await outbox.write(pieces):
            self.clock.learn(receipts[-1].timestamp / 1000)

    def _count_partitions(self) -> dict[str, int]:
        reader = self._service.input_reader
        self._partitions = {topic: max(known, reader.partitions(topic)) for topic, known in self._partitions.items()}
        return self._partitions
