"""What waits for one recipient: alarms first, in order within each subject, and with no subject in another's way.

A recipient that is down and one that dislikes a single message can give the same answer. What tells them apart is
whether it accepts other messages meanwhile, so nothing is ever given up without that.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import Literal, NoReturn

from streams.monitoring.sinks import Outcome, SinkMetrics
from streams.sinks.failures import FIRST_WAIT_S, wait_s

OVERTAKE_AFTER_S = 30  # how long a failing message may hold back others, before they are tried in its place
GIVE_UP_AFTER_S = 3600
GIVE_UP_STRIKES = 5

log = logging.getLogger(__name__)


class Priority(IntEnum):
    ALARM = 0  # a new or worse alarm, or the news that nothing is watched
    NEWS = 1  # a warning, an acknowledgement, an end
    ROUTINE = 2  # an update or a reminder
    OTHER = 3  # faults, notices and grades


CONCURRENT = {Priority.ALARM: 4, Priority.NEWS: 2, Priority.ROUTINE: 2, Priority.OTHER: 2}  # first attempts


@dataclass(frozen=True)
class Answer:
    """Only a refusal can have to do with the message.

    `limited` is a rate limit, and `gone` is for good. An `obsolete` message had nothing left to say, and was not sent.
    """

    result: Literal["accepted", "refused", "unavailable", "limited", "gone", "obsolete"]
    cause: str = ""
    retry_after: str | None = None


@dataclass(eq=False)
class Delivery:
    """One message, and how its attempts have gone."""

    name: str  # for the log
    priority: Priority
    send: Callable[[], Awaitable[Answer]]
    finish: Callable[[], None] = lambda: None  # called once, when it is delivered or given up
    failures: int = 0
    accepted_before: int | None = None  # how many the recipient had accepted when this one last failed
    strikes: int = 0  # how often it has failed although another was accepted since its last attempt
    first_strike_s: float = 0
    refused_since_s: float | None = None


@dataclass(eq=False)
class _Subject:
    name: str
    priority: Priority  # the highest of its deliveries
    deliveries: deque[Delivery] = field(default_factory=deque)
    turn: int | None = None  # of its one valid entry in a queue; none while it is being sent


_Queue = asyncio.PriorityQueue[tuple[bool, int, _Subject]]  # messages that keep failing go last


class DeliveryQueue:
    """Sends to one webhook receiver or contact, and retries. `part` names it in logs and metrics."""

    def __init__(self, part: str, metrics: SinkMetrics) -> None:
        self.part, self._metrics = part, metrics
        self.last_answer: Answer | None = None
        self.last_answer_s = 0.0
        self._failing_since_s: float | None = None
        self._subjects: dict[str, _Subject] = {}  # each is in a queue, being sent, or waiting for its retry
        self._first_attempts: dict[Priority, _Queue] = {priority: asyncio.PriorityQueue() for priority in Priority}
        self._retries: dict[Priority, _Queue] = {priority: asyncio.PriorityQueue() for priority in Priority}
        self._turns = count()
        self._accepted = 0
        self._failing_alarms: set[_Subject] = set()  # the recipient's next free moment is theirs
        self._alarms_sent = asyncio.Event()
        self._give_way_until_s = 0.0
        self._loop = asyncio.get_running_loop()

    @property
    def is_empty(self) -> bool:
        return not self._subjects

    @property
    def is_gone(self) -> bool:
        return self.last_answer is not None and self.last_answer.result == "gone"

    def has_failed_for(self, seconds: float) -> bool:
        """Whether every attempt in that time has failed."""
        return self._failing_since_s is not None and self._loop.time() - self._failing_since_s >= seconds

    def add(self, subject_name: str, delivery: Delivery) -> None:
        subject = self._subjects.setdefault(subject_name, _Subject(subject_name, delivery.priority))
        subject.deliveries.append(delivery)
        if len(subject.deliveries) == 1:
            self._enqueue(subject)
        self.promote(subject_name, delivery.priority)

    def promote(self, subject_name: str, priority: Priority) -> None:
        """Move what waits of a subject up to that priority."""
        subject = self._subjects[subject_name]
        if priority < subject.priority:
            subject.priority = priority
            if subject.turn is not None:
                self._enqueue(subject)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for priority, concurrent in CONCURRENT.items():
                for _ in range(concurrent):
                    tasks.create_task(self._work(self._first_attempts[priority], priority, pause_s=0))
                for _ in range(2):  # two, so that one message that hangs does not stop all retries
                    tasks.create_task(self._work(self._retries[priority], priority, pause_s=FIRST_WAIT_S))

    async def _work(self, queue: _Queue, priority: Priority, pause_s: float) -> NoReturn:
        """With the pause, a recipient that is down gets a few retries a second however much waits for it."""
        while True:
            _, turn, subject = await queue.get()
            if priority != Priority.ALARM:
                await self._give_way()
            if subject.turn == turn and not self.is_gone:
                subject.turn = None
                if not await self._serve(subject):
                    await asyncio.sleep(pause_s)

    async def _give_way(self) -> None:
        """Wait while an alarm fails. Now and then one message goes on, in case the trouble is that alarm's own."""
        while self._failing_alarms:
            if self._loop.time() >= self._give_way_until_s:
                self._give_way_until_s = self._loop.time() + OVERTAKE_AFTER_S
                return
            self._alarms_sent.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._give_way_until_s):
                    await self._alarms_sent.wait()

    async def _serve(self, subject: _Subject) -> bool:
        head = subject.deliveries[0]
        answer = await self._attempt(head)
        if answer.result == "accepted":
            self._settle(subject, head)
        elif answer.result == "obsolete":
            self._finish(subject.deliveries.popleft(), "superseded")
        elif self._is_hopeless(head):
            self._give_up(subject.deliveries.popleft(), "it has accepted others all the while")
        elif overtaker := await self._overtake(subject):
            self._settle(subject, overtaker)
        else:
            if answer.result == "limited":
                self._drop_superseded(subject)
            is_recipients_trouble = answer.result == "limited" or (answer.result == "unavailable" and not head.strikes)
            self._mark(subject, subject.priority == Priority.ALARM and is_recipients_trouble)
            subject.turn = next(self._turns)
            entry = (head.strikes >= GIVE_UP_STRIKES, subject.turn, subject)
            retries = self._retries[subject.priority]
            self._loop.call_later(wait_s(head.failures, answer.retry_after), retries.put_nowait, entry)
            return False
        if subject.deliveries:
            subject.priority = min(delivery.priority for delivery in subject.deliveries)
            self._enqueue(subject)
        else:
            del self._subjects[subject.name]
        if not subject.deliveries or subject.priority != Priority.ALARM:
            self._mark(subject, is_failing_alarm=False)
        return True

    def _enqueue(self, subject: _Subject) -> None:
        subject.turn = next(self._turns)
        self._first_attempts[subject.priority].put_nowait((False, subject.turn, subject))

    def _mark(self, subject: _Subject, is_failing_alarm: bool) -> None:
        if is_failing_alarm:
            if not self._failing_alarms:
                self._give_way_until_s = self._loop.time() + OVERTAKE_AFTER_S
            self._failing_alarms.add(subject)
        else:
            self._failing_alarms.discard(subject)
            if not self._failing_alarms:
                self._alarms_sent.set()

    def _drop_superseded(self, subject: _Subject) -> None:
        """Under a rate limit, an alarm does not wait for its own incident's updates: it holds all that they say."""
        priorities = [delivery.priority for delivery in subject.deliveries]
        if Priority.ALARM in priorities:
            for delivery in list(subject.deliveries)[: priorities.index(Priority.ALARM)]:
                if delivery.priority == Priority.ROUTINE:
                    subject.deliveries.remove(delivery)
                    self._finish(delivery, "superseded")

    async def _overtake(self, subject: _Subject) -> Delivery | None:
        """A later message that is accepted in place of a refused one: an escalation must not wait for ever.

        Each is tried once, and again only after the recipient has accepted something, so an outage does not reorder.
        """
        head, *later = subject.deliveries
        if head.refused_since_s is None or self._loop.time() - head.refused_since_s < OVERTAKE_AFTER_S:
            return None
        for delivery in later:
            untried = delivery.refused_since_s is None or delivery.accepted_before != self._accepted
            if untried and (result := (await self._attempt(delivery)).result) != "refused":
                return delivery if result == "accepted" else None
        return None

    async def _attempt(self, delivery: Delivery) -> Answer:
        answer = await delivery.send()
        now_s = self._loop.time()
        if answer.result == "obsolete":
            return answer
        if not self.is_gone:
            self.last_answer, self.last_answer_s = answer, time.time()
            if self.is_gone:
                self._metrics.count(self.part, "gone")
                log.error("%s: delivery has STOPPED: %s. Correct its address and restart", self.part, answer.cause)
        if answer.result == "accepted":
            self._accepted, self._failing_since_s = self._accepted + 1, None
            return answer
        if self._failing_since_s is None:
            self._failing_since_s = now_s
        if answer.result != "limited" and delivery.accepted_before not in (None, self._accepted):
            delivery.strikes += 1
            delivery.first_strike_s = delivery.first_strike_s or now_s
        delivery.failures, delivery.accepted_before = delivery.failures + 1, self._accepted
        delivery.refused_since_s = (delivery.refused_since_s or now_s) if answer.result == "refused" else None
        self._metrics.count(self.part, "failed")
        if delivery.failures.bit_count() == 1:  # ever more rarely
            log.warning("%s: attempt %d at %s failed: %s", self.part, delivery.failures, delivery.name, answer.cause)
        return answer

    def _is_hopeless(self, delivery: Delivery) -> bool:
        if delivery.refused_since_s is None or delivery.strikes < GIVE_UP_STRIKES:
            return False
        return self._loop.time() - max(delivery.first_strike_s, delivery.refused_since_s) >= GIVE_UP_AFTER_S

    def _settle(self, subject: _Subject, accepted: Delivery) -> None:
        while (delivery := subject.deliveries.popleft()) is not accepted:
            self._give_up(delivery, f"it has accepted {accepted.name}, which follows it")
        self._finish(accepted, "delivered")
        log.info("%s: delivered %s", self.part, accepted.name)

    def _give_up(self, delivery: Delivery, why: str) -> None:
        self._finish(delivery, "refused")
        log.error("%s: gave up %s: the receiver refuses it, and %s", self.part, delivery.name, why)

    def _finish(self, delivery: Delivery, outcome: Outcome) -> None:
        self._metrics.count(self.part, outcome)
        delivery.finish()
