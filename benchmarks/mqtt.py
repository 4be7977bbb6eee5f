"""`source mqtt` between a real Mosquitto and Kafka: messages in a CPU second, and the delay that it adds to an alarm.

Run: python -m benchmarks.mqtt KAFKA_HOST:PORT [MESSAGES]
"""

import asyncio
import json
import signal
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from tests.kafka.fixtures import delete_topics
from tests.schemas.inputs import sample
from tests.streams.sources.mosquitto import Mosquitto
from tests.streams.sources.source import Source
from tests.waiting import eventually

NODES, ALARMS, ALARM_EVERY_S = 2000, 200, 0.05


def throughput(source: Source, mosquitto: Mosquitto, process: psutil.Process, count: int) -> None:
    """The source is held still while the broker queues the messages, so that the publisher sets no pace."""
    body = json.dumps(sample("zigbee2mqtt-smoke") | {"temperature": 22.4})
    earlier = source.metric("messages")
    process.send_signal(signal.SIGSTOP)
    mosquitto.publish((f"zigbee2mqtt/n{number % NODES}", body) for number in range(count))
    before_s, began_s = sum(process.cpu_times()[:2]), time.monotonic()
    process.send_signal(signal.SIGCONT)
    eventually(lambda: source.metric("messages") >= earlier + count, 600)
    cpu_s, wall_s = sum(process.cpu_times()[:2]) - before_s, time.monotonic() - began_s
    print(f"{count:,} QoS 1 messages: {count / cpu_s:,.0f} a CPU second, {count / wall_s:,.0f} a wall second")


def delay(source: Source, mosquitto: Mosquitto) -> None:
    """From a device's publishing to Kafka's append time."""
    sent_s = []
    with mosquitto.device() as device:
        for number in range(ALARMS):
            sent_s.append(time.time())
            device.publish("zigbee2mqtt/hall", json.dumps({"smoke": True, "sequence": number}), qos=1)
            time.sleep(ALARM_EVERY_S)
    eventually(lambda: len(source.sequences()) == ALARMS)
    timed = [(each, time_s) for each, time_s in source.appended("readings") if "sequence" in each]
    median, p99 = np.quantile([time_s - sent_s[each["sequence"]] for each, time_s in timed], [0.5, 0.99]) * 1000
    print(f"{ALARMS} alarms: {median:.1f} ms to Kafka at the median, {p99:.1f} ms at p99")


def main(servers: str, count: int) -> None:
    prefix = f"bench-{uuid.uuid4().hex[:10]}."
    with TemporaryDirectory() as folder, Mosquitto(Path(folder)) as mosquitto:
        source = Source(Path(folder), servers, prefix)
        try:
            with source.running(mosquitto.url) as process:
                delay(source, mosquitto)
                throughput(source, mosquitto, psutil.Process(process.pid), count)
        finally:
            asyncio.run(delete_topics(servers, prefix))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 50_000)
