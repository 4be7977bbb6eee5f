"""Fuses a frame's evidence, and gives each row its level and kind of fire."""

import numpy as np

from models.adaptation.excursions import MEASURES
from models.detector import levels
from models.detector.levels import STANDARD
from models.detector.model import Detector
from schemas.config.settings import Config
from schemas.frames import ALARM, CALM, WARNING, Beliefs, Observed
from schemas.packing import Array
from streams.stages.decision import episodes
from streams.stages.decision.adaptation.stage import Adaptation
from streams.stages.decision.building import Building
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState
from streams.stages.roster import backlog_of

NO_EVIDENCE = np.array([[0, 0, 0, 1]], np.float32)


class Judge:
    """Turns evidence into levels, under each room's profile, its past and what the other nodes show."""

    def __init__(self, site: str, config: Config, detector: Detector, state: DecisionState) -> None:
        settings = config.site(site)
        self._state, self._detector, self._outdoor = state, detector, settings.outdoor_nodes
        self._profiles = {name: levels.PROFILES.index(room.profile) for name, room in settings.rooms.items()}
        self._thresholds = levels.thresholds(config.detection)
        self.building = Building(site, settings, state.building, state.rooms)
        self.adaptation = Adaptation(site, config, state, self._profiles) if config.detection.adapt else None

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
        untaught = np.zeros(count, bool)
        if until_s := self._state.ledger.maintenance_s:
            untaught = observed.arrival_s < np.array([until_s.get(name, 0) for name in observed.rooms])[observed.node]
        return Rows(
            observed,
            beliefs,
            track,
            room,
            profile,
            outdoor,
            outdoor | observed.backlog,
            untaught,
            levels.new_context(count),
            np.empty(count, np.float32),
            np.empty((count, len(MEASURES)), np.float32),
            *np.empty((4, count), np.int8),
        )

    def judge(self, rows: Rows) -> None:
        """Give the next rows their levels, as far as the next moment at which a room may learn something."""
        observed, part = rows.observed, slice(rows.judged, len(rows.observed))
        if self.adaptation:
            self.adaptation.expect_rows(float(observed.arrival_s[part.start]))
            if (due_s := self.adaptation.next_due_s()) < observed.watermark_s:
                part = slice(part.start, reach(observed, part.start, part.stop, due_s))
        profile, fused, features = rows.profile[part], rows.beliefs.fused[part], observed.features[part]
        rows.belief[part], warns = levels.screen(self._thresholds, profile, fused, features)
        if self.adaptation:
            self.adaptation.apply(rows, part, warns)
        self.building.apply(rows, part, warns)
        level, rows.fire[part], rows.basis[part] = levels.judge(
            self._thresholds,
            self._state.nodes["level"],
            self._state.rooms["level"],
            rows.track[part],
            rows.room[part],
            profile,
            observed.steady_s[part],
            observed.time_s[part],
            fused,
            features,
            rows.context[part],
        )
        if doubted := [row for row in observed.doubts if part.start <= row < part.stop]:
            places = np.array(doubted) - part.start
            level[places], rows.untaught[doubted] = np.maximum(level[places], WARNING), True
        level[rows.outdoor[part]] = CALM
        level[observed.floor[part] != 0] = episodes.AT_FLOOR
        rows.beliefs.level[part], rows.judged = np.minimum(level, ALARM), part.stop
        if warns.any():
            level[warns & (level == CALM) & ~rows.outdoor[part]] = episodes.EXCUSED
        level[observed.late[part]] |= episodes.LATE
        rows.severity[part] = level


def reach(observed: Observed, row: int, stop: int, due_s: float) -> int:
    """Where rows must be broken off for something that falls due."""
    if due_s == np.inf:
        return stop
    return row + max(1, int(observed.arrival_s[row:stop].searchsorted(due_s, "right")))
