"""Nodes' series through the pipeline, and what it said of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from msgspec.structs import replace

from models.detector.model import Detector
from models.detector.recordings import Series
from models.evidence.dempster import fire_mass
from schemas.config.detection import Detection
from schemas.config.settings import Config
from schemas.config.sites import Profile, Room, Site
from schemas.events import IncidentEvent, Level, onset_of
from schemas.frames import NO_SEQUENCE, Frame, Readings
from schemas.names import DEFAULT_SITE
from schemas.packing import Array
from streams.pipeline import SitePipeline

START_S = 1_767_571_200.0  # a Monday's midnight in UTC
_APART_S = 1800.0
_FRAME_ROWS = 32_768


@dataclass(frozen=True)
class Played:
    """What the pipeline made of one node. Times are on the clock of its series."""

    time_s: Array
    belief: Array
    level: Array
    events: list[tuple[float, IncidentEvent]]

    def first(self, level: Level) -> tuple[float, IncidentEvent | None]:
        """The first event at this level or above, and its time."""
        found = (each for each in self.events if level == "warning" or each[1].level == "alarm")
        return next(found, (np.inf, None))

    def first_s(self, level: Level) -> float:
        return self.first(level)[0]

    def incidents(self, level: Level) -> int:
        """Warnings include those that began as alarms."""
        if level == "warning":
            return sum(event.change == "raised" for _, event in self.events)
        return sum(onset_of(event) == "alarm" for _, event in self.events)

    @property
    def reached_floor(self) -> bool:
        return any(event.floor for _, event in self.events)


@dataclass(frozen=True)
class Setup:
    """A detector as a room is set up to use it."""

    detector: Detector
    detection: Detection
    profile: Profile = "standard"

    def play(self, nodes: Sequence[Series]) -> list[Played]:
        """The first day: each node is alone in a room with no past. They take turns, so none affects another."""
        rooms = [str(place) for place in range(len(nodes))]
        site = Site(rooms=dict.fromkeys(rooms, Room(profile=self.profile)))
        config = Config(detection=replace(self.detection, adapt=False), sites={DEFAULT_SITE: site})
        begins_s = START_S + np.cumsum([0] + [ceil(np.ptp(node.time_s)) + _APART_S for node in nodes[:-1]])
        shifts_s = begins_s - np.floor([node.time_s[0] for node in nodes])
        return play(SitePipeline(DEFAULT_SITE, config, self.detector), nodes, rooms, shifts_s)


def play(pipeline: SitePipeline, nodes: Sequence[Series], rooms: Sequence[str], shifts_s: Array) -> list[Played]:
    """Each node is in its own one of `rooms`, and its readings come later by its shift."""
    places = {room: place for place, room in enumerate(rooms)}
    events: list[list[tuple[float, IncidentEvent]]] = [[] for _ in nodes]
    parts = []
    for frame in _frames(pipeline.site, nodes, rooms, shifts_s):
        said, beliefs = pipeline.step(frame)
        for event in said:
            if isinstance(event, IncidentEvent) and (at := places.get(event.room)) is not None:
                events[at].append((round(event.time.timestamp() - shifts_s[at], 3), event))
        place = np.array([places[room] for room in beliefs.rooms])[beliefs.node]
        parts.append((place, beliefs.time_s - shifts_s[place], fire_mass(beliefs.fused), beliefs.level))
    place, *columns = map(np.concatenate, zip(*parts, strict=True))
    rows = np.split(np.argsort(place, kind="stable"), np.bincount(place, minlength=len(nodes)).cumsum()[:-1])
    time_s, belief, level = columns
    return [Played(time_s[own], belief[own], level[own], said) for own, said in zip(rows, events, strict=True)]


def _frames(site: str, nodes: Sequence[Series], rooms: Sequence[str], shifts_s: Array) -> Iterator[Frame]:
    time_s = np.concatenate([node.time_s + shift_s for node, shift_s in zip(nodes, shifts_s, strict=True)])
    sender = np.repeat(np.arange(len(nodes), dtype=np.int32), [len(node.time_s) for node in nodes])
    values = np.concatenate([node.values for node in nodes], dtype=np.float32)
    senders = [(f"{room} {node.node}", room, "") for node, room in zip(nodes, rooms, strict=True)]
    readings = Readings(senders, sender, time_s, time_s, np.full(len(time_s), NO_SEQUENCE), values)
    order = np.argsort(time_s, kind="stable")
    for rows in np.split(order, range(_FRAME_ROWS, len(order), _FRAME_ROWS)):
        yield Frame(site, readings.take(rows), watermark_s=float(time_s[rows[-1]]))
