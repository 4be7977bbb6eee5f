"""A source's Prometheus metrics. Each MQTT broker is a part of its own."""

from collections.abc import Callable

from prometheus_client import Counter, Gauge

from streams.monitoring.vitals import Vitals


class SourceMetrics(Vitals):
    """Whether each broker is connected, and what became of its messages."""

    def __init__(self, parts: list[str]) -> None:
        super().__init__(parts)
        self._messages = Counter(
            "emberwatch_source_messages",
            "Messages that gave a reading, were rejected, or were something else, such as a retained one or a lamp's.",
            ["part", "outcome"],
            registry=self.registry,
        )
        self._connected = Gauge(
            "emberwatch_source_connected",
            "1 while the broker's topics are subscribed.",
            ["part"],
            registry=self.registry,
        )
        self._waiting = Gauge(
            "emberwatch_source_waiting_messages", "Received, and waiting for Kafka.", ["part"], registry=self.registry
        )
        for part in parts:
            self.count(part, 0, 0, 0)

    def watch(self, part: str, is_connected: Callable[[], bool], waiting: Callable[[], int]) -> None:
        self._connected.labels(part).set_function(is_connected)
        self._waiting.labels(part).set_function(waiting)

    def count(self, part: str, received: int, read: int, rejected: int) -> None:
        for outcome, amount in (("read", read), ("rejected", rejected), ("other", max(0, received - read - rejected))):
            self._messages.labels(part, outcome).inc(amount)
