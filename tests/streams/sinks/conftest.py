import asyncio
import os
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.events import TOPIC_OF
from schemas.frames import Beliefs
from schemas.packing import serialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import BELIEFS, ensure_topics
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import SECRET
from tests.streams.sinks.servers import InfluxDB, Scripted, VictoriaMetrics, fetch


@pytest.fixture(scope="package")
def influxdb(tmp_path_factory):
    server = InfluxDB(tmp_path_factory.mktemp("influxdb"))
    with server.running():
        yield server


@pytest.fixture(scope="package")
def victoria(tmp_path_factory):
    server = VictoriaMetrics(tmp_path_factory.mktemp("victoria"))
    with server.running():
        yield server


@pytest.fixture
def database(influxdb):
    name = f"db{uuid.uuid4().hex}"
    influxdb.query("", f"CREATE DATABASE {name}")
    return name


@pytest.fixture
def scripted():
    with ExitStack() as servers:
        yield lambda answer=lambda _: 204, port=0: servers.enter_context(Scripted(answer, port))


@pytest.fixture
def tally():
    """Stands in for an offset tracker, and counts outcomes."""
    outcomes = Counter()
    return SimpleNamespace(outcomes=outcomes, count=lambda outcome, amount=1: outcomes.update({outcome: amount}))


@pytest.fixture
def publish(broker, prefix):
    """Put events, frames or (topic, bytes) where a worker would."""
    settings = Broker(servers=broker, prefix=prefix, partitions=1)
    asyncio.run(ensure_topics(Config(broker=settings)))

    async def send(items, **options):
        async with safe_producer(settings) as producer:
            for item in items:
                if isinstance(item, Beliefs):
                    item = BELIEFS, serialize(BeliefBundle([item]))
                topic, value = item if isinstance(item, tuple) else (TOPIC_OF[type(item)], msgspec.json.encode(item))
                await producer.send_and_wait(settings.topic(topic), value, key=b"north", **options)

    return lambda *items, **options: asyncio.run(send(items, **options))


class Sink(subprocess.Popen):
    def __init__(self, arguments, log, environment):
        port = free_port()
        self.log, self.url = log, f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "emberwatch", "sink", *map(str, arguments), "--metrics-port", str(port)]
        with log.open("w") as output:
            super().__init__(command, stdout=output, stderr=output, env=os.environ | environment)

    def health(self):
        status, body = fetch(f"{self.url}/health")
        return status, msgspec.json.decode(body)["parts"] if status else {}

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(f"{self.url}/metrics")[1].decode())
        samples = [sample for family in families for sample in family.samples if sample.name == f"emberwatch_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def outcomes(self, outcome, **labels):
        return self.metric("sink_outcomes_total", outcome=outcome, **labels)

    def stop(self):
        self.terminate()
        assert self.wait(30) == 0 and "Traceback" not in self.log.read_text()


@pytest.fixture
def start_sink(broker, prefix, tmp_path):
    sinks = []

    def start(*arguments, settings="", servers=broker, outage_after_s=3600, **environment):
        path = tmp_path / f"sink-{len(sinks)}.toml"
        path.write_text(f"monitoring = {{stalled_after_s = 2.5, log_level = 'debug', {outage_after_s = }}}\n{settings}")
        arguments += ("--broker", servers, "--prefix", prefix, "--config", path)
        sinks.append(Sink(arguments, path.with_suffix(".log"), {"EMBERWATCH_WEBHOOK_SECRET": SECRET} | environment))
        sinks[-1].prefix = prefix
        return sinks[-1]

    yield start
    for sink in sinks:
        sink.kill()
        sink.wait()
        print(sink.log.read_text()[-4000:])  # shown if the test fails
