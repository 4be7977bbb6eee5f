"""From one partition of the site log to its sites' frames.

It reads no clock, and takes one entry at a time. So the frames, with their cuts and watermarks, are a function of
the log alone, and a worker that resumes from a checkpoint says again exactly what the last one said.
"""

from collections.abc import Iterable
from itertools import islice

import msgspec
import numpy as np

from schemas.events import EVERY_SITE, Event
from schemas.frames import Frame
from schemas.packing import Array
from streams.bounded import remember
from streams.ordering.outages import Outages
from streams.ordering.reorder_buffer import TAG, LogTime, Pace, ReorderBuffer
from streams.ordering.site_limit import HEARD_ONCE, SiteLimit
from streams.ordering.site_log import Entry, Problem, SourcePosition, source_name
from streams.ordering.urgency import near_fixed_limit
from streams.stages.faults import OpenFaults
from streams.stages.wording import duration

LONGEST_BEAT_S = 1.0
CLOCK_STEP_S = 60.0  # less than this may be a write that was held up
HELD_BACK_S = 30.0
MOST_UNLISTED_SITES = 1000
EXPIRY_EVERY_S, MOST_EXPIRED_SITES = 5.0, 10_000
MOST_NEW_SITES = 20  # for one entry, and as many again that are near a fixed limit


class Sequencer(msgspec.Struct):
    """Drops repeated rows, keeps the watermark, orders each site's input, and raises the faults of the service."""

    now: LogTime = msgspec.field(default_factory=LogTime)
    positions: list[SourcePosition] = []  # a source's number is its place here
    buffers: dict[str, ReorderBuffer] = {}  # by site
    unlisted_sites: list[str] = []
    faults: OpenFaults = msgspec.field(default_factory=lambda: OpenFaults(EVERY_SITE))
    clears_s: dict[str, float] = {}  # when each of those ends, unless it is reported again
    on_time_s: float | None = None  # the running time at which the watermark last kept up
    expired_s: dict[str, float] = {}  # when sites that went early did so, since a slow one must get its second chance
    outages: Outages = msgspec.field(default_factory=Outages)

    def expect(self, sites: Iterable[str]) -> None:
        """Let time pass for these sites even if they never report."""
        for site in sites:
            self._buffer(site)

    def step(self, entry: Entry, appended_s: float, limit: SiteLimit) -> tuple[list[Frame], list[Event]]:
        now, problems = self.now, entry.problems
        time_s = entry.time_s if entry.time_s and abs(appended_s - entry.time_s) > CLOCK_STEP_S else appended_s
        now.running_s += min(max(time_s - now.time_s, 0), LONGEST_BEAT_S)
        is_expiry_due, now.time_s = time_s // EXPIRY_EVERY_S != now.time_s // EXPIRY_EVERY_S, time_s
        if now.complete_s > max(time_s, appended_s) + CLOCK_STEP_S and entry.time_s:
            problems = [*problems, self._rewind()]
        if entry.unlisted_sites:
            self.unlisted_sites = list(dict.fromkeys(self.unlisted_sites + entry.unlisted_sites))[-MOST_UNLISTED_SITES:]

        numbers = self._numbers(entry.positions)
        if entry.batches or entry.requests:
            self._admit(entry, numbers, limit)
        for number, position in zip(numbers, entry.positions, strict=True):
            _advance(self.positions[number], position)
        rejects, refusals = limit.conclude(now)
        refusals += self._expire(limit) if is_expiry_due else []
        problems = problems + refusals + self._find_watermark(entry.partitions)
        if limit.partition:  # these are the same in every partition, so the first one tells of them
            problems = refusals
        keeps_up = not limit.partition and time_s - now.complete_s < HELD_BACK_S

        return self._release(), [*rejects, *self.report(problems), *(self.outages.keep_up(time_s) if keeps_up else ())]

    def report(self, problems: list[Problem]) -> list[Event]:
        """Raise a fault for each new problem, and clear those that are over."""
        events: list[Event] = []
        now_s = self.now.time_s
        for problem in problems:
            subject = f"{problem.kind} {problem.subject}"
            events += self.faults.raise_fault(subject, problem.kind, now_s, problem.reason)
            self.clears_s[subject] = now_s + problem.stands_s
        for subject in [subject for subject, clears_s in self.clears_s.items() if clears_s < now_s]:
            events += self.faults.clear(subject, now_s, f"This is over: {self.faults.by_subject[subject].reason}")
            del self.clears_s[subject]
        return events

    def _release(self) -> list[Frame]:
        """Setting up a site takes milliseconds, so new ones take turns.

        Of those that may show a fire the newest go first, so that a real one does not wait behind a flood of them.
        """
        new = [each for each in self.buffers.values() if each.stepped_s == -np.inf and len(each.tags)][MOST_NEW_SITES:]
        urgent = islice((each.site for each in reversed(new) if near_fixed_limit(each.readings).any()), MOST_NEW_SITES)
        waiting, pace = {each.site for each in new}.difference(urgent), Pace.of(len(self.buffers))
        ready = (each for each in self.buffers.values() if each.site not in waiting)
        return [frame for buffer in ready for frame in buffer.release(self.now, pace)]

    def _expire(self, limit: SiteLimit) -> list[Problem]:
        sites, problems = limit.expire(self.buffers, self.now, any(HEARD_ONCE in each for each in self.clears_s))
        for site in sites:
            remember(self.expired_s, site, self.now.time_s, MOST_EXPIRED_SITES)
        return problems

    def _buffer(self, site: str) -> ReorderBuffer:
        if site not in self.buffers:
            self.buffers[site] = ReorderBuffer(site, first_heard_s=-np.inf if self.expired_s.pop(site, 0) else 0.0)
        return self.buffers[site]

    def _numbers(self, positions: list[SourcePosition]) -> list[int]:
        number_of = {known.source: number for number, known in enumerate(self.positions)}
        for position in positions:
            if number_of.setdefault(position.source, len(self.positions)) == len(self.positions):
                self.positions.append(SourcePosition(position.source))
        return [number_of[position.source] for position in positions]

    def _admit(self, entry: Entry, numbers: list[int], limit: SiteLimit) -> None:
        now, known = self.now, [self.positions[number] for number in numbers]
        next_offsets = np.array([position.next_offset for position in known])
        newest_ms = np.array([position.newest_ms for position in known])

        def is_new(origins: Array) -> Array:
            """A restarted ingest sends some rows again. A topic that is made anew reuses offsets, but not times."""
            source = origins["source"]
            new: Array = (origins["offset"] >= next_offsets[source]) | (origins["written_ms"] > newest_ms[source])
            return new

        def first_of(origins: Array) -> str:
            return f"{known[origins['source'][0]].source}:{origins['offset'][0]}"

        for batch in entry.batches:
            site, readings, origins, new = batch.site, batch.readings, batch.origins, is_new(batch.origins)
            if not new.any():
                continue
            if not new.all():
                readings, origins = readings.take(new), origins[new]
            if site not in self.buffers:
                if not (admitted := limit.admit(self.buffers, site, readings, first_of(origins), now)):
                    continue
                site, readings = admitted
            tags = np.empty(len(origins), TAG)
            tags["source"], tags["since_s"] = np.take(numbers, origins["source"]), now.running_s
            tags["before_s"] = np.where(origins["appended"], np.inf, now.complete_s)
            self._buffer(site).add(readings, tags, now)
        for routed in entry.requests:
            site, origins = routed.request.body.site, routed.origins
            if is_new(origins).all() and (
                site in self.buffers or limit.admit(self.buffers, site, None, first_of(origins), now)
            ):
                self._buffer(site).add_request(routed.request, now)

    def _find_watermark(self, partitions: dict[str, int]) -> list[Problem]:
        now, complete_s = self.now, {position.source: position.complete_s for position in self.positions}
        sources = [source_name(topic, number) for topic, count in partitions.items() for number in range(count)]
        if not sources:
            return []
        now.complete_s, slowest = min((complete_s.get(name, 0.0), name) for name in sources)
        if now.time_s - now.complete_s < HELD_BACK_S or self.on_time_s is None:
            self.on_time_s = now.running_s
        if now.running_s - self.on_time_s < HELD_BACK_S:
            return []
        reason = f"{slowest} lags or is not read. Its readings are late, and no silence is noticed"
        return [Problem("input-delayed", "watermark", reason, stands_s=10)]

    def _rewind(self) -> Problem:
        """The clock has been put back for good, and watermarks must not stay in its future."""
        now_s, ahead_s = self.now.time_s, self.now.complete_s - self.now.time_s
        for position in self.positions:
            position.complete_s = min(position.complete_s, now_s)
        for buffer in self.buffers.values():
            buffer.watermark_s = min(buffer.watermark_s, now_s)
        self.now.complete_s = now_s
        reason = f"Kafka's clock has been put back by {duration(ahead_s)}. Until that has passed, silence may be missed"
        return Problem("wrong-clock", "rewound", reason, stands_s=ahead_s)


def _advance(known: SourcePosition, new: SourcePosition) -> None:
    has_newer = new.newest_ms > known.newest_ms
    known.next_offset = new.next_offset if has_newer else max(known.next_offset, new.next_offset)
    known.newest_ms = max(known.newest_ms, new.newest_ms)
    known.complete_s = max(known.complete_s, new.complete_s)
