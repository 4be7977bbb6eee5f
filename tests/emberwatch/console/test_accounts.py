"""Accounts, from `emberwatch user` to the name on a command."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from argon2 import PasswordHasher
from playwright.async_api import expect
from typer.testing import CliRunner

from emberwatch.commands import app, user  # noqa: F401
from emberwatch.console import accounts
from emberwatch.console.access import SESSION_S, Access
from emberwatch.console.accounts import Accounts
from emberwatch.console.guesses import FREE_TRIES, LONGEST_WAIT_S
from emberwatch.console.server import Console
from schemas.errors import InputError
from tests.emberwatch.console.browser import answer, hears, in_browser
from tests.emberwatch.console.samples import Clock, RecordingFeed, feed, incident, live_board

pytestmark = in_browser
PASSWORD, TOKEN = "correct hörse", "a token of enough length"
ACKNOWLEDGE = {"command": "acknowledge", "incident": "abc"}


@pytest.fixture
def manage(tmp_path, monkeypatch):
    """Runs `emberwatch user`, with a cheap hash. There is a viewer, an operator, an engineer and a display."""
    monkeypatch.setattr(accounts, "HASHER", PasswordHasher(1, 8, 1))

    def run(*arguments, password=PASSWORD):
        arguments = ["user", *arguments, "--accounts", str(run.path)]
        return CliRunner().invoke(app, arguments, input=f"{password}\r\n", catch_exceptions=False).stdout

    run.path = tmp_path / "accounts.json"
    for arguments in ("Vi", "--role=viewer"), ("Zoë O~Neil",), ("Eng", "--role=engineer"), ("Wall", "--display"):
        run("add", *arguments)
    return run


@asynccontextmanager
async def console(manage, port=0, **options):
    board, sent, clock = live_board(ring_rows=100)[0], RecordingFeed(), Clock()
    access = Access(accounts=Accounts(manage.path), now_s=clock, **options)
    async with Console(board, sent, access).listening(port) as address:
        yield SimpleNamespace(board=board, sent=sent, clock=clock, address=address)


def browser(served, **headers):
    return aiohttp.ClientSession(served.address, cookie_jar=aiohttp.CookieJar(unsafe=True), headers=headers)


async def sign_in(http, name, password=PASSWORD):
    return (await http.post("/session", json={"name": name, "password": password})).status


async def who(http):
    response = await http.get("/api/overview")
    return (await response.json())["user"]["name"] if response.ok else response.status


async def test_the_command_keeps_only_hashes_and_explains_mistakes(manage, emberwatch):
    assert PASSWORD not in manage.path.read_text() and manage.path.stat().st_mode & 0o777 == 0o600
    for arguments, password, complaint in [
        (("add", " vi "), PASSWORD, "already has"),
        (("add", "Ada"), "short", "8 to"),
        (("add", "A\x1bda"), PASSWORD, "printable"),
        (("role", "Wall", "operator"), "", "only be a viewer"),
        (("remove", "Engg"), "", "did you mean 'Eng'"),
    ]:
        with pytest.raises(InputError, match=complaint):
            manage(*arguments, password=password)
    listed = emberwatch("user", "list", "--accounts", manage.path, "--json").stdout.splitlines()
    assert [json.loads(line)["role"] for line in listed] == ["engineer", "viewer", "viewer", "operator"]


@pytest.mark.parametrize(("name", "allowed"), [("Vi", 1), ("Wall", 1), (" ZOË o~neil ", 3), ("Eng", 6)])
async def test_the_server_enforces_roles_and_signs_each_command(manage, name, allowed):
    until = {"room": "shop", "until": "2027-01-01T09:00:00Z"}
    commands = [{"command": "inspect", "room": "shop"}, ACKNOWLEDGE, {"command": "maintenance", **until}]
    commands += [{"command": "retire", "node": "n"}, {"command": "reset", "room": "shop"}]
    commands += [{"command": "walk-test-start", **until}]
    async with console(manage) as served, browser(served) as http:
        assert (await who(http), await sign_in(http, name)) == (401, 204)
        statuses = [(await http.post("/api/commands", json=each | {"by": "Boss"})).status for each in commands]
        assert statuses == [202] * allowed + [403] * (len(commands) - allowed)
        assert {(each.by, each.verified) for each in served.sent.commands} == {(await who(http), True)}


async def test_the_token_works_beside_accounts_but_verifies_no_name(manage):
    async with console(manage, token=f"{TOKEN}\n") as served, browser(served, Authorization=f"Bearer {TOKEN}") as http:
        await http.post("/api/commands", json=ACKNOWLEDGE | {"by": "Eng", "verified": True})
        assert [(each.by, each.verified) for each in served.sent.commands] == [("Eng", False)]


@pytest.mark.parametrize("ending", ["time", "remove", "password", "file", "remove and add"])
async def test_a_session_ends_and_so_does_its_live_connection(manage, ending):
    async with console(manage) as served, browser(served) as http:
        await sign_in(http, "Eng")
        async with http.ws_connect("/api/live") as socket:
            await socket.receive_json()
            served.clock.now_s += SESSION_S if ending == "time" else SESSION_S - 1
            if ending == "file":
                manage.path.unlink()
            elif ending != "time":
                for command in ending.split(" and "):
                    manage(command, "Eng")
            feed(served.board, incident())
            assert (await socket.receive()).type == aiohttp.WSMsgType.CLOSE
        assert await who(http) == 401


async def test_a_session_outlives_a_restart_and_a_damaged_file_but_cannot_be_altered(manage):
    async with console(manage) as served, browser(served) as http:
        await sign_in(http, "Vi")
        cookies = {cookie.key: cookie.value for cookie in http.cookie_jar}
    own, known = cookies.pop("emberwatch-person"), cookies.popitem()[1]
    async with console(manage) as served:
        manage.path.write_text("{")
        for cookie, expected in [(own, "Vi"), (own.replace("~Vi~", "~Eng~"), 401), ("9" + own, 401), (known, 401)]:
            async with browser(served, Cookie=f"emberwatch-person={cookie}") as http:
                assert await who(http) == expected
        async with browser(served, Cookie=f"emberwatch-person={own}") as http:
            assert "not in effect" in (await (await http.get("/api/overview")).json())["accounts_error"]
            await http.delete("/session")
            assert await who(http) == 401


async def test_a_display_stays_signed_in_under_whoever_uses_it(manage):
    async with console(manage) as served, browser(served) as http:
        await sign_in(http, "Wall")
        await sign_in(http, "Eng")
        assert await who(http) == "Eng"
        for _ in range(3):
            served.clock.now_s += 300 * 86_400
            await http.get("/session")
            assert await who(http) == "Wall"


async def test_a_browser_that_many_have_used_still_signs_in(manage):
    async with console(manage) as served, browser(served) as http:
        for name in (f"Guard number {number}" for number in range(70)):
            manage("add", name)
            assert (await sign_in(http, name), await who(http)) == (204, name)


async def test_guesses_are_slowed_but_keep_no_guard_out(manage):
    async with (
        console(manage, behind_proxy=True) as served,
        browser(served, **{"X-Forwarded-For": "192.0.2.9, 192.0.2.1"}) as guesser,
        browser(served, **{"X-Forwarded-For": "192.0.2.1"}) as known_phone,
        browser(served, **{"X-Forwarded-For": "192.0.2.9"}) as new_phone,
    ):
        await sign_in(known_phone, "Eng")
        statuses = await asyncio.gather(*(sign_in(guesser, "eng", f"guess {number}") for number in range(20)))
        assert sorted(statuses) == [401] * FREE_TRIES + [429] * (20 - FREE_TRIES)
        assert [await sign_in(each, "Eng") for each in (known_phone, new_phone, guesser)] == [204, 204, 429]
        served.clock.now_s += LONGEST_WAIT_S
        assert await sign_in(guesser, "Eng") == 204


async def test_from_a_message_s_link_two_taps_acknowledge_and_removal_clears_the_page(page, manage):
    await page.set_viewport_size({"width": 360, "height": 640})
    async with console(manage) as served:
        feed(served.board, incident())
        await page.goto(f"{served.address}#incident?id={incident().incident}")
        await page.get_by_label("Name").fill("zoë o~neil")
        await page.get_by_label("Password").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.locator("output")).to_contain_text("wrong")
        await page.get_by_label("Password").fill(PASSWORD)
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.locator(".headline .primary")).to_be_in_viewport(ratio=1)
        await hears(page, 1)
        await page.locator(".headline .primary").click(position={"x": 5, "y": 5})
        command = await answer(served)
        assert (command.incident, command.by, command.verified) == (incident().incident, "Zoë O~Neil", True)

        await page.get_by_role("link", name="History").click()
        await expect(page.locator(".strip")).to_be_visible()
        manage("role", "Zoë O~Neil", "viewer")
        await expect(page.locator(".strip")).to_contain_text("Sign in to acknowledge")
        manage("remove", "Zoë O~Neil")
        await expect(page.locator(".problem")).to_contain_text("Signed out")
        await expect(page.locator("body")).not_to_contain_text("stock")
        await expect(page).to_have_title("NOT WATCHING · Emberwatch")
        await hears(page, 1)


async def test_a_replaced_token_clears_the_page_and_a_pasted_one_may_have_spaces(page):
    board = live_board()[0]
    feed(board, incident())
    async with Console(board, RecordingFeed(), Access(token=TOKEN)).listening(0) as address:
        await page.goto(address)
        await page.get_by_label("token").fill(f" {TOKEN} ")
        await page.keyboard.press("Enter")
        await expect(page.locator("li.incident")).to_be_visible()
        assert await page.evaluate("document.cookie") == ""
    async with Console(board, RecordingFeed(), Access(token=TOKEN[::-1])).listening(int(address[:-1].split(":")[2])):
        await expect(page.get_by_label("token")).to_be_visible()
        await expect(page.locator("body")).not_to_contain_text("stock")
