"""The page in Chromium, over a board that the test feeds."""

import asyncio
import io
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.async_api import expect

from emberwatch.console import server
from emberwatch.console.access import Access
from emberwatch.console.server import Console
from schemas.events import instant
from tests.emberwatch.console.browser import answer, hears, in_browser, press
from tests.emberwatch.console.samples import START, RecordingFeed, beliefs, fault, feed, incident, live_board

pytestmark = in_browser


async def test_an_alarm_is_pushed_and_sounds_until_silenced_and_a_new_one_sounds_again(page, room, monkeypatch):
    await page.get_by_text("Open incidents", exact=True).click()
    monkeypatch.setattr(server, "PUSH_EVERY_S", 3600)  # so that only the event itself can bring it
    await asyncio.sleep(1.1)
    feed(room.board, incident())
    await expect(page.locator("li.incident")).to_contain_text("Smoke in stock")
    await expect(page).to_have_title("1 ALARM · Emberwatch")
    await hears(page, 1)
    await press(page, "Silence")
    await hears(page, 0)
    feed(room.board, incident(change="reminded", at_s=300))
    await hears(page, 1)
    feed(room.board, incident(change="acknowledged", at_s=310, by="Ada"))
    await hears(page, 0)
    await page.get_by_role("link", name="History").click()
    feed(room.board, incident("shop"))
    await expect(page.get_by_role("alert")).to_contain_text("Alarm: shop")


async def test_an_incident_from_its_charts_to_a_withdrawn_verdict(page, room):
    times_s = np.arange(-600, 60, 10)
    room.board.take_beliefs([beliefs(["stock"], times_s, smoke=np.interp(times_s, [-100, 50], [0, 9]))])
    feed(room.board, incident())
    await page.locator("li.incident a").click()
    for caption in ("Smoke9.0 %/m", "GA-BPNN 90%", "PSO-LSSVM 90%", "Smouldering 90%"):
        await expect(page.locator("figcaption", has_text=caption)).to_be_visible()
    await page.locator("figure").first.hover(position={"x": 100, "y": 50})
    await expect(page.locator("figcaption").first).to_have_text("Smoke0.0 %/m")

    await press(page, "Acknowledge")
    await page.get_by_label("Your name").fill("Ada")
    await page.keyboard.press("Enter")
    await expect(page.locator(".toast")).to_contain_text("Waiting")
    command = await answer(room, applied=False, reason="No such incident")
    assert (command.by, command.site, command.incident) == ("Ada", "north", incident().incident)
    await expect(page.locator(".toast")).to_contain_text("Not applied: No such incident")

    await press(page, "Close…")
    await page.get_by_label("Nuisance").check()
    await press(page, "Close incident")
    await expect(page.get_by_label("Cause")).to_be_focused()
    await page.get_by_label("Cause").fill("toast")
    await press(page, "Close incident")
    command = await answer(room)
    assert (command.verdict, command.cause) == ("nuisance", "toast")
    feed(room.board, incident(change="closed", at_s=50, by="Ada", verdict="nuisance", cause="toast"))
    await expect(page.locator(".timeline")).to_contain_text("Closed by Ada")

    await press(page, "Withdraw verdict…")
    await page.get_by_role("button", name="Withdraw", exact=True).click()
    await answer(room, at_s=60, details={"incident": incident().incident})
    await expect(page.locator(".timeline")).to_contain_text("Verdict withdrawn by Ada")


async def test_a_room_is_maintained_inspected_and_reset(page, room):
    await page.evaluate("localStorage.operator = 'Ada'")
    await page.get_by_title("shop: Normal").click()
    await answer(room, room="shop", reason="It knows toast", details={"verdicts": {"nuisance": 5}})
    await press(page, "Maintenance…")
    await page.get_by_role("combobox").select_option("2")
    await press(page, "Start maintenance")
    assert (await answer(room, room="shop", until=instant(START + 7200))).until == instant(START + 7200)
    await expect(page.get_by_text("In maintenance until 10:00:00, set by Ada")).to_be_visible()
    await press(page, "End maintenance")
    assert (await answer(room, room="shop", until=instant(START))).until < instant(START)

    await expect(page.locator(".learned")).to_contain_text("It knows toast")
    await expect(page.locator(".learned")).to_contain_text("Nuisance5")
    await press(page, "Reset room…")
    await page.locator("dialog").get_by_role("button", name="Reset room").click()
    assert (await answer(room, room="shop")).room == "shop"
    await expect(page.locator(".learned")).not_to_contain_text("It knows toast")

    room.sent.reachable = False
    await press(page, "Maintenance…")
    await press(page, "Start maintenance")
    await expect(page.locator(".toast.refused")).to_contain_text("Not sent")


async def test_a_command_is_sent_while_its_opposite_waits_for_its_answer(page, room):
    await page.evaluate("localStorage.operator = 'Ada'")
    await page.route("**/api/answer*", lambda route: route.fulfill(json={}))
    await page.get_by_title("shop: Normal").click()
    await answer(room, room="shop")
    await press(page, "Maintenance…")
    await press(page, "Start maintenance")
    await answer(room, room="shop", until=instant(START + 3600))
    await press(page, "End maintenance")
    assert (await answer(room, room="shop", until=instant(START))).until < instant(START)


async def test_history_is_searched_and_saved(page, room):
    feed(room.board, incident("shop", "closed", verdict="nuisance", cause="burnt toast", by="Ada"), incident())
    feed(room.board, incident("cellar", "closed", -86_000, -86_400, verdict="nuisance", cause="toast", by="Ben"))
    await page.get_by_role("link", name="History").click()
    await expect(page.locator("tbody tr")).to_have_count(3)
    await page.get_by_label("Search").press_sequentially("TOAST")
    await expect(page.locator("tbody tr")).to_have_count(2)
    await page.get_by_label("From").fill("2027-01-01")
    await expect(page.locator("tbody tr")).to_have_count(1)
    async with page.expect_download() as saving:
        await page.get_by_text("Save as CSV").click()
    _, row = Path(await (await saving.value).path()).read_text().splitlines()
    assert "burnt toast" in row
    await page.get_by_role("link", name="History").click()
    await expect(page.get_by_label("Search")).to_have_value("")


async def test_names_stay_text_on_every_page(page, room):
    name = "<img src=x onerror=alert(1)> &amp; ?#/%\"'"
    room.board.take_beliefs([beliefs([name], [0, 10], site=name)])
    feed(room.board, incident(name, site=name, by=name, material=name), fault("silent-node", [name], site=name))
    await page.locator(".sites a", has_text=name).click()
    await page.locator(".tile", has_text=name).click()
    await expect(page.locator("h1")).to_contain_text(name)
    await page.locator("tbody a").click()
    await expect(page.locator(".timeline")).to_contain_text(f"Smoke in {name}")
    await expect(page.locator("main img")).to_have_count(0)


async def test_two_thousand_rooms_on_a_phone(page, room):
    await page.set_viewport_size({"width": 360, "height": 700})
    room.board.take_beliefs([beliefs([f"unit {number}" for number in range(1998)])])
    feed(room.board, incident("unit 1500"), fault("silent-node", ["unit 700"]))
    await expect(page.locator(".tile")).to_have_count(2000)
    await expect(page.locator(".tile").nth(0)).to_contain_text("unit 1500Alarm")
    await expect(page.locator(".tile").nth(1)).to_contain_text("unit 700Not watched")
    await expect(page.locator("li.incident .primary")).to_be_in_viewport(ratio=1)
    await page.locator("input[type=search]").fill("unit 1234")
    await expect(page.locator(".tile")).to_have_count(1)
    for target in (None, "li.incident a", "nav >> text=History"):
        if target:
            await page.locator(target).click()
            await page.locator(".timeline" if "incident" in target else ".filters").wait_for()
        assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_the_page_never_looks_calm_while_it_is_blind(page):
    board, clock = live_board()

    async def blind(title):
        await expect(page.locator(".problem")).to_contain_text(title)
        await expect(page.locator(".tile.is-unknown")).to_have_count(2)
        await expect(page.locator(".is-normal")).to_have_count(0)
        await expect(page).to_have_title("NOT WATCHING · Emberwatch")
        await hears(page, 1)

    async with Console(board, RecordingFeed(), Access()).listening(0) as address:
        await page.goto(address)
        await page.get_by_text("Every room is being watched").click()
        clock.now_s += 11
        board.liveness.broker_answered([])
        await blind("The workers have stopped")
        board.take_beliefs([beliefs(["shop"], [11])])
        await hears(page, 0)
    await blind("No connection to the console")
    async with Console(board, RecordingFeed(), Access()).listening(int(address.split(":")[2].strip("/"))):
        await expect(page.get_by_text("Every room is being watched")).to_be_visible()


async def test_a_page_whose_script_has_stopped_says_so(page, room):
    async def darkness():
        return 1 - np.mean(Image.open(io.BytesIO(await page.screenshot())).convert("L")) / 255

    await page.evaluate("document.getElementById('frozen').getAnimations()[0].playbackRate = 2")
    await asyncio.sleep(3.6)
    assert await darkness() < 0.2
    await (await page.context.new_cdp_session(page)).send("Emulation.setScriptExecutionDisabled", {"value": True})
    async with asyncio.timeout(30):
        while await darkness() < 0.6:
            await asyncio.sleep(1)
