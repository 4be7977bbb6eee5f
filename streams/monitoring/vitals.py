"""What every long-running process reports: when each of its parts last made progress, and how far behind it is."""

import time
from collections.abc import Iterable
from math import inf

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector


class Vitals:
    def __init__(self, parts: Iterable[str]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        # Starting is no progress, or a process that crashes over and over would look well.
        self._progressed_s = dict.fromkeys(parts, -inf)
        # An age, not a time of day, so that the alert rules do not depend on two machines' clocks.
        age = Gauge(
            "emberwatch_progress_age_seconds",
            "Time since this part last made progress, infinite until it has made any.",
            ["part"],
            registry=self.registry,
        )
        for part in self._progressed_s:
            age.labels(part).set_function(lambda part=part: self._age_s(part))  # type: ignore[misc]
        self._lag = Gauge(
            "emberwatch_lag_messages",
            "Messages that wait to be handled.",
            ["part", "topic", "partition"],
            registry=self.registry,
        )

    def progressed(self, part: str = "worker") -> None:
        """Work was finished, or the broker confirmed that there is none."""
        self._progressed_s[part] = time.monotonic()

    def set_lag(self, topic: str, partition: int, messages: int, part: str = "worker") -> None:
        self._lag.labels(part, topic, partition).set(messages)

    def forget_lag(self, part: str = "worker") -> None:
        """After a rebalance: the lag of a partition that went to another process would stand for ever."""
        self._lag.remove_by_labels({"part": part})

    def health(self, stalled_after_s: float) -> dict[str, str]:
        """Each part's state: starting, ok or stalled."""
        ages_s = {part: self._age_s(part) for part in self._progressed_s}
        return {
            part: "starting" if age_s == inf else "stalled" if age_s > stalled_after_s else "ok"
            for part, age_s in ages_s.items()
        }

    def _age_s(self, part: str) -> float:
        return time.monotonic() - self._progressed_s[part]
