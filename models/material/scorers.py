"""The fitted parts of a material model as plain arrays. Using them needs numpy alone."""

import msgspec
import numpy as np

from schemas.packing import Array


class Scaling(msgspec.Struct):
    """Like a logarithm for large values of either sign, then standardised: a sensor's gain becomes an offset."""

    knee: Array
    mean: Array
    spread: Array
    pattern_only: bool = False  # each row is first divided by its size, so that the amount of smoke drops out

    def apply(self, rows: Array) -> Array:
        scaled: Array = (self.compress(rows) - self.mean) / self.spread
        return scaled

    def compress(self, rows: Array) -> Array:
        ratios = rows / self.knee
        if self.pattern_only:
            ratios = ratios / np.maximum(np.median(np.abs(ratios), axis=1, keepdims=True), 1e-3)
        compressed: Array = np.arcsinh(ratios)
        return compressed


class Svm(msgspec.Struct):
    """Scaling, a projection, and an RBF support vector machine for each pair of classes."""

    scaling: Scaling
    projection: Array  # [columns, axes]
    support: Array  # [vectors, axes]
    coefficients: Array  # [vectors, pairs], pairs in the order of np.triu_indices
    intercepts: Array  # [pairs]
    gamma: float
    class_count: int

    def margins(self, rows: Array) -> Array:
        """[rows, classes]: each class's margin over its strongest rival. At most one is positive."""
        points = self.scaling.apply(rows) @ self.projection
        duels = np.exp(-self.gamma * squared_distances(points, self.support)) @ self.coefficients + self.intercepts
        first, second = np.triu_indices(self.class_count, 1)
        table = np.full((len(rows), self.class_count, self.class_count), np.inf)
        table[:, first, second], table[:, second, first] = duels, -duels
        least: Array = table.min(axis=2)
        return least


class Committee(msgspec.Struct):
    """Machines that vote. Their margins break a tie."""

    members: list[Svm]
    votes: list[float]

    def decide(self, rows: Array) -> tuple[Array, Array]:
        """The winning class of each row, and its mean margin."""
        margins = np.array([member.margins(rows) for member in self.members])
        ballots = np.eye(margins.shape[2])[margins.argmax(axis=2)] + 1e-6 * margins
        winner = np.average(ballots, axis=0, weights=self.votes).argmax(axis=1)
        return winner, np.average(margins, axis=0, weights=self.votes)[np.arange(len(rows)), winner]


class Territory(msgspec.Struct):
    """Where the training rows lie: within `reach` of one of `centres`, measured in the classes' own scatter."""

    scaling: Scaling
    whitening: Array
    centres: Array
    reach: float
    radii: Array | None = None  # a distance from each centre counts in multiples of this

    def distances(self, rows: Array) -> Array:
        points = self.scaling.apply(rows) @ self.whitening
        squares = squared_distances(points, self.centres)
        nearest: Array = np.sqrt((squares if self.radii is None else squares / self.radii**2).min(axis=1))
        return nearest

    def holds(self, rows: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):  # a distance that is not a number is out of reach
            return self.distances(rows) <= self.reach


def squared_distances(points: Array, others: Array) -> Array:
    squares: Array = np.maximum((points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1), 0)
    return squares


def confidence(margin: Array, slope: float | Array) -> Array:
    """The logistic curve that turns a margin into the chance of being right."""
    chance: Array = (1 + np.tanh(slope * margin / 2)) / 2
    return chance
