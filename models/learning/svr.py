"""The SVR pre-warning model: a support vector regression for the probability of each kind of fire."""

from itertools import product
from typing import Any

import numpy as np

from models.learning.centres import Basis, learn_centres, moments, ridge
from models.learning.classifier import ScorerClassifier
from models.learning.examples import Examples
from models.learning.parameters import NOT_NEGATIVE, POSITIVE, at_least
from models.learning.scorers import KernelScorer
from models.progress import Report
from schemas.packing import Array

C_GRID, GAMMA_GRID = 2.0 ** np.arange(-8, 9, 2), 2.0 ** np.arange(-8, 5, 2)
_ROUNDED_CORNER = 1e-3  # residuals nearer than this to the tube's edge are treated as quadratic


class SVRPrewarningClassifier(ScorerClassifier):
    """An RBF regression for each class but the last, which is "no fire" and gets what they leave.

    The regressions are solved on learned centres and at most `fit_rows` rows, and share `C` and `gamma`. Whichever is
    not given comes from a grid of powers of two, cross-validated on `search_rows` rows.

    Fitted: `C_`, `gamma_`, and `validation_error_` (half the squared error of a row's outputs; None with no search).

    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = SVRPrewarningClassifier(C=1, centres=16, random_state=0).fit(rows, np.hypot(*rows.T) > 1)
    >>> model.predict([[0, 0], [1, -1]])
    array([False,  True])
    """

    _parameter_constraints = {
        "C": [POSITIVE, None],
        "gamma": [POSITIVE, None],
        "epsilon": [NOT_NEGATIVE],
        "centres": [at_least(1)],
        "folds": [at_least(2)],
        "search_rows": [at_least(2)],
        "fit_rows": [at_least(2)],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        C: float | None = None,
        gamma: float | None = None,
        epsilon: float = 0.05,
        centres: int = 64,
        folds: int = 3,
        search_rows: int = 3000,
        fit_rows: int = 40_000,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.centres = centres
        self.folds = folds
        self.search_rows = search_rows
        self.fit_rows = fit_rows
        self.random_state = random_state

    def _learn(self, examples: Examples, random: np.random.Generator, report: Report) -> KernelScorer:
        centres = learn_centres(examples, self.centres, random)
        sample = examples.sample(self.fit_rows, random)
        self.C_, self.gamma_, self.validation_error_ = self._search(examples, centres, random, report)
        basis = _basis(centres, self.gamma_)
        solution = self._solve(basis.features(sample.rows), sample, self.C_, steps=40)
        report("Support vector regression", 1, 1)
        return basis.scorer(solution, examples)

    def _search(
        self, examples: Examples, centres: Array, random: np.random.Generator, report: Report
    ) -> tuple[float, float, float | None]:
        if self.C and self.gamma:
            return self.C, self.gamma, None
        sample = examples.sample(self.search_rows, random)
        folds = sample.folds(self.folds, random)
        grid = list(product([self.C] if self.C else C_GRID, [self.gamma] if self.gamma else GAMMA_GRID))
        errors = []
        for C, gamma in grid:
            features, outputs = _basis(centres, gamma).features(sample.rows), np.empty(sample.targets.shape)
            for held_out in folds:
                rest = np.delete(np.arange(len(sample)), held_out)
                outputs[held_out] = features[held_out] @ self._solve(features[rest], sample.take(rest), C, steps=15)
            errors.append(float(sample.shares @ ((outputs - sample.targets) ** 2).sum(axis=1) / 2))
            report("Grid search", len(errors), len(grid))
        C, gamma = grid[np.argmin(errors)]
        return float(C), float(gamma), min(errors)

    def _solve(self, features: Array, examples: Examples, C: float, steps: int) -> Array:
        fires = [regress(features, own, examples.weights, C, self.epsilon, steps) for own in examples.targets.T[:-1]]
        no_fire = -np.sum(fires, axis=0)
        no_fire[-1] += 1
        return np.column_stack([*fires, no_fire])


def regress(features: Array, target: Array, weights: Array, C: float, epsilon: float, steps: int) -> Array:
    """Minimise half the solution's squared length plus C times the weighted errors beyond `epsilon`.

    That loss is (|r - epsilon| + |r + epsilon|) / 2 less a constant. Each step bounds both terms by the parabolas that
    touch them at the present residuals, and solves that least-squares problem, so the objective never rises.
    """
    stiffness, shifted = weights, target
    for _ in range(steps):
        solution = ridge(moments(features, shifted[:, None], stiffness), C)[:, 0]
        residuals = target - features @ solution
        upper, lower = 1 / np.abs([residuals - epsilon, residuals + epsilon]).clip(_ROUNDED_CORNER)
        stiffness, shifted = weights * (upper + lower) / 2, target - epsilon * (upper - lower) / (upper + lower)
    return solution


def _basis(centres: Array, gamma: float) -> Basis:
    return Basis("rbf", centres, (2 * gamma) ** -0.5)
