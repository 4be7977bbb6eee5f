"""Readings per CPU second of `emberwatch sink influx`, from Kafka into VictoriaMetrics. Linux only.

The sink runs as users run it and reports its own CPU time. The client library's Point is timed beside it.
"""

import asyncio
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from influxdb_client import Point
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.broker import arguments, kafka, own_topics
from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.packing import serialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import BELIEFS, ensure_topics
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import beliefs
from tests.streams.sinks.servers import VictoriaMetrics, fetch, running
from tests.waiting import eventually

NODES = 10_000
CASES = ((500, 500_000), (50, 250_000), (5, 100_000), (1, 30_000))  # readings in a message, and in all


def main() -> None:
    with ExitStack() as stack:
        broker = stack.enter_context(own_topics(stack.enter_context(kafka(arguments(__doc__).parse_args().broker))))
        folder = Path(stack.enter_context(TemporaryDirectory()))
        database = VictoriaMetrics(folder)
        stack.enter_context(database.running())
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        options = ["--broker", broker.servers, "--prefix", broker.prefix, "--metrics-port", str(port)]
        command = [sys.executable, "-m", "emberwatch", "sink", "influx", "--url", database.url, *options]
        stack.enter_context(running(command, f"{url}/health", folder / "sink.log"))

        with_points = point_rate()
        print(f"Point, formatting only: {with_points:9,.0f} readings per CPU second")
        for rows, total in CASES:
            rate = sink_rate(broker, url, rows, total)
            print(
                f"sink, {rows:3} a message:    {rate:9,.0f} readings per CPU second, {rate / with_points:.1f} x Point"
            )


def sink_rate(broker: Broker, url: str, rows: int, total: int) -> float:
    points, cpu_s = counters(url)
    asyncio.run(publish(broker, rows, total))
    eventually(lambda: counters(url)[0] >= points + 2 * total, timeout_s=600)
    return total / (counters(url)[1] - cpu_s)


def counters(url: str) -> tuple[float, float]:
    families = text_string_to_metric_families(fetch(f"{url}/metrics")[1].decode())
    values = {sample.labels.get("outcome", sample.name): sample.value for each in families for sample in each.samples}
    return values["delivered"], values["process_cpu_seconds_total"]


async def publish(broker: Broker, rows: int, total: int) -> None:
    await ensure_topics(Config(broker=broker))
    frames = [beliefs(rows, [f"node-{n}" for n in range(at, at + rows)], seed=at) for at in range(0, NODES, rows)]
    async with safe_producer(broker, linger_ms=20) as producer:
        for number in range(total // rows):
            frame = frames[number % len(frames)]
            frame.time_s += 1
            await producer.send(broker.topic(BELIEFS), serialize(BeliefBundle([frame])))


def point_rate(readings: int = 5000) -> float:
    """The same two lines for each reading: three channels, and a level with twelve masses."""
    channels = {f"channel_{number}": 22.4 for number in range(3)}
    masses = {f"mass_{number}": 0.1234 for number in range(13)}
    started_s = time.process_time()
    for number in range(readings):
        tags = {"site": "north", "room": "hall", "node": f"node-{number}"}
        for name, fields in ("reading", channels), ("belief", masses):
            Point.from_dict({"measurement": name, "tags": tags, "fields": fields, "time": number}).to_line_protocol()
    return readings / (time.process_time() - started_s)


if __name__ == "__main__":
    main()
