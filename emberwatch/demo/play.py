"""Plays the mall's day, tells it in the terminal, and lets a visitor join in."""

import datetime as dt
import time
from collections.abc import Callable

import msgspec
from aiohttp import web

from emberwatch.console.access import Access
from emberwatch.console.board import Board
from emberwatch.console.server import Console
from emberwatch.demo.mall import INTERVAL_S, Mall, weather
from emberwatch.demo.routes import Embedded, Route, ThroughKafka
from emberwatch.demo.story import BUILDING, GATEWAY_OF, HAPPENINGS, LEAD_IN_S, SITE, STORY, What, with_the_mall
from emberwatch.printing import describe
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Event, IncidentEvent, instant
from schemas.risk import RiskGrade, SiteFactors
from streams.kafka.topics import ensure_topics
from streams.monitoring.liveness import Liveness

DAYS_BEFORE, DAYS_AHEAD = 30, 3


class Order(msgspec.Struct, forbid_unknown_fields=True):
    what: What
    room: str


class Programme(msgspec.Struct):
    """What the page shows of the demo."""

    note: str
    latest: str = ""
    site: str = SITE
    rooms: tuple[str, ...] = tuple(sorted(GATEWAY_OF))
    happenings: dict[str, str] = msgspec.field(
        default_factory=lambda: {what: happening.label for what, happening in HAPPENINGS.items()}
    )


class Play:
    """Starts the story's happenings and a visitor's, and hands the mall's readings to a route."""

    def __init__(self, mall: Mall, board: Board, route: Route) -> None:
        self.programme = Programme(route.note)
        self._mall, self._route = mall, route
        self._story = [(mall.now_s + LEAD_IN_S + after_s, what, room) for after_s, what, room in STORY]
        self._today: dt.date | None = None
        board.listeners.append(self._notice)

    async def run(self) -> None:
        await self._step(round(LEAD_IN_S / INTERVAL_S))
        while True:
            await self._route.wait_for(self._mall.now_s + INTERVAL_S)
            await self._step(1)

    async def take_order(self, request: web.Request) -> web.Response:
        order = msgspec.json.decode(await request.read(), type=Order)
        if order.room not in GATEWAY_OF:
            raise InputError("the simulated mall has no such room")
        self._start(self._mall.now_s, order.what, order.room)
        return web.json_response({"started": self.programme.latest})

    async def _step(self, reports: int) -> None:
        while self._story and self._story[0][0] <= self._mall.now_s + reports * INTERVAL_S:
            self._start(*self._story.pop(0))
        readings = self._mall.advance(reports)
        await self._route.deliver(readings, self._new_weather(), self._mall.now_s)

    def _start(self, start_s: float, what: What, room: str) -> None:
        self._mall.start(what, room, start_s)
        self.programme.latest = HAPPENINGS[what].told.format(room=room, gateway=GATEWAY_OF[room])
        print(f"{instant(start_s):%Y-%m-%d %H:%M:%S}Z  (simulation) {self.programme.latest}", flush=True)

    def _new_weather(self) -> list[SiteFactors]:
        today = instant(self._mall.now_s).date()
        first = -DAYS_BEFORE if self._today is None else -1 if today != self._today else DAYS_AHEAD + 1
        self._today = today
        return [weather(today + dt.timedelta(days), forecast=days >= 0) for days in range(first, DAYS_AHEAD + 1)]

    def _notice(self, event: Event) -> None:
        if not isinstance(event, RiskGrade) or event.date == self._today:  # the month before is on the page
            print(describe(event), flush=True)
        if isinstance(event, IncidentEvent) and event.site == SITE and event.by and event.level == "alarm":
            self._mall.put_out(event.room)  # someone has gone to look


async def play(config: Config, through_kafka: bool, port: int, announce: Callable[[str], None]) -> None:
    if through_kafka:
        await ensure_topics(config)  # a demo does not wait for a broker
    mall = Mall(time.time() // INTERVAL_S * INTERVAL_S - LEAD_IN_S)
    route: Route
    if through_kafka:
        board = Board(msgspec.structs.replace(config, sites={SITE: BUILDING} | config.sites))
        route = ThroughKafka(board, config)
    else:
        config = with_the_mall(config)
        board = Board(config, Liveness(now_s=lambda: mall.now_s))
        route = Embedded(board, config)
    day = Play(mall, board, route)
    console = Console(board, route, Access(), day.programme)
    console.app.router.add_post("/api/demo", day.take_order)
    await console.run(port, announce, day.run)
