"""Slowing wrong passwords. No account is ever locked, since a guesser could then keep a guard out in a fire."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from streams.bounded import remember

FREE_TRIES = 3
LONGEST_WAIT_S = 30
FORGOTTEN_S = 3600
TRIES_KEPT = 100_000


class _Tries(NamedTuple):
    failures: int = 0
    last_s: float = 0.0


class Guesses:
    """Counts failures by their source: a browser that has signed in under the name before, or else an address."""

    def __init__(self, steady_s: Callable[[], float] = time.monotonic) -> None:
        self._steady_s = steady_s
        self._tries: OrderedDict[tuple[str, str | None], _Tries] = OrderedDict()  # by source, and name or None for all
        self._queues = {False: asyncio.Lock(), True: asyncio.Lock()}

    def wait_s(self, source: str, name: str) -> float:
        """Until this source may try this name again."""
        failures, last_s = self._recent(source, name)
        if failures < FREE_TRIES:
            return 0.0
        return max(0.0, last_s + min(1 << min(failures - FREE_TRIES, 8), LONGEST_WAIT_S) - self._steady_s())

    async def attempt(self, source: str, name: str, is_right: Callable[[], bool]) -> bool:
        """Hashing is slow on purpose, so sources that keep failing queue apart from the others."""
        queue = self._queues[self._recent(source, None).failures >= FREE_TRIES]
        keys = (source, name), (source, None)
        for key in keys:  # beforehand, or guesses sent together would all be free
            remember(self._tries, key, _Tries(self._recent(*key).failures + 1, self._steady_s()), TRIES_KEPT)
        async with queue:
            right = await asyncio.to_thread(is_right)
        for key in keys if right else ():
            self._tries.pop(key, None)
        return right

    def _recent(self, source: str, name: str | None) -> _Tries:
        tries = self._tries.get((source, name), _Tries())
        return tries if self._steady_s() - tries.last_s < FORGOTTEN_S else _Tries()
