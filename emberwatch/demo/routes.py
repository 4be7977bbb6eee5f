"""The two ways from the mall to the console: through the stages in this process, or through Kafka and a worker."""

import asyncio
import time
from contextlib import suppress
from typing import Protocol

import msgspec

from emberwatch.console.board import Board
from emberwatch.console.incidents import Incident
from emberwatch.console.kafka import KafkaFeed
from emberwatch.console.server import Feed
from emberwatch.demo.mall import INTERVAL_S
from emberwatch.demo.records import MemoryRecords
from emberwatch.demo.story import SITE
from schemas.commands import Command
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.frames import Frame, Readings, Request
from schemas.messages.encoding import as_messages
from schemas.risk import SiteFactors
from streams.pipeline import Pipeline

SPEED = 10


class Route(Feed, Protocol):
    note: str  # what the page says of the simulation

    async def wait_for(self, now_s: float) -> None:
        """Until the mall's next report is due."""

    async def deliver(self, readings: Readings, days: list[SiteFactors], now_s: float) -> None: ...


class Embedded:
    """The stages run in this process, on the mall's own clock."""

    note = f"A simulated mall, {SPEED} times faster than real time. Materials are named by a model trained on it."

    def __init__(self, board: Board, config: Config) -> None:
        self._board, self._pipeline = board, Pipeline(config)
        self._commands: list[Command] = []
        self._records = MemoryRecords()

    async def run(self) -> None:
        """There is no broker to lose."""
        while True:
            self._board.liveness.broker_answered([0])
            await asyncio.sleep(1)

    async def send(self, command: Command) -> None:
        if command.site != SITE:
            raise InputError(f"the demo has only the site {SITE}")
        self._commands.append(command)

    def records(self) -> MemoryRecords:
        return self._records

    def recall(self, incident: Incident) -> bool:
        return False

    async def wait_for(self, now_s: float) -> None:
        await asyncio.sleep(INTERVAL_S / SPEED)

    async def deliver(self, readings: Readings, days: list[SiteFactors], now_s: float) -> None:
        bodies: list[Command | SiteFactors] = [*days, *self._commands]
        self._commands = []
        frame = Frame(SITE, readings, [Request(now_s, body) for body in bodies], now_s)
        events, beliefs = await asyncio.to_thread(self._pipeline.step, frame)  # the first step may have to compile
        self._board.liveness.loaded = True
        self._records.take(events, beliefs)
        self._board.take_beliefs([beliefs])
        for event in events:
            self._board.take_event(event, now_s)


class ThroughKafka(KafkaFeed):
    note = "A simulated mall, in real time, through Kafka and a worker."

    async def wait_for(self, now_s: float) -> None:
        await asyncio.sleep(now_s - time.time())

    async def deliver(self, readings: Readings, days: list[SiteFactors], now_s: float) -> None:
        """As a gateway with a buffer would: it waits out the broker's outage."""
        factors = [msgspec.json.encode(msgspec.structs.asdict(day)) for day in days]
        while True:
            with suppress(ConnectionError):
                if self._board.liveness.loaded:  # else the mall's first events would pass for old ones
                    await self.publish("readings", SITE, as_messages(SITE, readings))
                    if factors:
                        await self.publish("site-factors", SITE, factors)
                    return
            await asyncio.sleep(0.2)
