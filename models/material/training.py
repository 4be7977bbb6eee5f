"""From labelled rows to a material model."""

import numpy as np
from msgspec.structs import replace

from models.material.discriminant import discriminant_axes, fit_scaling, whiten_classes
from models.material.lda_svm import WIDEST_SPREAD
from models.material.model import MaterialModel
from models.material.samples import Samples, join
from models.material.scorers import Territory
from models.material.transfer import PATTERN_COLUMNS, PATTERN_SHRINKAGE, TransferClassifier, balanced_weights, thin
from schemas.errors import InputError
from schemas.packing import Array

MOST_MATERIALS = 30
# In multiples of the distance that holds 95% of a room's rows. Wide, because a drifted sensor is no stranger.
SIZE_REACH = 2.2
PATTERN_REACH = 4.0
# The same from the nearest training row, along the axes that tell materials apart: there an untrained one stands out.
ADAPTED_REACH, UNADAPTED_REACH = 2.45, 1.85
UNADAPTED_SHRINKAGE = 0.03
NEAR_ROWS = 100  # of one material from one room


def train_material(
    columns: dict[str, str], source: Samples, target: Samples | None = None
) -> tuple[MaterialModel, TransferClassifier]:
    """The model, and the estimator behind it, which tells how it was chosen."""
    rows, labels, is_target = stack(source, target)
    check_labels(labels)
    fitted = TransferClassifier().fit(rows, labels, is_target)
    classes = np.unique(labels, return_inverse=True)[1]
    width = len(columns)
    territories = [
        _survey(rows, classes, is_target, 1, SIZE_REACH),
        # The more columns, the more directions in which training rows barely vary but drift does.
        _survey(rows, classes, is_target, (width / (width + 50)) ** 2, PATTERN_REACH),
    ]
    if width >= PATTERN_COLUMNS:
        territories.append(_near_rows(rows, classes, is_target))
    names, headings, materials = tuple(columns), tuple(columns.values()), tuple(fitted.learned_.tolist())
    model = MaterialModel(names, headings, materials, fitted.committee_, territories, fitted.slope_)
    if target is None or set(source.materials) <= set(target.materials) or not _can_train(source.labels):
        return model, fitted
    unadapted = train_material(columns, source)[0]
    every = tuple(dict.fromkeys(unadapted.materials + materials))
    return replace(unadapted, materials=every, adapted=model, adapted_materials=tuple(target.materials)), fitted


def stack(source: Samples, target: Samples | None) -> tuple[Array, Array, Array]:
    """Rows, labels and `is_target`, as the estimators take them."""
    both = source if target is None else join(source, target)
    return both.rows, both.labels, np.arange(len(both)) >= len(source)


def check_labels(labels: Array) -> None:
    materials, counts = np.unique(labels, return_counts=True)
    if len(materials) > MOST_MATERIALS:
        raise InputError(f"the label column names {len(materials)} materials; a model takes at most {MOST_MATERIALS}")
    if not _can_train(labels):
        found = ", ".join(f"{count} of {material!r}" for material, count in zip(materials, counts, strict=True))
        raise InputError(f"training needs two materials with at least two rows each, but there is only {found}")


def _can_train(labels: Array) -> bool:
    return bool((np.unique(labels, return_counts=True)[1] > 1).sum() > 1)


def _survey(rows: Array, classes: Array, is_target: Array, shrinkage: float, reach: float) -> Territory:
    scaling = fit_scaling(rows)
    whitening, centres = whiten_classes(scaling.apply(rows), classes, balanced_weights(classes, is_target), shrinkage)
    territory = Territory(scaling, whitening, centres, np.inf)
    return replace(territory, reach=reach * _usual(territory.distances(rows), is_target))


def _near_rows(rows: Array, classes: Array, is_target: Array) -> Territory:
    """Patterns tell materials apart best, but only target rows show how much of a pattern is drift."""
    adapted, weights = bool(is_target.any()), balanced_weights(classes, is_target)
    scaling = fit_scaling(rows, WIDEST_SPREAD, pattern_only=adapted)
    axes = discriminant_axes(
        scaling.apply(rows), classes, weights, PATTERN_SHRINKAGE if adapted else UNADAPTED_SHRINKAGE
    )
    points, members = scaling.apply(rows) @ axes, classes == np.unique(classes)[:, None]
    centres = np.array([np.average(points[own], 0, weights[own]) for own in members])
    distances = np.linalg.norm(points - centres[classes], axis=1)
    # Halfway between a material's own spread and that of all, since a few rows say little of their own.
    radii = np.sqrt([_usual(distances[own], is_target[own], 0.9) * _usual(distances, is_target) for own in members])
    if adapted:  # and two or three rows say little of the room's
        radii *= 1 + 1 / (members & is_target).sum(axis=1).clip(2)
    kept = thin(classes, is_target, NEAR_ROWS)
    return Territory(scaling, axes, points[kept], ADAPTED_REACH if adapted else UNADAPTED_REACH, radii[classes[kept]])


def _usual(distances: Array, is_target: Array, share: float = 0.95) -> float:
    # "lower" keeps a single wild row of a small table from setting the reach.
    rooms = (room for room in (is_target, ~is_target) if room.any())
    return max(1.0, *(float(np.quantile(distances[room], share, method="lower")) for room in rooms))
