"""Cross-validation: every recording is scored by a detector that was trained without it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from sklearn.ensemble import HistGradientBoostingClassifier

from emberwatch.evaluation.detector import Evaluation, fresh_nuisances, prepared
from emberwatch.evaluation.playback import Setup
from models.detector import training
from models.detector.corpus import Corpus
from models.detector.recordings import Recording
from models.detector.training import SOURCES, Learner
from models.progress import Report, silent
from models.simulation.nuisances import NUISANCES
from schemas.config.detection import Detection
from schemas.errors import InputError
from schemas.packing import Array


class _Boosting:
    """Gradient boosting with the manners of the other estimators. It is only compared, never saved."""

    def __init__(self, seed: int, effort: float) -> None:
        rounds = max(round(50 * effort), 5)
        self._trees = HistGradientBoostingClassifier(
            max_iter=rounds, learning_rate=0.25, l2_regularization=1, early_stopping=False, random_state=seed
        )
        self.scorer_ = self

    def fit(self, rows: Array, labels: Array, weights: Array, groups: Array) -> Self:
        self._trees.fit(rows, labels, sample_weight=weights)
        return self

    def outputs(self, rows: Array) -> Array:
        return np.asarray(self._trees.predict_proba(rows))

    def set_params(self, **_: Any) -> None:
        """There is no search whose result could be kept."""


_RIVALS = {
    "bpnn": training.network(generations=0),
    **{f"pso-lssvm, {kernel}": training.lssvm(kernel) for kernel in ("polynomial", "sigmoid", "linear")},
    "gradient boosting": Learner(_Boosting),
}
_FUSIONS = [("ga-bpnn", "pso-lssvm"), ("ga-bpnn", "pso-lssvm", "svr")]


def cross_validate(
    recordings: Sequence[Recording],
    detection: Detection,
    *,
    folds: int,
    seed: int,
    effort: float,
    nuisances: int,
    compare: bool,
    report: Report = silent,
) -> Evaluation:
    """With `compare`, also the other models, and the same models on kinds of nuisance that they never met."""
    corpus, sources = Corpus.gather(recordings, seed, effort, report), detection.evidence
    if folds > len(corpus.fires):
        raise InputError(f"{folds} folds need as many usable fires, and there are {len(corpus.fires)}")
    evaluation = Evaluation(
        f"Cross-validated in {folds} folds of whole recordings: no model has seen what it is scored on."
    )
    # In this order, each fold gets its share of every kind of test.
    usable = sorted(prepared(recordings, evaluation.left_out), key=lambda r: (r.is_fire, r.folder, r.kind, r.setting))
    chosen: dict[str, Learner] = {source: SOURCES[source] for source in sources}
    learners = SOURCES | _RIVALS if compare else chosen
    line_up = [(name,) for name in sorted(learners)] + _FUSIONS if compare else []
    for fold in range(folds):

        def report_fold(step: str, done: int, total: int, fold: int = fold) -> None:
            report(f"Fold {fold + 1} of {folds}: {step}", done, total)

        held_out, fresh = usable[fold::folds], fresh_nuisances(-(-nuisances // folds), seed, fold)
        known = corpus.without({recording.file for recording in held_out})
        detector = training.train(known, seed, effort, learners, [sources, *line_up], report_fold)
        evaluation.add(held_out + fresh, Setup(detector, detection), report_fold)
        if compare:
            setups = {" + ".join(team): Setup(detector, replace(detection, evidence=team)) for team in line_up}
            evaluation.add_models(held_out + fresh, setups)
            kinds = set(list(NUISANCES)[fold::folds])
            detector = training.train(corpus.without(kinds), seed, effort, chosen, [sources], report_fold)
            strangers = [recording for recording in fresh_nuisances(nuisances, seed, folds) if recording.file in kinds]
            evaluation.unseen_kinds.add(strangers, Setup(detector, detection))
    return evaluation
