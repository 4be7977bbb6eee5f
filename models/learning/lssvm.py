"""PSO-LSSVM: a least-squares support vector machine whose C and sigma a particle swarm finds."""

from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from models.learning.centres import Basis, learn_centres, moments, ridge
from models.learning.classifier import ScorerClassifier
from models.learning.examples import Examples
from models.learning.kernels import KERNELS, Kernel
from models.learning.parameters import POSITIVE, at_least
from models.learning.scorers import KernelScorer
from models.learning.swarm import fly
from models.progress import Report
from schemas.packing import Array

C_RANGE, SIGMA_RANGE = (0.1, 1000.0), (0.01, 1000.0)
_BLOCK_ROWS = 4096


class PSOLSSVMClassifier(ScorerClassifier):
    """An LSSVM on at most `centres` learned centres, fitted to 1 for a row's class and 0 for the others.

    The swarm searches whichever of `C` and `sigma` is not given, in log space, by the error cross-validated on
    `search_rows` rows. The last fit uses every row. `sigma` is in standard deviations of the inputs. `C` multiplies the
    weighted sum of squared errors, so weights with a smaller total give a smoother model.

    Fitted: `C_`, `sigma_`, and `validation_error_` (half the squared error of a row's outputs; None with no search).

    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = PSOLSSVMClassifier(centres=16, max_steps=3, random_state=0).fit(rows, np.hypot(*rows.T) > 1)
    >>> model.predict([[0, 0], [1, -1]])
    array([False,  True])
    """

    _parameter_constraints = {
        "kernel": [StrOptions(set(KERNELS))],
        "C": [POSITIVE, None],
        "sigma": [POSITIVE, None],
        "centres": [at_least(1)],
        "particles": [at_least(1)],
        "max_steps": [at_least(0)],
        "folds": [at_least(2)],
        "search_rows": [at_least(2)],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        kernel: Kernel = "rbf",
        *,
        C: float | None = None,
        sigma: float | None = None,
        centres: int = 128,
        particles: int = 30,
        max_steps: int = 300,
        folds: int = 4,
        search_rows: int = 4000,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.sigma = sigma
        self.centres = centres
        self.particles = particles
        self.max_steps = max_steps
        self.folds = folds
        self.search_rows = search_rows
        self.random_state = random_state

    def _learn(self, examples: Examples, random: np.random.Generator, report: Report) -> KernelScorer:
        centres = learn_centres(examples, self.centres, random)
        self.C_, self.sigma_, self.validation_error_ = self._search(examples, centres, random, report)
        return solve(examples, Basis(self.kernel, centres, self.sigma_), self.C_, report)

    def _search(
        self, examples: Examples, centres: Array, random: np.random.Generator, report: Report
    ) -> tuple[float, float, float | None]:
        sigma = 1.0 if self.kernel == "linear" else self.sigma
        if self.C and sigma:
            return self.C, sigma, None
        sample = examples.sample(self.search_rows, random)
        folds = [sample.take(places) for places in sample.folds(self.folds, random)]

        def errors_of(positions: Array) -> Array:
            return np.array([_validation_error(folds, Basis(self.kernel, centres, s), C) for C, s in 10**positions])

        low, high = np.log10([(self.C,) * 2 if self.C else C_RANGE, (sigma,) * 2 if sigma else SIGMA_RANGE]).T
        found = fly(
            errors_of, low, high, random, particles=self.particles, max_steps=self.max_steps, patience=6, report=report
        )
        best_C, best_sigma = (10**found.position).tolist()
        return self.C or best_C, sigma or best_sigma, found.error


def solve(examples: Examples, basis: Basis, C: float, report: Report) -> KernelScorer:
    """The fixed-size LSSVM. Were every row a centre, it would be the exact one."""
    total: Any = 0
    for start in range(0, len(examples), _BLOCK_ROWS):
        block = slice(start, min(start + _BLOCK_ROWS, len(examples)))
        total += moments(basis.features(examples.rows[block]), examples.targets[block], examples.weights[block])
        report("Least squares", block.stop, len(examples))
    return basis.scorer(ridge(total, C), examples)


def _validation_error(folds: list[Examples], basis: Basis, C: float) -> float:
    features = [basis.features(fold.rows) for fold in folds]
    parts = [moments(own, fold.targets, fold.weights) for own, fold in zip(features, folds, strict=True)]
    error = 0.0
    for held_out, fold in enumerate(folds):
        solution = ridge(np.sum(parts[:held_out] + parts[held_out + 1 :], axis=0), C)
        error += fold.weights @ ((features[held_out] @ solution - fold.targets) ** 2).sum(axis=1) / 2
    return float(error / sum(fold.weights.sum() for fold in folds))
