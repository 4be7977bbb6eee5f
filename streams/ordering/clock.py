"""The broker's time of day, less its sudden steps. Watermarks need it, since they meet append times."""

import time
from collections import deque
from collections.abc import Callable

from streams.ordering.site_log import Problem
from streams.stages.wording import duration

LARGEST_SLIP_S = 5.0  # more than this is a step
BELIEVED_AFTER_S = 300.0


class BrokerClock:
    """Learns from the receipts of our writes, and is never ahead of a broker whose clock runs evenly.

    A step is not followed until it has lasted, or unless it brings the broker into line with this machine.
    """

    def __init__(self, steady_s: Callable[[], float] = time.monotonic, wall_s: Callable[[], float] = time.time) -> None:
        self._steady_s, self._own_lead_s = steady_s, wall_s() - steady_s()
        self._leads_s: deque[float] = deque(maxlen=16)  # over the steady clock
        self._stepped_s: float | None = None

    @property
    def is_set(self) -> bool:
        return bool(self._leads_s)

    def now_s(self) -> float:
        return self._steady_s() + max(self._leads_s)

    def learn(self, appended_s: float, took_s: float) -> list[Problem]:
        """Note the append time of a write that has just been acknowledged."""
        steady_s = self._steady_s()
        lead_s = appended_s - steady_s

        def agrees_with(other_s: float) -> bool:
            return lead_s - LARGEST_SLIP_S <= other_s <= lead_s + took_s + LARGEST_SLIP_S

        if self.is_set and not agrees_with(max(self._leads_s)):
            self._stepped_s = self._stepped_s or steady_s
            if steady_s - self._stepped_s < BELIEVED_AFTER_S and not agrees_with(self._own_lead_s):
                step_s = lead_s - max(self._leads_s)
                step = f"{duration(abs(step_s))} {'ahead' if step_s > 0 else 'back'}"
                return [Problem("wrong-clock", "broker", f"Kafka's clock has stepped {step}; alarms go on")]
            self._leads_s.clear()
        self._stepped_s = None
        self._leads_s.append(lead_s)
        return []
