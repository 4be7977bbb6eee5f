"""What the three classifiers share: scikit-learn's conventions around a scorer of plain arrays."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from models.learning.examples import Examples
from models.learning.parameters import generator
from models.learning.scorers import Scorer
from models.progress import Report, silent
from schemas.packing import Array


class ScorerClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `scorer_` is the whole model. Its outputs are in the order of `classes_`."""

    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, report: Report = silent) -> Self:
        """A weight counts as that many copies of a row. Cross-validation keeps each of `groups` together."""
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        check_consistent_length(y, groups)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(np.unique(labels[weights > 0])) < 2:
            raise ValueError("training needs rows of at least 2 classes, but only one class has any weight")
        targets = np.eye(len(self.classes_), dtype=np.float32)[labels]
        self.scorer_ = self._learn(Examples.gather(X, targets, weights, groups), generator(self.random_state), report)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        outputs = self.scorer_.outputs(validate_data(self, X, dtype=np.float64, reset=False)).clip(1e-12)
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _learn(self, examples: Examples, random: np.random.Generator, report: Report) -> Scorer:
        raise NotImplementedError
