"""One contender's process on topics of its own, seen only from outside: readings go in, and alarms come out."""

import asyncio
import json
import random
import subprocess
import sys
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from benchmarks.speed.checks import Alarms, BenchmarkError
from benchmarks.speed.estate import Estate, call_point
from benchmarks.speed.forms import SINGLE, Form
from schemas.config.loading import load_config
from schemas.config.settings import Config
from streams.kafka.clients import admin_client, client_options
from streams.kafka.topics import ensure_topics
from streams.ordering.site_log import partition_of

BATCH_BYTES = 128 << 10
TICK_S = 0.01  # of live traffic
PATIENCE_S = 900
WORKER = ("emberwatch", "worker", "--config")


class Venue(NamedTuple):
    folder: Path
    settings: dict[str, Any]  # the [broker] section
    broker_pid: int | None = None


class Cost(NamedTuple):
    readings: int
    cpu_s: float
    wall_s: float
    broker_cpu_s: float  # 0 where the broker is not ours

    @property
    def per_cpu_s(self) -> float:
        return self.readings / self.cpu_s

    @property
    def per_wall_s(self) -> float:
        return self.readings / self.wall_s


class Trial:
    def __init__(self, venue: Venue, config: Config, form: Form, processes: list[psutil.Popen], log: Path) -> None:
        self._venue, self._config, self._form, self._processes, self._log = venue, config, form, processes, log
        self._topic = config.mappings[0].topic if form.preset else config.broker.topic("readings")
        self._partitions = config.broker.partitions
        self.producer = AIOKafkaProducer(**client_options(config.broker), max_batch_size=BATCH_BYTES)
        self._alarms: Alarms = {}
        self._heard_s: dict[str, float] = {}
        self._calls: set[str] = set()
        self.peak_mb = 0.0

    @property
    def fires(self) -> Alarms:
        """The alarms that are not from call points."""
        return {node: when for node, when in self._alarms.items() if node not in self._calls}

    def stored_bytes(self, topic: str) -> int:
        """On our own broker's disk. `*` stands for every topic."""
        segments = self._venue.folder.glob(f"kafka/data-0/{self._config.broker.topic(topic)}-*/*.log")
        return sum(segment.stat().st_size for segment in segments)

    async def pour(self, estate: Estate, rounds: int) -> Cost:
        """Write a backlog faster than anyone reads it, and wait for the call points behind it in every partition."""
        batches = []
        for _ in range(rounds):
            batches += self._batches(self._form.messages(estate.readings(estate.nodes)))
            await asyncio.sleep(0)
        calls = [(self._call(site), n) for site, n in product(estate.sites, range(self._partitions))]
        began = self._clocks()
        await self._send(batches)
        await self._send(batch for (_, message), partition in calls for batch in self._batches([message], partition))
        await self._wait_for([node for (node, _), _ in calls])
        return self._since(began, rounds * estate.nodes)

    async def play(self, estate: Estate, seconds: float, calls: int = 0) -> tuple[Cost, list[float]]:
        """Send readings at their own pace. Gives the time from each call point's append to its alarm's arrival."""
        dice, rate, first = random.Random(0), estate.nodes / estate.interval_s, estate.taken
        moments_s = sorted(dice.uniform(0, seconds) for _ in range(calls))
        sending: deque[asyncio.Future[Any]] = deque()
        receipts, began, began_s = {}, self._clocks(), time.monotonic()
        while (now_s := time.monotonic() - began_s) < seconds or moments_s:
            while moments_s and moments_s[0] <= now_s:
                moments_s.pop(0)
                node, (key, value) = self._call(dice.choice(estate.sites))
                receipts[node] = await self.producer.send(self._topic, value, key.encode())
            if due := first + int(now_s * rate) - estate.taken:
                for key, value in self._form.messages(estate.readings(due)):
                    sending.append(await self.producer.send(self._topic, value, key.encode()))
            while sending and sending[0].done():
                sending.popleft().result()
            await asyncio.sleep(TICK_S)
        cost = self._since(began, estate.taken - first)
        await asyncio.gather(*sending)
        await self._wait_for(receipts)
        return cost, [self._heard_s[node] - (await sent).timestamp / 1000 for node, sent in receipts.items()]

    async def listen(self, consumer: AIOKafkaConsumer) -> None:
        async for record in consumer:
            event = json.loads(record.value)
            if event["level"] == "alarm" and event["node"] not in self._alarms:
                self._alarms[event["node"]] = datetime.fromisoformat(event["time"])
                self._heard_s[event["node"]] = time.time()

    async def watch_memory(self) -> None:
        while self._is_running():
            self.peak_mb = max(self.peak_mb, sum(each.memory_info().rss for each in self._processes) / 1e6)
            await asyncio.sleep(0.05)

    async def wait_until_shared(self) -> None:
        """Until each worker has its equal share of the partitions."""
        ready = f"and {self._partitions // len(self._processes)} of the site log"
        await self._wait(lambda: self._log.read_text().count(ready) >= len(self._processes), "a share of the work")

    def _is_running(self) -> bool:
        return all(process.poll() is None for process in self._processes)

    def _call(self, site: str) -> tuple[str, tuple[str, bytes]]:
        self._calls.add(node := f"call-point-{len(self._calls)}")
        return node, next(self._form.messages([call_point(site, node, time.time())]))

    def _batches(self, messages: Iterable[tuple[str, bytes]], only: int | None = None) -> list[tuple[Any, int]]:
        batches, filling = [], {}
        for key, value in messages:
            partition = partition_of(key, self._partitions) if only is None else only
            record = {"key": key.encode(), "value": value, "timestamp": 0}
            if partition not in filling or filling[partition].append(**record) is None:
                filling[partition] = self.producer.create_batch()
                filling[partition].append(**record)
                batches.append((filling[partition], partition))
        return batches

    async def _send(self, batches: Iterable[tuple[Any, int]]) -> None:
        sent = [await self.producer.send_batch(batch, self._topic, partition=partition) for batch, partition in batches]
        await asyncio.gather(*sent)

    async def _wait_for(self, nodes: Collection[str]) -> None:
        await self._wait(lambda: all(node in self._alarms for node in nodes), "an alarm")

    async def _wait(self, has_come: Callable[[], bool], what: str) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while not has_come():
            if not self._is_running() or time.monotonic() > deadline_s:
                name, said = " ".join(map(str, self._processes[0].args[2:-1])), self._log.read_text()[-3000:]
                raise BenchmarkError(f"{name} has not shown {what}. Its log ends:\n{said}")
            await asyncio.sleep(0.01)

    def _clocks(self) -> tuple[float, float, float]:
        broker_cpu_s = cpu_s(psutil.Process(self._venue.broker_pid)) if self._venue.broker_pid else 0.0
        return sum(map(cpu_s, self._processes)), time.monotonic(), broker_cpu_s

    def _since(self, began: tuple[float, float, float], readings: int) -> Cost:
        return Cost(readings, *(now - then for now, then in zip(self._clocks(), began, strict=True)))


def cpu_s(process: psutil.Process) -> float:
    """Of all its threads, in the kernel too."""
    times = process.cpu_times()
    return float(times.user + times.system)


@asynccontextmanager
async def start_trial(
    venue: Venue, command: Iterable[str] = WORKER, form: Form = SINGLE, count: int = 1
) -> AsyncIterator[Trial]:
    """`command` is a module and its arguments, which the path of a settings file follows."""
    prefix = f"bench-{uuid.uuid4().hex[:8]}."
    folder = venue.folder / prefix.removesuffix(".")
    folder.mkdir()
    settings, log = _write_settings(folder, venue.settings | {"prefix": prefix}, form), folder / "log"
    config = load_config(settings)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(_delete_topics, config)
        await ensure_topics(config)
        output = stack.enter_context(log.open("w"))
        arguments = [sys.executable, "-m", *command, settings]
        processes = [psutil.Popen(arguments, stdout=output, stderr=subprocess.STDOUT) for _ in range(count)]
        for process in processes:
            stack.callback(_end, process)
        trial = Trial(venue, config, form, processes, log)
        consumer = AIOKafkaConsumer(**client_options(config.broker), auto_offset_reset="earliest")
        await stack.enter_async_context(trial.producer)
        await stack.enter_async_context(consumer)
        consumer.assign([TopicPartition(config.broker.topic("alarms"), 0)])
        for work in (trial.listen(consumer), trial.watch_memory()):
            stack.callback(asyncio.create_task(work).cancel)
        if count > 1:
            await trial.wait_until_shared()
        yield trial


def _end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.kill()
    process.wait()


def _write_settings(folder: Path, broker: dict[str, Any], form: Form) -> Path:
    lines = ["[broker]", *(f"{name} = {msgspec.json.encode(value).decode()}" for name, value in broker.items())]
    if form.preset:
        lines += ["[[mappings]]", f'topic = "{broker["prefix"]}uplinks"', f'preset = "{form.preset}"']
    (folder / "settings.toml").write_text("\n".join(lines))
    return folder / "settings.toml"


async def _delete_topics(config: Config) -> None:
    async with admin_client(config.broker) as admin:
        await admin.delete_topics([topic for topic in await admin.list_topics() if config.broker.prefix in topic])
