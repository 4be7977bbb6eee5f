"""The sites of one partition, from log entries to events. Plain code: the agents call it."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.events import Event, IncidentEvent
from schemas.frames import Beliefs, Observed
from schemas.packing import deserialize, serialize
from streams.host.ingest import partition_of
from streams.host.messages import Entry, EvidenceBundle, FeatureBundle
from streams.host.reader import Batch
from streams.host.rejects import expiry
from streams.host.sites import Site
from streams.host.snapshots import Crash, Snapshot
from streams.pipeline import Evidence
from streams.stages.score import score

log = logging.getLogger(__name__)

HELD_BACK_S = 60.0
WARY_FOR_S = 60.0
SIGN_OF_LIFE_S = 1.0


class StageCrash(Exception):
    """A stage raised an exception while unguarded, so its state can no longer be trusted."""

    def __init__(self, partition: int, note: Crash) -> None:
        super().__init__(f"a stage crashed in partition {partition}")
        self.partition, self.note = partition, note


class Outcome(NamedTuple):
    events: list[Event]
    beliefs: list[Beliefs]
    arrivals_s: list[float]  # of the readings that raised or escalated an incident


class Shard:
    def __init__(
        self, partition: int, config: Config, detector: Detector, snapshot: Snapshot, crash: Crash | None = None
    ) -> None:
        self.partition, self._config, self._detector, self._state = partition, config, detector, snapshot
        self._sites = {name: Site(name, config, detector, state) for name, state in snapshot.sites.items()}
        snapshot.sites = {}
        if crash:
            snapshot.wary_until_s = max(snapshot.wary_until_s, crash.time_s + WARY_FOR_S)
        snapshot.sequencer.expect(site for site in config.sites if partition_of(site, snapshot.partitions) == partition)
        self._bundles, self._bundled_s = 0, 0.0
        self._rejects: list[Event] = []
        self._joining: list[FeatureBundle] = []
        self._concluded, self._on_time_s = 0, snapshot.sequencer.now.running_s

    @property
    def offset(self) -> int:
        return self._state.offset

    @property
    def is_settled(self) -> bool:
        """Whether all that was read from the log has been decided."""
        return self._concluded == self._bundles

    def sealed(self) -> bytes:
        assert self.is_settled
        return serialize(replace(self._state, sites={name: site.state() for name, site in self._sites.items()}))

    def observe(self, batch: Batch) -> FeatureBundle | None:
        """The features of a stretch of the log; a bundle with no frames now and then, as a sign of life."""
        state = self._state
        frames: list[Observed] = []
        if batch.expired:
            self._rejects.append(expiry(batch, self._now_s))
        for record in batch.records:
            appended_s = record.timestamp / 1000
            if sealed := state.assembly.add(record.key, record.value, appended_s):
                released, rejects = state.sequencer.step(
                    deserialize(sealed, Entry, "an entry of the site log"), appended_s
                )
                self._rejects += rejects
                try:
                    for frame in released:
                        frames += self._site(frame.site).observe(frame, appended_s, self._is_wary)
                except Exception as error:
                    raise StageCrash(self.partition, Crash(batch.records[-1].timestamp / 1000)) from error
        state.offset = batch.next_offset
        self._warn_if_held_back()
        troubled = self._rejects or any(site.troubles for site in self._sites.values())
        if not (frames or troubled or abs(self._now_s - self._bundled_s) >= SIGN_OF_LIFE_S):
            return None
        self._bundles, self._bundled_s = self._bundles + 1, self._now_s
        return FeatureBundle(self._bundles, frames)

    def weigh(self, source: str, bundle: FeatureBundle) -> EvidenceBundle:
        return EvidenceBundle(bundle.number, source, [score(self._detector, source, frame) for frame in bundle.frames])

    def await_evidence(self, bundle: FeatureBundle) -> None:
        self._joining.append(bundle)

    def conclude(self, evidence: Iterable[EvidenceBundle]) -> Outcome | None:
        """Join and decide every waiting bundle. Evidence that has not come is worked out here: nothing waits for it."""
        if not self._joining:
            return None
        given, sources = {(each.number, each.source): each for each in evidence}, self._config.detection.evidence
        outcome, self._rejects = Outcome(self._rejects, [], []), []
        while self._joining:
            bundle = self._joining.pop(0)
            weighed = [given.get((bundle.number, source)) or self.weigh(source, bundle) for source in sources]
            for place, observed in enumerate(bundle.frames):
                self._conclude(observed, {each.source: each.masses[place] for each in weighed}, outcome)
            self._concluded = bundle.number
        for site in self._sites.values():
            outcome.events.extend(site.troubles)
            site.troubles.clear()
        return outcome

    def _conclude(self, observed: Observed, evidence: Evidence, outcome: Outcome) -> None:
        try:
            for events, beliefs in self._sites[observed.site].conclude(observed, evidence, self._now_s, self._is_wary):
                outcome.events.extend(events)
                outcome.beliefs.append(beliefs)
                outcome.arrivals_s.extend(_arrivals_behind(events, observed))
        except Exception as error:
            raise StageCrash(self.partition, Crash(self._now_s)) from error

    @property
    def _now_s(self) -> float:
        return self._state.sequencer.now.time_s

    @property
    def _is_wary(self) -> bool:
        return self._now_s < self._state.wary_until_s

    def _warn_if_held_back(self) -> None:
        now = self._state.sequencer.now
        if now.time_s - now.complete_s < HELD_BACK_S:
            self._on_time_s = now.running_s
        elif now.running_s - self._on_time_s > HELD_BACK_S:
            self._on_time_s = now.running_s
            log.warning("Silence is not being judged, because %s lags or is not read", self._state.sequencer.slowest)

    def _site(self, name: str) -> Site:
        if name not in self._sites:
            self._sites[name] = Site(name, self._config, self._detector)
        return self._sites[name]


def _arrivals_behind(events: list[Event], observed: Observed) -> list[float]:
    onsets_ms = [round(e.time.timestamp() * 1000) for e in events if isinstance(e, IncidentEvent) and e.onset]
    if not onsets_ms:
        return []
    arrival_s = dict(zip((observed.time_s * 1000).round().tolist(), observed.arrival_s.tolist(), strict=True))
    return [arrival_s[time_ms] for time_ms in onsets_ms if time_ms in arrival_s]
