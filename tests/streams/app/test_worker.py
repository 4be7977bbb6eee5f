"""The worker and `send` as users run them, on real Kafka."""

import asyncio
import csv
import json
import os
import signal
import time
from datetime import datetime

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewPartitions, NewTopic, RecordsToDelete

from schemas.config.settings import Config
from schemas.files.readings import read_frames
from schemas.frames import Frame
from streams.kafka.clients import admin_client
from streams.kafka.topics import BY_SITE
from streams.pipeline import Pipeline
from tests.streams.app.chaos import set_message_limit
from tests.streams.app.rig import CALM, FIRE, by_node, ended, ready, stop, until

FAULTY = "tests.streams.app.faulty"


def replayed(path):
    """Only the onsets: other changes follow the time of arrival, and a file that is sent at once takes none."""
    pipeline = Pipeline(Config())
    frames = (part for part in read_frames([path], Config()) if isinstance(part, Frame))
    events = [event for frame in frames for event in pipeline.step(frame)[0]]
    changes = (event for event in events if getattr(event, "onset", None))
    return sorted((e.node, e.time, e.change, e.level, e.fire, e.reason) for e in changes)


def published(rig, site):
    events = (event for event in rig.found(type="incident", site=site) if event["onset"])
    return sorted(
        (e["node"], datetime.fromisoformat(e["time"]), e["change"], e["level"], e["fire"], e["reason"]) for e in events
    )


def messages(path, site):
    rows = csv.DictReader(path.read_text().splitlines())
    return [
        {name: text if name == "node" else float(text) for name, text in row.items() if text} | {"site": site}
        for row in rows
    ]


async def test_every_home_fire_gives_the_incidents_of_replay(rig, start_worker, emberwatch, shared):
    fires = sorted((shared("recordings") / "home-fires").glob("*.csv"))
    for path in fires:
        await rig.send(messages(path, f"backlog-{path.stem}"))
    await ready(start_worker())
    emberwatch("send", fires[0], "--broker", rig.broker.servers, "--prefix", rig.broker.prefix)
    for path in fires:
        await rig.send(messages(path, f"keyed-{path.stem}"), key=by_node)
        await rig.send(messages(path, f"unkeyed-{path.stem}"))
    sites = {f"{way}-{path.stem}": path for way in ("backlog", "keyed", "unkeyed") for path in fires}
    await rig.settled("default", *sites)

    assert len(fires) == 16 and fires[0].stem == "nist-SDC01"
    assert rig.found(site="default", level="alarm", fire="smoldering")
    expected = {path: replayed(path) for path in fires}
    for site, path in (sites | {"default": fires[0]}).items():
        assert rig.found(site=site, level="alarm") and published(rig, site) == expected[path], site


async def test_poison_is_rejected_and_no_alarm_waits_for_a_transaction(rig, start_worker):
    await ready(start_worker())
    poison = [None, b"Online", b"[]", b"\xff\xfe"]
    receipts = await rig.send(poison, key=lambda _: b"gateway")
    await rig.send([b"stray"], topic="site-log")
    async with AIOKafkaProducer(bootstrap_servers=rig.broker.servers, transactional_id=rig.broker.prefix) as producer:
        await producer.begin_transaction()
        inside = json.dumps({"node": "inside"} | FIRE).encode()
        await producer.send_and_wait(rig.broker.topic("readings"), inside, b"gateway")
        await rig.send([{"node": "behind"} | FIRE], key=lambda _: b"gateway")
        await rig.settled("default")
        assert {event["node"] for event in rig.found(level="alarm")} == {"inside", "behind"}
        await producer.abort_transaction()
    await rig.settled("default")

    rejects = {event["source"]: event for event in rig.found(type="reject")}
    assert rejects.keys() == {f"{at.topic}:{at.partition}:{at.offset}" for at in receipts}
    assert len({event["reason"] for event in rejects.values()}) >= 3
    await until(lambda: len(rig.beats) == 4 and min(rig.beats.values()) > 1, "a sign of life from each partition")


async def test_our_outage_silences_nobody_but_a_stopped_node_and_site_are_missed(rig, start_worker, settings):
    foreign = rig.broker.topic("gateway")  # with the producer's timestamps, so arrival is ingest's clock
    async with admin_client(rig.broker) as admin:
        await admin.create_topics([NewTopic(foreign, 2, 1)])
    nodes = {"a": "mall", "b": "mall", "c": "annex", "d": "depot"}
    listed = "".join(f"[sites.{site}.nodes.{node}]\ninterval_s = 1\n" for node, site in nodes.items())
    config = settings(f'[[mappings]]\ntopic = "{foreign}"\n{listed}')

    async def report():
        while True:
            for node, site in list(nodes.items()):
                await rig.send([{"node": node, "site": site} | CALM], foreign if node == "d" else "readings", by_node)
            await asyncio.sleep(0.7)

    reporting = asyncio.create_task(report())
    worker = await ready(start_worker(*config))
    await rig.settled("mall", "annex", "depot")
    await stop(worker)
    del nodes["b"], nodes["c"]
    await asyncio.sleep(11)
    await ready(start_worker(*config))
    await rig.settled("mall", "annex", "depot")
    reporting.cancel()
    assert {(fault["site"], *fault["nodes"]) for fault in rig.found(type="fault")} == {("mall", "b"), ("annex", "c")}


async def test_gateway_presets_read_headers(rig, start_worker, settings, shared):
    topic = rig.broker.topic("chirpstack")
    await ready(start_worker(*settings(f'[[mappings]]\ntopic = "{topic}"\npreset = "chirpstack-4"\n')))
    uplink = json.loads((shared("gateways") / "chirpstack-v4-up.json").read_text()) | {"object": {"device_alarm": True}}
    other = uplink | {"deviceInfo": uplink["deviceInfo"] | {"deviceName": "other"}}
    await rig.send([other], topic, headers=[("event", b"status")])
    await rig.send([uplink], topic, headers=[("event", b"up")])
    await rig.settled("north")
    assert [(e["room"], e["nodes"]) for e in rig.found(level="alarm")] == [("stockroom-7", ["l2-stockroom-07"])]
    assert not rig.found(type="reject")


async def test_a_rollout_keeps_open_incidents_and_a_large_state(rig, start_worker, settings):
    old = await ready(start_worker())
    crowd = [{"node": f"node-{number}"} | CALM for number in range(9000)]
    await rig.send([crowd[:3000], crowd[3000:6000], crowd[6000:], {"node": "a"} | FIRE], key=lambda _: b"one")
    alarm = await rig.event(level="alarm")
    config = settings('[detection]\nevidence = ["svr", "ga-bpnn"]\n[sites.default.rooms.a]\nprofile = "kitchen"\n')
    new = await ready(start_worker(*config))
    await stop(old)
    await ready(new, terms=2)
    await rig.send([{"command": "acknowledge", "incident": alarm["incident"], "by": "guard"}], "commands")
    await rig.send([{"node": "b"} | FIRE])

    assert (await rig.event(change="acknowledged"))["incident"] == alarm["incident"]
    assert (await rig.event(node="b"))["evidence"].keys() == {"svr", "ga-bpnn"}
    await rig.settled("default")
    assert len(rig.scored) == rig.scored.total() == 9002 and len(rig.events) == len(rig.found())


async def test_expired_input_and_new_partitions_are_handled_or_named(rig, start_worker):
    readings, log = rig.broker.topic("readings"), rig.broker.topic("site-log")
    await rig.send([{"node": "a"} | CALM], partition=0)
    worker = await ready(start_worker())
    await rig.settled("default")
    await stop(worker)
    await rig.send([{"node": "a"} | CALM] * 3, partition=0)
    async with admin_client(rig.broker) as admin:
        await admin.delete_records({TopicPartition(readings, 0): RecordsToDelete(4)})
        worker = await ready(start_worker())
        assert "3 messages expired" in (await rig.event(type="reject"))["reason"]
        assert "3 messages expired" in (await rig.event(kind="input-lost", site="*"))["reason"]

        await admin.create_partitions({readings: NewPartitions(6)})
        await ready(worker, terms=2)
        await rig.producer.client.force_metadata_update()
        await rig.send([{"node": "b"} | FIRE], partition=5)
        await rig.event(level="alarm", node="b")
        await rig.settled("default")
        await stop(worker)

        for grown, complaint in (
            ([log], "must agree"),
            (set(map(rig.broker.topic, BY_SITE)) - {log, rig.broker.topic("beliefs")}, "now has 5"),
        ):
            await admin.create_partitions({topic: NewPartitions(5) for topic in grown})
            await asyncio.sleep(0.5)
            refusing = start_worker()
            assert await ended(refusing) == 2 and complaint in refusing.log.read_text()


@pytest.mark.parametrize(("node", "status"), [("cursed", 1), ("fatal", -signal.SIGKILL)])
async def test_rows_that_ended_a_worker_are_set_aside_and_still_alarm(rig, start_worker, node, status):
    first = await ready(start_worker(module=FAULTY))
    await rig.send([{"node": "witness"} | CALM])
    await rig.settled("default")
    await rig.send([[{"node": name} | FIRE for name in ("before", node, "after")]])
    assert await ended(first) == status

    second = await ready(start_worker(module=FAULTY))
    await rig.settled("default")
    assert (await rig.event(kind="stage-failed"))["nodes"] == [node]
    assert node in (await rig.event(type="reject"))["message"]
    assert {event["node"] for event in rig.found(level="alarm")} == {"before", node, "after"}
    assert second.poll() is None


async def test_alarms_go_on_when_a_model_lags(rig, start_worker, tmp_path):
    await ready(start_worker(module=FAULTY, env=os.environ | {"CRASH_ONCE": str(tmp_path / "order")}))
    await rig.send([{"node": "a"} | CALM])
    await rig.settled("default")
    (tmp_path / "order").write_text("lag")
    await rig.send([{"node": "b"} | FIRE])
    assert (await rig.event(level="alarm"))["evidence"].keys() == {"ga-bpnn"}
    assert "pso-lssvm" in (await rig.event(kind="model-failed"))["reason"]


async def test_no_other_topic_stops_an_alarm_and_what_they_refused_comes_later(rig, start_worker):
    refusing = ("rejects", "notices", "state-changelog")
    for name in refusing:
        await set_message_limit(rig.broker, name, 70)
    worker = await ready(start_worker())
    async with admin_client(rig.broker) as admin:
        await admin.delete_topics([rig.broker.topic("beliefs")])
    await rig.send([b"junk", {"node": "a"} | FIRE])
    incident = (await rig.event(level="alarm"))["incident"]
    await rig.send([{"command": "acknowledge", "incident": incident, "by": "guard", "id": "once"}], "commands")
    await rig.event(change="acknowledged")
    for name in refusing:
        await until(lambda name=name: any(name in each["reason"] for each in rig.found(kind="topic-failed")), name)

    for name in ("rejects", "state-changelog"):
        await set_message_limit(rig.broker, name, 1048588)
    await rig.event(type="reject")
    await stop(worker)
    await set_message_limit(rig.broker, "notices", 1048588)
    worker = start_worker()
    await rig.event(command_id="once")
    assert len([event for event in rig.events if event.get("change") == "acknowledged"]) == 1


async def test_an_upgrade_from_the_first_release_in_the_middle_of_a_fire(rig, start_worker, released):
    def reading(step):
        grown = max(0, step - 20)
        values = {"temperature_c": 21 + 0.1 * grown + step % 2 / 10, "smoke_pct_m": 0.5 * grown, "co_ppm": 2 * grown}
        return {"node": "a", "time": began_s + 10 * step} | values

    began_s = time.time() - 600
    old = await ready(start_worker(cwd=released))
    assert "streams.host" in old.log.read_text()
    await rig.send([*map(reading, range(27)), {"node": "b"} | FIRE], key=by_node)
    warning, alarm = await rig.event(node="a", level="warning"), await rig.event(node="b")
    await stop(old)
    old = await ready(start_worker(cwd=released))
    await rig.send([{"command": "acknowledge", "incident": alarm["incident"], "by": "guard"}], "commands")
    await rig.event(change="acknowledged")
    old.kill()  # so that the log holds entries of its own past its checkpoint

    await rig.send(map(reading, range(27, 35)), key=by_node)
    new = start_worker()
    assert (await rig.event(node="a", level="alarm"))["incident"] == warning["incident"]
    await rig.send([{"command": "close", "incident": alarm["incident"], "by": "guard", "verdict": "test"}], "commands")
    assert (await rig.event(change="closed"))["acknowledged"]
    assert len(rig.found(type="incident", change="raised")) == 2 and "with 1 sites" in new.log.read_text()


@pytest.mark.parametrize("cause", ["hang", "no writes"])
async def test_a_worker_that_stalls_exits(rig, start_worker, settings, tmp_path, cause):
    order = tmp_path / "order"
    config = settings("[monitoring]\nstalled_after_s = 4\n[sites.mall]\n")
    worker = await ready(start_worker(*config, module=FAULTY, env=os.environ | {"CRASH_ONCE": str(order)}))
    if cause == "hang":
        order.write_text("hang")
        assert await ended(worker) == 1 and "faulty_step" in worker.log.read_text()
    else:
        async with admin_client(rig.broker) as admin:
            await admin.delete_topics([rig.broker.topic("alarms")])
        await rig.send([{"node": "a"} | FIRE])
        assert await ended(worker) == 2 and "no progress for 8 s" in worker.log.read_text()


async def test_send_carries_commands_and_factors_and_can_play_live(rig, start_worker, emberwatch, tmp_path):
    lines = [
        {"node": "a", "site": "x", "time": "2024-05-01T10:00:00Z"} | CALM,
        {"node": "a", "site": "y", "time": "2024-05-01T10:00:00Z"} | CALM,
        {"command": "maintenance", "site": "x", "room": "a", "by": "fitter", "until": "2024-05-01T11:00:00Z"},
        {"site": "x", "date": "2024-04-30", "factors": {"humidity_mean_pct": 30}},
        {"node": "a", "site": "x", "time": "2024-05-01T10:00:01Z"} | FIRE,
    ]
    (tmp_path / "day.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    await ready(start_worker())
    began_s = time.time()
    done = emberwatch(
        "send", tmp_path / "day.jsonl", "--live", "--broker", rig.broker.servers, "--prefix", rig.broker.prefix
    )
    assert "3 readings and 2 commands or factors" in done.stdout
    await rig.settled("x", "y")
    alarm = await rig.event(level="alarm")
    assert alarm["maintenance"] and datetime.fromisoformat(alarm["time"]).timestamp() > began_s + 1
    assert rig.found(type="risk-grade", date="2024-04-30")
