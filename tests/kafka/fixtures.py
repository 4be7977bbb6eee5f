"""A real broker, a prefix of one's own, and workers as processes."""

import asyncio
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from schemas.config.broker import Broker
from streams.kafka.clients import admin_client
from tests.kafka.cluster import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One Kafka node for the whole run, with TLS and SASL listeners beside the plain one."""
    with Cluster(
        tmp_path_factory.mktemp("kafka"), secure=True, settings={"auto.create.topics.enable": "true"}
    ) as running:
        yield running


@pytest.fixture(scope="session")
def broker(request):
    """Its "host:port". Set EMBERWATCH_TEST_BROKER to use one that is already running."""
    return os.environ.get("EMBERWATCH_TEST_BROKER") or request.getfixturevalue("cluster").servers


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The first release's source. `python -m emberwatch` runs it from this folder."""
    folder, root = tmp_path_factory.mktemp("released"), Path(__file__).parents[2]
    archive = subprocess.run(["git", "-C", root, "archive", "9975b2a"], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def prefix(broker):
    """A prefix that no other test uses. Its topics are deleted afterwards."""
    name = f"test-{uuid.uuid4().hex[:10]}."
    yield name
    asyncio.run(delete_topics(broker, name))


@pytest.fixture
def start_worker(broker, prefix, tmp_path):
    """start_worker("--config", path) gives the running process; `.log` is the file of its output."""
    workers = []

    def start(*arguments, **options):
        log = tmp_path / f"worker-{len(workers)}.log"
        workers.append(spawn_worker(broker, prefix, log, *arguments, **options))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()
        print(worker.log.read_text()[-4000:])  # shown if the test fails


def spawn_worker(broker, prefix, log, *arguments, module="emberwatch", **options):
    command = [sys.executable, "-m", module, "worker", "--broker", broker, "--prefix", prefix, *map(str, arguments)]
    with log.open("a") as output:
        worker = subprocess.Popen(command, stdout=output, stderr=output, **options)
    worker.log = log
    return worker


async def delete_topics(broker, prefix):
    async with admin_client(Broker(servers=broker)) as admin:
        await admin.delete_topics([topic for topic in await admin.list_topics() if topic.startswith(prefix)])
