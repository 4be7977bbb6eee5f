"""Multi-class TrAdaBoost: Dai et al. 2007, with the multi-class step of SAMME (Zhu et al. 2009)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_consistent_length, check_is_fitted, validate_data

from models.learning.parameters import at_least
from models.material.lda_svm import LdaSvmClassifier
from schemas.packing import Array

BARELY = 1 + 1e-6  # the least gain, so that votes never sum to nothing


class TrAdaBoostClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Each round, misjudged target rows gain weight and misjudged source rows lose it. The later half votes.

    `estimator` is any classifier that takes `sample_weight`. `is_target` marks the rows from the new room.

    >>> rows, labels = [[1], [2], [3], [7], [8], [9], [6.2], [6.4], [9]], [0, 0, 0, 1, 1, 1, 0, 0, 1]
    >>> TrAdaBoostClassifier().fit(rows, labels, is_target=[False] * 6 + [True] * 3).predict([[6], [9]]).tolist()
    [0, 1]
    """

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "rounds": [at_least(1)],
    }

    def __init__(self, estimator: Any = None, rounds: int = 10) -> None:
        self.estimator = estimator
        self.rounds = rounds

    def fit(self, X: Any, y: Any, is_target: Any = None, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        target = target_mask(is_target, y)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        self.classes_ = np.unique(y)
        rivals = len(self.classes_) - 1
        fading = 1 / (1 + np.sqrt(2 * np.log(max((~target).sum(), 1)) / self.rounds))
        members: list[Any] = []
        votes: list[float] = []
        for _ in range(self.rounds):
            self.weights_ = weights = weights / weights.mean()
            member = clone(LdaSvmClassifier() if self.estimator is None else self.estimator)
            wrong = member.fit(X, y, sample_weight=weights).predict(X) != y
            error = np.average(wrong[target], weights=weights[target]) if weights[target].any() else 0
            if error == 0:
                members, votes = [member], [1.0]
                break
            gain = rivals * (1 - error) / error
            members.append(member)
            votes.append(float(np.log(max(gain, BARELY))))
            if gain < BARELY:  # no better than guessing: the source still drowns the target, so all of it fades
                weights = weights * np.where(target, 1, fading)
            else:
                # The target's total grows by this factor. Without it, even source rows that are right would fade.
                growth = (rivals + 1) * (1 - error)
                weights = weights * np.where(target, gain**wrong, growth * fading**wrong)
        self.estimators_, self.votes_ = members[len(members) // 2 :], votes[len(members) // 2 :]
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        ballots = [member.predict(X)[:, None] == self.classes_ for member in self.estimators_]
        labels: Array = self.classes_[np.average(ballots, axis=0, weights=self.votes_).argmax(axis=1)]
        return labels


def target_mask(is_target: Any, labels: Array) -> Array:
    """Which rows are from the target; none, where that is not said."""
    mask = np.zeros(len(labels), bool) if is_target is None else np.asarray(is_target, bool)
    check_consistent_length(mask, labels)
    return mask
