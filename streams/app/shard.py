"""The sites of one partition of the site log, with all their state. Plain code: the agents call it."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import BLINDING, Event, Fault, IncidentEvent
from schemas.frames import Beliefs, Frame, Observed
from schemas.packing import compress, deserialize, serialize
from streams.app.guarded_site import GuardedSite
from streams.ordering.site_limit import SiteLimit
from streams.ordering.site_log import Batch, Entry, expiry, partition_of
from streams.pipeline import Evidence
from streams.rehearsal import Rehearsals, rehearse
from streams.state.checkpoint import Checkpoint, Message

log = logging.getLogger(__name__)

SIGN_OF_LIFE_S = 1.0


@dataclass
class Output:
    """What a shard has to publish for one stretch of its log."""

    events: list[Event] = field(default_factory=list)
    beliefs: list[Beliefs] = field(default_factory=list)
    arrivals_s: list[float] = field(default_factory=list)  # of the readings that began a warning or an alarm


class Shard:
    """A batch of the log goes to `observe`, and then each frame that it gives to `decide`. `output` ends the batch."""

    def __init__(self, partition: int, config: Config, detector: Detector, checkpoint: Checkpoint) -> None:
        self.partition, self._config, self._detector = partition, config, detector
        self._state, self._sequencer = replace(checkpoint, sites={}, unsent=[]), checkpoint.sequencer
        self._sites = {name: GuardedSite(name, config, detector, state) for name, state in checkpoint.sites.items()}
        self._sequencer.expect(site for site in config.sites if partition_of(site, checkpoint.partitions) == partition)
        self._limit, self._rehearsals = SiteLimit(partition, self._may_drop), Rehearsals(math.inf)
        self._output, self._output_s = Output(), 0.0
        self._busy_sites: set[str] = set()  # with rows on their way through the stages
        self._expired: Batch | None = None

    @property
    def offset(self) -> int:
        return self._state.offset

    def count_nodes(self) -> int:
        return sum(len(site.stages.features.state.nodes.room_of) for site in self._sites.values())

    def stored(self, unsent: Iterable[Message] = ()) -> bytes:
        """The checkpoint, which is only right between two batches."""
        sites = {name: site.state() for name, site in self._sites.items()}
        return compress(serialize(replace(self._state, sites=sites, unsent=list(unsent))))

    def observe(self, batch: Batch) -> list[Observed]:
        """The batch's frames with their features. Those of a batch that fails its rehearsal are decided here."""
        frames = self._sequence(batch)
        self._rehearsals.note(batch)
        if frames and self._rehearsals.cover([batch]):
            rows = sum(len(frame.readings) + 100 for frame in frames)
            if failure := rehearse(partial(self._step_all, frames), rows):
                log.error("Some input %s a stage in partition %d, and is being looked for", failure, self.partition)
                self._rehearsals.note_failure()
                for frame in frames:
                    site = self._site(frame.site)
                    for events, beliefs in site.step_carefully(site.screen(frame), self._now_s):
                        self._add(frame.site, events, beliefs)
                return []
        return [site.stages.observe(site.screen(frame)) for frame in frames for site in [self._site(frame.site)]]

    def decide(self, observed: Observed, evidence: Evidence) -> None:
        events, beliefs = self._sites[observed.site].stages.decide(observed, evidence)
        self._add(observed.site, events, beliefs)
        self._output.arrivals_s += _arrivals_behind(events, observed)

    def output(self) -> Output | None:
        """What has gathered; with nothing in it now and then, as a sign of life."""
        output = self._output
        if not (output.events or output.beliefs or abs(self._now_s - self._output_s) >= SIGN_OF_LIFE_S):
            return None
        self._output, self._output_s = Output(), self._now_s
        return output

    @property
    def _now_s(self) -> float:
        return self._sequencer.now.time_s

    def _sequence(self, batch: Batch) -> list[Frame]:
        frames: list[Frame] = []
        self._busy_sites.clear()
        for record in batch.records:
            appended_s = record.timestamp / 1000
            if stored := self._state.reassembly.add(record.key, record.value, appended_s):
                entry = deserialize(stored, Entry, "an entry of the site log")
                released, events = self._sequencer.step(entry, appended_s, self._limit)
                self._busy_sites.update(frame.site for frame in released if len(frame.readings) or frame.requests)
                self._output.events += events
                while self._limit.dropped:
                    self._drop(site := self._limit.dropped.pop())
                    frames = [frame for frame in frames if frame.site != site]
                frames += released
        self._state.offset = batch.next_offset
        if batch.expired:
            self._expired = batch
        if self._expired and batch.records:  # only now is the time known
            rejected, problem = expiry(self._expired, self._now_s)
            self._output.events += [rejected, *self._sequencer.report([problem])]
            self._expired = None
        return frames

    def _step_all(self, frames: list[Frame]) -> None:
        for frame in frames:
            site = self._site(frame.site)
            site.stages.step(site.screen(frame))

    def _site(self, name: str) -> GuardedSite:
        if name not in self._sites:
            self._sites[name] = GuardedSite(name, self._config, self._detector)
        return self._sites[name]

    def _add(self, site: str, events: list[Event], beliefs: Beliefs | None) -> None:
        if events and not self._sequencer.buffers[site].heard_s:
            events = [self._with_nearest_name(event) for event in events]
        self._output.events += events + self._sites[site].recover(self._now_s)
        self._output.beliefs += [] if beliefs is None else [beliefs]

    def _with_nearest_name(self, event: Event) -> Event:
        """A site that has never been heard is most likely being sent under another name."""
        if isinstance(event, Fault) and event.kind in BLINDING and event.change == "raised":
            heard = {name.casefold(): name for name in self._sequencer.unlisted_sites}
            for nearest in get_close_matches(event.site.casefold(), heard, n=1, cutoff=0):
                return replace(event, reason=f"{event.reason}. The nearest name that has come is {heard[nearest]!r}")
        return event

    def _may_drop(self, name: str) -> bool:
        has_incident = name in self._sites and self._sites[name].stages.decision.state.ledger.open
        return not (has_incident or name in self._config.sites or name in self._busy_sites)

    def _drop(self, name: str) -> None:
        if site := self._sites.pop(name, None):
            for faults in (site.stages.features.state.faults, site.stages.decision.state.faults, site.state().faults):
                for subject in list(faults.by_subject):
                    self._output.events += faults.clear(subject, self._now_s, "The site is forgotten")
            self._output.beliefs.append(replace(site.stages.step(Frame(name))[1], site_dropped=True))


def _arrivals_behind(events: list[Event], observed: Observed) -> list[float]:
    onsets_ms = [round(e.time.timestamp() * 1000) for e in events if isinstance(e, IncidentEvent) and e.onset]
    if not onsets_ms:
        return []
    arrival_s = dict(zip((observed.time_s * 1000).round().tolist(), observed.arrival_s.tolist(), strict=True))
    return [arrival_s[time_ms] for time_ms in onsets_ms if time_ms in arrival_s]
