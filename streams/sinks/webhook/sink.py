"""From the topics, and from the dead man's switch, to each receiver's queue."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import aiohttp
import msgspec
from aiokafka import ConsumerRecord

from schemas.config.outputs import Webhook
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, Fault, event_id
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.consumer import RECALL_S, Destination, consume
from streams.sinks.dead_man_switch import DeadManSwitch
from streams.sinks.delivery import Delivery, DeliveryQueue
from streams.sinks.filters import Sendable
from streams.sinks.offsets import OffsetTracker, source
from streams.sinks.publisher import Publisher, UnreachableFaults
from streams.sinks.webhook.cap import cap_alert
from streams.sinks.webhook.receiver import Receiver
from streams.sinks.webhook.routing import Message, Router

UNREACHABLE_AFTER_S = 60  # a receiver's restart is no fault
_EVENTS: msgspec.json.Decoder[Sendable] = msgspec.json.Decoder(Sendable)


class WebhookSink:
    """Serves each receiver through a consumer group of its own, so that one that is down holds up no other."""

    def __init__(self, config: Config, webhooks: tuple[Webhook, ...]) -> None:
        self._config = config
        self._receivers = {f"webhook-{settings.name}": Receiver(settings) for settings in webhooks}
        self.parts = list(self._receivers)
        self._publisher = Publisher(config.broker)
        self._unreachable = UnreachableFaults("webhook", self.parts, UNREACHABLE_AFTER_S, self._publisher.publish)

    async def run(self, metrics: SinkMetrics) -> None:
        # No limit on connections, or receivers that hang would use up those of the others.
        session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), connector=aiohttp.TCPConnector(limit=0))
        async with session, asyncio.TaskGroup() as tasks:
            for part, receiver in self._receivers.items():
                wanted = (*receiver.settings.events, "fault")  # `not-watching` goes to all
                topics = [topic for kind, topic in TOPIC_OF.items() if kind.__struct_config__.tag in wanted]
                deliver = partial(self._deliver, receiver, session, metrics)
                destination = Destination(part, topics, deliver, receiver.settings.first_start_back_s, RECALL_S)
                tasks.create_task(consume(destination, self._config, metrics))
            tasks.create_task(self._tell_of_outages(session, metrics))
            tasks.create_task(self._publisher.run())
            tasks.create_task(self._unreachable.run(self._config))

    async def _deliver(
        self, receiver: Receiver, session: aiohttp.ClientSession, metrics: SinkMetrics, offsets: OffsetTracker
    ) -> NoReturn:
        router, queue = Router(receiver.settings), DeliveryQueue(offsets.part, metrics)

        missed: set[str] = set()  # the ids that a first start has queued from the past, until they are delivered

        def add(message: Message, as_json: bytes, origin: str, finish: Callable[[], None]) -> None:
            send = partial(receiver.post, session, message.event.id, _body(message, receiver, as_json))
            queue.add(message.subject, Delivery(f"{message.event.id} ({origin})", message.priority, send, finish))

        def add_missed(subject: str | None = None) -> None:
            for message in router.take_missed(subject):
                with suppress(ValueError):
                    add(
                        message,
                        msgspec.json.encode(message.event),
                        "still open",
                        partial(missed.discard, message.event.id),
                    )
                    missed.add(message.event.id)

        def take(record: ConsumerRecord) -> None:
            try:
                if message := router.route(_EVENTS.decode(record.value or b"")):
                    add_missed(message.subject)
                    return add(message, record.value, source(record), partial(offsets.finish, record))
            except ValueError as error:
                offsets.count_unreadable(record, error)
            return offsets.finish(record)

        self._unreachable.queues[offsets.part] = queue
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(queue.run())
                while True:
                    recalled, new = await offsets.read()
                    for record in recalled:
                        was_sent = (record.topic, record.partition) not in offsets.first_starts
                        with suppress(ValueError):
                            router.recall(_EVENTS.decode(record.value or b""), was_sent)
                    for record in new:
                        take(record)
                    if offsets.first_starts and await offsets.has_caught_up():
                        add_missed()
                        if not missed:
                            offsets.first_starts.clear()
        finally:
            del self._unreachable.queues[offsets.part]

    async def _tell_of_outages(self, session: aiohttp.ClientSession, metrics: SinkMetrics) -> NoReturn:
        """Through queues of its own, since the others come and go with Kafka's consumer groups."""
        routes = [(each, Router(each.settings), DeliveryQueue(part, metrics)) for part, each in self._receivers.items()]

        def tell(fault: Fault) -> None:
            for receiver, router, queue in routes:
                if message := router.route(fault):
                    send = partial(
                        receiver.post, session, fault.id, _body(message, receiver, msgspec.json.encode(fault))
                    )
                    queue.add(fault.kind, Delivery(fault.id, message.priority, send))  # outages keep their order

        name = event_id(*sorted(receiver.settings.name for receiver in self._receivers.values()))
        async with asyncio.TaskGroup() as tasks:
            for *_, queue in routes:
                tasks.create_task(queue.run())
            await DeadManSwitch(self._config, name).run(
                tell, lambda: all(queue.is_empty or queue.is_gone for *_, queue in routes)
            )


def _body(message: Message, receiver: Receiver, as_json: bytes) -> bytes:
    return cap_alert(message, receiver.settings) if receiver.settings.format == "cap" else as_json
