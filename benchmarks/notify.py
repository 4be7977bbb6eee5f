"""How long an alarm takes from Kafka to a push service and a mail server.

Both services are local. A third contact's hangs, so the figures also show that it delays nobody.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.broker import arguments, kafka, own_topics
from schemas.config.broker import Broker
from schemas.config.settings import Config
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics
from tests.streams.sinks.samples import incident
from tests.streams.sinks.servers import Mailbox, Scripted
from tests.waiting import until

ALARMS = 40


async def measure(broker: Broker, inboxes: dict[str, list]) -> None:
    await ensure_topics(Config(broker=broker))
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


def main(options: argparse.Namespace) -> None:
    with (
        kafka(options.broker) as servers,
        own_topics(servers, partitions=1) as broker,
        Scripted(lambda _: 200) as push,
        Scripted(lambda _: time.sleep(20) or 503) as hanging,
        Mailbox() as mail,
        tempfile.TemporaryDirectory() as folder,
    ):
        addresses = {"HANGING": f"json://127.0.0.1:{hanging.server_port}", "MAIL": mail.url}
        addresses["PUSH"] = f"ntfy://127.0.0.1:{push.server_port}/fire?mode=private"
        contacts = "".join(f"[[contacts]]\nname = '{name}'\nurl_env = '{name}'\n" for name in addresses)
        (path := Path(folder, "site.toml")).write_text(
            f"monitoring = {{log_level = 'error', outage_after_s = 3600}}\n{contacts}"
        )
        command = [sys.executable, "-m", "emberwatch", "sink", "notify", "--config", path]
        sink = subprocess.Popen([*command, "--broker", servers, "--prefix", broker.prefix], env=os.environ | addresses)
        try:
            asyncio.run(measure(broker, {"push": push.accepted, "mail": mail}))
        finally:
            sink.kill()
            sink.wait()


if __name__ == "__main__":
    main(arguments(__doc__).parse_args())
