"""What `emberwatch console` costs for a mall of 2,000 nodes and 20,000 past events, and for ten times that.

Each node's beliefs come through Kafka every 10 s, and the page is open in Chromium. An alarm's delay runs from handing
it to Kafka's producer until the page has painted it.
"""

import asyncio
import shutil
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import msgspec
import psutil
from aiokafka import AIOKafkaProducer
from playwright.async_api import async_playwright

from benchmarks.broker import arguments, kafka, own_topics
from benchmarks.mall import EVENTS, NODES, NODES_A_ROOM, SITE, Figures, compare, send_past, write_settings
from schemas.config.broker import Broker
from schemas.packing import serialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import BELIEFS
from tests.emberwatch.console.samples import START, beliefs, incident

ALARMS, REQUESTS, IDLE_S = 10, 20, 10
INTERVAL_S, FRAMES_PER_S = 10, 10
VIEWS = (
    "overview",
    f"site?site={SITE}&channel=smoke_pct_m",
    f"room?site={SITE}&room=room 0",
    "history",
    "history?text=room 12",
    "history.csv",
)
PAINTED = """text => new Promise((done) => {
  const watch = new MutationObserver(() => {
    if (!document.querySelector(".incidents").textContent.includes(text)) return;
    watch.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(Date.now() / 1000)));
  });
  watch.observe(document.body, { subtree: true, childList: true });
})"""


def main() -> None:
    def measure(scale: int) -> Figures:
        with own_topics(servers, partitions=1) as broker, TemporaryDirectory() as folder:
            asyncio.run(send_past(broker, scale * NODES, scale * EVENTS))
            return asyncio.run(Trial(broker, scale * NODES).run(write_settings(Path(folder), scale * NODES)))

    with kafka(arguments(__doc__).parse_args().broker) as servers:
        compare("Console", measure)


class Trial:
    def __init__(self, broker: Broker, nodes: int) -> None:
        self._broker, self._nodes, self._figures = broker, nodes, Figures()

    async def run(self, settings: Path) -> Figures:
        async with self._console(settings) as address, aiohttp.ClientSession(address) as http:
            while not (await http.get("/health")).ok:
                await asyncio.sleep(0.1)
            self._figures["Start, CPU s"] = self._cpu_s()
            with self._spending("With no readings and no page, % of a core", IDLE_S / 100):
                await asyncio.sleep(IDLE_S)
            async with safe_producer(self._broker) as producer:
                load = asyncio.create_task(self._send_beliefs(producer))
                with self._spending("With readings, % of a core", INTERVAL_S / 100):
                    await asyncio.sleep(INTERVAL_S)
                await self._watch_page(address, producer)
                load.cancel()
            for view in VIEWS:
                with self._spending(f"{view}, CPU ms", REQUESTS / 1000):
                    for _ in range(REQUESTS):
                        await (await http.get(f"/api/{view}", raise_for_status=True)).read()
            self._figures["Memory, MB"] = self._process.memory_info().rss / 2**20
        return self._figures

    @asynccontextmanager
    async def _console(self, settings: Path) -> AsyncIterator[str]:
        options = "--config", settings, "--broker", self._broker.servers, "--prefix", self._broker.prefix, "--port", "0"
        command = sys.executable, "-m", "emberwatch", "console", *options
        console = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        self._process = psutil.Process(console.pid)
        try:
            yield (await console.stdout.readline()).split()[-1].decode()
        finally:
            console.terminate()
            await console.wait()

    async def _watch_page(self, address: str, producer: AIOKafkaProducer) -> None:
        async with async_playwright() as playwright:
            page = await (await playwright.chromium.launch(executable_path=shutil.which("chromium"))).new_page()
            tools = await page.context.new_cdp_session(page)
            await tools.send("Performance.enable", {"timeDomain": "threadTicks"})

            async def page_cpu_s() -> float:
                metrics = (await tools.send("Performance.getMetrics"))["metrics"]
                return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

            await page.goto(address)
            await page.locator(".room.is-normal").first.wait_for(state="attached")
            self._figures["The page's first plan, browser's CPU s"] = opened_s = await page_cpu_s()
            delays_s, began_s, spent_s = [], time.time(), self._cpu_s()
            for number in range(ALARMS):
                event = incident(f"room {number * 47}", reason=f"Alarm number {number}.")
                painted = asyncio.create_task(page.evaluate(PAINTED, event.reason))
                await asyncio.sleep(1.37)  # out of step with the page's own second
                sent_s = time.time()
                await producer.send(self._broker.topic("alarms"), msgspec.json.encode(event))
                delays_s.append(await painted - sent_s)
            percent = 100 / (time.time() - began_s)
            self._figures |= {
                "With readings and a page, % of a core": (self._cpu_s() - spent_s) * percent,
                "The page, % of the browser's core": (await page_cpu_s() - opened_s) * percent,
                "Alarm to screen, median s": median(delays_s),
                "Alarm to screen, longest s": max(delays_s),
            }

    async def _send_beliefs(self, producer: AIOKafkaProducer) -> None:
        began_s, rows = time.time(), self._nodes // (INTERVAL_S * FRAMES_PER_S)
        for number in count():
            nodes = [node % self._nodes for node in range(number * rows, (number + 1) * rows)]
            rooms = [f"room {node // NODES_A_ROOM}" for node in nodes]
            frame = beliefs(rooms, [time.time() - START], nodes=[f"n{node}" for node in nodes])
            await producer.send(self._broker.topic(BELIEFS), serialize(BeliefBundle([frame])))
            await asyncio.sleep(began_s + number / FRAMES_PER_S - time.time())

    def _cpu_s(self) -> float:
        return sum(self._process.cpu_times()[:2])

    @contextmanager
    def _spending(self, name: str, per: float) -> Iterator[None]:
        before_s = self._cpu_s()
        yield
        self._figures[name] = (self._cpu_s() - before_s) / per


if __name__ == "__main__":
    main()
