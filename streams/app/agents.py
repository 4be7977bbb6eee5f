"""The Faust topology. Brackets are Kafka topics, and the other arrows are Faust channels.

                                                 +-> ga-bpnn ---+
[readings] -> ingest -> [site-log] -> features --+-> pso-lssvm -+-> join (table) -> decide -> publish -> [alarms] ...

An event is a whole poll, of all the partitions that the worker holds.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import faust
from faust.types import ChannelT, StreamT, TopicT

from models.detector.model import Detector
from schemas.frames import Observed
from schemas.packing import Array
from streams.app.assignment import Assignment, Fetched, Service
from streams.app.overrides import CheckpointTable, JoinTable, Unchanged
from streams.app.publisher import as_messages
from streams.app.shard import Output, Shard
from streams.kafka.bundles import bundled
from streams.kafka.topics import BELIEFS, LOG, STATE
from streams.stages.score import score
from streams.state.checkpoint import Message

MODEL_PATIENCE_S, MODEL_PATIENCE_PER_ROW_S = 2.0, 2e-5

AgentFunction = Callable[[StreamT[Any]], Awaitable[None]]


class Features(NamedTuple):
    number: int  # its key in the join
    assignment: Assignment
    frames: list[tuple[Shard, Observed]]


class Scores(NamedTuple):
    features: Features
    source: str
    masses: list[Array | None]  # for each frame; None where the model failed or lags


def add_agents(service: Service, fail: Callable[[Exception], None]) -> CheckpointTable:
    """Gives the table into which Faust recovers the checkpoints."""
    app, publisher, metrics, named = service.app, service.publisher, service.metrics, service.config.broker.topic
    sources, numbers = service.config.detection.evidence, count()

    def topic(*names: str) -> TopicT:
        return app.topic(*names, schema=Unchanged(), acks=False)  # we commit, and only what is safe

    def agent(channel: ChannelT[Any], name: str | None = None) -> Callable[[AgentFunction], object]:
        return lambda function: app.agent(channel, name=name or function.__name__)(_fatal(function, fail))

    async def send(channel: ChannelT[Any], value: object, stream: StreamT[Any]) -> None:
        """Under the message that caused it, so that Faust drops it if a rebalance has come between."""
        assert stream.current_event
        await channel.put(faust.Event(app, None, value, None, stream.current_event.message))

    changelog = app.topic(named(STATE), acks=False, allow_empty=True)
    evidence = JoinTable(app, name="evidence", default=dict, changelog_topic=changelog)
    checkpoints = CheckpointTable(app, name="state", key_type=bytes, value_type=bytes, changelog_topic=changelog)
    app.tables.add(evidence)
    app.tables.add(checkpoints)  # the last table of a changelog is the one that Faust recovers
    observed, scored, joined, decided = (app.channel() for _ in range(4))

    @agent(topic(*service.decoder.topics))
    async def ingest(stream: StreamT[Fetched]) -> None:
        async for assignment, batches in stream:
            now_s, partitions = publisher.clock.now_s(), assignment.count_input_partitions()
            entries, rejects, problems = assignment.ingest.step(batches, now_s, partitions)
            batches.clear()  # Faust holds on to its last event
            receipts = await publisher.write_log(entries)
            await publisher.write_problems(problems)
            await publisher.publish(as_messages(rejects))
            metrics.count_readings(sum(len(batch.readings) for entry in entries.values() for batch in entry.batches))
            metrics.count_events(rejects)
            del entries
            assignment.finish_input(receipts)

    @agent(topic(named(LOG)))
    async def features(stream: StreamT[Fetched]) -> None:
        async for assignment, batches in stream:
            shards = [(assignment.shards[batch.partition[1]], batch) for batch in batches]
            frames = [(shard, frame) for shard, batch in shards for frame in shard.observe(batch)]
            await send(observed if frames else decided, Features(next(numbers), assignment, frames), stream)

    def add_model(source: str) -> None:
        model = _Model(service.detector, source)

        @agent(observed, name=source)
        async def score_frames(stream: StreamT[Features]) -> None:
            async for each in stream:
                masses = await model.masses([frame for _, frame in each.frames])
                await send(scored, Scores(each, source, masses), stream)

    for source in sources:
        add_model(source)

    @agent(scored)
    async def join(stream: StreamT[Scores]) -> None:
        async for each, source, masses in stream:
            evidence[each.number] |= {source: masses}
            if len(evidence[each.number]) == len(sources):
                await send(joined, (each, evidence.pop(each.number)), stream)

    @agent(joined)
    async def decide(stream: StreamT[tuple[Features, dict[str, list[Array | None]]]]) -> None:
        """Dempster-Shafer fusion, the epsilon rule, incidents and the daily risk grade."""
        async for each, masses in stream:
            for place, (shard, frame) in enumerate(each.frames):
                shard.decide(frame, {source: masses[source][place] for source in sources})
            each.frames.clear()
            await send(decided, each, stream)

    @agent(decided)
    async def publish(stream: StreamT[Features]) -> None:
        async for _, assignment, _ in stream:
            outputs = {number: output for number, shard in assignment.shards.items() if (output := shard.output())}
            await publisher.publish(each for item in outputs.items() for each in _messages(*item))
            for number, output in outputs.items():
                assignment.checkpointer.note(number, output)
                metrics.count_events(output.events)
                for beliefs in output.beliefs:
                    metrics.count_beliefs(beliefs)
                for arrival_s in output.arrivals_s:
                    metrics.alarm_delay(publisher.clock.now_s() - arrival_s)
            assignment.checkpointer.store_one_if_due()
            assignment.finish((named(LOG), number) for number in outputs)

    return checkpoints


def _fatal(function: AgentFunction, fail: Callable[[Exception], None]) -> AgentFunction:
    """Faust would start an agent again after an exception, with its event skipped and its state in doubt."""

    async def run(stream: StreamT[Any]) -> None:
        try:
            await function(stream)
        except Exception as error:
            fail(error)
            await asyncio.Future()

    return run


def _messages(partition: int, output: Output) -> list[Message]:
    bundles = bundled(output.beliefs)
    return [*as_messages(output.events), *(Message(BELIEFS, None, bundle, partition) for bundle in bundles)]


class _Model:
    """Scores in a thread of its own, so that a model which lags only loses its say."""

    def __init__(self, detector: Detector, source: str) -> None:
        self._detector, self._source, self._thread = detector, source, ThreadPoolExecutor(1, source)
        self._scoring: Future[list[Array | None]] | None = None

    async def masses(self, frames: list[Observed]) -> list[Array | None]:
        if not (rows := sum(map(len, frames))):
            return self._score(frames)
        if not self._scoring or self._scoring.done():
            self._scoring = self._thread.submit(self._score, frames)
            with suppress(TimeoutError):  # the usual case, which costs less without the event loop
                return self._scoring.result(timeout=0.01)
            scoring = asyncio.wrap_future(self._scoring)
            for _ in range(10):  # in steps, so that a process which was frozen does not blame its models
                await asyncio.wait([scoring], timeout=(MODEL_PATIENCE_S + rows * MODEL_PATIENCE_PER_ROW_S) / 10)
                if scoring.done():
                    return scoring.result()
        return [None] * len(frames)

    def _score(self, frames: list[Observed]) -> list[Array | None]:
        return [score(self._detector, self._source, frame) for frame in frames]
