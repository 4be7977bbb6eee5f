"""The floor plan in Chromium, over a board that the test feeds."""

import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from emberwatch.console.access import Access
from emberwatch.console.server import Console
from schemas.config.settings import Config
from tests.emberwatch.console.browser import in_browser
from tests.emberwatch.console.samples import RecordingFeed, beliefs, fault, feed, incident, live_board
from tests.schemas.building.sites import SVG, box, geojson, load

pytestmark = in_browser

SHEET = """node,room,storey,zone,x,y,directions
bank-node,bank,G,west,,,
shop-node,shop,G,east,,,By stair 2
kiosk-node,kiosk,G,east,,,
cafe-node,cafe,U,east,700,100,
shed-node,shed,,,,,
"""
PLANS = 'storeys.G = {plan = "g.svg", outlines = "g.json", width_m = 100}\nstoreys.U.plan = "g.svg"'
AREAS = ("G", "east"), ("G", "west"), ("U", "east")
OUTLINES = geojson({"bank": box(0, 0, 500, 500), "shop": box(500, 0, 1000, 500)})


@asynccontextmanager
async def opened(page, folder, settings=PLANS, picture=SVG):
    site, _, _ = load(folder, settings, devices_csv=SHEET, g_svg=picture, g_json=OUTLINES)
    board, _ = live_board(list(site.rooms), Config(sites={"north": site}))
    async with Console(board, RecordingFeed(), Access()).listening(0) as address:
        await page.goto(address)
        yield SimpleNamespace(board=board, address=address)


def storey(page, name):
    return page.get_by_role("group", name="Storey").get_by_role("button", name=re.compile(f"^{name}"))


async def width_of(page, room):
    return (await page.locator(".room", has_text=room).bounding_box())["width"]


async def test_an_alarm_brings_up_its_storey_and_the_plan_shows_how_the_fire_spread(page, tmp_path):
    async with opened(page, tmp_path) as console:
        await storey(page, "U").click()
        await expect(page.locator(".room")).to_have_count(1)
        feed(console.board, first := incident("shop", storey="G", zone="east", directions="By stair 2"))
        await expect(storey(page, "G")).to_have_attribute("aria-pressed", "true")
        await expect(page.locator(".go")).to_contain_text(re.compile("shop.*Storey G · Zone east.*By stair 2"))
        await expect(page.locator(".room.is-alarm")).to_have_text("shop: Alarm")

        origin = {"origin_room": "shop", "origin_incident": first.incident}
        feed(console.board, incident("bank", at_s=40, raised_s=40, storey="G", **origin))
        await expect(page.locator(".callout.origin")).to_contain_text("shopFirst seen")
        await expect(page.locator(".callout", has_text="bank")).to_contain_text("+40 s")
        await expect(page.locator(".arrow")).to_have_count(1)

        feed(console.board, incident("cafe", at_s=95, raised_s=95, storey="U", **origin))
        await expect(page.locator(".callout")).to_have_text(["cafe+1 min 35 s from G"])
        await expect(storey(page, "G")).to_have_accessible_name("G, 2 alarm")
        await page.get_by_text("spread to 2 rooms, also on U").click()
        await page.locator(".callout.origin").click()
        await expect(page).to_have_url(re.compile(first.incident))


async def test_no_room_is_out_of_sight_for_lack_of_an_outline_or_a_storey(page, tmp_path):
    async with opened(page, tmp_path) as console:
        await expect(page.locator(".tile")).to_contain_text(["kiosk"])
        feed(console.board, incident("shed"))
        await expect(page.locator(".tile.is-alarm")).to_contain_text("shed")
        await page.get_by_label("Find a room").fill("caf")
        await expect(page.locator(".room.found")).to_have_text("cafe: Normal")


async def test_only_rooms_that_report_show_a_value_and_a_blind_page_calls_none_normal(page, tmp_path):
    async with opened(page, tmp_path) as console:
        console.board.take_beliefs([beliefs(["shop"], [1], smoke=4.5)])
        await page.get_by_role("button", name="Smoke").click()
        await expect(page.locator(".sign .value")).to_have_text(["0.1 %/m", "4.5 %/m"])
        feed(console.board, fault("silent-node", ["bank"]))
        await expect(page.locator(".sign .value")).to_have_text(["4.5 %/m"])
        await expect(page.get_by_role("link", name="bank: Not watched").last).to_be_visible()
    await expect(page.locator(".room.is-normal, .sign .value")).to_have_count(0)
    await expect(page.locator(".room.is-unknown")).to_have_count(1)


async def test_it_pans_and_zooms_by_keys_mouse_and_fingers(page, tmp_path):
    async with opened(page, tmp_path) as console:
        await expect(page.locator(".sign", has_text="shop")).to_be_visible()
        stage, whole = page.locator(".stage"), await width_of(page, "shop")

        async def settled_width():
            await expect(page.locator(".stage > svg")).to_have_css("transform", "none")
            return await width_of(page, "shop")

        await stage.press("+")
        assert await settled_width() == pytest.approx(1.5 * whole, rel=0.02)
        left = (await page.locator(".room").first.bounding_box())["x"]
        area = await stage.bounding_box()
        x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
        await page.mouse.move(x + 20, y)
        await page.mouse.down()
        await page.mouse.move(x + 120, y, steps=3)
        await page.mouse.up()
        await stage.press("ArrowRight")
        await settled_width()
        assert (await page.locator(".room").first.bounding_box())["x"] == pytest.approx(left + 20, abs=1)
        assert page.url == console.address  # the drag opened no room

        await stage.press("0")
        touch = await page.context.new_cdp_session(page)
        for kind, apart in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", None)):
            points = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
            await touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert await settled_width() == pytest.approx(2 * whole, rel=0.02)
        await page.get_by_role("button", name="Whole storey").click()
        await page.mouse.click(x + 60, y + 40)
        await expect(page).to_have_url(re.compile("room=shop"))


async def test_a_plans_script_runs_neither_in_the_page_nor_at_its_own_address(page, tmp_path):
    script = "<script>localStorage.ran = 1</script>"
    async with opened(page, tmp_path, picture=SVG.replace("<rect", f"{script}<rect")) as console:
        address = console.address + await page.locator(".stage image").get_attribute("href")
        response = await page.request.get(address)
        assert script in await response.text() and "sandbox" in response.headers["content-security-policy"]
        async with page.expect_download():
            await page.evaluate("(address) => (location.href = address)", address)
        assert await page.evaluate("localStorage.ran") is None


async def test_a_plan_that_cannot_be_read_says_so_and_leaves_the_outlines(page, tmp_path):
    async with opened(page, tmp_path, picture="%PDF"):
        await expect(page.locator(".flawed")).to_be_visible()
        await expect(page.locator(".room")).to_have_count(2)
        await storey(page, "U").click()
        await expect(page.locator(".tile")).to_contain_text(["cafe"])


async def test_with_no_plan_tiles_stand_under_their_storey_and_zone(page, tmp_path):
    async with opened(page, tmp_path, "") as console:
        await expect(page.locator(".area-name h3")).to_have_text(
            [f"Storey {at} · Zone {zone}" for at, zone in AREAS] + ["Other rooms"]
        )
        feed(console.board, incident("cafe"))
        await expect(page.locator(".areas section").first.locator(".tile.is-alarm")).to_contain_text("cafe")
