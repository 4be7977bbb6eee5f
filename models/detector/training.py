"""Fitting each source to the hardest nuisances, and putting their fused belief on the scale that the thresholds use."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from models.detector import examples
from models.detector.corpus import Corpus
from models.detector.examples import Rows
from models.detector.features import FEATURE_NAMES, MODEL_FEATURES
from models.detector.levels import NUISANCES_REACHING
from models.detector.model import Calibration, Detector, Expert, log_odds, source_set
from models.evidence import dempster
from models.learning.bpnn import GABPNNClassifier
from models.learning.lssvm import PSOLSSVMClassifier
from models.learning.svr import SVRPrewarningClassifier
from models.progress import Report, silent
from schemas.packing import Array, pack

_CALM_BELIEF = 0.002
_RECORDED_MARGIN = 1.0  # of log odds, between the worst recording without a fire and an alarm
_QUIET_ROWS, _FIRE_ROWS, _TOTAL_WEIGHT = 50_000, 30_000, 10_000.0  # of one fit
# Of the series without a fire, after each fit:
_HARDEST_SHARES = (0.13, 0.06, 0.03, 0.015, 0.008, 0.004, 0.003, 0.002, 0.002)
_HARDEST_WEIGHT = 0.4  # that they gain each time, where all fires weigh 1
_FIRST_ERROR = 0.1  # until it is measured


class Learner(NamedTuple):
    """An estimator for a seed and an effort, and the features that it sees."""

    build: Callable[[int, float], Any]
    features: tuple[str, ...] = MODEL_FEATURES


def network(generations: int) -> Learner:
    return Learner(
        lambda seed, effort: GABPNNClassifier(
            48,
            generations=round(generations * effort),
            steps=round(10_000 * effort**0.5),
            batch_size=512,
            weight_decay=8e-6,
            random_state=seed,
        )
    )


def lssvm(kernel: Any) -> Learner:
    return Learner(
        lambda seed, effort: PSOLSSVMClassifier(
            kernel,
            centres=round(192 * effort**0.3),
            max_steps=round(20 * effort),
            search_rows=round(8000 * effort**0.5),
            random_state=seed,
        )
    )


SOURCES = {
    "ga-bpnn": network(generations=60),
    "pso-lssvm": lssvm("rbf"),
    "svr": Learner(
        lambda seed, effort: SVRPrewarningClassifier(
            centres=32, search_rows=round(3000 * effort**0.5), fit_rows=round(20_000 * effort), random_state=seed
        ),
        ("smoke_level_pct_m", "smoke_rise_130s_pct_m", "heat_over_lately_k", "heat_rise_27s_k"),
    ),
}


_EVERY_SOURCE_SET = [sources for size in range(len(SOURCES)) for sources in combinations(SOURCES, size + 1)]


def train(
    corpus: Corpus,
    seed: int,
    effort: float = 1,
    learners: dict[str, Learner] = SOURCES,
    source_sets: Sequence[tuple[str, ...]] = _EVERY_SOURCE_SET,
    report: Report = silent,
) -> Detector:
    """A detector, with no version yet, that can fuse each of `source_sets`."""
    fires, quiet, experts = corpus.fire_rows(), corpus.quiet_rows(), {}
    for name, learner in learners.items():
        experts[name] = _fit(learner, fires, quiet, seed, effort, partial(report, f"Training {name}"))

    simulated = Rows.join(list(corpus.other_nuisances.values()))
    calm = np.zeros((1, len(FEATURE_NAMES)), np.float32)
    parts = simulated.features, np.concatenate([calm, *(rows.features for rows in corpus.quiet.values())])
    evidence = [{name: expert.masses(part) for name, expert in experts.items()} for part in parts]
    calibrations = {}
    for sources in source_sets:
        of_simulated, of_recorded = (log_odds(dempster.combine(*(part[name] for name in sources))) for part in evidence)
        calibrations[source_set(*sources)] = _calibration(
            simulated.peaks(of_simulated), of_recorded.max(), of_recorded[0]
        )
    return Detector("", FEATURE_NAMES, experts, calibrations)


def versioned(detector: Detector) -> Detector:
    """Named by its content, so that an event says exactly which model raised it."""
    return replace(detector, version=hashlib.sha256(pack(detector)).hexdigest()[:12])


def _fit(
    learner: Learner, fires: Rows, quiet: Rows, seed: int, effort: float, report: Callable[[int, int], None]
) -> Expert:
    """One wrong row is a false alarm, so each fit gives more weight to what the last one took most for a fire."""
    random, estimator = np.random.default_rng(seed), learner.build(seed, effort)
    inputs = examples.inputs(learner.features)
    quiet_inputs, quiet_weights = inputs.of(quiet.features), np.full(len(quiet), 1 / len(quiet))

    def draw(fire_weights: Array, quiet_weights: Array) -> Rows:
        parts = []
        for rows, weights, count in ((fires, fire_weights, _FIRE_ROWS), (quiet, quiet_weights, _QUIET_ROWS)):
            drawn = rows.take(random.choice(len(rows), round(count * effort**0.5), p=weights / weights.sum()))
            drawn.weights[:] = weights.sum() / len(drawn)
            parts.append(drawn)
        return Rows.join(parts)

    def fit(rows: Rows) -> Any:
        weights = rows.weights * (_TOTAL_WEIGHT / rows.weights.sum())
        return estimator.fit(inputs.of(rows.features), rows.labels, weights, groups=rows.series).scorer_

    fire_weights = fires.weights.astype(float)
    shares = _HARDEST_SHARES[:: max(round(effort**-0.5), 1)]
    for done, share in enumerate(shares):
        report(done, len(shares) + 2)
        scores = log_odds(dempster.masses(fit(draw(fire_weights, quiet_weights)).outputs(quiet_inputs), _FIRST_ERROR))
        hard = np.flatnonzero(scores >= np.quantile(quiet.peaks(scores), 1 - share))
        gains = 1 / np.bincount(quiet.series[hard])[quiet.series[hard]]
        quiet_weights[hard] += gains * (_HARDEST_WEIGHT / gains.sum())
        # What the first fit's search has found (C, sigma, gamma) is kept.
        found = {
            name: getattr(estimator, f"{name}_") for name in ("C", "sigma", "gamma") if hasattr(estimator, f"{name}_")
        }
        estimator.set_params(**found)

    fire_unseen, quiet_unseen = fires.series % 4 == 0, quiet.series % 4 == 0
    unseen = draw(fire_weights * fire_unseen, quiet_weights * quiet_unseen)
    outputs = fit(draw(fire_weights * ~fire_unseen, quiet_weights * ~quiet_unseen)).outputs(inputs.of(unseen.features))
    error = np.average(((outputs - np.eye(3)[unseen.labels]) ** 2).sum(axis=1) / 2, weights=unseen.weights)
    expert = Expert(inputs, fit(draw(fire_weights, quiet_weights)), float(error))
    report(1, 1)
    return expert


def _calibration(nuisance_peaks: Array, worst_recorded: float, calm: float) -> Calibration:
    beliefs = np.array([_CALM_BELIEF, *NUISANCES_REACHING])
    raw = np.array([calm, *np.quantile(nuisance_peaks, 1 - np.array(list(NUISANCES_REACHING.values())))])
    raw[-2:] = np.maximum(raw[-2:], worst_recorded + _RECORDED_MARGIN)
    raw[0] = min(raw[0], raw[1] - 1)
    raw = np.maximum.accumulate(raw) + 1e-3 * np.arange(len(raw))
    calibrated = np.log(beliefs / (1 - beliefs))
    # Beyond an alarm the odds grow as the sources' own do.
    return Calibration(np.append(raw, raw[-1] + 20), np.append(calibrated, calibrated[-1] + 20))
