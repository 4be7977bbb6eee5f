"""The fault test: workers under load and seeded faults must publish what `replay` does.

The long form is `python -m tests.streams.app.chaos`.
"""

import argparse
import asyncio
import json
import logging
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from datetime import datetime
from itertools import count
from pathlib import Path

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from schemas.events import EVERY_SITE
from streams.kafka.clients import admin_client
from tests.kafka.cluster import Cluster
from tests.kafka.fixtures import spawn_worker
from tests.streams.app.load import KEYED, SITES, STAMPS_END_S, UNKEYED, Load
from tests.streams.app.rig import Rig, ended, ready, until

FAULTS = ("kill", "terminate", "freeze", "join", "leave", "broker", "refuse", "poison", "crash")
NEED_A_PEER = ("kill", "terminate", "freeze")
WRITTEN = ("site-log", "alarms", "state-changelog", "faults", "notices", "rejects", "beliefs")
INJECTED_KINDS = {"topic-failed", "input-delayed"}  # faults of the service, which `replay` cannot have
UNCOMPARED = {"masses", "evidence"}  # their last digits change with the size of a frame


class Chaos:
    def __init__(self, cluster, rig, folder, seed, nodes_per_site):
        self.cluster, self.rig, self.folder, self.random = cluster, rig, folder, random.Random(seed)
        self.load, self.workers, self.numbers = Load(rig, seed, nodes_per_site), [], count()
        self.settings, self.order = folder / "settings.toml", folder / "crash-once"
        self.settings.write_text("[incidents]\nremind_after_s = 1e6\n")
        self.pauses_s, self.stop_s = defaultdict(list), []

    async def run(self, faults):
        tasks = [asyncio.create_task(self.load.run()), asyncio.create_task(self._supervise())]
        try:
            await asyncio.gather(self.join(), self.join())
            await until(lambda: self.rig.found(change="acknowledged"), "a first acknowledgement")
            for fault in faults:
                await until(self._all_ready, "the restarted workers")
                while fault in NEED_A_PEER and len(self.workers) < 2:
                    await self.join()
                await asyncio.sleep(self.random.uniform(0.5, 2))
                self.rig.longest_pause_s = 0
                await getattr(self, fault)()
                await self._recovered(time.time())
                self.pauses_s[fault].append(self.rig.longest_pause_s)
                print(
                    f"{fault}: some site went {self.rig.longest_pause_s:.1f} s with no new reading decided", flush=True
                )
            self.load.running = False
            await tasks[0]
            await self.rig.settled(*SITES)
        finally:
            for task in tasks:
                task.cancel()
            for worker in self.workers:
                worker.kill()
                worker.wait()

    async def kill(self):
        """Its place stays empty until the others have taken over."""
        worker = self._take_worker()
        worker.kill()
        await ended(worker)

    async def terminate(self):
        worker = self._take_worker()
        began_s = time.monotonic()
        worker.terminate()
        assert await ended(worker) == 0
        self.stop_s.append(time.monotonic() - began_s)

    async def freeze(self):
        worker = self._take_worker()
        self.workers.append(worker)
        worker.send_signal(signal.SIGSTOP)
        await self._recovered(time.time())  # so the group has gone on without it
        worker.send_signal(signal.SIGCONT)
        await asyncio.sleep(2)

    async def join(self):
        if len(self.workers) == 3:
            await self.terminate()
        self.workers.append(self._spawn())
        await ready(self.workers[-1])

    async def leave(self):
        """Every worker, so that the next one has a backlog."""
        leaving, self.workers = self.workers, []
        for worker in leaving:
            worker.send_signal(signal.SIGINT)
        await asyncio.gather(*map(ended, leaving))
        await self.join()

    async def broker(self):
        """The leader of a partition of the site log."""
        async with admin_client(self.rig.broker) as admin:
            (topic,) = await admin.describe_topics([self.rig.broker.topic("site-log")])
        node = self.random.choice([partition["leader"] for partition in topic["partitions"]])
        await asyncio.to_thread(self.cluster.stop, node, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        if self.cluster.processes:
            await self._recovered(time.time())
        self.cluster.start(node)
        await asyncio.to_thread(self.cluster.wait_until_ready)
        await self._replicas_in_step()

    async def refuse(self):
        topic = self.random.choice(WRITTEN)
        await set_message_limit(self.rig.broker, topic, 70)
        await asyncio.sleep(3)
        await set_message_limit(self.rig.broker, topic, 1048588)

    async def poison(self):
        await self.load.poison()

    async def crash(self):
        self.order.write_text(self.random.choice(["FeatureStage", "DecisionStage"]))
        await until(lambda: not self.order.exists(), "a stage to crash")

    def check(self):
        """Compare with replay, and give the figures."""
        recording = self.folder / "input.jsonl"
        recording.write_text("".join(json.dumps(message) + "\n" for message in self.load.in_order_of_arrival()))
        command = [sys.executable, "-m", "emberwatch", "replay", "--json", "--config", self.settings, recording]
        replayed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        expected = {event["id"]: _essence(event) for event in map(json.loads, replayed) if _is_compared(event)}
        ended_s = max(message["received"] for message in self.load.sent)  # time goes on for the workers alone
        published = [e for e in self.rig.events if _is_compared(e) and (e["id"] in expected or _time_s(e) <= ended_s)]
        missing = [
            _difference(None, expected[name])[:4] for name in expected.keys() - {event["id"] for event in published}
        ]
        wrong = [_difference(expected.get(e["id"]), e) for e in published if expected.get(e["id"]) != _essence(e)]
        assert not missing and not wrong, f"missing: {missing[:20]}\nexpected and published: {wrong[:20]}"
        ours = {(event["kind"], event["reason"]) for event in self.rig.found(site=EVERY_SITE, change="raised")}
        assert {kind for kind, _ in ours} <= INJECTED_KINDS, ours
        assert {event["source"] for event in self.rig.found(type="reject")} == self.load.poisoned
        sent, scored = self.load.readings(), {row[:3]: row[3] for row in self.rig.scored}
        assert scored.keys() == sent.keys(), f"lost or invented: {sorted(scored.keys() ^ sent.keys())[:20]}"
        # Only where a worker has said so: an unkeyed site stops waiting for a partition that stays away too long.
        shuffled = Counter(reading[0] for reading in sent if scored[reading] != sent[reading])
        logs = "".join(log.read_text() for log in self.folder.glob("worker-*.log"))
        assert all(site in UNKEYED and f"Site {site!r} waits no longer" in logs for site in shuffled), shuffled

        changes = Counter(event.get("change") for event in expected.values())
        assert all(changes[change] for change in ("raised", "acknowledged", "subsided", "closed")), changes
        repeats, rescored = len(published) - len(expected), self.rig.scored.total() - len(self.rig.scored)
        assert repeats < 0.25 * len(expected) and rescored < 0.75 * len(self.rig.scored)
        last_offsets = re.findall(r"resumes at offset (\d+)", self.workers[-1].log.read_text())
        assert int(last_offsets[-1]) > 0
        return {
            "readings": len(self.rig.scored),
            "scored_again": rescored,
            "out_of_order": shuffled.total(),
            "events": len(expected),
            "repeats": repeats,
            "slowest_stop_s": round(max(self.stop_s), 1),
            "longest_pause_s": {fault: round(max(times), 1) for fault, times in self.pauses_s.items()},
        }

    def _spawn(self):
        log, broker = self.folder / f"worker-{next(self.numbers)}.log", self.rig.broker
        options = {"module": "tests.streams.app.faulty", "env": os.environ | {"CRASH_ONCE": str(self.order)}}
        return spawn_worker(broker.servers, broker.prefix, log, "--config", self.settings, **options)

    def _take_worker(self):
        return self.workers.pop(self.random.randrange(len(self.workers)))

    async def _supervise(self):
        while await asyncio.sleep(0.5, True):
            self.workers[:] = [worker if worker.poll() is None else self._spawn() for worker in self.workers]

    def _all_ready(self):
        return all(worker.poll() is None and "Ready with" in worker.log.read_text() for worker in self.workers)

    async def _recovered(self, since_s):
        await until(lambda: all(self.rig.watermark_s.get(site, 0) > since_s for site in SITES), "recovery")

    async def _replicas_in_step(self):
        async with admin_client(self.rig.broker) as admin:
            while any(
                len(p["isr"]) < len(p["replicas"]) for t in await admin.describe_topics() for p in t["partitions"]
            ):
                await asyncio.sleep(0.5)


async def set_message_limit(broker, name, limit):
    """This call of Kafka's replaces all of a topic's settings, so the others are given again."""
    async with admin_client(broker) as admin:
        (answer,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, broker.topic(name))])
        settings = {entry[0]: entry[1] for entry in answer.resources[0][4] if entry[3] == 1}  # set on the topic
        settings["max.message.bytes"] = str(limit)
        (answer,) = await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, broker.topic(name), settings)])
        assert answer.resources[0][0] == 0, answer


async def trial(cluster, folder, faults, seed):
    """Every kind of fault once in each nine, in a seeded order."""
    shuffler = random.Random(seed)
    plan = [fault for _ in range(0, faults, len(FAULTS)) for fault in shuffler.sample(FAULTS, len(FAULTS))][:faults]
    async with Rig(cluster.servers, "chaos") as rig:
        chaos = Chaos(cluster, rig, folder, seed, nodes_per_site=10 + faults)
        await chaos.run(plan)
    return chaos.check()


def _is_compared(event):
    if event["type"] not in ("incident", "fault", "notice") or event["site"] == EVERY_SITE:
        return False
    return event.get("change") != "updated" or not _may_be_overtaken(event)


def _essence(event):
    uncompared = UNCOMPARED | ({"readings", "readings_time", "reason"} if _may_be_overtaken(event) else set())
    return {name: value for name, value in event.items() if name not in uncompared}


def _may_be_overtaken(event):
    """A keyed site's readings pass commands and timers, and may change what those quote or spare a refresh."""
    return event["type"] == "incident" and event["site"] in KEYED and _time_s(event) > STAMPS_END_S


def _time_s(event):
    return datetime.fromisoformat(event["time"]).timestamp()


def _difference(expected, event):
    changed = {name: (value, event[name]) for name, value in (expected or {}).items() if value != event[name]}
    return event["site"], event.get("node"), event.get("change"), event["time"], changed or "unexpected"


def main():
    parser = argparse.ArgumentParser(description="Run workers on a cluster of their own under seeded faults.")
    parser.add_argument("--faults", type=int, default=54)
    parser.add_argument("--brokers", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    folder = Path(tempfile.mkdtemp(prefix="emberwatch-faults-"))
    print(f"The workers' logs are in {folder}", flush=True)
    with tempfile.TemporaryDirectory() as data, Cluster(data, size=options.brokers) as cluster:
        print(json.dumps(asyncio.run(trial(cluster, folder, options.faults, options.seed))))


if __name__ == "__main__":
    main()
