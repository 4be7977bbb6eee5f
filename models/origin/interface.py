"""The smoke interface of each wall, and the nine numbers that the published method draws from it."""

from statistics import NormalDist

import numpy as np

from models.origin.cells import COLUMNS, centres, even_edges
from schemas.packing import Array


def interface_heights(soot: Array) -> Array:
    """For each column, the share of the wall's height that best splits it into two constant layers.

    Best is the least sum of the two layers' mean squared deviations.

    >>> interface_heights(np.array([[9.0, 8], [8, 9], [9, 1], [1, 0]]))
    array([0.25, 0.5 ])
    """
    rows = soot.shape[-2]
    splits = np.arange(rows - 1, 0, -1)
    misfits = [soot[..., :above, :].var(axis=-2) + soot[..., above:, :].var(axis=-2) for above in splits]
    return np.asarray(1 - splits[np.argmin(misfits, axis=0)] / rows)


def nine_features(soot: Array) -> Array:
    """The interface's mean height, slope and curvature on the left, the central and the right wall."""
    heights = interface_heights(soot).reshape(-1, COLUMNS).T
    places = centres(even_edges(COLUMNS))
    slopes, curvatures = (np.polyfit(places, heights, degree)[0] for degree in (1, 2))
    return np.column_stack([heights.mean(axis=0), slopes, curvatures]).reshape(-1, 9)


def log_normal_bound(errors: Array) -> float:
    """The error that 95% stay under, by a log-normal distribution fitted to these."""
    logs = np.log(np.maximum(errors, 1e-9))
    return float(np.exp(logs.mean() + NormalDist().inv_cdf(0.95) * logs.std(ddof=min(1, logs.size - 1))))
