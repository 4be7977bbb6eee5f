"""A worker's term of office: from one rebalance to the next, in rounds that each take input all the way through.

The order that loses nothing:
1. An input offset is committed only after its rows are acknowledged in the site log.
2. A snapshot is taken only after the events that it covers are acknowledged.
3. The log is read from the offset inside the snapshot.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

from streams.host.intake import Intake
from streams.host.keeper import Keeper
from streams.host.messages import EvidenceBundle, FeatureBundle
from streams.host.outbox import Message, Outbox
from streams.host.pipes import Pipes
from streams.host.reader import Batch, Place
from streams.host.service import Service
from streams.host.shard import Outcome, Shard, StageCrash
from streams.kafka.topics import FEATURES, LOG, evidence_topic

log = logging.getLogger(__name__)

ROUND_S = 0.1  # what an alarm may wait, to spare the processor when there is little to do
COMMIT_S = 1.0
EVIDENCE_PATIENCE_S = 1.0
LOG_BYTES = 4 << 20


class Delivery:
    """One Faust event. Each agent handles it inside `with`, which brings its end or its error back to the round."""

    def __init__(self, term: "Term", topic: str, content: Any, agents: int) -> None:
        self.topic, self.content, self._term, self._agents = topic, content, term, agents
        self.handled: asyncio.Future[None] = asyncio.Future()

    def __enter__(self) -> "Term":
        return self._term

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        self._agents -= 1
        if not self._agents:
            self.content = None  # Faust holds on to its last event
        if isinstance(error, Exception) and not self.handled.done():
            self.handled.set_exception(error)
        elif not self._agents and not self.handled.done():
            self.handled.set_result(None)
        return isinstance(error, Exception)


class Term:
    def __init__(self, service: Service, partitions: list[int], sources: set[Place], alive: Callable[[], None]) -> None:
        self._service, self._partitions, self._sources, self._alive = service, partitions, sources, alive
        self._topic, writer = service.config.broker.topic, uuid.uuid4().hex[:16]
        self._evidence_topics = [self._topic(evidence_topic(source)) for source in service.config.detection.evidence]
        self._outbox = Outbox(service.app, service.config.broker, writer)
        self._pipes, self._keeper = Pipes(service.reader, self._outbox, writer), Keeper(service, self._outbox)
        self.intake = Intake(service, self._outbox)
        self._shards: dict[int, Shard] = {}
        self._concluded_s = dict.fromkeys(partitions, 0.0)
        self._lags: dict[Place, int] = {}
        self._weighing: dict[str, asyncio.Task[None]] = {}
        self._storing: asyncio.Task[None] | None = None
        self._is_ending = False

    async def run(self) -> None:
        """Work until `end` is called, then store everything."""
        self._shards = await self._keeper.restore(self._partitions)
        if self._sources:
            await self.intake.open(self._sources)
        log.info("Ready with %d input partitions and %d of the site log", len(self._sources), len(self._shards))
        housekeeping = asyncio.create_task(self._keep_house())
        try:
            while not self._is_ending:
                await self._round()
                if housekeeping.done():
                    housekeeping.result()
            await self._store_all()
        except StageCrash as crash:
            await self._keeper.note_crash(crash)
            raise
        finally:
            for task in filter(None, [housekeeping, self._storing, *self._weighing.values()]):
                task.cancel()

    def end(self) -> None:
        self._is_ending = True

    async def observe(self, batches: list[Batch]) -> None:
        bundles = ((batch.place[1], self._shards[batch.place[1]].observe(batch)) for batch in batches)
        await self._pipes.write(((self._topic(FEATURES), partition), bundle) for partition, bundle in bundles if bundle)

    async def weigh(self, source: str, bundles: list[tuple[int, FeatureBundle]]) -> None:
        """A model's topic may be slow or refuse writes. That must not hold up alarms: the join can do without it."""
        topic = self._topic(evidence_topic(source))
        bundles = [(partition, bundle) for partition, bundle in bundles if bundle.frames]
        if not bundles or source in self._weighing:
            return
        evidence = [((topic, number), self._shards[number].weigh(source, bundle)) for number, bundle in bundles]

        async def write() -> None:
            try:
                await self._pipes.write(evidence)
            except Exception as error:
                log.warning("The deciding agent goes on without the evidence topic of %s: %s", source, error)
                await asyncio.sleep(30)
            del self._weighing[source]

        self._weighing[source] = asyncio.create_task(write())
        await asyncio.wait([self._weighing[source]], timeout=EVIDENCE_PATIENCE_S)

    def await_evidence(self, bundles: list[tuple[int, FeatureBundle]]) -> None:
        for partition, bundle in bundles:
            self._shards[partition].await_evidence(bundle)

    async def conclude(self, evidence: list[tuple[int, EvidenceBundle]]) -> None:
        outcomes: dict[int, Outcome] = {}
        for number, shard in self._shards.items():
            if outcome := shard.conclude(bundle for partition, bundle in evidence if partition == number):
                outcomes[number] = outcome
        messages: list[Message] = [
            each for outcome in outcomes.values() for each in self._outbox.events(outcome.events)
        ]
        messages += [each for number, said in outcomes.items() for each in self._outbox.beliefs(number, said.beliefs)]
        receipts = await self._outbox.write(messages)

        metrics = self._service.metrics
        for number, (events, beliefs, arrivals_s) in outcomes.items():
            self._concluded_s[number] = time.monotonic()
            self._keeper.note_work(number, any(map(len, beliefs)), bool(events))
            metrics.count_events(events)
            for frame in beliefs:
                metrics.count_beliefs(frame)
            for arrival_s in arrivals_s:
                metrics.alarm_delay(receipts[0].timestamp / 1000 - arrival_s)

    async def _round(self) -> None:
        began_s = time.monotonic()
        if self.intake.catching_up:  # each computes while the other waits for the broker
            await _together(self._take_in(), self._work())
        else:
            await self._take_in()
            await self._work()
        self._store_one()
        if not self.intake.catching_up and not any(self._lags.values()):
            await asyncio.sleep(began_s + ROUND_S - time.monotonic())

    async def _take_in(self) -> None:
        if self._sources:
            await self._deliver(min(self._sources), await self.intake.fetch())

    async def _work(self) -> None:
        topic = self._topic
        positions = {(topic(LOG), number): shard.offset for number, shard in self._shards.items() if shard.is_settled}
        batches = await self._service.reader.fetch(positions, LOG_BYTES)
        self._lags = {batch.place: batch.lag for batch in batches}
        if batches := [batch for batch in batches if batch.next_offset != positions[batch.place]]:
            await self._deliver(batches[0].place, batches)
        if bundles := await self._pipes.read([topic(FEATURES)], FeatureBundle):
            partition = bundles[0][0]
            await self._deliver((topic(FEATURES), partition), bundles, agents=len(self._evidence_topics) + 1)
            evidence = await self._pipes.read(self._evidence_topics, EvidenceBundle)
            await self._deliver((self._evidence_topics[0], partition), evidence)

    async def _deliver(self, place: Place, content: Any, agents: int = 1) -> None:
        delivery = Delivery(self, place[0], content, agents)
        await self._service.app.consumer.deliver(place, delivery)
        await delivery.handled

    def _store_one(self) -> None:
        """One at a time, which bounds both the pause and the memory."""
        if self._storing:
            if not self._storing.done():
                return
            self._storing.result()
        settled = [shard for shard in self._shards.values() if shard.is_settled]
        shard = max(settled, key=self._keeper.overdue_s, default=None)
        self._storing = self._keeper.store(shard) if shard and self._keeper.overdue_s(shard) >= 0 else None

    async def _store_all(self) -> None:
        await self._commit()
        if self._storing:
            await self._storing
        for shard in self._shards.values():
            if shard.is_settled:
                await self._keeper.store(shard)

    async def _commit(self) -> None:
        if self.intake.positions:
            await self._service.app.consumer.commit_positions(self.intake.positions)

    async def _keep_house(self) -> None:
        metrics, committed, reported_s = self._service.metrics, None, 0.0
        metrics.forget_lag()
        while True:
            await asyncio.sleep(COMMIT_S)
            for (topic, partition), lag in (self.intake.lags | self._lags).items():
                metrics.set_lag(topic, partition, lag)
            parts_s = [*self._concluded_s.values(), *([self.intake.progressed_s] if self._sources else [])]
            if min(parts_s) > reported_s if parts_s else await self._service.reader.answers():
                reported_s = time.monotonic()
                self._alive()
            if committed != self.intake.positions:
                committed = self.intake.positions
                await self._commit()


async def _together(*steps: Any) -> None:
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
