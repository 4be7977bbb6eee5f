"""From labelled rows to a material model."""

import numpy as np
from msgspec.structs import replace

from models.material.discriminant import fit_scaling, whiten_classes
from models.material.model import MaterialModel
from models.material.samples import Samples, join
from models.material.scorers import Territory
from models.material.transfer import TransferClassifier, balanced_weights
from schemas.errors import InputError
from schemas.packing import Array

MOST_MATERIALS = 30
# In multiples of the distance that holds 95% of a room's rows. Wide, because a drifted sensor is no stranger.
SIZE_REACH = 2.2
PATTERN_REACH = 4.0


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
    names, headings, materials = tuple(columns), tuple(columns.values()), tuple(fitted.learned_.tolist())
    return MaterialModel(names, headings, materials, fitted.committee_, territories, fitted.slope_), fitted


def stack(source: Samples, target: Samples | None) -> tuple[Array, Array, Array]:
    """Rows, labels and `is_target`, as the estimators take them."""
    both = source if target is None else join(source, target)
    return both.rows, both.labels, np.arange(len(both)) >= len(source)


def check_labels(labels: Array) -> None:
    materials, counts = np.unique(labels, return_counts=True)
    if len(materials) > MOST_MATERIALS:
        raise InputError(f"the label column names {len(materials)} materials; a model takes at most {MOST_MATERIALS}")
    if (counts > 1).sum() < 2:
        found = ", ".join(f"{count} of {material!r}" for material, count in zip(materials, counts, strict=True))
        raise InputError(f"training needs two materials with at least two rows each, but there is only {found}")


def _survey(rows: Array, classes: Array, is_target: Array, shrinkage: float, reach: float) -> Territory:
    scaling = fit_scaling(rows)
    whitening, centres = whiten_classes(scaling.apply(rows), classes, balanced_weights(classes, is_target), shrinkage)
    territory = Territory(scaling, whitening, centres, np.inf)
    distances = territory.distances(rows)
    # "lower" keeps a single wild row of a small table from setting the reach.
    usual = max(np.quantile(distances[room], 0.95, method="lower") for room in (is_target, ~is_target) if room.any())
    return replace(territory, reach=reach * max(float(usual), 1))
