"""Adaptation's part in each frame: evidence before the rows are judged, and learning after they are followed.

What gives evidence changes only by a command or at a time that `next_due_s` has announced, never in the middle of
a stretch of rows. So nothing depends on where frames are cut.
"""

import math

import numpy as np

from models.adaptation import excursions, lessons, normal
from models.detector import levels
from models.detector.model import log_odds
from models.evidence import dempster
from schemas.config.settings import Config
from schemas.events import Event, IncidentEvent, Notice, event_id, instant
from schemas.packing import Array
from streams.stages.decision.adaptation import reports
from streams.stages.decision.adaptation.explaining import explained
from streams.stages.decision.adaptation.feedback import MOST_EXCURSIONS, LessonStore
from streams.stages.decision.adaptation.sensitivity import Sensitivity
from streams.stages.decision.adaptation.teaching import Teaching
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState

HAZE_QUIETED_BELOW = 0.2  # haze warns whatever the belief, so it takes this factor on the odds to quiet that


class Adaptation:
    """All that a site's rooms learn: their normals, their sensitivity, and lessons from verdicts."""

    def __init__(self, site: str, config: Config, state: DecisionState, profiles: dict[str, int]) -> None:
        self._site, self._nodes, self._rooms, self._learned = site, state.nodes, state.rooms, state.learned
        self._profiles, self._thresholds = profiles, levels.thresholds(config.detection)
        self._leads = self._thresholds["lead"].copy()
        self._lessons = LessonStore(state.learned.lessons, state.rooms, profiles)
        self.teaching = Teaching(state, self._lessons)
        budget, time_zone = config.detection.false_alarms_per_100_node_years, config.site(site).time_zone
        self._sensitivity = Sensitivity(state.past, state.nodes, state.rooms, state.ledger, time_zone, budget)

    def expect_rows(self, now_s: float) -> None:
        self._learned.days_due_s = min(self._learned.days_due_s, normal.earliest_end_s(now_s))
        self._sensitivity.expect_rows(now_s)

    def apply(self, rows: Rows, part: slice, warns: Array) -> None:
        """Bring what the rooms have learned to these rows, of which some would warn on a first day."""
        observed, phase = rows.observed, rows.phase[part]
        phase[:] = warns
        phase[observed.floor[part] != 0], phase[rows.ignored[part]] = excursions.PAST_FLOOR, excursions.OUTSIDE
        readings = rows.track[part], observed.steady_s[part], observed.features[part]
        edges = excursions.follow(self._nodes["excursion"], *readings, phase, rows.signatures[part])
        self._sensitivity.apply(rows, part, self._leads)
        if self._lessons.lessons and phase.any():
            few = excursions.going_on(self._nodes["excursion"], edges) <= MOST_EXCURSIONS
            self._apply_lessons(rows, part.start + np.flatnonzero((phase == excursions.INSIDE) & few))

    def follow(self, events: list[Event]) -> None:
        """Keep up with what the incidents have just said."""
        for event in events:
            if isinstance(event, IncidentEvent):
                self.teaching.follow(event)
                self._sensitivity.follow(event)

    def reset(self, room: str) -> str:
        self._sensitivity.reset(room)
        return self.teaching.reset(room)

    def inspect(self, room: str, now_s: float) -> reports.Account:
        reason, details = self.teaching.inspect(room)
        first_day_belief = float(1 + self._leads[self._profiles.get(room, levels.STANDARD)]) / 2
        sensitivity = explained(self._sensitivity, room, first_day_belief, now_s)
        return f"{reason}. {sensitivity['why']}", {**details, "sensitivity": sensitivity}

    def learn(self, rows: Rows, part: slice) -> None:
        observed, rooms, learned = rows.observed, self._rooms, self._learned
        room, phase, ignored = rows.room[part], rows.phase[part], rows.ignored[part]
        readings = observed.arrival_s[part], observed.values[part], observed.baselines[part]
        learned.turn = normal.take_in(rooms["sums"], rooms["busy"], learned.turn, room, *readings, ignored, phase)
        self._sensitivity.learn(rows, part)
        if phase.any():
            excursions.gather(
                rooms["signatures"], rooms["busy"], room, phase, rows.signatures[part], rows.beliefs.level[part]
            )

    def next_due_s(self) -> float:
        return min(self._learned.days_due_s, self.teaching.next_due_s(), self._sensitivity.next_due_s())

    def meet_due(self) -> list[Event]:
        if self._sensitivity.next_due_s() == self.next_due_s():
            self._sensitivity.meet_due()
            return []
        if self.teaching.next_due_s() < self._learned.days_due_s:
            self.teaching.meet_due()
            return []
        now_s, tallies, notices = self._learned.days_due_s, self._rooms["sums"], []
        slots = np.flatnonzero(tallies["due_s"] <= now_s)
        self._sensitivity.end_room_days(slots, now_s)
        for room, slot in sorted((self._rooms.names[slot], slot) for slot in slots):
            changes = normal.end_day(tallies[slot], self._rooms["normal"][slot])
            self._lessons.forget_model(room)
            if changes:
                notices.append(self._tell_drift(room, changes, now_s))
        self._learned.days_due_s = float(tallies["due_s"].min(initial=math.inf))
        return notices

    def _apply_lessons(self, rows: Rows, asked: Array) -> None:
        """Fuse them into these rows' masses as one more source."""
        fused, evidence = rows.beliefs.fused, rows.beliefs.evidence
        factors = self._odds_factors(rows.room[asked], rows.signatures[asked], fused[asked])
        asked, factors = asked[factors != 1], factors[factors != 1]
        if not len(asked):
            return
        masses = lessons.masses(factors, fused[asked])
        if lessons.SOURCE not in evidence:
            evidence[lessons.SOURCE] = lessons.masses(np.ones(len(fused)), fused)
        evidence[lessons.SOURCE][asked], fused[asked] = masses, dempster.combine(fused[asked], masses)
        warns_at = self._thresholds["warning"][rows.profile[asked]]
        doubted = log_odds(fused[asked]) < np.log(warns_at / (1 - warns_at))
        rows.context["excused"][asked[doubted & (factors < HAZE_QUIETED_BELOW)]] = True

    def _odds_factors(self, room: Array, signatures: Array, fused: Array) -> Array:
        models = (self._lessons.model(self._rooms.names[slot]) for slot in room.tolist())
        asked = zip(models, lessons.points(signatures), strict=True)
        factors = np.array([model.odds_factor(point) if model else 1.0 for model, point in asked])
        return np.where(lessons.may_be_quieted(signatures, fused), factors, np.maximum(factors, 1))

    def _tell_drift(self, room: str, changes: list[normal.Change], now_s: float) -> Event:
        reason, details = reports.drift(room, changes)
        time = instant(now_s)
        name = event_id(self._site, room, "drift", time)
        return Notice(id=name, kind="drift", site=self._site, time=time, reason=reason, room=room, details=details)
