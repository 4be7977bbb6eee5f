"""Fuses a frame's evidence, and gives each row its level and kind of fire."""

import numpy as np

from models.adaptation.excursions import MEASURES
from models.detector import levels
from models.detector.levels import STANDARD
from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.frames import ALARM, CALM, Beliefs, Observed
from schemas.packing import Array
from streams.stages.decision import episodes
from streams.stages.decision.adaptation.stage import Adaptation
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState
from streams.stages.roster import backlog_of

NO_EVIDENCE = np.array([[0, 0, 0, 1]], np.float32)


class Judge:
    """Turns evidence into levels, under each room's profile and what the room has learned."""

    def __init__(self, site: str, config: Config, detector: Detector, state: DecisionState) -> None:
        settings = config.site(site)
        self._state, self._detector, self._outdoor = state, detector, settings.outdoor_nodes
        self._profiles = {name: levels.PROFILES.index(room.profile) for name, room in settings.rooms.items()}
        self._thresholds = levels.thresholds(config.detection)
        self.adaptation = Adaptation(site, state, self._profiles, self._thresholds) if config.detection.adapt else None

    def lay_out(self, observed: Observed, evidence: dict[str, Array]) -> Rows:
        nodes, rooms, count = self._state.nodes, self._state.rooms, len(observed)
        track, room = nodes.slots(observed.nodes)[observed.node], rooms.slots(observed.rooms)[observed.node]
        if observed.backlog.any():  # a fire of two hours ago does not agree with what a neighbour sees now
            places = observed.node[observed.backlog].tolist()
            track[observed.backlog] = nodes.slots([backlog_of(observed.nodes[place]) for place in places])
            room[observed.backlog] = rooms.slots([backlog_of(observed.rooms[place]) for place in places])
        profile, outdoor = np.full(count, STANDARD, np.int8), np.zeros(count, bool)
        if self._profiles:
            profile = np.array([self._profiles.get(name, STANDARD) for name in observed.rooms], np.int8)[observed.node]
        if self._outdoor:
            outdoor = np.array([node in self._outdoor for node in observed.nodes], bool)[observed.node]
        beliefs = Beliefs(
            site=observed.site,
            nodes=observed.nodes,
            rooms=observed.rooms,
            node=observed.node,
            time_s=observed.time_s,
            values=observed.values,
            evidence=evidence,
            fused=self._detector.fuse(evidence) if evidence else NO_EVIDENCE.repeat(count, axis=0),
            level=np.empty(count, np.int8),
            watermark_s=observed.watermark_s,
        )
        (severity, fire, stir), outlines = np.empty((3, count), np.int8), np.empty((count, len(MEASURES)), np.float32)
        ignored = outdoor | observed.backlog
        return Rows(observed, beliefs, track, room, profile, outdoor, ignored, severity, fire, stir, outlines)

    def judge(self, rows: Rows) -> None:
        """Give the next rows their levels, as far as the next moment at which a room may learn something."""
        observed, part = rows.observed, slice(rows.judged, len(rows.observed))
        quieted = None
        if self.adaptation:
            self.adaptation.expect_rows(float(observed.arrival_s[part.start]))
            part = slice(part.start, reach(observed, part.start, part.stop, self.adaptation.next_due_s()))
            quieted = self.adaptation.weigh(rows, part)
        level, rows.fire[part] = levels.judge(
            self._thresholds,
            self._state.nodes["verdict"],
            self._state.rooms["verdict"],
            rows.track[part],
            rows.room[part],
            rows.profile[part],
            observed.steady_s[part],
            observed.time_s[part],
            rows.beliefs.fused[part],
            observed.features[part],
        )
        if quieted is not None:
            level[quieted] = CALM
        level[rows.outdoor[part]] = CALM
        level[observed.floor[part] != 0] = episodes.AT_FLOOR
        rows.beliefs.level[part], rows.judged = np.minimum(level, ALARM), part.stop
        level[observed.late[part]] |= episodes.LATE
        rows.severity[part] = level


def reach(observed: Observed, row: int, stop: int, due_s: float) -> int:
    """Where rows must be broken off for something that falls due."""
    if due_s >= observed.watermark_s:
        return stop
    return row + max(1, int(observed.arrival_s[row:stop].searchsorted(due_s, "right")))
