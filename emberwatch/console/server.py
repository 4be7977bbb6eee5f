"""The console's HTTP interface, and the page's files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from signal import SIGINT, SIGTERM
from typing import Any, Protocol
from uuid import uuid4

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from emberwatch.console import views
from emberwatch.console.access import Access
from emberwatch.console.board import Board
from emberwatch.console.export import as_csv
from emberwatch.console.incidents import Incident
from emberwatch.console.plans import Plans
from emberwatch.console.reports import Reports
from emberwatch.console.search import Search
from emberwatch.reports.records import Records
from schemas.commands import Command
from schemas.errors import InputError

STATIC = Path(__file__).with_name("static")
LARGEST_REQUEST_BYTES = 64 * 1024
PUSH_EVERY_S, PUSH_PAUSE_S = 1.0, 0.1


class Feed(Protocol):
    """Where the board's events come from, and where commands go."""

    async def run(self) -> None:
        """Feed the board until cancelled."""

    async def send(self, command: Command) -> None:
        """Raises ConnectionError unless the command is known to be on its way."""

    def recall(self, incident: Incident) -> bool:
        """Fetch an incident's beliefs from before the console started. True while that goes on."""

    def records(self) -> Records:
        """What reports are made from."""


class Console:
    """The web application over one board."""

    def __init__(self, board: Board, feed: Feed, access: Access, demo: object = None) -> None:
        """`demo` is passed on to the page, which then says that it shows a simulation."""
        self._board, self._feed, self._access, self._demo = board, feed, access, demo
        self.app = web.Application(client_max_size=LARGEST_REQUEST_BYTES, middlewares=[_explain_bad_input])
        access.protect(self.app)
        self._plans = Plans(board)
        self._plans.add_routes(self.app)
        Reports(board, feed.records).add_routes(self.app)
        self.app.add_routes(
            [
                web.get("/", self._page),
                web.static("/static", STATIC),
                web.get("/health", self._health),
                web.get("/api/live", self._live),
                web.get("/api/overview", self._overview),
                web.get("/api/site", self._site),
                web.get("/api/room", self._room),
                web.get("/api/incident", self._incident),
                web.get("/api/history", self._history),
                web.get("/api/history.csv", self._history_csv),
                web.get("/api/retiring", self._retiring),
                web.get("/api/walk-tests", self._walk_tests),
                web.post("/api/commands", self._command),
                web.get("/api/answer", self._answer),
            ]
        )

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[str]:
        """Serve the page, and give its address."""
        runner = web.AppRunner(self.app, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        host = self._access.host
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}; see --port") from error
            yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
        finally:
            await runner.cleanup()

    async def run(self, port: int, announce: Callable[[str], None], *beside: Callable[[], Awaitable[None]]) -> None:
        """Serve until told to stop. If the feed fails so does the console, and open pages say so."""
        async with self.listening(port) as address:
            feeding = asyncio.gather(self._feed.run(), *(work() for work in beside))
            for signal in (SIGINT, SIGTERM):
                asyncio.get_running_loop().add_signal_handler(signal, feeding.cancel)
            announce(address)
            with suppress(asyncio.CancelledError):
                await feeding

    async def _page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _health(self, _: web.Request) -> web.Response:
        healthy = self._board.liveness.loaded and self._board.liveness.broker_answers
        return _json({"healthy": healthy}, 200 if healthy else 503)

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        """A socket, since browsers slow a hidden tab's timers and allow few other connections."""
        socket = web.WebSocketResponse(max_msg_size=LARGEST_REQUEST_BYTES, heartbeat=30)
        await socket.prepare(request)
        pushing = asyncio.create_task(self._push(request, socket))
        try:
            async for _ in socket:
                pass
        finally:
            pushing.cancel()
        return socket

    async def _push(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while self._access.user(request):
                changed = self._board.changed
                await socket.send_str(msgspec.json.encode(self._whole_overview(request)).decode())
                await asyncio.sleep(PUSH_PAUSE_S)
                with suppress(TimeoutError):
                    async with asyncio.timeout(PUSH_EVERY_S - PUSH_PAUSE_S):
                        await changed.wait()
            await socket.close()

    def _whole_overview(self, request: web.Request) -> views.View:
        accounts = self._access.accounts
        access = {"user": self._access.user(request), "accounts": accounts.in_use, "accounts_error": accounts.error}
        return views.overview(self._board) | access | {"demo": self._demo}

    async def _overview(self, request: web.Request) -> web.Response:
        return _json(self._whole_overview(request))

    async def _site(self, request: web.Request) -> web.Response:
        name, query = self._site_name(request), request.query
        building = self._plans.live(name, query.get("channel"))
        return _json(views.site(self._board, name, query.get("text", "")) | {"building": building})

    async def _room(self, request: web.Request) -> web.Response:
        query = request.query
        view = views.room(self._board, self._site_name(request), query.get("room", ""), query.get("node"))
        if view is None:
            raise web.HTTPNotFound(text="There is no such room.")
        return _json(view)

    async def _incident(self, request: web.Request) -> web.Response:
        incident = self._board.incidents.get(request.query.get("id", ""))
        if incident is None:
            raise web.HTTPNotFound(text="There is no such incident.")
        view = views.incident(self._board, incident, request.query.get("node"))
        return _json(view | {"recalling": self._feed.recall(incident)})

    async def _history(self, request: web.Request) -> web.Response:
        return _json(views.history(self._board, _search(request)))

    async def _history_csv(self, request: web.Request) -> web.Response:
        headers = {"Content-Disposition": 'attachment; filename="emberwatch-incidents.csv"'}
        found = _search(request).among(self._board.incidents.summaries())
        body = await asyncio.to_thread(as_csv, found)  # so that no alarm waits for it
        return web.Response(body=body, content_type="text/csv", headers=headers)

    async def _walk_tests(self, request: web.Request) -> web.Response:
        return _json(views.walk_tests(self._board.sites[self._site_name(request)], request.query.get("id")))

    async def _retiring(self, request: web.Request) -> web.Response:
        view = self._board.sites[self._site_name(request)]
        return _json(views.retiring(view, *map(request.query.get, ("node", "fault", "kind"))))

    async def _command(self, request: web.Request) -> web.Response:
        command = self._access.authorize(request, msgspec.json.decode(await request.read(), type=dict[str, Any]))
        command.id = command.id or uuid4().hex
        try:
            await self._feed.send(command)
        except ConnectionError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        return _json({"id": command.id}, 202)

    async def _answer(self, request: web.Request) -> web.Response:
        return _json({"notice": self._board.answer(request.query.get("id", ""))})

    def _site_name(self, request: web.Request) -> str:
        name = request.query.get("site", "")
        if name not in self._board.sites:
            raise web.HTTPNotFound(text="There is no such site.")
        return name


def _search(request: web.Request) -> Search:
    return msgspec.convert({name: value for name, value in request.query.items() if value}, Search)


@web.middleware
async def _explain_bad_input(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, InputError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


def _json(view: object, status: int = 200) -> web.Response:
    response = web.Response(body=msgspec.json.encode(view), status=status, content_type="application/json")
    if (response.content_length or 0) > 10_000:
        response.enable_compression()
    return response
