"""The world around the workers: gateways that write to real Kafka, and a control room that reads it."""

import asyncio
import json
import time
from collections import Counter

from aiokafka import AIOKafkaConsumer, TopicPartition

from schemas.channels import BATTERY
from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.events import TOPIC_OF
from schemas.packing import deserialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import BELIEFS, ensure_topics

CALM = {"temperature_c": 21.0, "smoke_pct_m": 0.0, "co_ppm": 0.5}
FIRE = {"device_alarm": True}
PATIENCE_S = 180


class Rig:
    def __init__(self, servers, prefix, **settings):
        self.broker = Broker(servers=servers, prefix=prefix, **settings)
        self.events, self.scored, self.watermark_s = [], Counter(), {}
        self.longest_pause_s, self._fresh_s = 0, {}  # between a site's newly decided readings
        self.beats = Counter()  # by partition of the beliefs topic

    async def __aenter__(self):
        counts = await ensure_topics(Config(broker=self.broker))
        self.producer = safe_producer(self.broker, metadata_max_age_ms=5000, request_timeout_ms=120_000)
        self._consumer = self._new_consumer()
        await self.producer.start()
        await self._consumer.start()
        self._consumer.assign(self._places(counts, [*TOPIC_OF.values(), BELIEFS]))
        self._listening = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_):
        self._listening.cancel()
        await self._consumer.stop()
        await self.producer.stop()

    async def send(self, messages, topic="readings", key=lambda message: None, **options):
        """Dictionaries as JSON, anything else as it is. Gives Kafka's receipts."""
        topic = topic if "." in topic else self.broker.topic(topic)
        sent = [await self.producer.send(topic, _encoded(each), key(each), **options) for each in messages]
        return await asyncio.gather(*sent)

    def found(self, **fields):
        """The distinct events that have these values."""
        matching = (event for event in self.events if all(event.get(name) == fields[name] for name in fields))
        return list({event["id"]: event for event in matching}.values())

    async def event(self, **fields):
        await until(lambda: self.found(**fields), f"an event with {fields}")
        return self.found(**fields)[0]

    async def settled(self, *sites):
        """Wait until these sites have been decided up to now, and their events have been read."""
        now_s = time.time()
        await until(lambda: all(self.watermark_s.get(site, 0) > now_s for site in sites), f"the watermark of {sites}")
        places = [place for place in self._consumer.assignment() if not place.topic.endswith(BELIEFS)]
        for place, end in (await self._consumer.end_offsets(places)).items():
            while await self._consumer.position(place) < end:
                await asyncio.sleep(0.05)

    def _new_consumer(self):
        return AIOKafkaConsumer(
            bootstrap_servers=self.broker.addresses, auto_offset_reset="earliest", metadata_max_age_ms=5000
        )

    def _places(self, counts, names):
        return [TopicPartition(topic, n) for topic in map(self.broker.topic, names) for n in range(counts[topic])]

    async def _listen(self):
        while True:
            for place, records in (await self._consumer.getmany(timeout_ms=1000)).items():
                for record in records:
                    if place.topic.endswith(BELIEFS):
                        self.beats[place.partition] += 1
                        self._note(deserialize(record.value, BeliefBundle))
                    else:
                        self.events.append(json.loads(record.value))

    def _note(self, bundle):
        for frame in bundle.frames:
            self.watermark_s[frame.site] = max(frame.watermark_s, self.watermark_s.get(frame.site, 0))
            rows = zip(frame.node.tolist(), frame.values[:, BATTERY].tolist(), frame.time_s.tolist(), strict=True)
            known, now_s = len(self.scored), time.monotonic()
            self.scored.update((frame.site, frame.nodes[node], tag if tag > 0 else 0, at_s) for node, tag, at_s in rows)
            if len(self.scored) > known:
                self.longest_pause_s = max(self.longest_pause_s, now_s - self._fresh_s.get(frame.site, now_s))
                self._fresh_s[frame.site] = now_s


def by_node(message):
    return message["node"].encode()


async def until(condition, what):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s, f"waited in vain for {what}"
        await asyncio.sleep(0.05)


async def ready(worker, terms=1):
    await until(lambda: worker.log.read_text().count("Ready with") >= terms or worker.poll() is not None, "a worker")
    assert worker.poll() is None, worker.log.read_text()
    return worker


async def ended(worker):
    await until(lambda: worker.poll() is not None, "the worker's end")
    return worker.returncode


async def stop(worker):
    worker.terminate()
    assert await ended(worker) == 0, worker.log.read_text()


def _encoded(message):
    return json.dumps(message).encode() if isinstance(message, dict | list) else message
