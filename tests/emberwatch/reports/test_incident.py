import asyncio
import json
import time

import msgspec
import pytest
from aiohttp.test_utils import TestClient, TestServer

from emberwatch.console.access import Access
from emberwatch.console.board import Board
from emberwatch.console.server import Console
from emberwatch.demo.records import MemoryRecords
from emberwatch.reports.incident.page import incident_page
from emberwatch.reports.records import KafkaRecords, incident_report
from schemas.config.broker import Broker
from schemas.config.loading import load_config
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, Notice, instant
from schemas.packing import serialize
from streams import archive
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import admin_client, safe_producer
from streams.kafka.history import past_records
from streams.kafka.topics import BELIEFS, INCIDENT_READINGS, ensure_topics
from streams.pipeline import Pipeline
from tests.emberwatch.console.samples import RecordingFeed, incident
from tests.streams.stages.story import FIRE, START, Story, calm_before, iso, series

SETTINGS = """
[sites.default]
time_zone = "Europe/Berlin"
storeys.L1.plan = "plan.svg"
rooms.stock = { storey = "L1", neighbours = ["<shop>"] }
rooms."<shop>".storey = "L1"
nodes.a = { room = "stock", x = 20, y = 20 }
nodes.b = { room = "<shop>", x = 70, y = 30 }
"""


class RecordedStory(Story):
    def __init__(self, config):
        super().__init__()
        self.config, self.pipeline, self.records, self.frames = config, Pipeline(config), MemoryRecords(), []

    def _step(self, frame):
        known = len(self.events)
        super()._step(frame)
        self.records.take(self.events[known:], self.beliefs)
        self.frames.append(self.beliefs)


@pytest.fixture(scope="module")
def fire(tmp_path_factory):
    """It spreads next door after a minute. Far away a node is dead, and later there is another fire."""
    folder = tmp_path_factory.mktemp("site")
    plan = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 50"><script>alert(1)</script></svg>'
    (folder / "plan.svg").write_text(plan)
    (folder / "site.toml").write_text(SETTINGS)
    story = RecordedStory(load_config(folder / "site.toml"))
    story.hear(calm_before("a"), calm_before("b"), calm_before("far"), series(-600, 20, "dead"))
    story.command("maintenance", room="far", until=iso(3600))
    story.hear(series(0, 12, "a", base=FIRE), series(0, 6, "b"), series(60, 6, "b", base=FIRE), series(0, 12, "far"))
    origin = story.alarms[0].incident
    told = {"contact": "guard", "incident": origin, "delivered": True}
    notice = Notice(id="t", kind="told", site="default", time=instant(START + 2), reason="Guard", details=told)
    story.records.take([notice], story.beliefs)
    story.command("acknowledge", incident=origin, by="Ana", verified=True)
    story.command("close", incident=origin, verdict="fire", whole_fire=True)
    return story.hear(series(130, 3, "far", base=FIRE))


async def test_a_fires_timeline_tells_of_a_lost_node_and_of_an_outage():
    story = RecordedStory(Config()).hear(calm_before("a"), series(0, 12, "a", base=FIRE), series(0, 60, "other"))
    details = {"contact": "guard", "fault": "f", "delivered": True}
    outages = [
        Notice(id=name, kind="told", site="*", time=instant(START + second), reason=name, details=details)
        for name, second in (("long before", -9000), ("during", 50))
    ]
    story.records.take(outages, story.beliefs)
    record = await incident_report(story.records, story.config, story.alarms[0].incident)
    assert [step.reason for step in record.timeline if step.who] == ["during"]
    assert any("Node a lost" in step.reason for step in record.timeline)


async def test_a_fires_record_holds_its_rooms_people_and_conditions(fire):
    record = await incident_report(fire.records, fire.config, fire.alarms[1].incident)
    assert [(it.room, it.delay_s, it.verdict) for it in record.rooms] == [("stock", 0, "fire"), ("<shop>", 60, "fire")]
    people = [(it.what, it.who, it.verified) for it in record.timeline if it.who]
    assert people[:3] == [("told", "guard", False), ("acknowledged", "Ana", True), ("closed", "operator", False)]
    assert {(it.kind, it.in_these_rooms) for it in record.conditions} == {
        ("silent-node", False),
        ("maintenance", False),
    }
    assert [(it.node, max(it.channels["smoke_pct_m"])) for it in record.signals] == [("b", 18), ("a", 18)]
    assert set(record.decisions[0].evidence) >= {"ga-bpnn", "pso-lssvm"}
    page = incident_page(record, fire.config.site("default"))
    assert "09:00:00" in page and "data:image/svg+xml" in page and page.count('<circle r="10"/>') == 2
    assert "<shop>" not in page and "<script" not in page


async def test_the_console_offers_the_reports(fire):
    feed = RecordingFeed()
    feed.records = lambda: fire.records
    async with TestClient(TestServer(Console(Board(fire.config), feed, Access()).app)) as http:
        for query, status, words in [
            (f"incident?id={fire.alarms[0].incident}", 200, "Incident report: stock"),
            ("incident?id=none", 400, "no incident"),
            ("period?from=2027-01-01&to=2027-01-31", 200, "Period report: default"),
            ("period?from=2027-02-01&to=2027-01-31", 400, "first day"),
            ("period?from=2027-01-01&to=2027-01-31&site=Default", 400, "did you mean"),
            ("walk-test?site=default&id=none", 404, "no such walk test"),
        ]:
            response = await http.get(f"/api/reports/{query}")
            assert response.status == status and words in await response.text()


async def test_an_incidents_readings_outlive_the_beliefs(fire, broker, prefix, emberwatch, monkeypatch, tmp_path):
    settings = Broker(servers=broker, prefix=prefix)
    await ensure_topics(Config(broker=settings))
    hour_ago_ms = int(time.time() - 3600) * 1000
    async with safe_producer(settings) as producer:
        for beliefs in fire.frames:
            await producer.send(settings.topic(BELIEFS), serialize(BeliefBundle([beliefs])), timestamp_ms=hour_ago_ms)
        for event in fire.events * 2:
            topic = settings.topic(TOPIC_OF[type(event)])
            await producer.send(topic, msgspec.json.encode(event), timestamp_ms=hour_ago_ms)
    monkeypatch.setattr(archive, "PAUSE_S", 0.5)
    keeping = asyncio.create_task(archive.keep_incident_readings(settings))
    async with asyncio.timeout(90):
        while len([record async for record in past_records(settings, INCIDENT_READINGS)]) < 3:
            await asyncio.sleep(0.5)
    keeping.cancel()
    async with admin_client(settings) as admin:
        await admin.delete_topics([settings.topic(BELIEFS)])
    await ensure_topics(Config(broker=settings))

    options = "--broker", broker, "--prefix", prefix, "--json", "--out", tmp_path / "report.html"
    record = json.loads(emberwatch("report", "incident", fire.alarms[0].incident, *options).stdout)
    assert {it["node"]: len(it["time_s"]) for it in record["signals"]} == {"a": 72, "b": 72}
    assert "Belief in fire" in (tmp_path / "report.html").read_text()
    figures = json.loads(emberwatch("report", "period", "--from", "2027-01-01", "--to", "2027-01-01", *options).stdout)
    assert (figures["alarms"], figures["in_maintenance"], figures["response"]["calls"]) == (2, 1, 2)


async def test_a_report_reads_its_whole_fire_and_no_other(broker, prefix):
    settings = Broker(servers=broker, prefix=prefix)
    await ensure_topics(Config(broker=settings))
    origin = {"origin_room": "stock", "origin_incident": incident("stock").incident}
    alone = incident("shop", level="warning", origin_room="shop", origin_incident=incident("shop").incident)
    fire = [alone, incident("stock", **origin), incident("shop", "escalated", 60, **origin)]
    async with safe_producer(settings) as producer:
        for minute, event in enumerate([incident("far"), *fire, incident("far", "closed"), "not an event"]):
            sent_ms = int(START + 60 * minute) * 1000
            await producer.send(settings.topic("alarms"), msgspec.json.encode(event), timestamp_ms=sent_ms)
    records = KafkaRecords(settings)
    for name in alone.incident, origin["origin_incident"]:
        assert [event for _, event in await records.events(name)] == fire
    assert await records.events("no-such-id") == []
