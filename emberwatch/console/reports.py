"""The routes that give the HTML reports."""

import asyncio
import datetime as dt
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec
from aiohttp import web

from emberwatch.console.board import Board
from emberwatch.reports.incident.page import incident_page
from emberwatch.reports.period.page import period_page
from emberwatch.reports.records import Records, incident_report, period_reports
from emberwatch.reports.walk_test import walk_test_page

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


class _Days(msgspec.Struct):
    first: dt.date = msgspec.field(name="from")
    last: dt.date = msgspec.field(name="to")
    site: str = ""


class Reports:
    """Makes one report at a time, in a thread of its own, so that no alarm waits for it."""

    def __init__(self, board: Board, records: Callable[[], Records]) -> None:
        self._board, self._records, self._turn = board, records, asyncio.Lock()

    def add_routes(self, app: web.Application) -> None:
        app.router.add_get("/api/reports/incident", self._incident)
        app.router.add_get("/api/reports/period", self._period)
        app.router.add_get("/api/reports/walk-test", self._walk_test)

    async def _incident(self, request: web.Request) -> web.Response:
        async def page() -> str:
            record = await incident_report(self._records(), self._board.config, request.query.get("id", ""))
            return incident_page(record, self._board.config.site(record.site))

        return await self._answer(page)

    async def _period(self, request: web.Request) -> web.Response:
        days = msgspec.convert(dict(request.query), _Days)

        async def page() -> str:
            config = self._board.config
            return period_page(await period_reports(self._records(), config, days.first, days.last, days.site))

        return await self._answer(page)

    async def _walk_test(self, request: web.Request) -> web.Response:
        site = self._board.sites.get(request.query.get("site", ""))
        if not site or not (test := site.walk_tests.tests.get(request.query.get("id", ""))):
            raise web.HTTPNotFound(text="There is no such walk test.")
        return _html(walk_test_page(test, site.settings.time_zone))

    async def _answer(self, page: Callable[[], Coroutine[Any, Any, str]]) -> web.Response:
        async with self._turn:
            return _html(await asyncio.to_thread(asyncio.run, page()))


def _html(page: str) -> web.Response:
    return web.Response(text=page, content_type="text/html", headers={"Content-Security-Policy": _POLICY})
