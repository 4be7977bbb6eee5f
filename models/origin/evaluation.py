"""How far off each method is, on fires that it has not seen."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np

from models.origin.cases import Case
from models.origin.interface import log_normal_bound
from models.origin.model import METHODS, Estimate, Method, OriginModel
from models.origin.rooms import Room
from models.origin.scenes import MEDIA, Medium, Scene
from models.origin.training import Training, as_seen
from models.progress import Report, silent

_PICTURES_PER_CASE, _GAPS_PER_CASE = 10, 5


class Outcome(NamedTuple):
    case: Case
    medium: Medium
    method: Method
    estimate: Estimate
    with_gaps: bool

    @property
    def error_m(self) -> float:
        return float(np.linalg.norm(self.estimate.origin_m - self.case.origin_m))


class Score(msgspec.Struct, frozen=True):
    """Errors are of every case, so that "cannot tell" hides none. The radius is judged where there was an answer."""

    medium: Medium
    group: str
    method: Method
    cases: int
    mean_m: float
    p95_m: float
    log_normal_95_m: float
    worst_m: float
    median_radius_m: float | None
    inside_radius: float | None
    cannot_tell: float


def cross_validate(training: Training, cases: Sequence[Case], seed: int, report: Report = silent) -> list[Outcome]:
    """Leave out one location at a time; then try the cases in other rooms on a model of all the locations."""
    random, outcomes = _pictures_generator(seed), list[Outcome]()
    for done, (left_out, model) in enumerate(training.leaving_each_out(), 1):
        outcomes += _outcomes(model, left_out, random)
        report("Leaving one location out", done, training.locations.max() + 1)
    if elsewhere := [case for case in cases if case.room != training.room]:
        outcomes += _outcomes(training.model(), elsewhere, random)
    return outcomes


def try_model(model: OriginModel, cases: Sequence[Case], seed: int, report: Report = silent) -> list[Outcome]:
    random, outcomes = _pictures_generator(seed), list[Outcome]()
    for done, case in enumerate(cases, 1):
        outcomes += _outcomes(model, [case], random)
        report("Locating", done, len(cases))
    return outcomes


def scores(outcomes: Sequence[Outcome], room: Room) -> list[Score]:
    """For the model's own room: all cases, then by fire size and by placement. Other rooms come last."""
    bare = [outcome for outcome in outcomes if not outcome.with_gaps]
    home = [outcome for outcome in bare if outcome.case.room == room]
    groups = {"all": home}
    if len(sizes := {outcome.case.size_kw_m2 for outcome in home}) > 1:
        for size in sorted(filter(None, sizes)):
            groups[f"{size:g} kW/m2"] = [outcome for outcome in home if outcome.case.size_kw_m2 == size]
    if len(placements := {outcome.case.placement for outcome in home}) > 1:
        for placement in sorted(filter(None, placements)):
            groups[f"placed {placement}"] = [outcome for outcome in home if outcome.case.placement == placement]
    groups["a third hidden"] = [outcome for outcome in outcomes if outcome.with_gaps and outcome.case.room == room]
    groups["other rooms"] = [outcome for outcome in bare if outcome.case.room != room]
    return [
        _score(name, [outcome for outcome in group if (outcome.medium, outcome.method) == (medium, method)])
        for medium in MEDIA
        for name, group in groups.items()
        for method in METHODS
        if group
    ]


def _pictures_generator(seed: int) -> np.random.Generator:
    """A stream apart from training's, so that no test picture shares its light or noise with one that was learned."""
    return np.random.default_rng([seed, 1])


def _outcomes(model: OriginModel, cases: Sequence[Case], random: np.random.Generator) -> Iterator[Outcome]:
    for case, medium, with_gaps in product(cases, MEDIA, (False, True)):
        for walls in as_seen(case, medium, _GAPS_PER_CASE if with_gaps else _PICTURES_PER_CASE, random, with_gaps):
            for method in METHODS:
                yield Outcome(case, medium, method, model.locate(Scene(case.room, medium, walls), method), with_gaps)


def _score(group: str, outcomes: list[Outcome]) -> Score:
    errors_m = np.array([outcome.error_m for outcome in outcomes])
    radii_m = np.array([outcome.estimate.radius_m for outcome in outcomes])
    answered = np.array([outcome.estimate.doubt is None for outcome in outcomes])
    return Score(
        medium=outcomes[0].medium,
        group=group,
        method=outcomes[0].method,
        cases=len({id(outcome.case) for outcome in outcomes}),
        mean_m=float(errors_m.mean()),
        p95_m=float(np.quantile(errors_m, 0.95)),
        log_normal_95_m=log_normal_bound(errors_m),
        worst_m=float(errors_m.max()),
        median_radius_m=float(np.median(radii_m[answered])) if answered.any() else None,
        inside_radius=float((errors_m <= radii_m)[answered].mean()) if answered.any() else None,
        cannot_tell=float(1 - answered.mean()),
    )
