"""The page as an operator or an engineer uses it, in a hurry."""

import datetime as dt

import pytest
import pytest_asyncio
from msgspec.structs import replace
from playwright.async_api import expect

from schemas.events import Measurement, instant
from schemas.risk import Concern, RiskGrade
from schemas.walk_tests import NodeResult, WalkTest
from tests.emberwatch.console.browser import answer, hears, in_browser, press
from tests.emberwatch.console.samples import START, beliefs, fault, feed, incident, notice, spread
from tests.waiting import until

pytestmark = in_browser
PHONE = {"width": 360, "height": 640}
SENSITIVITY = {
    "alarm_belief": 0.5,
    "first_day_alarm_belief": 0.9,
    "why": "Rooms like it have been quiet at this hour",
    "expected_false_alarms_per_100_node_years": 1.4,
    "budget_per_100_node_years": 2,
    "alarm_belief_by_hour": [0.5] * 8 + [0.7] * 12 + [0.5] * 4,
    "habits": {"co_ppm": 19},
}


@pytest_asyncio.fixture(autouse=True, loop_scope="module")
async def on_duty(page, room):
    await page.evaluate("localStorage.operator = 'Ada'")


def grade(day, number, **fields):
    usual = {"id": "", "site": "north", "time": instant(START), "score": number, "final": True, "revision": 1}
    return RiskGrade(**usual, date=dt.date(2027, 1, 1) - dt.timedelta(day), grade=number, reason="Dry air", **fields)


def walk_test(**fields):
    nodes = [NodeResult(f"{name}-node", name, "not tested", "By the door") for name in ("shop", "stock")]
    usual = {"id": "walk", "site": "north", "area": "room shop", "by": "Ada", "rooms": ["shop", "stock"]}
    return WalkTest(**usual, started=instant(START), until=instant(START + 3600), nodes=nodes, **fields)


@pytest.mark.parametrize("where", ["", "#history"])
async def test_a_second_click_misses_the_alarm_that_slides_under_it_and_focus_is_kept(page, room, where):
    await page.goto(room.address + where)
    feed(room.board, incident("shop", at_s=5, raised_s=5), incident())
    button = page.get_by_role("button", name="Acknowledge").first
    await button.click()
    assert (await answer(room)).incident == incident("shop", raised_s=5).incident
    await page.evaluate("""new MutationObserver((_, watch) => {
        const next = document.querySelector("button[aria-disabled]");
        if (next) watch.disconnect(), next.click(), document.body.dataset.pressed = "yes";
    }).observe(document.body, {subtree: true, childList: true, attributes: true})""")
    feed(room.board, incident("shop", "acknowledged", 9, 5))
    await expect(page.locator("body")).to_have_attribute("data-pressed", "yes")
    await expect(button).to_be_enabled()
    assert await page.evaluate("document.activeElement.matches('li .actions, .floating')")
    await button.focus()
    assert not room.sent.commands
    await page.keyboard.press("Enter")
    assert (await answer(room)).incident == incident().incident


async def test_a_double_click_presses_the_sound_button_once_and_silence_shows(page, room):
    feed(room.board, incident())
    await page.get_by_text("Open incidents", exact=True).click()
    await hears(page, 1)
    await page.get_by_role("button", name="Silence").dblclick()
    await expect(page.get_by_role("button", name="Silenced: resume")).to_be_visible()
    await expect(page).to_have_title("1 ALARM · Silenced · Emberwatch")
    await hears(page, 0)
    await page.keyboard.press("Enter")
    await hears(page, 1)


async def test_only_what_sounds_takes_the_top_row_and_the_strip(page, room):
    feed(room.board, incident("test", at_s=9, raised_s=9, test=True, floor=True))
    await page.get_by_text("Resets itself").hover()
    await page.get_by_text("Open incidents", exact=True).click()
    await expect(page).to_have_title("Emberwatch")
    feed(room.board, incident("works", at_s=5, raised_s=5, maintenance=True))
    await page.get_by_role("link", name="History").click()
    await expect(page.locator("tbody tr")).to_have_count(2)
    assert (await page.locator(".strip").count(), await page.evaluate("audible()")) == (0, 0)
    feed(room.board, incident())
    await expect(page.locator(".strip p")).to_have_text("Alarm: stock Smouldering fire")
    await page.get_by_role("link", name="Overview").click()
    await expect(page.locator("li.incident h3 > bdi")).to_have_text(["stock", "works", "test"])


async def test_an_alarm_that_worsens_calls_again_even_through_a_dialog(page, room):
    await page.set_viewport_size(PHONE)
    feed(room.board, incident(), incident(change="acknowledged", at_s=5, by="Ben"))
    await press(page, "Close…")
    await page.get_by_label("Nuisance").check()
    await page.get_by_label("Cause").fill("  ")
    await press(page, "Close incident")
    await expect(page.get_by_label("Cause")).to_be_focused()
    feed(room.board, incident(change="escalated", at_s=90, fire="flaming", doubt="One reading, then silence"))
    await expect(page.locator("dialog .strip")).to_be_in_viewport(ratio=1)
    await hears(page, 1)
    await page.locator("dialog .strip a").click()
    for text in ("Flaming fire", "Worse since it was acknowledged", "Doubted: One reading, then silence"):
        await expect(page.locator(".headline")).to_contain_text(text)
    assert not room.sent.commands and not await page.locator("dialog").is_visible()


async def test_figures_follow_the_room_and_say_when_they_are_old(page, room):
    feed(room.board, incident())
    room.board.take_beliefs([beliefs(["stock"], [20, 30], smoke=[30, 12])])
    smoke = page.locator(".values > div").first
    await expect(smoke).to_have_text("Smoke12.0 %/m 08:00:30peak 30.0 %/m 08:00:20")
    room.clock.now_s += 300
    await expect(smoke).to_contain_text("last 12.0 %/m")


async def test_a_fire_is_one_entry_whose_new_room_calls_and_which_closes_together(page, room):
    first, second, third = spread("stock", "shop", "hall", storey="L1", zone="east", directions="Gas bottles")
    feed(room.board, *(replace(each, acknowledged=True) for each in (first, second)), incident("far", level="warning"))
    await expect(page.locator(".fire header")).to_contain_text("First seen in stock Storey L1 · Zone east")
    await press(page, "Close together…")
    feed(room.board, third)
    await expect(page.locator("dialog .strip")).to_contain_text("Alarm: hall")
    await expect(page.locator(".fire .age strong")).to_have_text(["First seen", "+1 min 20 s", "+2 min 40 s"])
    await page.get_by_label("Real fire").check()
    await press(page, "Close 2 incidents")
    assert [(await answer(room)).incident for _ in range(2)] == [first.incident, second.incident]
    await expect(page.locator(".toast")).to_contain_text("Applied")
    assert not room.sent.commands

    details = {"contact": "supervisor", "incidents": [first.incident, third.incident], "delivered": False}
    feed(room.board, notice(None, kind="told", applied=None, by=None, details=details))
    await page.locator(".fire a.what").last.click()
    await expect(page.locator(".spread li a")).to_have_text(["stock", "shop", "hall"])
    await expect(page.locator(".told")).to_contain_text("supervisor was not reached")
    await expect(page.locator(".headline")).to_contain_text("Gas bottles")
    await press(page, "Maintenance…")
    await page.get_by_label("Where").select_option(label="All of zone east")
    await press(page, "Start maintenance")
    command = await answer(room, rooms=["shop", "hall"], until=instant(START + 60))
    assert (command.room, command.zone, command.storey) == (None, "east", None)
    await expect(page.locator(".headline")).to_contain_text("In maintenance")


async def test_any_verdict_can_be_corrected(page, room):
    feed(room.board, incident(learned=True), incident(change="closed", at_s=9, by="Ben", verdict="test", learned=True))
    await page.goto(f"{room.address}#incident?id={incident().incident}")
    await expect(page.locator(".headline")).to_contain_text("Decided by this room's past")
    await press(page, "Correct verdict…")
    await page.get_by_label("Real fire").check()
    await press(page, "Save verdict")
    command = await answer(room)
    assert (type(command).__name__, command.verdict) == ("Correct", "fire")
    feed(room.board, incident(change="closed", at_s=20, by="Ada", verdict="fire"))
    await expect(page.locator(".timeline li").first).to_contain_text("Verdict corrected by Ada")


async def test_silent_nodes_are_named_dated_and_retired_with_a_warning(page, room):
    units = [f"unit {number}" for number in range(5)]
    room.board.take_beliefs([beliefs([*units, "shop"], nodes=[*(f"{unit}-node" for unit in units), "second"])])
    heard = {"last_heard": instant(START - 7200), "reason": "Nothing has come from 2 nodes for 2 min"}
    gateway = fault("dead-gateway", ["shop", "stock"], gateway="g1", **heard)
    feed(room.board, gateway, *(fault("silent-node", [unit]) for unit in units))
    await expect(page.locator(".faults li p").first).to_have_text(
        "Nothing has come from 2 nodes. Last heard 06:00:00, 2 h 0 min ago"
    )
    await page.get_by_text("2 nodes in 2 rooms").click()
    await expect(page.locator(".names bdi")).to_have_text(["shop-node", "stock-node"])
    await press(page, "Retire nodes…")
    await expect(page.locator(".caution")).to_contain_text("This leaves stock with no working node")
    await page.get_by_label("Why").press("Enter")
    assert (await answer(room)).fault == gateway.fault
    await press(page, "Retire all…")
    await expect(page.locator("dialog h2")).to_have_text("Retire 5 nodes")
    await page.get_by_label("Why").press("Enter")
    await until(lambda: len({command.fault for command in room.sent.commands}) == 5)


async def test_a_fault_of_the_service_is_on_every_page_and_is_no_site(page, room):
    feed(room.board, fault("unreachable", site="*", reason="Contact guard cannot be reached"))
    await page.get_by_role("link", name="History").click()
    await expect(page.locator(".service")).to_contain_text("Contact guard cannot be reached")
    await hears(page, 1)
    assert list(room.board.sites) == ["north"]
    feed(room.board, fault("unreachable", change="cleared", site="*"))
    await expect(page.locator(".service")).to_have_count(0)


async def test_an_outage_s_complaint_ends_with_it_and_times_are_local(page, room):
    feed(room.board, incident(), notice("maintenance", reason="Until 2027-01-01 09:30 UTC; welding", applied=False))
    await expect(page.locator(".notices")).to_contain_text("Until 09:30:00; welding")
    feed(room.board, notice("maintenance", 1, reason="Quiet until 2027-01-01 11:00 CET", until=instant(START + 7200)))
    await expect(page.locator(".notices")).to_contain_text("Quiet until 10:00:00")
    room.sent.reachable = False
    room.clock.now_s += 7
    await expect(page.locator(".problem")).to_be_visible()
    await press(page, "Acknowledge")
    await expect(page.locator(".toast.refused")).to_contain_text("Not sent")
    room.board.liveness.broker_answered([])
    await expect(page.locator(".toast")).to_contain_text("The connection is back")


async def test_a_room_tells_its_sensitivity_and_leads_to_its_whole_history(page, room):
    feed(room.board, *(incident("shop", "closed", -at_s, -at_s) for at_s in range(25)), incident("shop 2", "closed"))
    await page.goto(f"{room.address}#room?site=north&room=shop")
    await answer(room, room="shop", details={"sensitivity": SENSITIVITY})
    for text in ("50% (90% when new)", "1.4 (budget 2)", "quiet at this hour", "19.0 ppm of CO"):
        await expect(page.locator(".learned")).to_contain_text(text)
    await expect(page.locator(".past header")).to_contain_text("The newest 20 of 25")
    await page.get_by_text("All in History").click()
    await expect(page.locator(".history h2")).to_have_text("25 incidents")
    await page.locator("select[name=room]").select_option("shop 2")
    await expect(page.locator(".history h2")).to_have_text("1 incident")


async def test_the_grade_has_two_parts_and_its_days_need_no_mouse(page, room):
    concerns = [Concern("open_faults", 40, 4, "Mend the 40 open faults")]
    feed(room.board, grade(0, 4, model_grade=1, rules_grade=4, concerns=concerns), grade(1, 2), grade(30, 5))
    await expect(page.locator(".risk dd")).to_have_text(["1 Very low", "4 High"])
    await expect(page.locator(".risk .first")).to_have_text("Do first: Mend the 40 open faults")
    days = page.get_by_role("slider")
    await days.press("ArrowLeft")
    await expect(page.locator(".grade")).to_contain_text("LowThu 31 Dec")
    box = await days.bounding_box()
    await days.dispatch_event("pointerdown", {"clientX": box["x"] + 2, "pointerType": "touch"})
    await days.dispatch_event("pointerleave", {"pointerType": "touch"})
    await expect(page.locator(".grade")).to_contain_text("Very high")


async def test_a_walk_test_on_a_phone(page, room):
    await page.set_viewport_size(PHONE)
    await page.get_by_role("link", name="Walk test").click()
    await page.locator("select[name=room]").select_option("shop")
    await press(page, "Start the test")
    assert (await answer(room, walk_test=walk_test())).until == instant(START + 3600)
    await expect(page.locator(".left li")).to_have_count(2)
    passed = NodeResult("shop-node", "shop", "passed", time=instant(START + 60))
    feed(room.board, notice(None, 60, kind="walk-test-node", node_result=passed, details={"walk_test": "walk"}))
    await expect(page.locator(".tally")).to_have_text("1 of 2 nodes passed")
    await expect(page.locator(".left li")).to_contain_text("stock")
    await press(page, "End the test…")
    await expect(page.locator("dialog")).to_contain_text("1 node will be recorded as not tested")
    await page.get_by_label("Why").press("Enter")
    ended = replace(walk_test(ended=instant(START + 90), ended_by="Ada"), nodes=[passed, walk_test().nodes[1]])
    assert (await answer(room, walk_test=ended)).walk_test == "walk"
    await expect(page.locator(".left h2")).to_have_text("Not tested: 1")
    await expect(page.locator(".progress")).to_contain_text("Ended 08:01:30 by Ada")


# Everything that is cut off at the right, other than inside something that scrolls or ends in an ellipsis.
CUT_OFF = """() => [...document.querySelectorAll("#app *:not(svg *, option, .tile *, .operator *)")]
  .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 0.5)
  .map((each) => each.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("font", ["14px serif", "bold 17px monospace"])
async def test_every_page_fits_a_phone_in_any_font(page, room, font):
    await page.set_viewport_size(PHONE)
    await page.evaluate("font => document.documentElement.style.font = font", font)
    long = "Untergeschoss-Warenannahme-Nordwest-17"
    peaks = {"temperature_c": Measurement(120, instant(START - 86_400), "n")}
    room.board.take_beliefs([beliefs([long], [-10, 0]), beliefs(["shop"], site=long)])
    events = spread(long, "shop", storey=long, zone="east", directions=long, peaks=peaks, material=long, floor=True)
    feed(room.board, *events, incident("stock", "closed", -90_000, -90_000, verdict="nuisance", cause=long, by=long))
    feed(room.board, fault("dead-gateway", ["stock", "shop"], gateway=long), fault("unreachable", site="*"))
    feed(room.board, grade(0, 4, model_grade=1, rules_grade=4), notice("walk-test-start", walk_test=walk_test()))
    for address, ready in {
        "?site=north": ".risk",
        f"incident?id={events[0].incident}": "figure",
        f"room?site=north&room={long}": "figure",
        "history": "td.outcome",
        "walk-test?site=north": ".start",
        "walk-test?site=north&id=walk": ".tally",
    }.items():
        await page.goto(f"{room.address}#{address}")
        await page.locator(ready).first.wait_for()
        assert (await page.evaluate(CUT_OFF), address) == ([], address)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360
