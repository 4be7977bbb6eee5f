"""From the topics, and from the lookout, to each receiver's outbox."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NoReturn

import aiohttp
import msgspec

from schemas.config.outputs import Webhook
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, Fault, IncidentEvent, event_id
from streams.kafka.topics import BELIEFS
from streams.monitoring.liveness import Liveness
from streams.monitoring.sinks import Outcome, SinkMetrics
from streams.sinks.feed import Destination
from streams.sinks.share import Share
from streams.sinks.webhook.audience import Audience, Sendable
from streams.sinks.webhook.cap import cap_alert
from streams.sinks.webhook.lookout import Lookout, Outage
from streams.sinks.webhook.outbox import Outbox, Parcel
from streams.sinks.webhook.receiver import Receiver

RECALL_S = 30 * 86_400  # read again at each start, to know what the receiver was told of incidents that are still open
_EVENTS: msgspec.json.Decoder[Sendable] = msgspec.json.Decoder(Sendable)


def webhook_destination(settings: Webhook) -> Destination:
    topics = [topic for kind, topic in TOPIC_OF.items() if kind.__struct_config__.tag in settings.events]
    deliver = partial(_deliver, settings, Receiver(settings))
    return Destination(_part(settings), topics, deliver, settings.first_start_back_s, RECALL_S)


async def _deliver(settings: Webhook, receiver: Receiver, share: Share) -> NoReturn:
    audience = Audience(settings)
    async with _session() as session, asyncio.TaskGroup() as tasks:
        outbox = Outbox(share, partial(receiver.post, session))
        tasks.create_task(outbox.run())
        while True:
            recalled, new = await share.read()
            for record in recalled:
                with suppress(ValueError):
                    audience.admit(_EVENTS.decode(record.value or b""))
            for record in new:
                try:
                    if message := audience.admit(event := _EVENTS.decode(record.value or b"")):
                        body = cap_alert(message, settings) if settings.format == "cap" else record.value
                        outbox.add(message.subject, isinstance(event, IncidentEvent), Parcel(record, event.id, body))
                        continue
                except ValueError as error:
                    share.count_unreadable(record, error)
                share.finish(record)


async def tell_of_outages(
    config: Config, receivers: tuple[Webhook, ...], partitions: dict[str, int], metrics: SinkMetrics
) -> NoReturn:
    """Through outboxes of its own, since the others come and go with Kafka's consumer groups."""
    broker, name = config.broker, event_id(*sorted(settings.name for settings in receivers))
    outage = Outage(broker.prefix, config.monitoring.outage_after_s)
    lookout = Lookout(broker, name, partitions[broker.topic(BELIEFS)], outage, Liveness())
    async with _session() as session, asyncio.TaskGroup() as tasks:
        lines = [_Hotline(settings, session, metrics) for settings in receivers if "fault" in settings.events]
        for line in lines:
            tasks.create_task(line.outbox.run())

        def tell(fault: Fault) -> None:
            for line in lines:
                line.send(fault)

        await lookout.run(tell, lambda: all(line.outbox.is_empty for line in lines))


class _Hotline:
    """The way to one receiver for faults that are on no topic."""

    def __init__(self, settings: Webhook, session: aiohttp.ClientSession, metrics: SinkMetrics) -> None:
        self.part = _part(settings)
        self.outbox = Outbox(self, partial(Receiver(settings).post, session))
        self._settings, self._audience, self._metrics = settings, Audience(settings), metrics

    def send(self, fault: Fault) -> None:
        if message := self._audience.admit(fault):
            body = cap_alert(message, self._settings) if self._settings.format == "cap" else msgspec.json.encode(fault)
            self.outbox.add(fault.kind, True, Parcel(None, fault.id, body))  # one subject: outages keep their order

    def count(self, outcome: Outcome) -> None:
        self._metrics.count(self.part, outcome)

    def finish(self, record: None) -> None:
        """There is no offset to move."""


def _part(settings: Webhook) -> str:
    return f"webhook-{settings.name}"


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
