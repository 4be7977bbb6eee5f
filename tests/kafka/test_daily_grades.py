"""The daily grade through a real worker, in a time zone made so that midnight comes when the test needs it."""

import asyncio
import datetime as dt
import json
import os
import struct
import time

from aiokafka import AIOKafkaConsumer

from schemas.config.broker import Broker
from schemas.config.settings import Config
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics


def write_zone(path, day, ends_s):
    """A TZif file of one fixed offset, in which `day` ends at the given time."""
    offset_s = int(dt.datetime.combine(day + dt.timedelta(1), dt.time(), dt.UTC).timestamp() - ends_s)
    path.write_bytes(
        b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + struct.pack(">lBB4s", offset_s, 0, 0, b"LMT")
    )


async def test_a_day_is_graded_through_a_crash_over_midnight(broker, prefix, start_worker, tmp_path):
    settings, config = Broker(servers=broker, prefix=prefix, partitions=1), tmp_path / "site.toml"
    await ensure_topics(Config(broker=settings))
    config.write_text('[sites.north]\ntime_zone = "Mall"\n')
    day, grades = (dt.datetime.now(dt.UTC) - dt.timedelta(hours=12)).date(), {}
    write_zone(tmp_path / "Mall", day, time.time() + 3600)
    environment = os.environ | {"PYTHONTZPATH": str(tmp_path)}
    consumer = AIOKafkaConsumer(settings.topic("risk-grades"), bootstrap_servers=broker, auto_offset_reset="earliest")

    async def send(**fields):
        message = json.dumps({"site": "north", "date": str(day), **fields}).encode()
        await producer.send_and_wait(settings.topic("site-factors"), message)

    async def revision(number):
        async with asyncio.timeout(120):
            while number not in grades:
                grade = json.loads((await consumer.getone()).value)
                assert grades.setdefault(grade["revision"], grade) == grade  # a repeat is the very same
        return grades[number]

    async with safe_producer(settings) as producer, consumer:
        worker = start_worker("--config", config, env=environment)
        await send(forecast=True, temperature_mean_c=12, humidity_mean_pct=90)
        assert not (await revision(1))["final"]
        worker.kill()

        await send(humidity_mean_pct=45)
        midnight_s = int(time.time()) + 2
        write_zone(tmp_path / "Mall", day, midnight_s)
        await asyncio.sleep(2.1)
        start_worker("--config", config, env=environment)
        final = await revision(3)
        assert final["final"] and not grades[2]["final"]
        assert dt.datetime.fromisoformat(final["time"]).timestamp() == midnight_s
        assert final["factors"]["temperature_mean_c"] == 12 and final["grade"] > grades[1]["grade"]

        await send(humidity_mean_pct=90)
        corrected = await revision(4)
        assert corrected["final"] and corrected["score"] == grades[1]["score"]
