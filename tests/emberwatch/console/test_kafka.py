"""`emberwatch console` with a real broker, a real worker and Chromium."""

import asyncio
import json
import signal
import time

import msgspec
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import OutOfOrderSequenceNumber
from playwright.async_api import expect

from emberwatch.console import kafka, views
from emberwatch.console.board import Board
from emberwatch.console.kafka import KafkaFeed
from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.packing import serialize
from schemas.traces import traces_in
from streams import archive
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import admin_client, safe_producer
from streams.kafka.topics import ensure_topics, partition_counts
from tests.emberwatch.console.browser import in_browser, serving
from tests.emberwatch.console.samples import START, beliefs, fault, incident, live_board, notice
from tests.kafka.cluster import free_port
from tests.kafka.fixtures import delete_topics
from tests.waiting import until

pytestmark = in_browser


async def send(broker, topic, *messages):
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        for message in messages:
            await producer.send(topic, json.dumps(message).encode(), b"north")


@pytest.fixture
def broker(request, broker):
    """A test that freezes the broker has the run's own."""
    return request.getfixturevalue("cluster").servers if "cluster" in request.fixturenames else broker


async def test_an_alarm_outlives_the_console_and_every_outage_is_shown(page, cluster, broker, prefix, start_worker):
    command = ("console", "--broker", broker, "--prefix", prefix, "--port", str(free_port()))
    worker, now_s = start_worker(), time.time()
    node = {"site": "north", "room": "stock", "node": "n1", "temperature_c": 22, "co_ppm": 1}
    readings = [node | {"time": now_s - 10 * ago, "smoke_pct_m": 20 if ago < 4 else 0.1} for ago in range(40, 0, -1)]
    async with serving(*command) as (address, _):
        await page.goto(address)
        await page.evaluate("localStorage.operator = 'Ada'")
        await expect(page.locator(".problem")).to_contain_text("No readings")
        await send(broker, f"{prefix}alarms", "not an event")
        await send(broker, f"{prefix}readings", *readings)
        await page.locator("li.incident.is-alarm").get_by_role("button", name="Acknowledge").click()
        await expect(page.locator(".toast")).to_contain_text("Applied")
        await expect(page.get_by_text("1 unreadable message")).to_be_visible()
    await expect(page.locator(".problem")).to_contain_text("No connection to the console")

    async with serving(*command):
        await expect(page.locator(".problem")).to_have_count(0)
        await expect(page.locator("li.incident")).to_contain_text("Acknowledged by Ada")
        await page.locator("li.incident a").click()
        await expect(page.locator("figcaption").first).to_have_text("Smoke20.0 %/m")
        assert (await page.locator("figure .line").first.get_attribute("d")).count("L") > 30

        worker.kill()
        cluster.processes[0].send_signal(signal.SIGSTOP)
        try:
            await expect(page.locator(".problem")).to_contain_text("The broker is unreachable")
            assert (await page.request.get(f"{address}health")).status == 503
        finally:
            cluster.processes[0].send_signal(signal.SIGCONT)
        await expect(page.locator(".problem")).to_contain_text("The workers have stopped")


async def test_a_console_that_starts_without_kafka_tells_of_it_and_waits(page, broker, prefix):
    async def carry(reader, writer):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
        writer.close()

    async def forward(reader, writer):
        answers, requests = await asyncio.open_connection(*broker.split(",")[0].split(":"))
        await asyncio.gather(carry(reader, requests), carry(answers, writer), return_exceptions=True)

    port = free_port()
    async with serving("console", "--broker", f"127.0.0.1:{port}", "--prefix", prefix, "--port", "0") as (address, _):
        await page.goto(address)
        await expect(page.locator(".problem")).to_contain_text(f"cannot connect to Kafka at 127.0.0.1:{port}")
        assert (await page.request.get(f"{address}health")).status == 503
        returned = await asyncio.start_server(forward, "127.0.0.1", port)
        await expect(page.locator(".problem")).not_to_contain_text("broker")
        await send(broker, f"{prefix}alarms", msgspec.to_builtins(incident()))
        await expect(page.locator("li.incident")).to_contain_text("stock")
        returned.close()


async def test_topics_that_are_lost_are_not_created_and_new_ones_are_noticed(broker, prefix, monkeypatch):
    monkeypatch.setattr(kafka, "TOPICS_CHECKED_S", 0.3)
    monkeypatch.setattr(kafka, "RETRY_S", 0.3)
    config = Config(broker=Broker(servers=broker, prefix=prefix, partitions=1))
    board = Board(config)
    feeding = asyncio.create_task(KafkaFeed(board, config).run())
    await until(lambda: board.liveness.loaded)
    await send(broker, f"{prefix}alarms", msgspec.to_builtins(incident()))
    await send(broker, f"{prefix}faults", msgspec.to_builtins(fault("low-battery", ["shop"])))
    await until(lambda: board.incidents.open and board.sites["north"].faults)
    await asyncio.sleep(1.5)  # until its next look at the topics

    await delete_topics(broker, prefix)
    await until(lambda: board.outage and board.outage.title == "Topics are missing")
    async with admin_client(config.broker) as admin:
        assert not [topic for topic in await partition_counts(admin) if topic.startswith(prefix)]
    await ensure_topics(config)
    await send(broker, f"{prefix}alarms", *(msgspec.to_builtins(incident(room)) for room in ("new", "newer")))
    await until(lambda: len(board.incidents.open) == 3 and board.liveness.loaded)
    assert "made anew" in views.overview(board)["service_faults"][0]["reason"] and not board.sites["north"].faults

    refusal = notice("acknowledge", applied=False, details={"incident": incident().incident})
    await send(broker, f"{prefix}notices", msgspec.to_builtins(refusal))
    await until(lambda: len(board.incidents.open) == 2)
    feeding.cancel()
    await asyncio.wait([feeding])


async def test_one_failed_command_does_not_fail_those_after_it(broker, prefix, monkeypatch):
    def failing_once(settings):
        monkeypatch.undo()
        producer = safe_producer(settings)
        producer._message_accumulator.fail_all(OutOfOrderSequenceNumber())
        return producer

    config = Config(broker=Broker(servers=broker, prefix=prefix))
    await ensure_topics(config)
    feed = KafkaFeed(live_board()[0], config)
    monkeypatch.setattr("emberwatch.console.kafka.safe_producer", failing_once)
    with pytest.raises(ConnectionError):
        await feed.publish("commands", "north", [b"first"])
    await feed.publish("commands", "north", [b"second"])
    async with AIOKafkaConsumer(f"{prefix}commands", bootstrap_servers=broker, auto_offset_reset="earliest") as worker:
        assert (await worker.getone()).value == b"second"


async def test_a_chart_is_read_again_from_long_before_the_console_started(broker, prefix):
    config = Config(broker=Broker(servers=broker, prefix=prefix))
    await ensure_topics(config)
    hours_ago_s = time.time() - 3 * 3600
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        for at_s in range(-1800, 1800, 60):
            bundle = serialize(BeliefBundle([beliefs(["shop", "stock"], [at_s], smoke=9 if at_s == 0 else 0)]))
            await producer.send(f"{prefix}beliefs", bundle, partition=1, timestamp_ms=int(hours_ago_s + at_s) * 1000)
        for event in incident(), incident(change="closed", at_s=300, verdict="test"):
            await producer.send(f"{prefix}alarms", msgspec.json.encode(event), timestamp_ms=int(hours_ago_s) * 1000)
    board = Board(config)
    feed = KafkaFeed(board, config)
    feeding = asyncio.create_task(feed.run())
    await until(lambda: board.liveness.loaded)
    (found,) = board.incidents.closed.values()
    await until(lambda: not feed.recall(found))
    feeding.cancel()
    await asyncio.wait([feeding])
    chart = views.incident(board, found, None)["chart"]
    assert chart.time_s[0] - START <= -840 and 540 <= chart.time_s[-1] - START <= 600
    assert chart.channels["smoke_pct_m"].count(9) == 1


@pytest.mark.parametrize("raised_before_the_console", [True, False])
async def test_a_chart_outlasts_the_beliefs_and_the_consoles_memory(broker, prefix, raised_before_the_console):
    config = Config(broker=Broker(servers=broker, prefix=prefix))
    await ensure_topics(config)

    async def traces():
        for trace in traces_in(beliefs(["shop", "stock"], [-60, 0, 60], smoke=[0, 9, 4]), {"shop", "stock"}):
            yield trace

    await archive._write(config.broker, traces())
    board = Board(config)
    feed = KafkaFeed(board, config)
    feeding = asyncio.create_task(feed.run())
    await until(lambda: board.liveness.loaded)
    for event in incident(), incident(change="closed", at_s=300, verdict="test"):
        board.take_event(event, time.time() - 86_400 * raised_before_the_console)
    (found,) = board.incidents.closed.values()
    await until(lambda: not feed.recall(found))
    feeding.cancel()
    await asyncio.wait([feeding])
    chart = views.incident(board, found, None)["chart"]
    assert chart.channels["smoke_pct_m"] == [0, 9, 4] and set(chart.evidence) == {"ga-bpnn", "pso-lssvm"}
