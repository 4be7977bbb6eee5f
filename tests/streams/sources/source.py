"""The command as a process, seen from outside."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from schemas.config.broker import Broker
from streams.kafka.clients import admin_client
from streams.kafka.topics import partition_counts
from tests.kafka.cluster import free_port
from tests.streams.sinks.servers import fetch
from tests.waiting import eventually

ZIGBEE = 'site = "north"\npreset = "zigbee2mqtt"'


class Source:
    def __init__(self, folder, servers, prefix):
        self.folder, self.servers, self.prefix, self.port = folder, servers, prefix, free_port()

    @contextmanager
    def running(self, url, lines=ZIGBEE, healthy=True, **environment):
        (self.folder / "site.toml").write_text(f'[[mqtt]]\nurl = "{url}"\n{lines}')
        options = ["--config", self.folder / "site.toml", "--broker", self.servers, "--prefix", self.prefix]
        command = [sys.executable, "-m", "emberwatch", "source", "mqtt", *options, "--metrics-port", str(self.port)]
        with subprocess.Popen(command, env=os.environ | environment) as process:
            try:
                eventually(lambda: process.poll() is not None or self.get("health")[0] == (200 if healthy else 503))
                assert process.poll() is None
                yield process
            finally:
                process.kill()

    def get(self, page):
        return fetch(f"http://127.0.0.1:{self.port}/{page}")

    def metric(self, name):
        lines = self.get("metrics")[1].decode().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"emberwatch_source_{name}"))

    def written(self, name):
        return [each for each, _ in self.appended(name)]

    def appended(self, name):
        """Each reading or event on one of its topics, with Kafka's time."""
        return asyncio.run(self._appended(self.prefix + name))

    def sequences(self):
        return list(dict.fromkeys(each["sequence"] for each in self.written("readings") if "sequence" in each))

    def broker_states(self):
        return [each["flags"][0]["value"] for each in self.written("readings") if "sequence" not in each]

    async def _appended(self, topic):
        async with admin_client(Broker(servers=self.servers)) as admin:
            places = [TopicPartition(topic, each) for each in range((await partition_counts(admin)).get(topic, 0))]
        found = []
        if not places:
            return found
        async with AIOKafkaConsumer(bootstrap_servers=self.servers, auto_offset_reset="earliest") as consumer:
            consumer.assign(places)
            left = sum((await consumer.end_offsets(places)).values())
            for _ in range(left):
                record = await consumer.getone()
                body = json.loads(record.value)
                found += [(each, record.timestamp / 1000) for each in (body if isinstance(body, list) else [body])]
        return found
