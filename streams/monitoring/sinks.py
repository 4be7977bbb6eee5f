"""A sink's Prometheus metrics. Each receiver and contact is a part of its own."""

from itertools import product
from typing import Literal, get_args

from prometheus_client import Counter

from streams.monitoring.vitals import Vitals

Outcome = Literal["delivered", "failed", "refused", "unreadable", "expired", "superseded", "gone"]


class SinkMetrics(Vitals):
    """What became of the messages of each part."""

    def __init__(self, parts: list[str]) -> None:
        super().__init__(parts)
        self._outcomes = Counter(
            "emberwatch_sink_outcomes",
            "Events or points delivered, attempts that failed and will be repeated, and what was given up.",
            ["part", "outcome"],
            registry=self.registry,
        )
        for labels in product(parts, get_args(Outcome)):
            self._outcomes.labels(*labels)

    def count(self, part: str, outcome: Outcome, amount: int = 1) -> None:
        self._outcomes.labels(part, outcome).inc(amount)
        if outcome == "delivered":
            self.progressed(part)
