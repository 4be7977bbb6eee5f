"""How accuracy in a new room grows with the share of its rows that is labelled, for each way of using them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from models.material.model import UNKNOWN
from models.material.samples import Samples, join
from models.material.tradaboost import TrAdaBoostClassifier
from models.material.training import check_labels, stack, train_material
from models.material.transfer import Method, TransferClassifier, thin
from models.progress import Report, silent
from schemas.errors import InputError
from schemas.packing import Array

Pick = Literal["first", "random"]
Where = Literal["same", "other"]
Namer = Callable[[Array], Array]
BASELINES: tuple[Method, ...] = ("weighted", "boosted", "pooled", "target-only")
METHODS = ("default", *BASELINES, "paper")
FEWEST_PICKED = 2
MOST_OTHER_ROWS = 6000  # every model is tested on them, which would take longer than training it


class Result(msgspec.Struct):
    """One method at one share, tested at the position that gave the labelled rows or at the others."""

    method: str
    percent: float
    where: Where
    accuracy: float  # this and the next two are means over positions
    kappa: float
    unknown: float
    accuracy_by_position: dict[str, float]  # by the position that gave the labelled rows
    materials: list[str]
    confusion: list[list[int]]  # a row for each true material; a column for each named one, then "unknown"


def sweep(
    source: Samples, targets: Samples, percents: Sequence[float], pick: Pick, seed: int = 0, report: Report = silent
) -> list[Result]:
    """Label a share of each position's rows in turn, train every method, and test on rows that were not labelled."""
    check_labels(source.labels)
    both = join(source, targets)
    check_labels(both.labels)
    materials = both.materials
    places = {name: targets[targets.positions == name] for name in dict.fromkeys(targets.positions.tolist())}
    stride = -(-len(targets) // MOST_OTHER_ROWS)
    unadapted = _train_all(source, None)
    results = []
    for step, percent in enumerate(percents):
        matrices: dict[tuple[str, Where], dict[str, list[Array]]] = defaultdict(dict)
        for number, (name, place) in enumerate(places.items()):
            report("Training on each share", step * len(places) + number, len(percents) * len(places))
            picked = pick_rows(place.labels, percent, pick, seed)
            if picked.all():
                raise InputError(f"{name!r} has too few rows: labelling {percent:g}% of them leaves none to test on")
            others = [other[np.arange(0, len(other), stride)] for other in places.values() if other is not place]
            tests: dict[Where, list[Samples]] = {"same": [place[~picked]], "other": others}
            for method, namer in (_train_all(source, place[picked]) if picked.any() else unadapted).items():
                for where, parts in tests.items():
                    if parts:
                        matrices[method, where][name] = [confusion(p.labels, namer(p.rows), materials) for p in parts]
        results += [_summarise(method, percent, where, materials, by) for (method, where), by in matrices.items()]
    return results


def pick_rows(labels: Array, percent: float, pick: Pick, seed: int = 0) -> Array:
    """A mask of this share of each material's rows, and at least two of each."""
    random = np.random.default_rng(seed)
    picked = np.zeros(len(labels), bool)
    for material in np.unique(labels) if percent else ():
        rows = np.flatnonzero(labels == material)
        count = max(FEWEST_PICKED, round(len(rows) * percent / 100))
        picked[(rows if pick == "first" else random.permutation(rows))[:count]] = True
    return picked


def confusion(truth: Array, named: Array, materials: list[str]) -> Array:
    place = {UNKNOWN: len(materials)} | {material: number for number, material in enumerate(materials)}
    counts = np.zeros((len(materials), len(materials) + 1), int)
    np.add.at(counts, ([place[label] for label in truth], [place[label] for label in named]), 1)
    return counts


def accuracy(counts: Array) -> float:
    return float(np.trace(counts) / counts.sum())


def kappa(counts: Array) -> float:
    """Cohen's kappa, and 0 where chance alone is always right.

    >>> round(kappa(np.array([[20, 5, 0], [10, 15, 0]])), 3)
    0.4
    """
    chance = counts.sum(axis=1) @ counts.sum(axis=0)[:-1] / counts.sum() ** 2
    return float((accuracy(counts) - chance) / (1 - chance)) if chance < 1 else 0.0


def _train_all(source: Samples, target: Samples | None) -> dict[str, Namer]:
    model, _ = train_material({str(number): "" for number in range(source.rows.shape[1])}, source, target)
    namers: dict[str, Namer] = {"default": lambda rows: np.array(model.classify(rows)[0])}
    for method in BASELINES:
        if method != "target-only" or (target is not None and len(target.materials) > 1):
            namers[method] = TransferClassifier(method).fit(*stack(source, target)).predict
        elif target is not None:
            namers[method] = lambda rows: np.full(len(rows), target.materials[0])
    return namers | {"paper": _paper_recipe(source, target)}


def _paper_recipe(source: Samples, target: Samples | None) -> Namer:
    """Min-max scaling and LDA fitted on the source alone, then TrAdaBoost over an SVM from equal weights."""
    if all(np.ptp(source.rows[source.labels == material], axis=0).max() == 0 for material in source.materials):
        raise InputError("the source's rows do not vary within any material, so LDA has no scatter to learn from")
    rows, labels, is_target = stack(source, target)
    kept = thin(np.unique(labels, return_inverse=True)[1], is_target)
    axes = make_pipeline(MinMaxScaler(), LinearDiscriminantAnalysis()).fit(source.rows, source.labels)
    boosted = TrAdaBoostClassifier(SVC()).fit(axes.transform(rows[kept]), labels[kept], is_target[kept])
    return lambda rows: boosted.predict(axes.transform(rows))


def _summarise(method: str, percent: float, where: Where, materials: list[str], by: dict[str, list[Array]]) -> Result:
    def mean(measure: Callable[[Array], float], matrices: list[Array]) -> float:
        return round(float(np.mean([measure(counts) for counts in matrices])), 4)

    every = [counts for matrices in by.values() for counts in matrices]
    return Result(
        method=method,
        percent=percent,
        where=where,
        accuracy=mean(accuracy, every),
        kappa=mean(kappa, every),
        unknown=mean(lambda counts: counts[:, -1].sum() / counts.sum(), every),
        accuracy_by_position={name: mean(accuracy, matrices) for name, matrices in by.items()},
        materials=materials,
        confusion=np.sum(every, axis=0).tolist(),
    )
