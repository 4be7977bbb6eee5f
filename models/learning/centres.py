"""Fixed-size kernel models: the solution is sought among the kernels of a few learned centres (Nystrom's method)."""

import numpy as np
from sklearn.cluster import KMeans

from models.learning.examples import Examples
from models.learning.kernels import Kernel, similarities
from models.learning.scorers import KernelScorer
from schemas.packing import Array

_ROWS_PER_CENTRE = 100  # enough for k-means to place it
_LEAST_EIGENVALUE = 1e-7  # of the largest: weaker directions are rounding noise when scored in float32


def learn_centres(examples: Examples, count: int, random: np.random.Generator) -> Array:
    """At most `count` centres by k-means, shared equally among the classes so that a rare one is covered too.

    Each is the mean of several different rows, so a model file gives away no training row.
    """
    classes = [examples.take(np.flatnonzero(member)) for member in examples.targets.T if member.any()]
    centres = []
    for place, members in enumerate(classes):
        share = (count + place) // len(classes)
        rows = np.unique(members.sample(_ROWS_PER_CENTRE * count // len(classes) + 1, random).rows, axis=0)
        if clusters := min(share, len(rows) // 2):
            means = KMeans(clusters, max_iter=30, random_state=random.integers(2**31)).fit(rows.astype(np.float64))
            centres.extend(means.cluster_centers_[np.bincount(means.labels_, minlength=clusters) > 1])
    return np.array(centres or [examples.rows.mean(axis=0)], np.float32)


class Basis:
    """Features whose dot products approximate the kernel, so that a linear model on them is a kernel model."""

    def __init__(self, kernel: Kernel, centres: Array, sigma: float) -> None:
        self.kernel, self.centres, self.sigma = kernel, centres.astype(np.float64), float(sigma)
        values, vectors = np.linalg.eigh(similarities(kernel, self.centres, self.centres, sigma))
        # The sigmoid kernel has negative eigenvalues. As they are, they would reward large weights.
        values = np.abs(values)
        strong = values > _LEAST_EIGENVALUE * values.max()
        self.whitening = vectors[:, strong] / np.sqrt(values[strong])

    def features(self, rows: Array) -> Array:
        """The last column is 1, for the bias."""
        features = np.ones((len(rows), self.whitening.shape[1] + 1))
        kernels = similarities(self.kernel, rows.astype(np.float64), self.centres, self.sigma)
        np.matmul(kernels, self.whitening, out=features[:, :-1])
        return features

    def scorer(self, solution: Array, examples: Examples) -> KernelScorer:
        arrays = self.centres, self.whitening @ solution[:-1], solution[-1]
        centres, coefficients, bias = (array.astype(np.float32) for array in arrays)
        return KernelScorer(examples.mean, examples.scale, self.kernel, self.sigma, centres, coefficients, bias)


def moments(features: Array, targets: Array, weights: Array) -> Array:
    """F'W[F T]: all that least squares needs of some rows. Those of several sets of rows add up."""
    roots = np.sqrt(weights)[:, None]
    scaled = features * roots
    return np.hstack([scaled.T @ scaled, scaled.T @ (targets * roots)])


def ridge(moments: Array, C: float) -> Array:
    """The solution that minimises its squared length, bias aside, plus C times the weighted squared errors."""
    size = len(moments)
    gram, penalty = moments[:, :size], np.append(np.full(size - 1, 1 / C), 0)
    # The second term keeps a huge polynomial kernel solvable, beside which 1 / C is lost in rounding.
    return np.linalg.solve(gram + np.diag(penalty + 1e-12 * gram.diagonal()), moments[:, size:])
