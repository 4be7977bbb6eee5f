"""The CPU seconds of each command that a person waits for, start included, at a usual size and at ten times that."""

import asyncio
import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import mall
from benchmarks.broker import arguments, kafka, own_topics
from models.material import simulated
from models.material.model import load_material
from schemas.config.broker import Broker
from streams.kafka.clients import safe_producer
from streams.kafka.history import past_records
from tests.kafka.fixtures import spawn_worker
from tests.waiting import eventually

MATERIALS = Path(simulated.__file__).with_suffix(".model")


class Stopwatch:
    def __init__(self) -> None:
        self.figures = mall.Figures()

    def run(self, name: str, *command: object) -> None:
        """A command that fails stops the benchmark."""
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([sys.executable, "-m", "emberwatch", *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed: {done.stderr or done.stdout}")
        self.figures[name] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


def measure(servers: str, scale: int) -> mall.Figures:
    watch = Stopwatch()
    with TemporaryDirectory() as name, own_topics(servers) as broker:
        folder = Path(name)
        readings = mall.write_readings(folder / "readings.csv", 600 * scale, 60_000 * scale)
        on_kafka(watch, folder, scale, broker)
        watch.run("send: 60,000 rows", "send", readings, "--broker", servers, "--prefix", broker.prefix)
        on_files(watch, folder, scale, readings)
    return watch.figures


def on_files(watch: Stopwatch, folder: Path, scale: int, readings: Path) -> None:
    settings = mall.write_settings(folder / "small", 600 * scale)
    watch.run("check: 600 nodes", "check", settings)
    watch.run("check --sample: also 60,000 rows", "check", settings, "--sample", readings)
    watch.run("replay --report: the same", "replay", readings, "--config", settings, "--report", folder / "shadow.html")
    watch.run("grade: 1,000 days", "grade", mall.write_days(folder / "days.csv", 1000 * scale))
    gases = mall.write_gases(folder / "gases.csv", load_material(MATERIALS).columns, 10_000 * scale)
    watch.run("classify: 10,000 rows", "classify", gases, "--model", MATERIALS)
    wall = mall.write_wall(folder / "wall.jpg", 2_000_000 * scale)
    watch.run("locate: three photographs of 2 megapixels", "locate", wall, wall, wall, "--room", "5x5x4")
    watch.run("--help", "--help")


def on_kafka(watch: Stopwatch, folder: Path, scale: int, broker: Broker) -> None:
    """With a worker that answers, in a mall of 2,000 nodes with 20,000 events on its alarms topic."""
    settings, today = mall.write_settings(folder, mall.NODES * scale), datetime.now(UTC).date()
    asyncio.run(mall.send_past(broker, mall.NODES * scale, mall.EVENTS * scale))
    options = "--config", settings, "--broker", broker.servers, "--prefix", broker.prefix
    days, out = ("--from", today - timedelta(mall.DAYS), "--to", today), ("--out", folder / "report.html")
    with burning(broker, settings) as incident:
        for name, *rest in (
            ("incidents",),
            ("acknowledge", incident),
            ("close", incident, "--as", "test"),
            ("inspect", "room 0"),
            ("maintenance", "--storey", "L1", "--until", "1h"),
            ("walk-test start", "--storey", "L2"),
            ("walk-test status",),
            ("report incident", incident, *out),
            ("report period", *days, *out),
        ):
            watch.run(name, *name.split(), *rest, *options)


@contextmanager
def burning(broker: Broker, settings: Path) -> Iterator[str]:
    """Runs a worker, and gives the incident of a call point that is pressed."""

    async def press() -> None:
        async with safe_producer(broker) as producer:
            await producer.send(broker.topic("readings"), json.dumps({"node": "n0", "device_alarm": True}).encode())

    async def alarms() -> list[bytes]:
        return [record.value async for record in past_records(broker, "alarms", [(began_s, began_s + 3600)])]

    began_s = datetime.now(UTC).timestamp()
    with spawn_worker(broker.servers, broker.prefix, settings.with_name("worker.log"), "--config", settings) as worker:
        try:
            asyncio.run(press())
            yield json.loads(eventually(lambda: asyncio.run(alarms()), timeout_s=300)[0])["incident"]
        finally:
            worker.kill()


if __name__ == "__main__":
    with kafka(arguments(__doc__).parse_args().broker) as servers:
        mall.compare("CPU seconds", partial(measure, servers))
