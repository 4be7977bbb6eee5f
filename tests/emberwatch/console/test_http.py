import csv
import io
import socket
from contextlib import asynccontextmanager

import aiohttp
import pytest

from emberwatch.console.access import Access
from emberwatch.console.server import Console
from tests.emberwatch.console.samples import RecordingFeed, feed, incident, live_board, notice

TOKEN = "a token of enough length"
ACKNOWLEDGE = {"command": "acknowledge", "site": "north", "incident": "abc", "by": "Ada"}


@asynccontextmanager
async def client(token=""):
    (board, clock), commands = live_board(), RecordingFeed()
    console = Console(board, commands, Access(token=token))
    async with console.listening(0) as address, aiohttp.ClientSession(address) as session:
        yield session, board, clock, commands


async def test_a_command_gets_an_id_by_which_its_notice_is_found():
    async with client() as (http, board, _, sent):
        name = (await (await http.post("/api/commands", json=ACKNOWLEDGE)).json())["id"]
        assert [(command.id, command.incident) for command in sent.commands] == [(name, "abc")]
        assert await (await http.get("/api/answer", params={"id": name})).json() == {"notice": None}
        feed(board, notice("acknowledge", command_id=name, applied=False))
        assert (await (await http.get("/api/answer", params={"id": name})).json())["notice"]["applied"] is False


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"command": "acknowledge", "incident": "abc"}', 400),
        (b'{"command": "acknowledge", "incident": "\xff", "by": "Ada"}', 400),
        (b'{"command": "open the doors", "by": "Ada"}', 400),
        (b'{"why": ' + b"[" * 50_000, 400),
        (b" " * 100_000, 413),
    ],
    ids=range(6),
)
async def test_a_bad_command_is_refused(body, status):
    async with client() as (http, _, _, sent):
        response = await http.post("/api/commands", data=body, headers={"Content-Type": "application/json"})
        assert (response.status, sent.commands) == (status, [])


async def test_unknown_names_and_bad_searches_get_a_sentence():
    async with client() as (http, board, _, _):
        paths = ["site?site=x", "room?site=north&room=x", "incident?id=x", "history?since=yesterday", "history?x=1"]
        assert [(await http.get(f"/api/{path}")).status for path in paths] == [404, 404, 404, 400, 400]
        assert list(board.sites) == ["north"]


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://shop.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "shop.example"}],
    ids=str,
)
async def test_another_sites_page_can_neither_read_nor_send(headers):
    async with client() as (http, _, _, sent):
        assert (await http.get("/api/overview", headers=headers)).status == 403
        assert (await http.post("/api/commands", json=ACKNOWLEDGE, headers=headers)).status == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await http.ws_connect("/api/live", headers=headers)
        assert not sent.commands


async def test_a_plain_form_cannot_send_a_command_and_the_page_cannot_be_framed():
    async with client() as (http, _, _, _):
        assert (await http.post("/api/commands", data=str(ACKNOWLEDGE).replace("'", '"'))).status == 415
        assert "frame-ancestors 'none'" in (await http.get("/")).headers["Content-Security-Policy"]


async def test_with_a_token_every_route_with_data_needs_it():
    async with client(TOKEN) as (http, board, _, sent):
        routes = Console(board, sent, Access()).app.router.routes()
        guarded = [route for route in routes if route.resource.canonical not in ("/", "/static", "/health", "/session")]
        assert len(guarded) > 8
        for route in guarded:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "emberwatch-session=é"}):
                response = await http.request(route.method, route.resource.canonical, json={}, headers=headers)
                assert response.status == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "control-room.example"}
        assert (await http.get("/api/overview", headers=headers)).status == 200


async def test_health_fails_with_the_broker():
    async with client(TOKEN) as (http, _, clock, _):
        assert (await http.get("/health")).status == 200
        clock.now_s += 10
        assert (await http.get("/health")).status == 503


async def test_names_stay_text_in_the_csv_file():
    names = ["=1+1", " +1", "-1", "@sum", "a;=1", 'Café, "west"\nwing']
    async with client() as (http, board, _, _):
        feed(board, *(incident(name, at_s=-place, raised_s=-place) for place, name in enumerate(names)))
        text = (await (await http.get("/api/history.csv")).read()).decode("utf-8-sig")
    rooms = [row["room"] for row in csv.DictReader(io.StringIO(text, newline=""))]
    assert rooms == ["'=1+1", "' +1", "'-1", "'@sum", "a;'=1", 'Café, "west"\nwing']


def test_another_address_is_refused_without_a_good_token(emberwatch, monkeypatch):
    with socket.socket() as no_broker:
        no_broker.bind(("127.0.0.1", 0))
        command = ("console", "--host", "0.0.0.0", "--broker", f"127.0.0.1:{no_broker.getsockname()[1]}")
        for token, complaint in [("", "set EMBERWATCH_CONSOLE_TOKEN"), ("short", "at least 16")]:
            monkeypatch.setenv("EMBERWATCH_CONSOLE_TOKEN", token)
            assert complaint in emberwatch(*command, status=2).stderr


def test_a_port_in_use_gets_a_sentence(emberwatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "see --port" in emberwatch("demo", "--no-browser", "--port", taken.getsockname()[1], status=2).stderr
