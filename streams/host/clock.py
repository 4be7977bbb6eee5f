"""The broker's time of day. Watermarks are compared with append times, so our own clock must not enter them."""

import time
from collections import deque


class BrokerClock:
    """Never ahead of the broker: each append time that it learns from is already past."""

    def __init__(self) -> None:
        self._leads_s: deque[float] = deque(maxlen=16)

    def learn(self, appended_s: float) -> None:
        self._leads_s.append(appended_s - time.monotonic())

    def now_s(self) -> float:
        return time.monotonic() + max(self._leads_s)
