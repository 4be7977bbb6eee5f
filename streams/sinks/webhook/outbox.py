"""What waits for one receiver: in order within each subject, and with no subject in another's way.

A receiver that is down and one that dislikes a single message can give the same answer. What tells them apart is
whether it accepts other messages meanwhile, so nothing is ever given up without that.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NoReturn, Protocol

from aiokafka import ConsumerRecord

from streams.monitoring.sinks import Outcome
from streams.sinks.failures import FIRST_WAIT_S, wait_s
from streams.sinks.share import source
from streams.sinks.webhook.receiver import Answer

LANES = 4  # first attempts at once, for incidents and again for all else
OVERTAKE_AFTER_S = 30  # how long a refused message may hold back later ones of its own subject
GIVE_UP_AFTER_S = 3600
GIVE_UP_STRIKES = 5

log = logging.getLogger(__name__)


class Ledger(Protocol):
    """Who is told what became of each parcel."""

    part: str

    def count(self, outcome: Outcome) -> None: ...

    def finish(self, record: ConsumerRecord | None) -> None: ...


@dataclass(eq=False)
class Parcel:
    record: ConsumerRecord | None  # none for the sink's own fault
    id: str
    body: bytes
    failures: int = 0
    accepted_before: int | None = None  # how many the receiver had accepted when this one last failed
    strikes: int = 0  # failures since whose predecessor the receiver has accepted another message
    first_strike_s: float = 0
    refused_since_s: float | None = None


@dataclass(eq=False)
class _Subject:
    name: str
    urgent: bool
    parcels: deque[Parcel] = field(default_factory=deque)


class Outbox:
    def __init__(self, ledger: Ledger, post: Callable[[str, bytes], Awaitable[Answer]]) -> None:
        self._ledger, self._post = ledger, post
        self._subjects: dict[str, _Subject] = {}  # each is in one queue, being sent, or waiting for its retry
        self._first_attempts: dict[bool, asyncio.Queue[_Subject]] = {True: asyncio.Queue(), False: asyncio.Queue()}
        self._retries: asyncio.PriorityQueue[tuple[bool, bool, int, _Subject]] = asyncio.PriorityQueue()
        self._turns = count()
        self._accepted = 0
        self._loop = asyncio.get_running_loop()

    @property
    def is_empty(self) -> bool:
        return not self._subjects

    def add(self, subject: str, urgent: bool, parcel: Parcel) -> None:
        if subject not in self._subjects:
            self._subjects[subject] = _Subject(subject, urgent)
            self._first_attempts[urgent].put_nowait(self._subjects[subject])
        self._subjects[subject].parcels.append(parcel)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for queue in [*self._first_attempts.values()] * LANES:
                tasks.create_task(self._send_new(queue))
            for _ in range(2):  # two, so that one message that hangs does not stop all retries
                tasks.create_task(self._send_again())

    async def _send_new(self, queue: asyncio.Queue[_Subject]) -> NoReturn:
        while True:
            await self._serve(await queue.get())

    async def _send_again(self) -> NoReturn:
        """Paced, so that a receiver that is down gets a few retries a second however much waits for it."""
        while True:
            *_, subject = await self._retries.get()
            if not await self._serve(subject):
                await asyncio.sleep(FIRST_WAIT_S)

    async def _serve(self, subject: _Subject) -> bool:
        head = subject.parcels[0]
        answer = await self._attempt(head)
        if answer.result == "accepted":
            self._settle(subject, head)
        elif self._is_hopeless(head):
            self._give_up(subject.parcels.popleft(), "it has accepted others all the while")
        elif overtaker := await self._overtake(subject):
            self._settle(subject, overtaker)
        else:
            self._loop.call_later(wait_s(head.failures, answer.retry_after), self._queue_retry, subject)
            return False
        if subject.parcels:
            self._first_attempts[subject.urgent].put_nowait(subject)
        else:
            del self._subjects[subject.name]
        return True

    def _queue_retry(self, subject: _Subject) -> None:
        suspect = subject.parcels[0].strikes >= GIVE_UP_STRIKES
        self._retries.put_nowait((suspect, not subject.urgent, next(self._turns), subject))

    async def _overtake(self, subject: _Subject) -> Parcel | None:
        """A later message that is accepted in place of a refused one: an escalation must not wait for ever.

        Each is tried once, and again only after the receiver has accepted something, so an outage does not reorder.
        """
        head, *later = subject.parcels
        if head.refused_since_s is None or self._loop.time() - head.refused_since_s < OVERTAKE_AFTER_S:
            return None
        for parcel in later:
            untried = parcel.refused_since_s is None or parcel.accepted_before != self._accepted
            if untried and (result := (await self._attempt(parcel)).result) != "refused":
                return parcel if result == "accepted" else None
        return None

    async def _attempt(self, parcel: Parcel) -> Answer:
        answer = await self._post(parcel.id, parcel.body)
        if answer.result == "accepted":
            self._accepted += 1
            return answer
        now_s = self._loop.time()
        if parcel.accepted_before not in (None, self._accepted):
            parcel.strikes += 1
            parcel.first_strike_s = parcel.first_strike_s or now_s
        parcel.failures, parcel.accepted_before = parcel.failures + 1, self._accepted
        parcel.refused_since_s = (parcel.refused_since_s or now_s) if answer.result == "refused" else None
        self._ledger.count("failed")
        if parcel.failures.bit_count() == 1:  # ever more rarely
            log.warning("%s: attempt %d at %s failed: %s", self._ledger.part, parcel.failures, parcel.id, answer.cause)
        return answer

    def _is_hopeless(self, parcel: Parcel) -> bool:
        if parcel.refused_since_s is None or parcel.strikes < GIVE_UP_STRIKES:
            return False
        return self._loop.time() - max(parcel.first_strike_s, parcel.refused_since_s) >= GIVE_UP_AFTER_S

    def _settle(self, subject: _Subject, accepted: Parcel) -> None:
        while (parcel := subject.parcels.popleft()) is not accepted:
            self._give_up(parcel, f"it has accepted {accepted.id}, which follows it")
        self._ledger.count("delivered")
        self._ledger.finish(accepted.record)
        log.info("%s: delivered %s", self._ledger.part, accepted.id)

    def _give_up(self, parcel: Parcel, why: str) -> None:
        self._ledger.count("refused")
        self._ledger.finish(parcel.record)
        where = source(parcel.record) if parcel.record else "on no topic"
        log.error("%s: gave up %s (%s): the receiver refuses it, and %s", self._ledger.part, parcel.id, where, why)
