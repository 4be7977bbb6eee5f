"""All that the console knows. It is fed events and beliefs, and cannot tell Kafka from the embedded stages."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterable

import numpy as np

from emberwatch.console.incidents import Incident, IncidentLog, Summary
from emberwatch.console.signals import NODES_TRACED, RING_ROWS, TRACES_KEPT, Signals
from emberwatch.console.sites import SiteView
from schemas.channels import CHANNELS, DESCRIBED
from schemas.config.settings import Config
from schemas.events import EVERY_SITE, Event, Fault, IncidentEvent, Measurement, Notice, event_id, instant
from schemas.frames import Beliefs
from schemas.packing import Array
from schemas.risk import RiskGrade
from schemas.traces import AFTER_S, BEFORE_S, Trace
from streams.bounded import remember
from streams.monitoring.liveness import Liveness, Problem
from streams.stages.faults import OpenFaults

NOTICES_KEPT = 2000
RENEWAL_SHOWN_S = 3600
_SHOWING_FIRE = [place for place, channel in enumerate(DESCRIBED) if channel.shows_fire and channel.unit]


class Board:
    """The incidents, sites and signals behind every view."""

    def __init__(self, config: Config, liveness: Liveness | None = None, ring_rows: int = RING_ROWS) -> None:
        self.liveness = liveness or Liveness()
        self.incidents = IncidentLog()
        self.signals = Signals(ring_rows)
        self.sites = {name: SiteView(site, self.signals) for name, site in config.sites.items()}
        self.service = SiteView(config.site(EVERY_SITE), self.signals)  # holds the faults of the whole service
        self.notices: OrderedDict[str, Notice] = OrderedDict()
        self.unreadable = 0
        self.outage: Problem | None = None  # what the feed knows of why it cannot read
        self._renewal: Fault | None = None
        self.stopped_sinks = OpenFaults(EVERY_SITE)
        self.listeners: list[Callable[[Event], None]] = []  # told of each live event
        self.changed = asyncio.Event()  # set and replaced at each change
        self.config = config
        self._tracing: dict[str, Incident] = {}
        self._traced_at_lap = 0.0

    def site(self, name: str) -> SiteView:
        if name == EVERY_SITE:
            return self.service
        if name not in self.sites:
            self.sites[name] = SiteView(self.config.site(name), self.signals)
        return self.sites[name]

    def is_real(self, name: str) -> bool:
        """The workers also keep a site whose name was only mistyped in a command."""
        site = self.sites[name]
        return name in self.config.sites or bool(site.nodes_in or site.faults or site.grades)

    def problem(self) -> Problem | None:
        return self.outage or self.liveness.problem()

    def service_faults(self) -> list[Fault]:
        faults = [*self.stopped_sinks.by_subject.values(), *self.service.faults.values()]
        if self._renewal and self.liveness.now_s() - self._renewal.time.timestamp() < RENEWAL_SHOWN_S:
            faults.append(self._renewal)
        return faults

    def start_over(self, belief_partitions: Iterable[int]) -> None:
        """The events are about to be read from their start."""
        self.outage = None
        self.liveness.start_over(belief_partitions)
        self.notices.clear()
        for site in (self.service, *self.sites.values()):
            site.forget_events()

    def take_renewal(self) -> None:
        """Kafka has lost events. Open incidents stay until a worker disowns them, and rooms must be heard afresh."""
        now_s = self.liveness.now_s()
        reason = "Kafka's topics were made anew, and earlier events are lost. Check any incident that was open"
        name, time = event_id("renewal", now_s), instant(now_s)
        self._renewal = Fault(
            id=name, fault=name, change="raised", kind="topic-failed", site=EVERY_SITE, time=time, reason=reason
        )
        self.incidents.orphans = set(self.incidents.open)
        for site in self.sites.values():
            site.await_nodes(site.room_of, now_s)

    def take_event(self, event: Event, published_s: float) -> None:
        match event:
            case IncidentEvent():
                self.site(event.site)
                incident = self.incidents.take(event, published_s)
                if event.change == "closed" and event.time.timestamp() < self.liveness.now_s() - 4 * BEFORE_S:
                    self._tracing.pop(event.incident, None)  # long past: the ring has nothing of it
                else:
                    self._tracing[event.incident] = incident
                if len(self._tracing) > len(self.incidents.open) + 2 * TRACES_KEPT:
                    self._keep_traces()
            case Fault():
                self.site(event.site).take_fault(event)
            case RiskGrade():
                self.site(event.site).take_grade(event)
            case Notice() if event.id not in self.notices:  # a repeat must not bring back maintenance that has ended
                remember(self.notices, event.id, event, NOTICES_KEPT)
                if event.command == "retire" and self.liveness.loaded:
                    self._keep_traces()
                if event.applied is not False or (event.command == "inspect" and event.site in self.sites):
                    self.site(event.site).take_notice(event)
                self.incidents.take_notice(event)
        if self.liveness.loaded:
            for listener in self.listeners:
                listener(event)
            self.changed.set()
            self.changed = asyncio.Event()

    def take_beliefs(self, frames: list[Beliefs], partition: int = 0) -> None:
        """Live beliefs, which are also their worker's sign of life."""
        self.liveness.worker_spoke(partition, frames)
        for beliefs in frames:
            self.take_past(beliefs)

    def take_past(self, beliefs: Beliefs) -> None:
        if beliefs.forgotten and self._tracing:
            self._keep_traces()  # a node that a fire has destroyed is soon retired
        self.site(beliefs.site).take_beliefs(beliefs)
        self._raise_peaks(beliefs)
        if beliefs.site_dropped and beliefs.site not in self.config.sites:
            site = self.sites[beliefs.site]
            site.retire(list(site.slot_of), beliefs.watermark_s)
            if not site.faults and not self.incidents.open_in.get(beliefs.site):
                del self.sites[beliefs.site]
        if self.signals.laps - self._traced_at_lap > 1 / 3:
            self._keep_traces()

    def take_recalled(self, incident: Summary, beliefs: Beliefs) -> None:
        """Old beliefs that were read again for one incident's chart."""
        for node in set(incident.nodes[:NODES_TRACED]).intersection(beliefs.nodes):
            rows = self.signals.as_rows(beliefs, np.flatnonzero(beliefs.node == beliefs.nodes.index(node)))
            self.signals.trace(incident, node, rows)

    def take_kept(self, incident: Summary, kept: Trace) -> None:
        """The same from the archive, which outlasts the beliefs."""
        if kept.node in incident.nodes[:NODES_TRACED]:
            self.signals.trace(incident, kept.node, self.signals.as_rows(kept, np.arange(len(kept.time_s))))

    def trace(self, incident: Summary, node: str) -> Array:
        slot = self.site(incident.site).slot(node)
        return self.signals.trace(incident, node, self.signals.recent([slot])[slot])

    def answer(self, command_id: str) -> Notice | None:
        return next((notice for notice in reversed(self.notices.values()) if notice.command_id == command_id), None)

    def _raise_peaks(self, beliefs: Beliefs) -> None:
        """Events tell the peaks only when something changes, and a fire grows between them."""
        open_in = self.incidents.open_in.get(beliefs.site)
        if not open_in or open_in.keys().isdisjoint(beliefs.rooms):
            return
        rows = np.flatnonzero(np.array([room in open_in for room in beliefs.rooms])[beliefs.node])
        values = beliefs.values[rows][:, _SHOWING_FIRE].astype(np.float64).round(3)
        at, column = np.nonzero(np.isfinite(values))
        nodes, times_s = beliefs.node[rows[at]].tolist(), beliefs.time_s[rows[at]].tolist()
        for node, time_s, place, value in zip(
            nodes, times_s, column.tolist(), values[at, column].tolist(), strict=True
        ):
            incident, channel = open_in[beliefs.rooms[node]], CHANNELS[_SHOWING_FIRE[place]]
            if incident.is_peak(channel, value) and instant(time_s) >= incident.last.raised:
                incident.peaks[channel] = Measurement(value, instant(time_s), beliefs.nodes[node])

    def _keep_traces(self) -> None:
        """Copy what incidents need out of the ring, before it is overwritten."""
        self._traced_at_lap = self.signals.laps
        wanted = [
            (incident, node, slot)
            for incident in self._tracing.values()
            for node in (incident.last.nodes or [incident.last.node])[:NODES_TRACED]
            if (slot := self.site(incident.last.site).slot_of.get(node)) is not None
        ]
        recent = self.signals.recent(list({slot for _, _, slot in wanted})) if wanted else {}
        for incident, node, slot in wanted:
            if len(recent[slot]):
                self.signals.trace(incident.summary, node, recent[slot])
        ended_s = self.liveness.now_s() - AFTER_S
        unfinished = [
            (name, incident)
            for name, incident in self._tracing.items()
            if incident.last.change == "closed" and incident.last.time.timestamp() > ended_s
        ]
        self._tracing = dict(unfinished[-TRACES_KEPT:]) | self.incidents.open
