"""Scaling and linear discriminant analysis on weighted rows, which scikit-learn's LDA does not take."""

import numpy as np
from msgspec.structs import replace

from models.material.scorers import Scaling
from schemas.packing import Array

KNEE_SHARE = 0.1  # of a column's typical size, so that its unit does not matter


def fit_scaling(rows: Array, widest: float = np.inf, pattern_only: bool = False) -> Scaling:
    """Columns whose spread is over `widest` after asinh keep their proportions to each other."""
    typical = np.array([np.median(np.abs(column[column != 0])) if column.any() else 1 for column in rows.T])
    scaling = Scaling(typical * (1 if pattern_only else KNEE_SHARE), typical, typical, pattern_only)
    compressed = scaling.compress(rows)
    varies = np.ptp(compressed, axis=0) > 1e-9
    return replace(
        scaling, mean=compressed.mean(axis=0), spread=np.where(varies, np.minimum(compressed.std(axis=0), widest), 1)
    )


def whiten_classes(points: Array, classes: Array, weights: Array, shrinkage: float) -> tuple[Array, Array]:
    """The map that makes the scatter within classes round, and the classes' centres under it."""
    members = (classes == np.unique(classes)[:, None]) * weights
    centres = members @ points / members.sum(axis=1, keepdims=True)
    residuals = points - centres[members.argmax(axis=0)]
    scatter = (residuals.T * weights) @ residuals / weights.sum()
    ridge = max(shrinkage * np.trace(scatter) / len(scatter), 1e-8)
    whitening = np.linalg.inv(np.linalg.cholesky((1 - shrinkage) * scatter + ridge * np.eye(len(scatter)))).T
    return whitening, centres @ whitening


def discriminant_axes(points: Array, classes: Array, weights: Array, shrinkage: float) -> Array:
    """[columns, axes]: the directions that tell the classes apart, at most one fewer than there are classes."""
    whitening, centres = whiten_classes(points, classes, weights, shrinkage)
    directions = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False).Vh
    axes: Array = whitening @ directions[: len(centres) - 1].T
    return axes
