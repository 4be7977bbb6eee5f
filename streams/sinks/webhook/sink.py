"""From the topics to one receiver's outbox."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NoReturn

import aiohttp
import msgspec

from schemas.config.outputs import Webhook
from schemas.events import TOPIC_OF, IncidentEvent
from streams.sinks.feed import Destination
from streams.sinks.share import Share
from streams.sinks.webhook.audience import Audience, Sendable
from streams.sinks.webhook.cap import cap_alert
from streams.sinks.webhook.outbox import Outbox, Parcel
from streams.sinks.webhook.receiver import Receiver

RECALL_S = 30 * 86_400  # read again at each start, to know what the receiver was told of incidents that are still open
_EVENTS: msgspec.json.Decoder[Sendable] = msgspec.json.Decoder(Sendable)


def webhook_destination(settings: Webhook) -> Destination:
    topics = [topic for kind, topic in TOPIC_OF.items() if kind.__struct_config__.tag in settings.events]
    deliver = partial(_deliver, settings, Receiver(settings))
    return Destination(f"webhook-{settings.name}", topics, deliver, settings.first_start_back_s, RECALL_S)


async def _deliver(settings: Webhook, receiver: Receiver, share: Share) -> NoReturn:
    audience = Audience(settings)
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session, asyncio.TaskGroup() as tasks:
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
