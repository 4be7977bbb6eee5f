"""What its start costs `emberwatch console`, how soon it shows an alarm under load, and what that costs.

    python -m benchmarks.console [--broker HOST:PORT] [--start-only]

Linux only. It starts on 200,000 past events, four to an incident.
Beliefs of 10,000 nodes in 2,000 rooms come through Kafka at 10,000 readings a second, with the page open in Chromium.
The delay runs from handing an alarm to Kafka's producer until the page has painted it.
"""

import argparse
import asyncio
import os
import shutil
import sys
import time
import uuid
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import msgspec
from aiokafka import AIOKafkaProducer
from playwright.async_api import async_playwright

from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.packing import serialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import BELIEFS, ensure_topics
from tests.emberwatch.console.samples import START, beliefs, incident
from tests.kafka.cluster import Cluster
from tests.kafka.fixtures import delete_topics

NODES, ROOMS, FRAME_ROWS, ALARMS = 10_000, 2000, 500, 20
PAST_EVENTS = 200_000
PAINTED = """text => new Promise((done) => {
  const watch = new MutationObserver(() => {
    if (!document.querySelector(".incidents").textContent.includes(text)) return;
    watch.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(Date.now() / 1000)));
  });
  watch.observe(document.body, { subtree: true, childList: true });
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", help="a running Kafka; one is started unless given")
    parser.add_argument("--start-only", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        servers = arguments.broker or stack.enter_context(Cluster(stack.enter_context(TemporaryDirectory()))).servers
        broker = Broker(servers=servers, prefix=f"bench-{uuid.uuid4().hex[:8]}.", partitions=1)
        try:
            asyncio.run(measure(broker, arguments.start_only))
        finally:
            asyncio.run(delete_topics(servers, broker.prefix))


async def measure(broker: Broker, start_only: bool) -> None:
    await ensure_topics(Config(broker=broker))
    await send_past(broker)
    options = ("--broker", broker.servers, "--prefix", broker.prefix, "--port", "0")
    command = (sys.executable, "-m", "emberwatch", "console", *options)
    console = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    assert console.stdout
    try:
        address = (await console.stdout.readline()).split()[-1].decode()
        async with aiohttp.ClientSession(address) as http:
            while not (await http.get("/health")).ok:
                await asyncio.sleep(0.1)
        print(f"start on {PAST_EVENTS:,} past events: {cpu_s(console.pid):.1f} CPU s")
        if start_only:
            return
        async with safe_producer(broker) as producer, async_playwright() as playwright:
            load = asyncio.create_task(send_beliefs(producer, broker))
            page = await (await playwright.chromium.launch(executable_path=shutil.which("chromium"))).new_page()
            await page.goto(address)
            await page.locator(".tile.is-normal").nth(ROOMS - 1).wait_for()
            delays_s, began_s, spent_s = [], time.time(), cpu_s(console.pid)
            for number in range(ALARMS):
                event = incident(f"room {number * 97}", reason=f"Alarm number {number}.")
                painted = asyncio.create_task(page.evaluate(PAINTED, event.reason))
                await asyncio.sleep(1.37)  # out of step with the page's own second
                sent_s = time.time()
                await producer.send(broker.topic("alarms"), msgspec.json.encode(event))
                delays_s.append(await painted - sent_s)
            share = (cpu_s(console.pid) - spent_s) / (time.time() - began_s)
            load.cancel()
        print(f"alarm to screen: median {median(delays_s):.2f} s, longest of {ALARMS} {max(delays_s):.2f} s")
        peak = next(line for line in Path(f"/proc/{console.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"console: {share:.0%} of one core, {int(peak.split()[1]) // 1024} MB")
    finally:
        console.terminate()
        await console.wait()


async def send_past(broker: Broker) -> None:
    """One event to a batch, as a worker writes them, would take minutes to send: these go some twenty to a batch."""
    async with safe_producer(broker) as producer:
        for number in range(PAST_EVENTS // 4):
            room, raised_s = f"room {number % ROOMS}", 600 * (number - PAST_EVENTS // 4)
            for step, change in enumerate(("raised", "updated", "acknowledged", "closed")):
                event = incident(room, change, raised_s + step, raised_s)
                await producer.send(broker.topic("alarms"), msgspec.json.encode(event))


async def send_beliefs(producer: AIOKafkaProducer, broker: Broker) -> None:
    began_s = time.time()
    for number in count():
        nodes = [node % NODES for node in range(number * FRAME_ROWS, (number + 1) * FRAME_ROWS)]
        rooms = [f"room {node % ROOMS}" for node in nodes]
        frame = beliefs(rooms, [time.time() - START], nodes=[f"node {node}" for node in nodes])
        await producer.send(broker.topic(BELIEFS), serialize(BeliefBundle([frame])))
        await asyncio.sleep(began_s + number * FRAME_ROWS / NODES - time.time())


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    main()
