"""The demo's story through the real stages, and the command as a visitor meets it."""

import asyncio
import json
import re

import numpy as np
import pytest
from playwright.async_api import expect

from emberwatch.demo.mall import INTERVAL_S, LASTS_S, Mall
from emberwatch.demo.routes import SPEED
from emberwatch.demo.story import BUILDING, GATEWAY_OF, LEAD_IN_S, SITE, STORY, with_the_mall
from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.events import Fault, IncidentEvent
from schemas.frames import Frame
from streams.kafka.clients import admin_client
from streams.pipeline import Pipeline
from tests.emberwatch.console.browser import in_browser, serving
from tests.emberwatch.console.samples import START
from tests.kafka.fixtures import spawn_worker
from tests.streams.app.rig import Rig
from tests.waiting import until

SPREAD = ["Furniture", "East mall", "Electronics", "Toys", "Sports"]


def play(story, opens_s=START, lasts_s=900, **options):
    mall = Mall(opens_s - LEAD_IN_S, **options)
    for after_s, what, room in story:
        mall.start(what, room, opens_s + after_s)
    readings = mall.advance(round((LEAD_IN_S + lasts_s) / INTERVAL_S))
    return Pipeline(with_the_mall(Config())).step(Frame(SITE, readings, [], mall.now_s))[0]


def first_alarms(events):
    alarms = [event for event in events if isinstance(event, IncidentEvent) and event.level == "alarm"]
    return {event.room: event for event in reversed(alarms)}


@pytest.mark.parametrize("hour", [0, 7, 15])
def test_both_fires_alarm_and_nothing_else_does_at_any_time_of_day(hour):
    events = play(STORY, opens_s := START + 3600 * hour)
    alarms = first_alarms(events)
    assert {room: (alarm.fire, alarm.material) for room, alarm in alarms.items()} == {
        "Stock room 2": ("smoldering", "cable (simulated)"),
        **dict.fromkeys(SPREAD, ("flaming", "wood (simulated)")),
    }
    assert sorted(SPREAD, key=lambda room: alarms[room].time) == SPREAD
    assert {alarms[room].origin_room for room in SPREAD} == {"Furniture"} != {alarms["Stock room 2"].origin_room}
    assert (alarms["Stock room 2"].time.timestamp() - opens_s) / SPEED < 10
    assert not [event for event in events if isinstance(event, Fault)]


@pytest.mark.parametrize(("what", "alarms"), [("flaming", 43), ("smoldering", 43), ("cooking", 0), ("steam", 0)])
def test_what_a_visitor_starts_has_the_right_result_in_every_room(what, alarms):
    assert (
        len(first_alarms(play([(0, what, room) for room in GATEWAY_OF], lasts_s=LASTS_S, fires_spread=False))) == alarms
    )


def test_a_dead_gateway_is_one_fault_and_comes_back():
    faults = [(event.kind, event.gateway, event.change) for event in play([(0, "dead-gateway", "Gym")])]
    assert faults == [("dead-gateway", "first-floor", "raised"), ("dead-gateway", "first-floor", "cleared")]


def test_a_fire_that_is_put_out_clears():
    mall = Mall(START)
    mall.start("flaming", "Atrium", START)
    hot = mall.advance(40).values[:, 0].max()
    mall.put_out("Atrium")
    mall.advance(40)
    assert hot > 50 and np.max(mall.advance(1).values[:, 0]) < 26


@in_browser
async def test_a_visitor_sees_an_alarm_and_a_month_of_grades_and_starts_a_fire(page):
    async with serving("demo", "--no-browser") as (address, printed):
        await page.goto(address)
        await expect(page.locator(".demo")).to_contain_text("simulated mall, 10 times faster")
        await page.get_by_label("Where").select_option("Gym")
        await page.get_by_role("button", name="Start").click()
        await expect(page.locator(".day:has(.block)")).to_have_count(34)
        await expect(page.locator("li.incident.is-alarm", has_text="Stock room 2")).to_contain_text("cable (simulated)")
        gym = page.locator("li.incident.is-alarm", has_text="Gym")
        await gym.get_by_role("button", name="Acknowledge").click()
        await expect(gym).to_contain_text("Acknowledged by Visitor")
        await until(lambda: any("ALARM acknowledged" in line and "Gym" in line for line in printed))
        assert (await page.request.post(f"{address}api/demo", data={"what": "steam", "room": "Moon"})).status == 400


@in_browser
async def test_through_kafka_it_keeps_off_the_service_and_leaves_nothing(page, broker, prefix, tmp_path):
    (settings := tmp_path / "service.toml").write_text(f"broker.prefix = '{prefix}'")
    async with serving("demo", "--no-browser", "--broker", broker, "--config", settings) as (address, printed):
        await page.goto(address)
        await expect(page.locator(".rooms h2")).to_contain_text(f"{len(GATEWAY_OF)} rooms")
        await expect(page.locator(".callout", has_text="Stock room 2")).to_be_visible()
        await expect(page.locator("li.incident", has_text="Stock room 2")).to_be_visible()
        await expect(page.locator(".day:has(.block)")).to_have_count(34)
        await until(lambda: any("raised" in line and "Stock room 2" in line for line in printed))
    own = re.search(r"emberwatch-demo-\w+", "".join(printed))[0]
    async with admin_client(Broker(servers=broker)) as admin, asyncio.timeout(30):
        while [topic for topic in await admin.list_topics() if topic.startswith((own, prefix))]:
            await asyncio.sleep(0.2)


def test_the_simulated_recording_replays_to_both_alarms_and_overwrites_nothing(emberwatch, tmp_path):
    emberwatch("simulate", path := tmp_path / "recording.csv")
    events = [json.loads(line) for line in emberwatch("replay", path, "--json").stdout.splitlines()]
    assert {event["room"] for event in events if event.get("level") == "alarm"} == {"Stock room 2", "Furniture"}
    path.write_text("mine")
    assert "exists" in emberwatch("simulate", path, status=2).stderr and path.read_text() == "mine"


async def test_a_drill_leaves_the_running_service_with_no_node_and_no_incident(broker, prefix, tmp_path):
    async with Rig(broker, prefix, partitions=1) as rig:
        worker = spawn_worker(broker, prefix, tmp_path / "worker.log")
        try:
            async with serving("demo", "--no-browser", "--broker", broker, "--prefix", prefix):
                await rig.event(room="Stock room 2", change="raised")
            await rig.settled(SITE)
        finally:
            worker.kill()
            worker.wait()
    retired = {node for notice in rig.found(command="retire") for node in notice["details"]["nodes"]}
    assert retired == BUILDING.nodes.keys() and not rig.found(type="fault", site=SITE)
    assert set({event["incident"]: event["change"] for event in rig.found(type="incident")}.values()) == {"closed"}
