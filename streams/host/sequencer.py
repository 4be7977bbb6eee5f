"""From one partition of the site log to its sites' frames.

It reads no clock, and takes one entry at a time. So the frames, with their cuts and watermarks, are a function of
the log alone, and a worker that resumes from a snapshot says again exactly what the last one said.
"""

from collections.abc import Iterable

import msgspec
import numpy as np

from schemas.events import Reject
from schemas.frames import Frame
from schemas.packing import Array
from streams.host.lanes import TAG, Lane, Moment, Pace
from streams.host.messages import Entry, Mark, source_name
from streams.host.rejects import reject

LONGEST_BEAT_S = 1.0
MOST_SITES = 1000  # in one partition; those that the configuration lists are always watched


class Sequencer(msgspec.Struct):
    now: Moment = msgspec.field(default_factory=Moment)
    marks: list[Mark] = []  # a source's number is its place here
    slowest: str = ""  # the source with the least watermark
    lanes: dict[str, Lane] = {}

    def expect(self, sites: Iterable[str]) -> None:
        """Let time pass for these sites even if they never report."""
        for site in sites:
            self._lane(site)

    def step(self, entry: Entry, appended_s: float) -> tuple[list[Frame], list[Reject]]:
        now = self.now
        now.running_s += min(max(appended_s - now.time_s, 0), LONGEST_BEAT_S)
        now.time_s = appended_s
        numbers = self._numbers(entry.marks)
        known = [self.marks[number] for number in numbers]
        rejects = self._admit(entry, np.array(numbers, np.int32), known) if entry.parcels or entry.errands else []
        for old, new in zip(known, entry.marks, strict=True):
            _advance(old, new)
        complete_s = {mark.source: mark.complete_s for mark in self.marks}
        sources = [source_name(topic, number) for topic, count in entry.partitions.items() for number in range(count)]
        now.complete_s, self.slowest = min(((complete_s.get(name, 0.0), name) for name in sources), default=(0.0, ""))

        pace = Pace.of(len(self.lanes))
        return [frame for lane in self.lanes.values() for frame in lane.release(now, pace)], rejects

    def _lane(self, site: str) -> Lane:
        return self.lanes.get(site) or self.lanes.setdefault(site, Lane(site))

    def _numbers(self, marks: list[Mark]) -> list[int]:
        number_of = {mark.source: number for number, mark in enumerate(self.marks)}
        for mark in marks:
            if number_of.setdefault(mark.source, len(self.marks)) == len(self.marks):
                self.marks.append(Mark(mark.source))
        return [number_of[mark.source] for mark in marks]

    def _admit(self, entry: Entry, numbers: Array, known: list[Mark]) -> list[Reject]:
        next_offsets = np.array([mark.next_offset for mark in known])
        newest_ms = np.array([mark.newest_ms for mark in known])

        def is_new(origins: Array) -> Array:
            """A restarted ingest sends some rows again. A topic that is made anew reuses offsets, but not times."""
            mark = origins["mark"]
            new: Array = (origins["offset"] >= next_offsets[mark]) | (origins["written_ms"] > newest_ms[mark])
            return new

        def has_room(site: str, origins: Array) -> bool:
            if site not in self.lanes and len(self.lanes) >= MOST_SITES:
                source = f"{known[origins['mark'][0]].source}:{origins['offset'][0]}"
                reason = f"site {site!r} is one too many: list it in the settings if it is real"
                rejects.append(reject(source, self.now.time_s, reason, site.encode()))
                return False
            return True

        rejects: list[Reject] = []
        for parcel in entry.parcels:
            readings, origins, new = parcel.readings, parcel.origins, is_new(parcel.origins)
            if not new.all():
                readings, origins = readings.take(new), origins[new]
            if len(origins) and has_room(parcel.site, origins):
                tags = np.empty(len(origins), TAG)
                tags["source"], tags["since_s"] = numbers[origins["mark"]], self.now.running_s
                tags["before_s"] = np.where(origins["appended"], np.inf, self.now.complete_s)
                self._lane(parcel.site).add(readings, tags, self.now)
        for errand in entry.errands:
            if is_new(errand.origins).all() and has_room(site := errand.request.body.site, errand.origins):
                self._lane(site).requests.append((errand.request, self.now.running_s))
        return rejects


def _advance(known: Mark, new: Mark) -> None:
    has_newer = new.newest_ms > known.newest_ms
    known.next_offset = new.next_offset if has_newer else max(known.next_offset, new.next_offset)
    known.newest_ms = max(known.newest_ms, new.newest_ms)
    known.complete_s = max(known.complete_s, new.complete_s)
