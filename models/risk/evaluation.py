"""PSO-BP against its rivals, trained on earlier days and tested on later ones."""

import datetime as dt
import time
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from models.learning.psobp import PSOBPRegressor
from models.progress import Report, silent
from models.risk.days import CALENDAR, Days
from models.risk.grading import Grading, grade_of
from models.risk.history import LEAST_DAYS, History
from models.risk.model import Target
from models.risk.training import fit, scaling_of
from schemas.errors import InputError
from schemas.packing import Array
from schemas.risk import GRADE_NAMES

_TEST_YEARS, _RESAMPLES = 3, 500
_Method = Callable[[History, History, int], tuple[Array, int]]  # earlier, later, seed -> predictions, steps


class Result(msgspec.Struct):
    """Means over the seeds. A spread is their standard deviation."""

    method: str
    rmse: float
    rmse_spread: float
    steps: float
    seconds: float  # of processor time
    ratio: float  # of the outcome in the riskiest fifth of days to that in the safest
    ratio_spread: float
    ratio_interval: tuple[float, float]  # 95%, by resampling fortnights


class GradeOutcome(msgspec.Struct):
    grade: int
    days: int
    outcome: float | None  # their mean


class Evaluation(msgspec.Struct):
    target: Target
    test_from: dt.date
    training_days: int
    test_days: int
    seeds: int
    results: list[Result]
    grades: list[GradeOutcome]  # as they would have been published, with the first seed


def evaluate(history: History, test_from: dt.date | None, seeds: range, report: Report = silent) -> Evaluation:
    history = history.learnable()
    test_from = test_from or _default_split(history.dates)
    is_later = history.dates >= np.datetime64(test_from)
    if min(is_later.sum(), (~is_later).sum()) < LEAST_DAYS:
        raise InputError(
            f"evaluation needs {LEAST_DAYS} days on each side of {test_from}, "
            f"but there are {(~is_later).sum()} before it and {is_later.sum()} from it on"
        )
    earlier = history.take(~is_later).learnable()
    history = history.only(earlier.factors)
    later = history.take(is_later)
    methods: dict[str, tuple[_Method, range]] = {
        "PSO-BP": (_network, seeds),
        "plain BP": (partial(_network, swarm_steps=0), seeds),
        "logistic regression": (_logistic_on_factors, seeds[:1]),
        "calendar alone": (_logistic_on_calendar, seeds[:1]),
    }
    results = [_measure(name, method, own, earlier, later, report) for name, (method, own) in methods.items()]
    grades = _published_grades(history, earlier, seeds[0])[is_later]
    outcomes = {grade: later.outcomes[grades == grade] for grade in GRADE_NAMES}
    by_grade = [
        GradeOutcome(grade, len(own), float(own.mean()) if len(own) else None) for grade, own in outcomes.items()
    ]
    return Evaluation(history.target, test_from, len(earlier.dates), len(later.dates), len(seeds), results, by_grade)


def fifths_ratio(predictions: Array, outcomes: Array) -> float:
    """The mean outcome of the fifth of days predicted riskiest, over that of the safest. Tied days count in part.

    >>> fifths_ratio(np.arange(10), np.array([1, 1, 2, 2, 2, 2, 2, 2, 2, 4]))
    3.0
    """
    _, tie, counts = np.unique(predictions, return_inverse=True, return_counts=True)
    in_order, fifth = np.repeat(np.bincount(tie, outcomes) / counts, counts), max(len(outcomes) // 5, 1)
    safest = in_order[:fifth].mean()
    return float(in_order[-fifth:].mean() / safest) if safest else np.inf


def _default_split(dates: Array) -> dt.date:
    """The last three years, or the last third of the days where that is less."""
    end = dates.max().item() + dt.timedelta(days=1)
    years_back = end.replace(year=end.year - _TEST_YEARS, day=min(end.day, 28) if end.month == 2 else end.day)
    split: dt.date = max(years_back, np.sort(dates)[len(dates) * 2 // 3].item())
    return split


def _measure(name: str, method: _Method, seeds: range, earlier: History, later: History, report: Report) -> Result:
    runs, started_s = [], time.process_time()
    for done, seed in enumerate(seeds):
        report(f"Testing {name}", done, len(seeds))
        runs.append(method(earlier, later, seed))
    report(f"Testing {name}", len(seeds), len(seeds))
    seconds = (time.process_time() - started_s) / len(seeds)
    predictions = np.array([predicted for predicted, _ in runs])
    rmse = np.sqrt(((predictions - later.outcomes) ** 2).mean(axis=1))

    def ratios(rows: Array | slice) -> Array:
        return np.array([fifths_ratio(predicted[rows], later.outcomes[rows]) for predicted in predictions])

    random, block = np.random.default_rng(0), np.unique(later.blocks, return_inverse=True)[1]
    resampled = []
    for _ in range(_RESAMPLES):
        repeats = np.bincount(random.choice(block.max() + 1, block.max() + 1), minlength=block.max() + 1)
        resampled.append(ratios(np.repeat(np.arange(len(block)), repeats[block])).mean())
    low, high = np.percentile(resampled, [2.5, 97.5], method="nearest").tolist()
    ratio = ratios(slice(None))
    return Result(
        method=name,
        rmse=float(rmse.mean()),
        rmse_spread=float(rmse.std()),
        steps=sum(steps for _, steps in runs) / len(runs),
        seconds=seconds,
        ratio=float(ratio.mean()),
        ratio_spread=float(ratio.std()) if np.isfinite(ratio).all() else np.nan,
        ratio_interval=(low, high),
    )


def _network(earlier: History, later: History, seed: int, **settings: int) -> tuple[Array, int]:
    network = PSOBPRegressor(random_state=seed, **settings)
    model = fit(earlier, network)
    outputs = model.outputs(model.scaling.scaled(later.values))
    return outputs.clip(1, 5) if model.target == "grades" else outputs, network.n_iter_


def _logistic_on_factors(earlier: History, later: History, seed: int) -> tuple[Array, int]:
    scaling = scaling_of(earlier)
    known, asked = (scaling.filled(scaling.scaled(part.values).clip(0, 1)) for part in (earlier, later))
    return _logistic(known, earlier, asked)


def _logistic_on_calendar(earlier: History, later: History, seed: int) -> tuple[Array, int]:
    known, asked = (np.column_stack([of(part.dates) for of in CALENDAR.values()]) for part in (earlier, later))
    return _logistic(known, earlier, asked)


def _logistic(known: Array, earlier: History, asked: Array) -> tuple[Array, int]:
    """Multinomial, on the five grades or the fifths of the fires. It predicts the expected outcome."""
    outcomes = earlier.outcomes
    edges = np.arange(1.5, 5) if earlier.target == "grades" else np.percentile(outcomes, [20, 40, 60, 80])
    classes = np.unique(np.searchsorted(edges, outcomes), return_inverse=True)[1]
    if not classes.any():
        classes = (outcomes > outcomes.mean()).astype(int)
    standard = StandardScaler().fit(known)
    regression = LogisticRegression(max_iter=1000).fit(standard.transform(known), classes)
    class_means = np.bincount(classes, outcomes) / np.bincount(classes)
    return regression.predict_proba(standard.transform(asked)) @ class_means, int(regression.n_iter_[0])


def _published_grades(history: History, earlier: History, seed: int) -> Array:
    model, grades = fit(earlier, PSOBPRegressor(random_state=seed)), np.zeros(len(history.dates), int)
    for site in np.unique(history.site):
        own = history.take(history.site == site)
        days = Days(own.dates, {factor.name: column for factor, column in zip(own.factors, own.values.T, strict=True)})
        scores = map(Grading(model, "", days, {}).score, range(len(days)))
        grades[history.site == site] = [0 if score is None else grade_of(score) for score in scores]
    return grades
