"""How long an alarm takes from Kafka to a push service and a mail server, and what a flood of them costs the sinks.

All services are local. While the delay is timed a third contact's hangs, which must delay nobody.
"""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
import psutil

from benchmarks.broker import arguments, kafka, own_topics
from benchmarks.mall import Figures, compare
from schemas.config.broker import Broker
from schemas.config.settings import Config
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics
from tests.streams.sinks.samples import SECRET, incident
from tests.streams.sinks.servers import Mailbox, Scripted
from tests.waiting import eventually, until

ALARMS, FLOOD = 40, 100


def main(servers: str) -> None:
    with (
        Scripted(lambda _: 200) as push,
        socket.create_server(("127.0.0.1", 0)) as hanging,
        Mailbox() as mail,
        running(servers, "notify", HANGING=ntfy(hanging), MAIL=mail.url, PUSH=ntfy(push.socket)) as (broker, _),
    ):
        asyncio.run(time_delays(broker, {"push": push.accepted, "mail": mail}))
    compare(f"{FLOOD} separate alarms at once, CPU s", partial(time_floods, servers))


def ntfy(server: socket.socket) -> str:
    return f"ntfy://127.0.0.1:{server.getsockname()[1]}/fire?mode=private"


@contextmanager
def running(servers: str, sink: str, **addresses: str) -> Iterator[tuple[Broker, psutil.Process]]:
    table = "contacts" if sink == "notify" else "webhooks"
    settings = "monitoring = {log_level = 'error', outage_after_s = 3600}\n"
    settings += "".join(f"[[{table}]]\nname = '{name}'\nurl_env = '{name}'\n" for name in addresses)
    with own_topics(servers, partitions=1) as broker, tempfile.TemporaryDirectory() as folder:
        asyncio.run(ensure_topics(Config(broker=broker)))
        (path := Path(folder, "site.toml")).write_text(settings)
        options = "--config", path, "--broker", servers, "--prefix", broker.prefix
        environment = os.environ | addresses | {"EMBERWATCH_WEBHOOK_SECRET": SECRET}
        with subprocess.Popen([sys.executable, "-m", "emberwatch", "sink", sink, *options], env=environment) as process:
            try:
                yield broker, psutil.Process(process.pid)
            finally:
                process.kill()


async def time_delays(broker: Broker, inboxes: dict[str, list]) -> None:
    delays_s: dict[str, list[float]] = {name: [] for name in inboxes}

    async def arrival(name: str, number: int, sent_s: float) -> None:
        await until(lambda: len(inboxes[name]) > number)
        delays_s[name].append(time.monotonic() - sent_s)

    async with safe_producer(broker) as producer:
        for number in range(ALARMS + 1):
            sent_s = time.monotonic()
            await producer.send_and_wait(broker.topic("alarms"), msgspec.json.encode(incident(str(number))))
            await asyncio.gather(*(arrival(name, number, sent_s) for name in inboxes))
            await asyncio.sleep(0.37)  # out of step with the sink's timers
    for name, (start_s, *rest_s) in delays_s.items():
        print(f"{name}: median {statistics.median(rest_s):.2f} s, most {max(rest_s):.2f} s, first {start_s:.1f} s")


def time_floods(servers: str, scale: int) -> Figures:
    return {f"sink {sink}": time_flood(servers, sink, scale * FLOOD) for sink in ("notify", "webhook")}


def time_flood(servers: str, sink: str, count: int) -> float:
    with (
        Scripted(lambda _: 200) as server,
        running(servers, sink, PHONE=ntfy(server.socket) if sink == "notify" else server.url) as (broker, process),
    ):

        def cpu_s_after(numbers: range) -> float:
            asyncio.run(send_alarms(broker, numbers))
            eventually(lambda: len(server.accepted) >= numbers.stop, timeout_s=600)
            return sum(process.cpu_times()[:2])

        started_s = cpu_s_after(range(1))
        return cpu_s_after(range(1, count + 1)) - started_s


async def send_alarms(broker: Broker, numbers: range) -> None:
    async with safe_producer(broker) as producer:
        for number in numbers:
            await producer.send(broker.topic("alarms"), msgspec.json.encode(incident(str(number))))


if __name__ == "__main__":
    with kafka(arguments(__doc__).parse_args().broker) as servers:
        main(servers)
