"""The worker's Prometheus metrics. No label holds a name from outside, so the number of series is fixed."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from math import isfinite
from typing import get_args

from prometheus_client import Counter, Histogram
from prometheus_client.core import SummaryMetricFamily

from models.evidence import dempster
from schemas.config.detection import Source
from schemas.events import Change, Event, Fault, FaultKind, IncidentEvent, Level, Notice, Reject
from schemas.frames import Beliefs
from streams.monitoring.vitals import Vitals

DELAY_BUCKETS_S = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)
_MODELS = set(get_args(Source))  # not the evidence from verdicts, which disagrees with them on purpose


class Metrics(Vitals):
    def __init__(self) -> None:
        super().__init__(["worker"])
        self._readings = self._counter("readings", "Readings taken in.")
        self._scored = self._counter("scored_readings", "Readings that went through every stage.")
        self._rejects = self._counter("rejects", "Messages that could not be used.")
        self._incidents = self._counter(
            "incident_events", "Changes of incidents.", change=get_args(Change), level=get_args(Level)
        )
        self._faults = self._counter(
            "fault_events", "Faults raised and cleared.", change=("raised", "cleared"), kind=get_args(FaultKind)
        )
        self._drifts = self._counter("drift_notices", "Changes found in a room's normal.")
        self._delay = Histogram(
            "emberwatch_alarm_delay_seconds",
            "From a reading's arrival to the publication of the incident event that it caused.",
            buckets=DELAY_BUCKETS_S,
            registry=self.registry,
        )
        self._conflict = _Conflict()
        self.registry.register(self._conflict)

    def count_readings(self, count: int) -> None:
        self._readings.inc(count)

    def count_events(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case IncidentEvent():
                    self._incidents.labels(event.change, event.level).inc()
                case Fault():
                    self._faults.labels(event.change, event.kind).inc()
                case Notice(kind="drift"):
                    self._drifts.inc()
                case Reject():
                    self._rejects.inc()

    def count_beliefs(self, beliefs: Beliefs) -> None:
        if rows := len(beliefs):
            self._scored.inc(rows)
            self._conflict.add(beliefs)

    def alarm_delay(self, seconds: float) -> None:
        self._delay.observe(max(seconds, 0))

    def _counter(self, name: str, meaning: str, **labels: Iterable[str]) -> Counter:
        counter = Counter(f"emberwatch_{name}", meaning, list(labels), registry=self.registry)
        if labels:  # Prometheus sees no increase in a series that is born at 1.
            for values in product(*labels.values()):
                counter.labels(*values)
        return counter


class _Conflict:
    """Dempster's conflict between each two models, summed over readings."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str], tuple[int, float]] = {}

    def add(self, beliefs: Beliefs) -> None:
        for first, second in combinations(sorted(beliefs.evidence.keys() & _MODELS), 2):
            conflict = dempster.conflict(beliefs.evidence[first], beliefs.evidence[second])
            if isfinite(conflict):
                rows, total = self._totals.get((first, second), (0, 0.0))
                self._totals[first, second] = rows + len(beliefs), total + conflict

    def collect(self) -> Iterator[SummaryMetricFamily]:
        family = SummaryMetricFamily(
            "emberwatch_model_conflict", "Conflict between two models on a reading, from 0 to 1.", labels=["models"]
        )
        for pair, (rows, total) in self._totals.items():
            family.add_metric(["/".join(pair)], rows, total)
        yield family
