"""Transfer to a new room from a few of its rows, by whichever way does best on those rows when they are held out."""

from typing import Any, Literal, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from models.material.lda_svm import LdaSvmClassifier
from models.material.scorers import Committee, confidence
from models.material.tradaboost import TrAdaBoostClassifier, target_mask
from schemas.packing import Array

Method = Literal["weighted", "boosted", "source-only", "pooled", "target-only"]
Trial = tuple[Array, Array]  # for each held-out row, whether it was named rightly, and with what margin
CANDIDATES: tuple[Method, ...] = ("weighted", "boosted", "source-only")
FOLDS = 4
MOST_ROWS = 500  # of one class from one room: the SVM's time grows with the square of the rows
PATTERN_COLUMNS, PATTERN_SHRINKAGE = 3, 0.003  # fewer columns hardly have a pattern
SLOPES = np.geomspace(0.05, 20, 80)


class TransferClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`LdaSvmClassifier` on source rows and the rows that `is_target` marks, each in the order of recording.

    With `method="auto"`, `validation_` holds each candidate's held-out accuracy, `method_` the one chosen, and
    `slope_` the calibration of its confidence.
    """

    _parameter_constraints = {"method": [StrOptions({"auto", *get_args(Method)})]}

    def __init__(self, method: Method | Literal["auto"] = "auto") -> None:
        self.method = method

    def fit(self, X: Any, y: Any, is_target: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        target = target_mask(is_target, y)
        kept = thin(classes, target)
        X, classes, target = X[kept], classes[kept], target[kept]
        self.method_ = self._validate(X, classes, target) if self.method == "auto" else self.method
        self.committee_, learned = _fit(self.method_, X, classes, target)
        self.learned_ = self.classes_[learned]
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        labels: Array = self.learned_[self.committee_.decide(validate_data(self, X, dtype=np.float64, reset=False))[0]]
        return labels

    def _validate(self, rows: Array, classes: Array, target: Array) -> Method:
        adapting = target.any() and len(np.unique(classes[~target])) > 1
        candidates = CANDIDATES if adapting else ("weighted",) if target.any() else ("source-only",)
        fold = _folds(classes, target)
        trials = {method: _hold_out(method, rows, classes, target, fold) for method in candidates}
        self.validation_ = {method: float(right.mean()) for method, (right, _) in trials.items() if len(right)}
        best = candidates[0]
        if adapting and _no_worse(trials["source-only"], trials[best]):
            best = "source-only"
        if adapting and clearly_better(trials["boosted"][0], trials[best][0]):
            best = "boosted"
        self.slope_ = _calibrate(*trials[best])
        return best


def clearly_better(right: Array, rival_right: Array) -> bool:
    """A sign test on the rows where two methods differ, so that a row or two of luck does not decide."""
    wins, losses = (right & ~rival_right).sum(), (rival_right & ~right).sum()
    return bool(wins - losses > 1.64 * np.sqrt(wins + losses))


def _no_worse(trial: Trial, rival: Trial) -> bool:
    """Right as often, and more firmly. A few rows are often all right either way, but their margins still differ."""
    hinge, rival_hinge = (np.maximum(1 - np.where(right, m, -np.abs(m)), 0).sum() for right, m in (trial, rival))
    return bool(trial[0].sum() >= rival[0].sum() and hinge < rival_hinge)


def balanced_weights(classes: Array, target: Array) -> Array:
    """Every class counts the same, and within a class the target's few rows count as much as the source's many.

    They count less where they leave classes out, because the change of room would pass for a trait of those present.
    """
    coverage = len(np.unique(classes[target])) / len(np.unique(classes))
    weights = np.where(target, coverage**2, 1.0)
    for rows in _groups(classes, target):
        weights[rows] /= len(rows)
    shares: Array = weights / np.bincount(classes, weights)[classes]
    return shares


def thin(classes: Array, target: Array, most: int = MOST_ROWS) -> Array:
    """The numbers of at most so many rows of each class from each room, evenly spaced."""
    groups = _groups(classes, target)
    return np.concatenate([rows[np.unique(np.arange(most) * len(rows) // most)] for rows in groups])


def _fit(method: Method, rows: Array, classes: Array, target: Array) -> tuple[Committee, Array]:
    """The committee, and the classes that it knows."""
    used = {"source-only": ~target, "target-only": target}.get(method, np.ones(len(rows), bool))
    rows, classes, target = rows[used], classes[used], target[used]
    weights = balanced_weights(classes, target & (method != "pooled"))
    if method == "boosted":
        boosted = TrAdaBoostClassifier().fit(rows, classes, target, weights)
        return Committee([member.scorer_ for member in boosted.estimators_], boosted.votes_), boosted.classes_
    machines = [LdaSvmClassifier()]
    if rows.shape[1] >= PATTERN_COLUMNS:  # two views that drift misleads in different ways
        machines = [LdaSvmClassifier(shrinkage=0.02), LdaSvmClassifier(shrinkage=PATTERN_SHRINKAGE, pattern_only=True)]
    fitted = [machine.fit(rows, classes, weights) for machine in machines]
    return Committee([machine.scorer_ for machine in fitted], [1.0] * len(fitted)), fitted[0].classes_


def _hold_out(method: Method, rows: Array, classes: Array, target: Array, fold: Array) -> Trial:
    right, margins = np.zeros(len(rows), bool), np.zeros(len(rows))
    for number in np.unique(fold[fold >= 0]):
        held = fold == number
        committee, learned = _fit(method, rows[~held], classes[~held], target[~held])
        winners, margins[held] = committee.decide(rows[held])
        right[held] = learned[winners] == classes[held]
    return right[fold >= 0], margins[fold >= 0]


def _folds(classes: Array, target: Array) -> Array:
    """The fold of each target row (or source row, with no target), else -1. Runs, because neighbours are alike."""
    fold = np.full(len(classes), -1)
    for rows in _groups(classes, target):
        if target[rows[0]] == target.any() and (classes == classes[rows[0]]).sum() > 1:
            fold[rows] = np.arange(len(rows)) * FOLDS // len(rows)
    return fold


def _calibrate(right: Array, margins: Array) -> float:
    """The slope that fits the held-out rows best. Platt's smoothing keeps a few lucky rows from meaning certainty."""
    truth = (right * len(right) + 1) / (len(right) + 2)
    chance = confidence(margins, SLOPES[:, None]).clip(1e-9, 1 - 1e-9)
    return float(SLOPES[(truth * np.log(chance) + (1 - truth) * np.log(1 - chance)).sum(axis=1).argmax()])


def _groups(classes: Array, target: Array) -> list[Array]:
    """The row numbers of each class in each room."""
    group = 2 * classes + target
    return [np.flatnonzero(group == number) for number in np.unique(group)]
