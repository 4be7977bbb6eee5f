"""The one fault that no worker can publish: that the workers or Kafka have stopped. The sink raises it itself."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import EVERY_SITE, Fault
from schemas.packing import deserialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import admin_client, client_options
from streams.kafka.topics import BELIEFS, ensure_topics
from streams.monitoring.liveness import BROKER_SILENCE_S, Liveness
from streams.sinks.consumer import JOIN_TIMEOUT_S, LEAVE_TIMEOUT_S, keep_connected
from streams.stages.faults import OpenFaults

CHECK_EVERY_S = 1.0
SURE_AFTER_S = 10.0  # so that workers which come up only to crash again clear nothing

log = logging.getLogger(__name__)


class Outage:
    """Turns what is wrong at each moment into a fault, raised once and cleared once."""

    def __init__(self, prefix: str, patience_s: float) -> None:
        self.raised_s: float | None = None  # of the latest fault, from which its ids follow
        self._subject, self._patience_s = prefix, patience_s
        self._faults = OpenFaults(EVERY_SITE)
        self._wrong_since_s: float | None = None
        self._well_since_s: float | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._faults.by_subject)

    def step(self, liveness: Liveness) -> list[Fault]:
        problem, steady_s = liveness.problem(), liveness.steady_s()
        if problem and problem.kind != "no-readings":  # with no site yet, there is nothing to be blind to
            self._well_since_s = None
            if self._wrong_since_s is None:
                self._wrong_since_s = steady_s
            if steady_s - self._wrong_since_s >= self._patience_s and problem.kind != "loading":
                return self.raise_fault(liveness.now_s(), f"{problem.title}. {problem.detail}")
            return []
        if self._well_since_s is None:
            self._well_since_s = steady_s
        if steady_s - self._well_since_s < SURE_AFTER_S:
            return []
        self._wrong_since_s = None
        return self._faults.clear(self._subject, liveness.now_s(), "Kafka answers, and the workers are up to date.")

    def raise_fault(self, time_s: float, reason: str) -> list[Fault]:
        if not self.is_open:
            self.raised_s = time_s
        return self._faults.raise_fault(self._subject, "not-watching", time_s, reason)

    def resume(self, raised_s: float, now_s: float) -> list[Fault]:
        """Take over the fault that an earlier process left open, or clear it if this one has raised its own."""
        reason = "Kafka or the workers had stopped, or were behind."
        if self.raised_s is None:
            return self.raise_fault(raised_s, reason)
        earlier = OpenFaults(EVERY_SITE)
        earlier.raise_fault(self._subject, "not-watching", raised_s, reason)
        return earlier.clear(self._subject, now_s, "The sink has restarted, and a newer fault takes this one's place.")


class DeadManSwitch:
    """Raises `not-watching` when the workers' signs of life stop.

    An outage is noted beside the offsets of a consumer group until all have heard of its end, so that a sink which is
    restarted meanwhile still clears it. `name` tells that group from those of other sinks.
    """

    def __init__(self, config: Config, name: str) -> None:
        self._config, self._broker = config, config.broker
        self._group = config.broker.group(f"sink-lookout-{name}")  # stored in Kafka, so the name stays
        self._partitions: list[TopicPartition] = []
        self._outage = Outage(config.broker.prefix, config.monitoring.outage_after_s)
        self._liveness = Liveness()
        self._untold: list[Fault] = []
        self._note = ""
        self._has_resumed = False

    async def run(self, tell: Callable[[Fault], None], all_told: Callable[[], bool]) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_connected("dead man's switch", self._follow))
            while True:
                self._untold += self._outage.step(self._liveness)
                while self._untold:
                    fault = self._untold.pop(0)
                    log.warning("the fault %s is %s: %s", fault.kind, fault.change, fault.reason)
                    tell(fault)
                self._note = str(self._outage.raised_s) if self._outage.is_open else "" if all_told() else self._note
                await asyncio.sleep(CHECK_EVERY_S)

    async def _follow(self) -> NoReturn:
        topic = self._broker.topic(BELIEFS)
        count = (await ensure_topics(self._config))[topic]
        if count < len(self._partitions):  # made anew: no worker will speak on the partitions that are gone
            self._liveness.start_over(range(count))
        self._partitions = [TopicPartition(topic, number) for number in range(count)]
        consumer = AIOKafkaConsumer(**client_options(self._broker), group_id=self._group, enable_auto_commit=False)
        try:
            async with asyncio.timeout(JOIN_TIMEOUT_S):
                await consumer.start()
                consumer.assign(self._partitions)
                await consumer.committed(self._partitions[0])  # waits for the coordinator, as an admin client does not
                if not self._has_resumed:
                    await self._resume()
                await consumer.seek_to_end()
            self._liveness.loaded = True
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._probe(consumer))
                while True:
                    await self._listen(consumer)
        finally:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.stop(), LEAVE_TIMEOUT_S)

    async def _resume(self) -> None:
        async with admin_client(self._broker) as admin:
            offsets = await admin.list_consumer_group_offsets(self._group, partitions=self._partitions[:1])
        if self._partitions[0] not in offsets:  # the admin client passes over the error of a group that is loading
            raise InputError(f"the group {self._group} is not ready")
        self._has_resumed = True
        if note := offsets[self._partitions[0]].metadata:
            self._note = note
            self._untold += self._outage.resume(float(note), self._liveness.now_s())

    async def _listen(self, consumer: AIOKafkaConsumer) -> None:
        await asyncio.sleep(0.02)  # with records at hand the consumer never yields, and alarms would wait
        for partition, records in (await consumer.getmany(timeout_ms=1000, max_records=100)).items():
            for record in records:
                with suppress(InputError):  # no sign of life, then
                    frames = deserialize(record.value or b"", BeliefBundle, "it").frames
                    self._liveness.worker_spoke(partition.partition, frames)

    async def _probe(self, consumer: AIOKafkaConsumer) -> NoReturn:
        """Raises when the broker does not answer or the topic has changed, so that both are looked at afresh."""
        while len(consumer.partitions_for_topic(self._partitions[0].topic) or ()) == len(self._partitions):
            async with asyncio.timeout(BROKER_SILENCE_S):
                ends = await consumer.end_offsets(self._partitions)
                await consumer.commit({partition: (end, self._note) for partition, end in ends.items()})
            self._liveness.broker_answered(partition.partition for partition in self._partitions)
            await asyncio.sleep(CHECK_EVERY_S)
        raise InputError(f"the topic {self._partitions[0].topic} has changed")
