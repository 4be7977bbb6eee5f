"""`source mqtt` between a real Mosquitto and Kafka: messages in a CPU second, and its delay to an alarm."""

import argparse
import json
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.broker import arguments, kafka, own_topics
from tests.schemas.inputs import sample
from tests.streams.sources.mosquitto import Mosquitto
from tests.streams.sources.source import Source
from tests.waiting import eventually

NODES, ALARMS, ALARM_EVERY_S = 2000, 200, 0.05
BACKLOGS = 5000, 50_000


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


def main(options: argparse.Namespace) -> None:
    with (
        kafka(options.broker) as servers,
        own_topics(servers) as broker,
        TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as mosquitto,
    ):
        source = Source(Path(folder), servers, broker.prefix)
        with source.running(mosquitto.url) as process:
            delay(source, mosquitto)
            for count in BACKLOGS:
                throughput(source, mosquitto, psutil.Process(process.pid), count)


if __name__ == "__main__":
    main(arguments(__doc__).parse_args())
