"""GA-BPNN: a genetic algorithm finds a network's starting weights, and back-propagation trains them."""

from typing import Any

import numpy as np

from models.learning.adam import descend
from models.learning.classifier import ScorerClassifier
from models.learning.examples import Examples
from models.learning.genetic import evolve
from models.learning.network import Network, cross_entropy
from models.learning.parameters import NOT_NEGATIVE, POSITIVE, SHARE, at_least
from models.learning.scorers import NetworkScorer
from models.progress import Report
from schemas.packing import Array

_SEARCH_ROWS = 1024


class GABPNNClassifier(ScorerClassifier):
    """One sigmoid hidden layer and a softmax. With `generations=0` it is the plain BPNN, from random weights.

    Each of the `steps` draws a batch in proportion to the rows' weights, so the time hardly depends on their number.
    `weight_decay` weighs half the squared weights against the mean cross-entropy.

    >>> corners, odd = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> GABPNNClassifier(generations=10, steps=500, random_state=0).fit(corners, odd).predict(corners)
    array([0, 1, 1, 0])
    """

    _parameter_constraints = {
        "hidden": [at_least(1)],
        "population": [at_least(2)],
        "generations": [at_least(0)],
        "crossover": [SHARE],
        "mutation": [SHARE],
        "steps": [at_least(0)],
        "batch_size": [at_least(1)],
        "learning_rate": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        hidden: int = 24,
        *,
        population: int = 40,
        generations: int = 100,
        crossover: float = 0.8,
        mutation: float = 0.01,
        steps: int = 10_000,
        batch_size: int = 256,
        learning_rate: float = 0.02,
        weight_decay: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def _learn(self, examples: Examples, random: np.random.Generator, report: Report) -> NetworkScorer:
        network = Network(examples.rows.shape[1], self.hidden, examples.targets.shape[1])
        start = self._starting_weights(network, examples, random, report).astype(np.float32)
        urn = examples.draw(max(16 * len(examples), 2**16), random)

        def gradient_at(weights: Array) -> Array:
            batch = urn[random.integers(len(urn), size=self.batch_size)]
            rows, targets = examples.rows.take(batch, axis=0), examples.targets.take(batch, axis=0).T
            return network.gradient(weights, rows, targets, cross_entropy, 1 / len(batch), self.weight_decay)[1]

        weights = descend(gradient_at, start, self.steps, self.learning_rate, report)
        return NetworkScorer(examples.mean, examples.scale, network.layers(weights))

    def _starting_weights(
        self, network: Network, examples: Examples, random: np.random.Generator, report: Report
    ) -> Array:
        limits = network.weight_limits()
        if not self.generations:
            return random.uniform(-limits, limits)
        sample = examples.sample(_SEARCH_ROWS, random)

        def errors_of(members: Array) -> Array:
            outputs = network.layers(members.astype(np.float32)).outputs(sample.rows)
            return np.asarray(cross_entropy(outputs, sample.targets.T)[0] @ sample.shares)

        return evolve(
            errors_of,
            -limits,
            limits,
            random,
            population=self.population,
            generations=self.generations,
            crossover=self.crossover,
            mutation=self.mutation,
            report=report,
        )
