"""Scaling, LDA and an SVM as one estimator (Vorwerk et al. 2024), in which every row may have a weight."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from models.learning.parameters import POSITIVE, SHARE
from models.material.discriminant import discriminant_axes, fit_scaling
from models.material.scorers import Svm
from schemas.packing import Array

# Logarithms already share a unit. Only columns that vary by under 10% are stretched, lest shrinkage drown them.
WIDEST_SPREAD = 0.1


class LdaSvmClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An RBF support vector machine on the discriminant axes of asinh-scaled columns.

    `C` is the penalty for all rows together and `gamma` is relative to the variance along the axes, so neither
    depends on the table's size or units. `shrinkage` rounds off the scatter within classes. With `pattern_only`,
    only the proportions within a row count.

    >>> rows = [[1, 90], [2, 210], [4, 380], [1, 9], [2, 22], [4, 41]]
    >>> LdaSvmClassifier().fit(rows, ["cable"] * 3 + ["wood"] * 3).predict([[3, 300], [3, 30]]).tolist()
    ['cable', 'wood']
    """

    _parameter_constraints = {
        "C": [POSITIVE],
        "gamma": [POSITIVE],
        "shrinkage": [SHARE],
        "pattern_only": ["boolean"],
    }

    def __init__(
        self, C: float = 150.0, gamma: float = 0.5, shrinkage: float = 0.003, pattern_only: bool = False
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.shrinkage = shrinkage
        self.pattern_only = pattern_only

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0] / weights.sum()
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("one class is not enough to learn from")
        scaling = fit_scaling(X, WIDEST_SPREAD, self.pattern_only)
        scaled = scaling.apply(X)
        projection = discriminant_axes(scaled, classes, weights, self.shrinkage)
        points = scaled @ projection
        gamma = self.gamma / (float(points.var(axis=0).sum()) or 1)
        machine = SVC(C=self.C, gamma=gamma).fit(points, classes, sample_weight=weights)
        self.scorer_ = Svm(scaling, projection, machine.support_vectors_, *_duels(machine), gamma, len(self.classes_))
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        margins = self.scorer_.margins(validate_data(self, X, dtype=np.float64, reset=False))
        labels: Array = self.classes_[margins.argmax(axis=1)]
        return labels


def _duels(machine: SVC) -> tuple[Array, Array]:
    """libsvm's packed coefficients as one column for each pair of classes, positive for the pair's first."""
    owner = np.repeat(np.arange(len(machine.classes_)), machine.n_support_)
    packed = machine.dual_coef_
    pairs = zip(*np.triu_indices(len(machine.classes_), 1), strict=True)
    columns = [(owner == first) * packed[second - 1] + (owner == second) * packed[first] for first, second in pairs]
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns the two-class case round
    return sign * np.column_stack(columns), sign * machine.intercept_
