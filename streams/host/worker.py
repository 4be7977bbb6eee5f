"""A worker's life: start, one term after another, and an end that is quick and says why."""

import asyncio
import logging
import signal
from contextlib import suppress

import numpy as np

from models.detector.model import Detector, load_detector
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.frames import Frame
from schemas.messages.decoder import Decoder
from streams.host.agents import create_app
from streams.host.garbage import collect_rarely
from streams.host.reader import Place, Reader
from streams.host.service import Service
from streams.host.term import Term
from streams.host.watchdog import Watchdog
from streams.kafka.topics import BY_SITE, LOG, ensure_topics
from streams.monitoring.metrics import Metrics
from streams.monitoring.server import serve
from streams.pipeline import Pipeline

log = logging.getLogger(__name__)

HAND_OVER_S, LEAVE_S = 3.0, 1.0


class Worker:
    def __init__(self, config: Config, detector: Detector, partitions: int) -> None:
        decoder, broker = Decoder(config), config.broker
        self.reader = Reader(broker, [broker.topic(name) for name in BY_SITE])
        app, table = create_app(config, decoder.topics, self)
        inputs = Reader(broker, decoder.topics)
        self._service = Service(config, detector, decoder, Metrics(), app, table, inputs, self.reader, partitions)
        self._watchdog = Watchdog(2 * config.monitoring.stalled_after_s)
        self._term: tuple[Term, asyncio.Task[None]] | None = None
        self._ended: asyncio.Future[None] = asyncio.Future()

    async def run(self) -> None:
        """Work until SIGTERM or Ctrl-C, or raise what went wrong. Faust's threads end with the process."""
        service = self._service
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        await serve(service.config.monitoring, service.metrics)
        tasks = [asyncio.create_task(self._start()), asyncio.create_task(self._supervise())]
        for task in tasks:
            task.add_done_callback(self._check)
        try:
            await self._ended
            await self.hand_over()
        finally:
            self.abandon()
            with suppress(Exception):  # the group then notices a little later
                await asyncio.wait_for(service.app.consumer.leave(), LEAVE_S)

    def begin(self, restored: set[Place], assigned: set[Place]) -> None:
        self.abandon()
        if not self._ended.done():
            sources = {place for place in assigned if place[0] in self._service.decoder.topics}
            term = Term(self._service, sorted(partition for _, partition in restored), sources, self._has_progressed)
            self._term = term, asyncio.create_task(term.run())
            self._term[1].add_done_callback(self._check)

    async def hand_over(self) -> None:
        """Store everything if that is quick. If not, the next holder goes over the last seconds again."""
        if self._term:
            term, task = self._term
            term.end()
            await asyncio.wait([task], timeout=HAND_OVER_S)
            self.abandon()

    def abandon(self) -> None:
        if self._term:
            self._term[1].cancel()
            self._term = None

    def is_busy(self) -> None:
        self._watchdog.feed()

    def _has_progressed(self) -> None:
        self._watchdog.feed()
        self._service.metrics.progressed()

    async def _start(self) -> None:
        await self.reader.start()
        await self._service.input_reader.start()
        await self._service.app.start()

    async def _supervise(self) -> None:
        app = self._service.app
        while not app.crashed:
            self._watchdog.check()
            await app.consumer.check_membership()
            await asyncio.sleep(1)
        raise RuntimeError("Faust has crashed") from app.crash_reason

    def _check(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            self._end(task.exception())

    def _end(self, error: BaseException | None = None) -> None:
        if not self._ended.done():
            self._ended.set_exception(error) if error else self._ended.set_result(None)


async def work(config: Config) -> None:
    detector = load_detector(config.detection.model)
    counts = await ensure_topics(config)
    partitions = counts[config.broker.topic(LOG)]
    for topic in map(config.broker.topic, BY_SITE):
        if counts[topic] != partitions:
            raise InputError(
                f"{topic} has {counts[topic]} partitions and {config.broker.topic(LOG)} has {partitions}, but they "
                "must agree and never change; only input topics may grow"
            )
    _warm_up(config, detector)
    await Worker(config, detector, partitions).run()


def _warm_up(config: Config, detector: Detector) -> None:
    """Open every model and compile the kernels before joining the group, so that no reading waits or fails for it."""
    log.info("Starting with model %s", detector.version)
    message = b'{"node": "warm-up", "temperature_c": 20, "device_alarm": true}'
    decoded = Decoder(config).decode(config.broker.topic("readings"), [message], np.array([1e9]), None)
    for site, (readings, _) in decoded.readings.items():
        Pipeline(config, detector).step(Frame(site, readings, [], 1e9))
    collect_rarely()
