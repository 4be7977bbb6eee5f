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
from schemas.events import Event, Notice, event_id, instant
from schemas.packing import Array
from streams.stages.decision.adaptation import reports
from streams.stages.decision.adaptation.feedback import MOST_SPELLS, Book
from streams.stages.decision.adaptation.teaching import Teaching
from streams.stages.decision.rows import Rows
from streams.stages.decision.state import DecisionState

HAZE_QUIETED_BELOW = 0.2  # haze warns whatever the belief, so it takes this factor on the odds to quiet that


class Adaptation:
    def __init__(self, site: str, state: DecisionState, profiles: dict[str, int], thresholds: Array) -> None:
        self._site, self._nodes, self._rooms, self._learned = site, state.nodes, state.rooms, state.learned
        self._book = Book(state.learned.lessons, state.rooms, profiles)
        self.teaching = Teaching(state, self._book)
        self._thresholds = thresholds

    def expect_rows(self, now_s: float) -> None:
        self._learned.days_due_s = min(self._learned.days_due_s, normal.earliest_end_s(now_s))

    def weigh(self, rows: Rows, part: slice) -> Array | None:
        """Fuse the rooms' own evidence into these rows' beliefs, and give those that it makes calm, haze or not."""
        observed, fused = rows.observed, rows.beliefs.fused[part]
        features, steady_s, floor = observed.features[part], observed.steady_s[part], observed.floor[part]
        _, warns = levels.screen(self._thresholds, rows.profile[part], fused, features)
        stir, outlines = rows.stir[part], rows.outlines[part]
        stir[:] = warns
        stir[floor != 0], stir[rows.ignored[part]] = excursions.PAST_FLOOR, excursions.STILL
        turns = excursions.outline(self._nodes["spell"], rows.track[part], steady_s, features, stir, outlines)
        if not (self._book.lessons and stir.any()):
            return None

        asked = np.flatnonzero(
            (stir == excursions.STIRRED) & (excursions.going_on(self._nodes["spell"], turns) <= MOST_SPELLS)
        )
        factors = self._odds_factors(rows.room[part][asked], outlines[asked], fused[asked])
        asked, factors = asked[factors != 1], factors[factors != 1]
        if not len(asked):
            return None
        evidence, masses = rows.beliefs.evidence, lessons.masses(factors, fused[asked])
        if lessons.SOURCE not in evidence:
            evidence[lessons.SOURCE] = lessons.masses(np.ones(len(observed)), rows.beliefs.fused)
        evidence[lessons.SOURCE][part][asked] = masses
        fused[asked] = dempster.combine(fused[asked], masses)
        warns_at = self._thresholds["warning"][rows.profile[part][asked]]
        doubted = log_odds(fused[asked]) < np.log(warns_at / (1 - warns_at))
        return np.asarray(asked[doubted & (factors < HAZE_QUIETED_BELOW)])

    def learn(self, rows: Rows, part: slice) -> None:
        observed, rooms, learned = rows.observed, self._rooms, self._learned
        room, stir, ignored = rows.room[part], rows.stir[part], rows.ignored[part]
        readings = observed.arrival_s[part], observed.values[part], observed.baselines[part]
        learned.turn = normal.take_in(rooms["tally"], rooms["busy"], learned.turn, room, *readings, ignored, stir)
        if stir.any():
            excursions.gather(
                rooms["trouble"], rooms["busy"], room, stir, rows.outlines[part], rows.beliefs.level[part]
            )

    def next_due_s(self) -> float:
        return min(self._learned.days_due_s, self.teaching.next_due_s())

    def meet_due(self) -> list[Event]:
        if self.teaching.next_due_s() < self._learned.days_due_s:
            self.teaching.meet_due()
            return []
        now_s, tallies, notices = self._learned.days_due_s, self._rooms["tally"], []
        for room, slot in sorted((self._rooms.names[slot], slot) for slot in np.flatnonzero(tallies["due_s"] <= now_s)):
            changes = normal.end_day(tallies[slot], self._rooms["normal"][slot])
            self._book.forget_model(room)
            if changes:
                notices.append(self._tell_drift(room, changes, now_s))
        self._learned.days_due_s = float(tallies["due_s"].min(initial=math.inf))
        return notices

    def _odds_factors(self, room: Array, outlines: Array, fused: Array) -> Array:
        models = (self._book.model(self._rooms.names[slot]) for slot in room.tolist())
        asked = zip(models, lessons.points(outlines), strict=True)
        factors = np.array([model.odds_factor(point) if model else 1.0 for model, point in asked])
        return np.where(lessons.may_be_quieted(outlines, fused), factors, np.maximum(factors, 1))

    def _tell_drift(self, room: str, changes: list[normal.Change], now_s: float) -> Event:
        reason, details = reports.drift(room, changes)
        time = instant(now_s)
        name = event_id(self._site, room, "drift", time)
        return Notice(id=name, kind="drift", site=self._site, time=time, reason=reason, room=room, details=details)
