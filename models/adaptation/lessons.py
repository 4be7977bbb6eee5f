"""A room's own model: river's nearest neighbours over the incidents that people have judged.

A lesson is the range of signatures that one incident went through. It speaks for an excursion that has shown about as
much as the incident did when it began, and no more than it did in the end. A fire outgrows any lesson.
"""

import math
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from models.adaptation.excursions import CO_PPM, HEAT_K, LASTED_S, MEASURES
from models.detector.levels import ALARM_BELIEF
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA, fire_mass
from schemas.packing import Array

SOURCE = "verdicts"  # its name among the evidence
MOST_QUIETING, MOST_BORROWED_QUIETING, MOST_SHARPENING = 1000.0, 343.0, 1.5  # factors on the odds of fire
LONGEST_QUIET_S, MOST_QUIET_HEAT_K, MOST_QUIET_CO_PPM = 1800.0, 15.0, 60.0  # an excursion past one is never quieted
FLAME_HEAT_K = 3.0
MOST_LESSONS = 40  # in one model
_ANSWERS_KEPT = 100
_TINY = 1e-12

_VOTES = 2.0  # of a lesson that fits in full, against 1 for "no evidence"
_KNEES = np.array([6.0, 1.0, 4.0, 0.3, 15.0, 60.0])  # by measure: differences well below these do not matter
_GRAIN = 0.04  # signatures are compared as logarithms, in steps of this size
_OVER_FREE, _OVER_FADES = 0.12, 0.10  # how far past its most a lesson holds in full, and how fast it fades from there
_UNDER_FREE, _UNDER_FADES = 0.15, 0.2

Point = tuple[int, ...]


class Lesson(msgspec.Struct, frozen=True, dict=True):
    room: str
    incidents: list[str]  # several, where it was closed and raised again before the room was calm
    verdict: Literal["nuisance", "fire"]
    cause: str
    by: str
    time_s: float
    least: list[float]  # by MEASURES
    most: list[float]
    normal: Array  # the room's, at the time

    @cached_property
    def corners(self) -> list[Point]:
        return points(np.array([self.least, self.most]))


def points(signatures: Array) -> list[Point]:
    return list(map(tuple, np.rint(np.log1p(signatures / _KNEES) / _GRAIN).astype(int).tolist()))


class RoomModel:
    """
    >>> from models.adaptation.normal import new_normals
    >>> steam = Lesson("spa", ["1"], "nuisance", "steam", "ann", 0, [1, 3, 0, 0, 20, 0], [3, 6, 0, 0, 40, 300],
    ...                new_normals(1)["normal"][0])
    >>> model = RoomModel("spa")
    >>> model.learn(steam, weight=1)
    >>> damp, dry, dense = points(np.array([[2, 5, 0, 0, 30, 60], [2, 5, 0, 0, 0, 60], [2, 12, 0, 0, 30, 60]]))
    >>> [round(model.odds_factor(point), 2) for point in (damp, dry, dense)]
    [0.04, 1.0, 1.0]
    """

    def __init__(self, room: str) -> None:
        from river.neighbors import KNNClassifier, LazySearch  # not before a site has a verdict

        engine = LazySearch(window_size=MOST_LESSONS + 1, dist_func=_distance)
        self._room, self._neighbours = room, KNNClassifier(n_neighbors=MOST_LESSONS + 1, engine=engine)
        self._neighbours.learn_one({}, "no evidence")
        self._answers: dict[Point, float] = {}

    def learn(self, lesson: Lesson, weight: float) -> None:
        least, most = lesson.corners
        label = lesson.verdict if lesson.room == self._room else f"borrowed {lesson.verdict}"
        self._neighbours.learn_one({"least": least, "most": most, "votes": _VOTES * weight}, label)
        self._answers.clear()

    def odds_factor(self, point: Point) -> float:
        """What the odds of fire are to be multiplied by. One fire that fits overrules any number of nuisances."""
        if point not in self._answers:
            shares = self._neighbours.predict_proba_one({"point": point})
            own, borrowed, fire, borrowed_fire = (
                shares.get(label, 0.0) / shares["no evidence"]
                for label in ("nuisance", "borrowed nuisance", "fire", "borrowed fire")
            )
            quieting = min((1 + own + min(borrowed, MOST_BORROWED_QUIETING ** (1 / 3) - 1)) ** 3, MOST_QUIETING)
            sharpening = 1 + (MOST_SHARPENING - 1) * min(fire / _VOTES, 1)
            if len(self._answers) > _ANSWERS_KEPT:
                self._answers.clear()
            self._answers[point] = round(sharpening / quieting ** max(1 - fire - borrowed_fire, 0), 5)
        return self._answers[point]


def may_be_quieted(signatures: Array, fused: Array) -> Array:
    """Hot air and a flame begin alike, and a flame leaves no time to tell them apart."""
    heat_k, flaming, smoldering = signatures[:, HEAT_K], fused[:, FLAMING], fused[:, SMOLDERING]
    sure = fire_mass(fused) * (1 - ALARM_BELIEF) >= fused[:, NO_FIRE] * ALARM_BELIEF
    flames = sure & (flaming > smoldering) & (heat_k >= FLAME_HEAT_K)
    within = (signatures[:, LASTED_S] <= LONGEST_QUIET_S) & (signatures[:, CO_PPM] <= MOST_QUIET_CO_PPM)
    return np.asarray(within & (heat_k <= MOST_QUIET_HEAT_K) & ~flames)


def masses(odds_factors: Array, fused: Array) -> Array:
    """The evidence that, under Dempster's rule, moves the odds of fire against no fire by just these factors."""
    evidence, row = np.zeros((len(fused), 4), np.float32), np.arange(len(fused))
    no_fire, theta = fused[:, NO_FIRE] + _TINY, fused[:, THETA]
    evidence[:, NO_FIRE] = no_fire * np.maximum(1 - odds_factors, 0) / (no_fire + odds_factors * theta)
    kind = np.where(fused[:, FLAMING] > fused[:, SMOLDERING], FLAMING, SMOLDERING)
    gain = np.maximum(odds_factors - 1, 0) * fire_mass(fused)
    evidence[row, kind] = gain / (gain + fused[row, kind] + theta + _TINY)
    evidence[:, THETA] = 1 - evidence.sum(axis=1)
    return evidence


def described(signature: list[float]) -> dict[str, float]:
    return {measure: round(value, 2) for measure, value in zip(MEASURES, signature, strict=True)}


def _distance(asked: dict[str, Any], known: dict[str, Any]) -> float:
    """A neighbour's vote is one over its distance."""
    if not known:
        return 1.0
    over = max(map(int.__sub__, asked["point"], known["most"])) * _GRAIN - _OVER_FREE
    under = max(map(int.__sub__, known["least"], asked["point"])) * _GRAIN - _UNDER_FREE
    unlike = (max(over, 0) / _OVER_FADES) ** 2 + (max(under, 0) / _UNDER_FADES) ** 2
    return math.inf if unlike > 6 else float(math.exp(unlike) / known["votes"])
