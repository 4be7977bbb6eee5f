"""A worker's life: start, one assignment after another, and an end that is quick and says why."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import numpy as np
from faust.types import TP

from models.detector.model import Detector, load_detector
from schemas.config.settings import Config
from schemas.frames import Frame
from schemas.messages.decoder import Decoder
from streams.app.agents import add_agents
from streams.app.assignment import Assignment, Service
from streams.app.garbage import collect_rarely
from streams.app.overrides import App, leave_records_unwrapped
from streams.app.publisher import Publisher
from streams.archive import keep_incident_readings
from streams.kafka.topics import LOG, check_partitions, ensure_topics
from streams.monitoring import watchdog
from streams.monitoring.metrics import Metrics
from streams.monitoring.server import serve
from streams.ordering.site_log import Partition
from streams.pipeline import Pipeline

log = logging.getLogger(__name__)

HAND_OVER_S, LEAVE_S = 3.0, 1.0
# Of a partition in a round. A round has a fixed cost, and a gateway's envelope is six times a plain reading's size.
FETCH_BYTES, ENVELOPE_FETCH_BYTES = 2 << 20, 6 << 20


class Worker:
    """Runs the Faust app, and gives it a new assignment after each rebalance."""

    def __init__(self, config: Config, detector: Detector, partitions: int) -> None:
        has_envelopes = any(mapping.topic for mapping in config.mappings)
        app = App(config.broker, self, ENVELOPE_FETCH_BYTES if has_envelopes else FETCH_BYTES)
        publisher = Publisher(app, config.broker)
        self._service = Service(config, detector, Decoder(config), Metrics(), app, publisher, partitions)
        self._checkpoints = add_agents(self._service, self._end)
        self._current: tuple[Assignment, asyncio.Task[None]] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Future[None] = asyncio.Future()

    async def run(self) -> None:
        """Work until SIGTERM or Ctrl-C, or raise what went wrong. Faust's threads end with the process."""
        service = self._service
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        await serve(service.config.monitoring, service.metrics)
        self._start(watchdog.watch(2 * service.config.monitoring.stalled_after_s))
        self._start(self._run_app())
        self._start(keep_incident_readings(service.config.broker))
        try:
            await self._ended
            await self.on_revoked()
        finally:
            with suppress(Exception):  # the group then notices a little later
                await asyncio.wait_for(service.app.consumer.leave(), LEAVE_S)

    def on_recovered(self, assigned: set[TP]) -> None:
        changelog = dict(self._checkpoints.data)
        for table in self._service.app.tables.values():
            table.data.clear()
        if not self._ended.done():
            assignment = Assignment(self._service, assigned)
            self._current = assignment, self._start(assignment.run(changelog))

    async def on_revoked(self) -> None:
        """Store everything if that is quick. If not, the next holder goes over the last seconds again."""
        if self._current:
            (assignment, task), self._current = self._current, None
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(assignment.hand_over(), HAND_OVER_S)
            finally:
                task.cancel()

    async def next_events(self) -> list[tuple[Partition, Any]] | None:
        return await self._current[0].next_events() if self._current and not self._ended.done() else None

    async def _run_app(self) -> None:
        app = self._service.app
        await self._service.publisher.start()
        await app.start()
        while not app.crashed:
            await asyncio.sleep(1)
        raise app.crash_reason or RuntimeError("Faust has crashed")

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[None]:
        def check(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and task.exception():
                self._end(task.exception())

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(check)
        return task

    def _end(self, error: BaseException | None = None) -> None:
        if not self._ended.done():
            self._ended.set_exception(error) if error else self._ended.set_result(None)


async def work(config: Config) -> None:
    detector = load_detector(config.detection.model)
    counts = await ensure_topics(config)
    check_partitions(config.broker, counts)
    _warm_up(config, detector)
    leave_records_unwrapped()
    await Worker(config, detector, counts[config.broker.topic(LOG)]).run()


def _warm_up(config: Config, detector: Detector) -> None:
    """Open every model and compile the kernels before joining the group, so that no reading waits or fails for it."""
    log.info("Starting with model %s", detector.version)
    collect_rarely()  # compiling makes many objects too
    message = b'{"node": "warm-up", "temperature_c": 20, "device_alarm": true}'
    decoded = Decoder(config).decode(config.broker.topic("readings"), [message], np.array([1e9]), None)
    for site, (readings, _) in decoded.readings.items():
        Pipeline(config, detector).step(Frame(site, readings, [], 1e9))
    collect_rarely()
