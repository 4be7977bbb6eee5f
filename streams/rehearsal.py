"""Trying work in a copy of the process first, so that input which crashes, hangs or kills it can be set aside."""

import logging
import math
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from numba.core import event

from streams.monitoring import watchdog
from streams.ordering.site_log import Batch, Partition

log = logging.getLogger(__name__)

PATIENCE_S, PATIENCE_PER_ROW_S = 5.0, 1e-4
COMPILING_S = 300.0
CRASHES, HANGS = "crashes", "hangs"
AFTER_FAILURE_S = 3600.0
MOST_INHERITED_STEPS = 30  # far more than a worker gets ahead of its input's last commit

Part = TypeVar("Part")


class _Deadline(event.Listener):
    """Ends the process when its time is up. Compiling a kernel takes seconds and is no hang, so it gets longer."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s, self._depth = patience_s, 0
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # which ends compiled code too
        signal.setitimer(signal.ITIMER_REAL, patience_s)

    def on_start(self, event: object) -> None:
        self._depth += 1
        signal.setitimer(signal.ITIMER_REAL, COMPILING_S)

    def on_end(self, event: object) -> None:
        self._depth -= 1
        signal.setitimer(signal.ITIMER_REAL, COMPILING_S if self._depth else self._patience_s)


def rehearse(work: Callable[[], object], rows: int) -> str | None:
    """CRASHES, HANGS, or None if the work ends well. Whatever it changes is lost with the copy."""
    watchdog.feed()
    if not (pid := os.fork()):
        try:
            event.register("numba:compiler_lock", _Deadline(PATIENCE_S + rows * PATIENCE_PER_ROW_S))
            logging.disable()
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return HANGS if status == -signal.SIGALRM else CRASHES if status else None


def isolate(
    whole: Part, try_part: Callable[[Part], str | None], halve: Callable[[Part], list[Part]], most: float = math.inf
) -> Iterator[tuple[Part, str | None]]:
    """The whole in as few parts as will go, each with how it fails. After `most` failures parts are halved no further.

    >>> list(isolate("abXd", lambda part: CRASHES if "X" in part else None, lambda p: p[1:] and [p[:-1], p[-1:]]))
    [('ab', None), ('X', 'crashes'), ('d', None)]
    """
    parts, failures = [whole], 0
    while parts:
        failure = try_part(part := parts.pop())
        failures += bool(failure)
        if failure and failures < most and (halves := halve(part)):
            parts += reversed(halves)
        else:
            yield part, failure


class Rehearsals:
    """Which batches to rehearse: what was waiting when we got a partition, and all for a while after a failure.

    The first may be what ended the partition's last holder, which could leave no word of it.
    """

    def __init__(self, most_inherited_steps: float = MOST_INHERITED_STEPS) -> None:
        self._inherited_ends: dict[Partition, int] = {}
        self._steps_left, self._until_s = most_inherited_steps, -math.inf

    def note(self, batch: Batch) -> None:
        self._inherited_ends.setdefault(batch.partition, batch.next_offset + batch.lag)

    def cover(self, batches: Collection[Batch]) -> bool:
        if self._steps_left and any(each.records[0].offset < self._inherited_ends[each.partition] for each in batches):
            self._steps_left -= 1
            return True
        return time.monotonic() < self._until_s

    def note_failure(self) -> None:
        self._until_s = time.monotonic() + AFTER_FAILURE_S
