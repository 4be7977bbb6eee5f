"""Gathers what a replay gives into each site's period report."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from math import inf
from zoneinfo import ZoneInfo

import numpy as np

from emberwatch.reports.history import History
from emberwatch.reports.period.figures import Period, period
from emberwatch.reports.period.shadow import Alarm, compare
from models.detector import reference_rules
from schemas.config.settings import Config
from schemas.events import Event
from schemas.frames import Beliefs
from streams.stages.roster import Roster


class _Recording:
    """One site's part of one recording."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.nodes = Roster.of(first_s=np.full(1, inf), **reference_rules.new_nodes(1))
        self.room_of: dict[str, str] = {}
        self.reached_s: dict[str, float] = {}  # by room, when the conventional rule last held
        self.end_s = 0.0


class Replayed:
    """Takes each step of a replay, and runs the conventional rule on the same readings."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._recordings: dict[str, _Recording] = defaultdict(_Recording)
        self._histories: dict[str, History] = {}
        self._conventional: dict[str, list[Alarm]] = defaultdict(list)

    def take(self, events: list[Event], beliefs: Beliefs) -> None:
        recording = self._recordings[beliefs.site]
        recording.events += events
        recording.end_s = max(recording.end_s, beliefs.watermark_s)
        recording.room_of.update(zip(beliefs.nodes, beliefs.rooms, strict=True))
        nodes = recording.nodes
        slot = nodes.slots(beliefs.nodes)[beliefs.node]
        np.minimum.at(nodes["first_s"], slot, beliefs.time_s)
        holds = reference_rules.conventional(nodes["floor"], nodes["start_c"], slot, beliefs.time_s, beliefs.values)
        for place, time_s in zip(beliefs.node[holds].tolist(), beliefs.time_s[holds].tolist(), strict=True):
            room = beliefs.rooms[place]
            last_s = recording.reached_s.get(room, -inf)
            if time_s - last_s > self._config.incidents.calm_after_s:
                self._conventional[beliefs.site].append((room, time_s))
            recording.reached_s[room] = max(time_s, last_s)

    def end_recording(self) -> None:
        for site, recording in self._recordings.items():
            history = self._histories.setdefault(site, History(site))
            history.add(recording.events, recording.end_s)
            starts_s = dict(zip(recording.nodes.names, recording.nodes["first_s"].tolist(), strict=True))
            history.watch(recording.room_of, starts_s, recording.end_s)
        self._recordings.clear()

    def periods(self) -> Iterator[Period]:
        for site, history in sorted(self._histories.items()):
            zone = ZoneInfo(self._config.site(site).time_zone)
            start_s = min((node.start_s for node in history.nodes), default=history.end_s)
            first, last = (dt.datetime.fromtimestamp(time_s, zone).date() for time_s in (start_s, history.end_s))
            report = period(history, self._config, min(first, last), last)
            report.conventional = compare(chain(*history.incidents.values()), self._conventional[site])
            yield report
