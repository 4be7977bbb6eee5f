"""From the topics, and from the dead man's switch, through escalation to each contact's queue."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import msgspec
from aiokafka import ConsumerRecord

from schemas.config.contacts import Contact
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, Fault, IncidentEvent, Notice, event_id, instant
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.consumer import RECALL_S, Destination, consume
from streams.sinks.dead_man_switch import DeadManSwitch
from streams.sinks.delivery import Answer, Delivery, DeliveryQueue, Priority
from streams.sinks.notify.alerts import Alert
from streams.sinks.notify.channel import Channel
from streams.sinks.notify.escalation import Escalation, News, telling
from streams.sinks.notify.messages import write
from streams.sinks.offsets import OffsetTracker
from streams.sinks.publisher import Publisher, UnreachableFaults

PART = "notify"
CHECK_EVERY_S = 0.5
REST_PER_WORK = 9  # each message sent asks for a look at all alerts, which in a flood would leave no time to send
PASS_OVER_AFTER_S = 5  # a service that takes longer may still deliver, but the next contact does not wait for it
_EVENTS: msgspec.json.Decoder[IncidentEvent | Fault | Notice] = msgspec.json.Decoder(IncidentEvent | Fault | Notice)

log = logging.getLogger(__name__)


@dataclass
class _Pending:
    since_s: float
    has_failed: bool = False


class NotifySink:
    """Tells the contacts. Of several processes one does, and the others stand by."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._channels = {contact.name: Channel(contact) for contact in config.contacts}
        self.parts = [PART, *map(_part, config.contacts)]
        self._publisher = Publisher(config.broker)
        self._unreachable = UnreachableFaults("contact", self.parts, 0, self._publisher.publish)
        self._queues = self._unreachable.queues
        self._from_topics = Escalation(config)
        self._outages = Escalation(config)  # these are told whatever the state of Kafka
        self._active = [self._outages]
        self._pending: dict[tuple[str, str], _Pending] = {}  # by alert and contact
        self._changed = asyncio.Event()

    async def run(self, metrics: SinkMetrics) -> None:
        if problem := self._config.notify.link_problem:
            log.warning("%s", problem)
        topics = [TOPIC_OF[kind] for kind in (IncidentEvent, Fault, Notice)]
        destination = Destination(PART, topics, self._follow, 0, RECALL_S, joins_topics=True)
        switch = DeadManSwitch(self._config, PART)
        async with asyncio.TaskGroup() as tasks:
            for contact in self._config.contacts:
                queue = self._queues[_part(contact)] = DeliveryQueue(_part(contact), metrics)
                tasks.create_task(queue.run())
            tasks.create_task(consume(destination, self._config, metrics))
            tasks.create_task(switch.run(self._take_outage, self._has_told_outages))
            tasks.create_task(self._publisher.run())
            tasks.create_task(self._unreachable.run(self._config))
            tasks.create_task(self._dispatch(metrics))

    async def _follow(self, offsets: OffsetTracker) -> NoReturn:
        """Once the past is read, escalation goes on even while Kafka is away: nobody can acknowledge then."""
        self._active = [self._outages]
        while True:
            recalled, new = await offsets.read()
            for record in recalled:
                with suppress(ValueError):
                    self._take(record)
            for record in new:
                try:
                    self._take(record)
                except ValueError as error:
                    offsets.count_unreadable(record, error)
                offsets.finish(record)  # what is still owed follows from the notices, not from an offset
            if not offsets.is_standby and await offsets.has_caught_up():
                self._active = [self._outages, self._from_topics]
                self._changed.set()

    def _take(self, record: ConsumerRecord) -> None:
        self._from_topics.take(_EVENTS.decode(record.value or b""), min(record.timestamp / 1000, time.time()))

    def _take_outage(self, fault: Fault) -> None:
        self._outages.take(fault, fault.time.timestamp())
        self._changed.set()

    def _has_told_outages(self) -> bool:
        return not any(self._outages.due(time.time(), self._is_failing))

    async def _dispatch(self, metrics: SinkMetrics) -> NoReturn:
        while True:
            self._changed.clear()
            began_s = time.thread_time()
            for escalation in self._active:
                for alert, contact, news in escalation.due(time.time(), self._is_failing):
                    self._queue(escalation, alert, contact, news)
            for part, queue in self._queues.items():
                if queue.is_empty:
                    metrics.progressed(part)
            await asyncio.sleep(rest_s := min(REST_PER_WORK * (time.thread_time() - began_s), CHECK_EVERY_S))
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_EVERY_S - rest_s):
                    await self._changed.wait()

    def _is_failing(self, alert: Alert, contact: Contact) -> bool:
        pending = self._pending.get((alert.name, contact.name))
        return pending is not None and (pending.has_failed or time.monotonic() - pending.since_s > PASS_OVER_AFTER_S)

    def _queue(self, escalation: Escalation, alert: Alert, contact: Contact, news: News) -> None:
        """One delivery waits for each alert at the most, and is written as it leaves. So no backlog builds up."""
        key, queue, priority = (alert.name, contact.name), self._queues[_part(contact)], _priority(alert, news)
        if key in self._pending:
            queue.promote(alert.name, priority)
        else:
            self._pending[key] = _Pending(time.monotonic())
            send = partial(self._send, escalation, alert, contact)
            queue.add(alert.name, Delivery(f"news of {alert.name}", priority, send, partial(self._finish, key)))

    def _finish(self, key: tuple[str, str]) -> None:
        del self._pending[key]
        self._changed.set()

    async def _send(self, escalation: Escalation, alert: Alert, contact: Contact) -> Answer:
        if escalation not in self._active or not (news := escalation.news(alert, contact, time.time())):
            return Answer("obsolete")
        lead, pending = alert.lead, self._pending[alert.name, contact.name]
        message, told = write(alert, news, self._config, time.time()), telling(alert, contact, news)
        answer = await self._channels[contact.name].send(message)
        told.delivered = answer.result == "accepted"
        if told.delivered or not pending.has_failed:
            outcome = "was told" if told.delivered else f"could not be told ({answer.cause})"
            now = instant(time.time())
            notice = Notice(
                id=event_id(told, now),
                kind="told",
                site=lead.site,
                room=lead.room,
                time=now,
                reason=f"{contact.name} {outcome}: {message.title}",
                details=msgspec.to_builtins(told),
            )
            escalation.take(notice, now.timestamp())
            self._publisher.publish(notice)
            pending.has_failed = not told.delivered
            self._changed.set()
        return answer


def _priority(alert: Alert, news: News) -> Priority:
    lead = alert.lead
    if isinstance(lead, Fault):
        return Priority.ALARM if lead.kind == "not-watching" and news == "alarm" else Priority.OTHER
    return Priority.ALARM if news in ("alarm", "worse") else Priority.ROUTINE if news == "reminder" else Priority.NEWS


def _part(contact: Contact) -> str:
    return f"contact-{contact.name}"
