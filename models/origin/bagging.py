"""The published method's regression: many small networks, each stopped early on its own bootstrap sample."""

import msgspec
import numpy as np

from models.learning.network import Network, squared_error
from schemas.packing import Array

NETWORKS = 1000
_SHAPE = Network(inputs=9, hidden=11, outputs=2)
_PATIENCE_EPOCHS, _MOST_EPOCHS = 200, 2000
_RATE, _MOMENTUM = 0.03, 0.9
_ORIGIN_SCALE = 4  # brings shares of the room to a spread of about 1


class Bag(msgspec.Struct, frozen=True, eq=False):
    mean: Array
    scale: Array
    weights: Array  # a row for each network, in bytes: the rounding cancels out in the average
    step: float

    def votes(self, features: Array) -> Array:
        """Each network's origin for each case: [networks, cases, 2]."""
        rows = ((features - self.mean) / self.scale).astype(np.float32)
        return np.asarray(_SHAPE.layers(self.weights * np.float32(self.step)).outputs(rows).mT / _ORIGIN_SCALE)

    def predict(self, features: Array) -> Array:
        return np.asarray(self.votes(features).mean(axis=0, dtype=float).clip(-0.5, 0.5))


def fit_bag(features: Array, origins: Array, networks: int, random: np.random.Generator) -> tuple[Bag, Array]:
    """The bag, and the cases that each network drew: half to train on, and half to tell it when to stop."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-9
    drawn = random.integers(len(features), size=(networks, 2, len(features) // 2))
    rows = ((features - mean) / scale).astype(np.float32)[drawn]
    targets = (origins * _ORIGIN_SCALE).astype(np.float32)[drawn].mT.copy()
    start = random.uniform(-0.5, 0.5, (networks, _SHAPE.size)) * _SHAPE.weight_limits()
    weights = stop_early(start.astype(np.float32), rows, targets)
    step = float(np.abs(weights).max()) / 127
    return Bag(mean, scale, (weights / step).round().astype(np.int8), step), drawn.reshape(networks, -1)


def stop_early(weights: Array, rows: Array, targets: Array) -> Array:
    """Back-propagate all networks at once, and return each as it was at its least validation error.

    Axis 1 of `rows` and `targets` holds a network's training sample, then its validation sample.
    """
    best, least_error = weights.copy(), np.full(len(weights), np.inf)
    best_epoch, running = np.zeros(len(weights), int), np.arange(len(weights))
    velocity = np.zeros_like(weights)
    for epoch in range(_MOST_EPOCHS):
        errors = ((_SHAPE.layers(weights).outputs(rows[:, 1]) - targets[:, 1]) ** 2).sum(axis=(1, 2))
        better = errors < least_error[running]
        improved = running[better]
        best[improved], least_error[improved], best_epoch[improved] = weights[better], errors[better], epoch

        patient = epoch - best_epoch[running] < _PATIENCE_EPOCHS
        if not patient.any():
            break
        if not patient.all():
            running, weights, velocity, rows, targets = (
                a[patient] for a in (running, weights, velocity, rows, targets)
            )
        _, gradient = _SHAPE.gradient(weights, rows[:, 0], targets[:, 0], squared_error, 1 / rows.shape[2], 0)
        velocity = _MOMENTUM * velocity - _RATE * gradient
        weights = weights + velocity
    return best
