"""`emberwatch source mqtt`: each broker's messages become plain readings on Kafka, and are then acknowledged."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from schemas.config.mqtt import Mqtt
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject, event_id, instant
from schemas.flags import ONLINE
from schemas.messages.encoding import as_messages
from schemas.messages.mqtt import BROKER, MqttReader, Received, Translated
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics
from streams.monitoring.sources import SourceMetrics
from streams.service import run_service
from streams.sources.subscription import Subscription

log = logging.getLogger(__name__)

MESSAGES_AT_ONCE = 1000
LIST_BYTES = 100_000  # of readings in one Kafka message
WRITE_TIMEOUT_S = 15.0
RETRY_S = IDLE_S = 1.0

Record = tuple[str, bytes | None, bytes]  # topic, key, value


async def run_source(config: Config, metrics_port: int | None) -> None:
    metrics = SourceMetrics([_part(settings) for settings in config.mqtt])
    sources = [MqttSource(settings, config, metrics) for settings in config.mqtt]

    async def carry() -> None:
        async with asyncio.TaskGroup() as tasks:
            for source in sources:
                tasks.create_task(source.subscription.stay_connected())
                tasks.create_task(source.run())

    await run_service(config, metrics, metrics_port, carry)


class MqttSource:
    """Carries one broker's messages, in order and at least once."""

    def __init__(self, settings: Mqtt, config: Config, metrics: SourceMetrics) -> None:
        self._settings, self._config, self._metrics, self._part = settings, config, metrics, _part(settings)
        self._reader = MqttReader(settings, config)
        # The same at each start, to find its session again; 23 letters are all that a broker must take.
        client_id = (
            settings.client_id or f"emberwatch{event_id(config.broker.servers, config.broker.prefix, self._part)[:13]}"
        )
        self.subscription = Subscription(settings, client_id, self._reader.filters)
        self._producer: AIOKafkaProducer | None = None

    async def run(self) -> None:
        subscription, metrics, part = self.subscription, self._metrics, self._part
        metrics.watch(part, lambda: subscription.state == ONLINE, subscription.__len__)
        try:
            while True:
                deliveries = await subscription.take(MESSAGES_AT_ONCE, IDLE_S)
                messages = [delivery.message for delivery in deliveries]
                records = self._records(messages) if messages else []
                await self._write(records)
                subscription.acknowledge(deliveries)  # only now: until Kafka has them, the broker must keep them
                if subscription.state == ONLINE:
                    metrics.progressed(part)
        finally:
            await self._disconnect()

    def _records(self, messages: Sequence[Received]) -> list[Record]:
        now_s, topic = time.time(), self._config.broker.topic
        try:
            read = self._reader.read(messages, now_s)
        except Exception as error:  # or the broker would send the same message for ever
            if half := len(messages) // 2:
                return self._records(messages[:half]) + self._records(messages[half:])
            log.exception("A message on %r crashed the decoder", messages[0].topic)
            read = Translated({}, {0: f"the message crashed the decoder ({type(error).__name__})"}, 0)
        received = sum(message.topic != BROKER for message in messages)
        self._metrics.count(self._part, received, read.used, len(read.refused))
        most_bytes = min(LIST_BYTES, self._config.limits.message_bytes)
        records: list[Record] = [
            (topic("readings"), site.encode(), listed)
            for site, readings in read.readings.items()
            for listed in _lists(as_messages(site, readings), most_bytes)
        ]
        for place, reason in read.refused.items():
            source, time_s = f"{self._settings.label}:{messages[place].topic[:500]}", now_s
            text = messages[place].payload[:200].decode(errors="replace")
            name = event_id(source, time_s, place)
            reject = Reject(id=name, time=instant(time_s), reason=reason, source=source, message=text)
            records.append((topic("rejects"), None, msgspec.json.encode(reject)))
        return records

    async def _write(self, records: list[Record]) -> None:
        """Returns once Kafka has them all, however long that takes."""
        while True:
            try:
                producer = self._producer or await self._connect()
                async with asyncio.timeout(WRITE_TIMEOUT_S):
                    for receipt in [await producer.send(topic, value, key) for topic, key, value in records]:
                        await receipt
                return
            except (KafkaError, InputError, OSError) as error:
                log.warning("Kafka takes no messages of %s, so they wait (%r)", self._settings.label, error)
                await self._disconnect()
                await asyncio.sleep(RETRY_S)

    async def _connect(self) -> AIOKafkaProducer:
        await ensure_topics(self._config)
        self._producer = safe_producer(self._config.broker, max_batch_size=1 << 18, compression_type="lz4")
        await self._producer.start()
        return self._producer

    async def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            with suppress(TimeoutError, KafkaError):
                await asyncio.wait_for(producer.stop(), RETRY_S)


def _part(settings: Mqtt) -> str:
    return "-".join(filter(None, ["mqtt", settings.site, settings.label]))


def _lists(readings: list[bytes], most_bytes: int) -> Iterator[bytes]:
    step = max(1, most_bytes // (max(map(len, readings)) + 2))
    for start in range(0, len(readings), step):
        part = readings[start : start + step]
        yield b"[%b]" % b",".join(part) if len(part) > 1 else part[0]
