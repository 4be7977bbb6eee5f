"""What we change in Faust. The tests of the worker exercise the rest of it on real Kafka."""

import asyncio
import os

import pytest
from aiokafka import TopicPartition
from faust.transport.drivers import aiokafka as driver

from streams.app import overrides
from streams.kafka.clients import admin_client
from tests.streams.app.chaos import set_message_limit
from tests.streams.app.rig import CALM, FIRE, Rig, ended, ready, stop


@pytest.mark.parametrize(
    ("ours", "theirs", "added"),
    [
        (overrides.App, overrides.faust.App, set()),
        (overrides._ConsumerThread, driver.AIOKafkaConsumerThread, set()),
        (overrides._Producer, driver.Producer, set()),
        (overrides.Consumer, driver.Consumer, {"_message", "_client", "_in_thread"}),
    ],
)
def test_each_private_method_still_overrides_one_of_faust_s(ours, theirs, added):
    defined = {name for name, value in vars(ours).items() if callable(value) or isinstance(value, property)}
    private = {name for name in defined if name.startswith("_") and not name.startswith("__")}
    assert {name for name in private if not hasattr(theirs, name)} == added


async def committed(rig, topic):
    async with admin_client(rig.broker) as admin:
        offsets = await admin.list_consumer_group_offsets(rig.broker.group("worker"))
    return getattr(offsets.get(TopicPartition(rig.broker.topic(topic), 0)), "offset", 0)


async def test_input_whose_write_is_refused_is_not_committed(rig, start_worker):
    worker = await ready(start_worker())
    await set_message_limit(rig.broker, "site-log", 700)  # heartbeats still pass
    await asyncio.sleep(1)
    await rig.send([[{"node": "a"} | FIRE, *({"node": os.urandom(20).hex()} | CALM for _ in range(50))]], partition=0)
    assert await ended(worker) == 2 and "refuses a write to" in worker.log.read_text()
    assert await committed(rig, "readings") == 0

    await set_message_limit(rig.broker, "site-log", 1048588)
    worker = start_worker()
    await rig.event(level="alarm", node="a")
    await stop(worker)
    assert await committed(rig, "readings") == 1


async def test_a_worker_with_no_partition_stands_by_and_faust_leaves_no_files(broker, prefix, start_worker, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    async with Rig(broker, prefix, partitions=1) as rig:
        workers = [await ready(start_worker(cwd=folder)), await ready(start_worker(cwd=folder))]
        spare, active = sorted(workers, key=lambda worker: "0 of the site log" not in worker.log.read_text())
        assert "0 input partitions and 0 of the site log" in spare.log.read_text()
        await stop(active)
        await rig.send([{"node": "a"} | FIRE])
        await rig.event(level="alarm")
    assert not any(folder.iterdir())
