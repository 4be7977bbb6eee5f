"""Fitting both methods to the cases of one room."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models.origin.bagging import NETWORKS, Bag, fit_bag
from models.origin.cases import Case, commonest_room, locations
from models.origin.cells import mirrored
from models.origin.features import views
from models.origin.gaps import filled, random_hidden
from models.origin.interface import log_normal_bound, nine_features
from models.origin.model import Calibration, OriginModel, Reader
from models.origin.pattern import Examples, Fit, Regression
from models.origin.scenes import MEDIA, Medium, soot_of
from models.origin.variations import measured, photographed, stretched
from models.progress import Report, silent
from schemas.errors import InputError
from schemas.packing import Array

_LEAST_LOCATIONS, _MOST_CASES = 10, 1000
_MOST_CENTRES, _MOST_VARIATIONS = 1500, 12_000
_WITH_GAPS = 0.3  # of the variations
_GAP_TRIALS = 10
_GAP_COVERAGE = 0.965  # so that 95% holds for worse gaps than the trials' too


class _Recipe(NamedTuple):
    variations: int  # of each case, to train on
    trials: int  # more of each, to set the radius by
    centres_per_case: int
    sigma: float
    ridge: float


_RECIPES: dict[Medium, _Recipe] = {"grids": _Recipe(36, 1, 4, 2, 0.003), "pictures": _Recipe(105, 10, 6, 1.3, 0.01)}


class _Trials(NamedTuple):
    """Each case as the fit without its location sees it: [trials, cases, ...]."""

    walls: Array
    errors_m: Array
    novelties: Array


class Training:
    """Learns from the cases in the commonest room. The rest are left to test how well it scales."""

    def __init__(self, cases: Sequence[Case], seed: int = 0, networks: int = NETWORKS, report: Report = silent) -> None:
        self.room = commonest_room(cases)
        self.cases = [case for case in cases if case.room == self.room]
        if len(self.cases) > _MOST_CASES:
            raise InputError(f"training takes at most {_MOST_CASES} cases in one room, not {len(self.cases)}")
        self.locations = locations(self.cases)
        if (count := self.locations.max() + 1) < _LEAST_LOCATIONS:
            raise InputError(
                f"training needs fires at {_LEAST_LOCATIONS} or more locations in one room, mirror images aside;"
                f" the commonest room ({self.room}) has {count}"
            )
        self._deposits = np.array([case.deposits for case in self.cases])
        self._origins = np.array([self.room.shares(case.origin_m) for case in self.cases])
        self._random, self._networks, self._report = np.random.default_rng(seed), networks, report
        self._fits = {medium: self._fit(medium) for medium in MEDIA}
        self._trials = {medium: self._try(medium, with_gaps=False) for medium in MEDIA}
        self._gap_trials = {medium: self._try(medium, with_gaps=True) for medium in MEDIA}

    def model(self, only_shipped_runs: bool = False) -> OriginModel:
        regressions = [self._fits[medium].whole() for medium in MEDIA]
        return self._model(np.ones(len(self.cases), bool), regressions, only_shipped_runs)

    def leaving_each_out(self) -> Iterator[tuple[list[Case], OriginModel]]:
        """The cases of each location in turn, and a model without them."""
        for location in range(self.locations.max() + 1):
            regressions = [self._fits[medium].without(location) for medium in MEDIA]
            kept = self.locations != location
            yield [self.cases[at] for at in np.flatnonzero(~kept)], self._model(kept, regressions, False)

    def _fit(self, medium: Medium) -> Fit:
        recipe, random = _RECIPES[medium], self._random
        rounds = min(recipe.variations, _MOST_VARIATIONS // len(self.cases))
        record = measured if medium == "grids" else photographed
        examples = []
        for done in range(rounds):
            # Shuffled, since the first examples become the centres.
            for at in random.permutation(len(self.cases)):
                walls, origin = self._deposits[at], self._origins[at]
                if done:
                    walls, origin = stretched(walls, origin, random)
                if done or medium == "pictures":
                    walls = record(walls, random)
                if done and random.random() < _WITH_GAPS:
                    walls = filled(np.where(random_hidden(random), np.nan, walls))
                examples.append((walls, origin, self.locations[at]))
                if not self.room.door_y_m:
                    examples.append((mirrored(walls), origin * (1, -1), self.locations[at]))
            self._report(f"Varying the {medium}", done + 1, rounds)
        walls, origins, places = map(np.array, zip(*examples, strict=True))
        centres = min(recipe.centres_per_case * len(self.cases), _MOST_CENTRES)
        return Fit(Examples(views(walls, medium), origins, places), centres, recipe.sigma, recipe.ridge)

    def _try(self, medium: Medium, with_gaps: bool) -> _Trials:
        count = _GAP_TRIALS if with_gaps else _RECIPES[medium].trials
        seen = [as_seen(case, medium, count, self._random, with_gaps) for case in self.cases]
        walls = np.stack([list(map(filled, each)) for each in seen], axis=1)
        origins, novelties = np.empty((*walls.shape[:2], 2)), np.empty(walls.shape[:2])
        count = self.locations.max() + 1
        for location in range(count):
            regression = self._fits[medium].without(location)
            for at in np.flatnonzero(self.locations == location):
                origins[:, at], novelties[:, at] = regression.predict(views(walls[:, at], medium))
            self._report(f"Setting the radius for {medium}", location + 1, count)
        return _Trials(walls, np.linalg.norm((origins - self._origins) * self.room.floor_m, axis=2), novelties)

    def _model(self, kept: Array, regressions: list[Regression], only_shipped_runs: bool) -> OriginModel:
        bag, drawn = fit_bag(nine_features(self._deposits[kept]), self._origins[kept], self._networks, self._random)
        readers = {}
        for medium, regression in zip(MEDIA, regressions, strict=True):
            walls, errors_m, novelties = (part[:, kept] for part in self._trials[medium])
            paper_errors_m = self._out_of_bag_errors_m(bag, drawn, soot_of(walls[0], medium), kept)
            gaps = self._gap_trials[medium]
            with_gaps = calibrate(gaps.errors_m[:, kept], gaps.novelties[:, kept], _GAP_COVERAGE)
            bare = calibrate(errors_m, novelties)
            readers[medium] = Reader(regression, bare, log_normal_bound(paper_errors_m), with_gaps)
        return OriginModel(self.room, int(kept.sum()), only_shipped_runs, readers, bag)

    def _out_of_bag_errors_m(self, bag: Bag, drawn: Array, soot: Array, kept: Array) -> Array:
        """Each case is judged by the networks that drew nothing from its location."""
        places = self.locations[kept]
        unseen = np.ones((len(drawn), places.max() + 1), bool)
        np.put_along_axis(unseen, places[drawn], False, axis=1)
        judges = unseen[:, places, None]
        judged = judges.any(axis=(0, 2))
        origins = (bag.votes(nine_features(soot)) * judges).sum(axis=0)[judged] / judges.sum(axis=0)[judged]
        return np.asarray(np.linalg.norm((origins - self._origins[kept][judged]) * self.room.floor_m, axis=1))


def as_seen(case: Case, medium: Medium, count: int, random: np.random.Generator, with_gaps: bool = False) -> Array:
    """So many sets of pictures, or the case's grids. With gaps, nearly a third of each wall is hidden."""
    if medium == "grids":
        walls = np.repeat(case.deposits[None], count if with_gaps else 1, axis=0)
    else:
        walls = np.array([photographed(case.deposits, random) for _ in range(count)])
    return np.where([random_hidden(random, 0.25) for _ in walls], np.nan, walls) if with_gaps else walls


def calibrate(errors_m: Array, novelties: Array, coverage: float = 0.95) -> Calibration:
    """From [trials, cases]. Errors grow with novelty, so the radius is a multiple of it, by conformal prediction."""
    least, most = np.quantile(novelties, [0.25, 0.99]).clip(1e-3).tolist()
    cases = errors_m.shape[1]
    share = min(1, math.ceil(coverage * (cases + 1)) / cases)
    return Calibration(least, most, float(np.quantile(errors_m / novelties.clip(least), share, method="inverted_cdf")))
