"""PSO-BP: a particle swarm finds a network's starting weights, and back-propagation trains them."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from models.learning.examples import Examples
from models.learning.network import Network, squared_error
from models.learning.parameters import NOT_NEGATIVE, POSITIVE, at_least, generator
from models.learning.scorers import NetworkScorer
from models.learning.swarm import fly
from models.progress import Report, silent
from schemas.packing import Array

WEIGHT_DECAYS = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)
_SEARCH_ROWS, _VALIDATION_ROWS, _VALIDATION_STEPS, _FOLDS = 1024, 6000, 150, 3


class PSOBPRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """One sigmoid hidden layer and a linear output. With `swarm_steps=0` it is plain back-propagation.

    The swarm minimises the summed absolute error. Back-propagated gradients of the squared error then drive L-BFGS.
    Noisy counts need a thousand times the `weight_decay` of clean grades, so by default it is cross-validated.

    Fitted: `scorer_`, `weight_decay_`, `validation_score_` (held-out R squared; None with a given decay), and
    `n_iter_`, the steps of the last descent.

    >>> rows = np.linspace(-2, 2, 100)[:, None]
    >>> PSOBPRegressor(hidden=5, random_state=0).fit(rows, rows[:, 0] ** 2).predict([[-1], [1.5]]).round()
    array([1., 2.])
    """

    _parameter_constraints = {
        "hidden": [at_least(1)],
        "particles": [at_least(1)],
        "swarm_steps": [at_least(0)],
        "weight_decay": [NOT_NEGATIVE, None],
        "max_iter": [at_least(1)],
        "tol": [POSITIVE],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        hidden: int = 23,
        *,
        particles: int = 30,
        swarm_steps: int = 50,
        weight_decay: float | None = None,
        max_iter: int = 3000,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.particles = particles
        self.swarm_steps = swarm_steps
        self.weight_decay = weight_decay
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, report: Report = silent) -> Self:
        """A weight counts as that many copies of a row. Cross-validation keeps each of `groups` together."""
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        check_consistent_length(y, groups)
        weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        examples = Examples.gather(X, y[:, None].astype(np.float64), weights, groups)
        random = generator(self.random_state)
        mean = examples.shares @ examples.targets
        spread = np.sqrt(examples.shares @ (examples.targets - mean) ** 2)
        examples = replace(examples, targets=((examples.targets - mean) / (spread + 1e-30)).astype(np.float32))

        network = Network(X.shape[1], self.hidden, 1)
        start = self._starting_weights(network, examples, random, report)
        self.weight_decay_, self.validation_score_ = self._search(network, start, examples, random, report)
        report("Back-propagation", 0, 1)
        trained, self.n_iter_ = self._descend(
            network, start, examples, examples.shares, self.weight_decay_, self.max_iter
        )
        report("Back-propagation", 1, 1)
        if self.n_iter_ >= self.max_iter:
            warnings.warn(f"not converged after {self.max_iter} steps", ConvergenceWarning, stacklevel=2)

        layers = network.layers(trained)
        layers = layers._replace(output=layers.output * spread, output_bias=layers.output_bias * spread + mean)
        self.scorer_ = NetworkScorer(examples.mean, examples.scale, layers)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(self.scorer_.outputs(validate_data(self, X, dtype=np.float64, reset=False))[:, 0])

    def _starting_weights(
        self, network: Network, examples: Examples, random: np.random.Generator, report: Report
    ) -> Array:
        limits = network.weight_limits()
        if not self.swarm_steps:
            return random.uniform(-limits, limits)
        sample = examples.sample(_SEARCH_ROWS, random)

        def errors_of(positions: Array) -> Array:
            outputs = network.layers(positions.astype(np.float32)).outputs(sample.rows)
            return np.asarray(np.abs(outputs - sample.targets.T)[:, 0] @ sample.weights)

        return fly(
            errors_of, -limits, limits, random, particles=self.particles, max_steps=self.swarm_steps, report=report
        ).position

    def _search(
        self, network: Network, start: Array, examples: Examples, random: np.random.Generator, report: Report
    ) -> tuple[float, float | None]:
        """Weaken the decay for as long as held-out rows gain. The folds' networks train side by side."""
        if self.weight_decay is not None:
            return self.weight_decay, None
        examples = examples.sample(_VALIDATION_ROWS, random)
        folds = examples.folds(_FOLDS, random)
        held_out = np.array([np.isin(np.arange(len(examples)), fold) for fold in folds])[:, None]
        shares = ~held_out * examples.weights
        shares /= shares.sum(axis=-1, keepdims=True)
        errors: list[float] = []
        for decay in WEIGHT_DECAYS:
            trained, _ = self._descend(
                network, np.tile(start, (len(folds), 1)), examples, shares, decay, _VALIDATION_STEPS
            )
            misses = network.layers(trained).outputs(examples.rows) - examples.targets.T
            errors.append((misses**2 * held_out * examples.shares).sum())
            report("Choosing the weight decay", len(errors), len(WEIGHT_DECAYS))
            if errors[-1] > 1.01 * min(errors):
                break
        report("Choosing the weight decay", len(WEIGHT_DECAYS), len(WEIGHT_DECAYS))
        variance = examples.shares @ (examples.targets - examples.shares @ examples.targets)[:, 0] ** 2
        return WEIGHT_DECAYS[np.argmin(errors)], float(1 - min(errors) / (variance + 1e-30))

    def _descend(
        self, network: Network, start: Array, examples: Examples, shares: Array, decay: float, steps: int
    ) -> tuple[Array, int]:
        shares = shares.astype(np.float32)

        def objective(flat: Array) -> tuple[float, Array]:
            weights = flat.reshape(start.shape).astype(np.float32)
            value, gradient = network.gradient(weights, examples.rows, examples.targets.T, squared_error, shares, decay)
            return float(value.sum()), gradient.ravel().astype(np.float64)

        result = minimize(
            objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps, "gtol": self.tol}
        )
        return result.x.reshape(start.shape), max(result.nit, 1)
