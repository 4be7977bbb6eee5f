"""Mini-batch gradient descent by Adam (Kingma and Ba, 2015)."""

from collections.abc import Callable
from math import cos, pi, sqrt

import numpy as np

from models.progress import Report, silent
from schemas.packing import Array

_MOMENTUM, _SPREAD_MEMORY = 0.9, 0.999


def descend(
    gradient_at: Callable[[Array], Array], start: Array, steps: int, learning_rate: float, report: Report = silent
) -> Array:
    """Follow a noisy gradient. The rate falls to 0 along a cosine, so that the last batches add no noise."""
    weights, mean, square = start.copy(), np.zeros_like(start), np.zeros_like(start)
    for step in range(1, steps + 1):
        gradient = gradient_at(weights)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SPREAD_MEMORY) * (gradient * gradient - square)
        rate = learning_rate * (1 + cos(pi * (step - 1) / steps)) / 2
        weights -= rate * sqrt(1 - _SPREAD_MEMORY**step) / (1 - _MOMENTUM**step) * mean / (np.sqrt(square) + 1e-8)
        if step % 200 == 0 or step == steps:
            report("Back-propagation", step, steps)
    return weights
