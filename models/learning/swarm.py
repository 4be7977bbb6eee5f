"""Particle swarm optimisation with inertia (Shi and Eberhart, 1998)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from models.progress import Report, silent
from schemas.packing import Array

_OWN_PULL, _SWARM_PULL = 1.5, 1.7  # c1 and c2
_INERTIA = 0.6  # with these pulls, a swarm contracts
_TOP_SPEED = 0.2  # of each range, in one step
_REAL_GAIN = 1e-3  # of the error


class Found(NamedTuple):
    position: Array
    error: float
    steps: int


def fly(
    errors_of: Callable[[Array], Array],
    low: Array,
    high: Array,
    random: np.random.Generator,
    *,
    particles: int = 30,
    max_steps: int = 300,
    patience: int = 10,
    report: Report = silent,
) -> Found:
    """The point of least error found between `low` and `high`. `errors_of` scores the whole swarm at once.

    The search ends early after `patience` steps without a real gain. An error of NaN never wins.

    >>> bowl = lambda points: ((points - 0.3) ** 2).sum(axis=1)
    >>> fly(bowl, np.zeros(2), np.ones(2), np.random.default_rng(0)).position.round(3)
    array([0.3, 0.3])
    """
    shape, top_speed = (particles, len(low)), _TOP_SPEED * (high - low)
    positions, velocities = random.uniform(low, high, shape), random.uniform(-top_speed, top_speed, shape)
    bests, best_errors = positions.copy(), np.fmin(errors_of(positions), np.inf)
    step, last_gain, error_at_last_gain = 0, 0, best_errors.min()
    while step < max_steps and step - last_gain < patience:
        report("Particle swarm", step, max_steps)
        step += 1
        velocities *= _INERTIA
        velocities += _OWN_PULL * random.random(shape) * (bests - positions)
        velocities += _SWARM_PULL * random.random(shape) * (bests[best_errors.argmin()] - positions)
        velocities = velocities.clip(-top_speed, top_speed)
        positions = (positions + velocities).clip(low, high)
        errors = errors_of(positions)
        better = errors < best_errors
        bests[better], best_errors[better] = positions[better], errors[better]
        if (least := best_errors.min()) + _REAL_GAIN * abs(least) < error_at_last_gain:
            last_gain, error_at_last_gain = step, least
    report("Particle swarm", max_steps, max_steps)
    return Found(bests[best_errors.argmin()], float(best_errors.min()), step)
