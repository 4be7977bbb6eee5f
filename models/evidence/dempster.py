"""Belief masses and Dempster's rule. A row of masses is (flaming, smoldering, no fire, Theta) and sums to 1."""

import numpy as np

from schemas.packing import Array

FLAMING, SMOLDERING, NO_FIRE, THETA = range(4)
_NEXT_TO_NOTHING = 1e-30  # a total below this has lost its precision in float32
_CONTRADICTS = np.pad(1 - np.eye(THETA, dtype=np.float32), (0, 1))  # of two masses; Theta contradicts nothing


def masses(outputs: Array, error: float) -> Array:
    """A model's three outputs as masses. Its validation `error` is the part that supports no class.

    A negative output counts as 0. A row that is not finite, or supports nothing, is no evidence.

    >>> masses(np.array([[0.6, 0.2, -0.1], [np.nan, 0.0, 1.0]]), error=0.2)
    array([[0.6, 0.2, 0. , 0.2],
           [0. , 0. , 0. , 1. ]], dtype=float32)
    """
    support = np.empty((4, len(outputs)), np.float32)
    support[:THETA] = outputs.T
    support[THETA] = error
    finite = np.isfinite(support)
    if np.count_nonzero(finite) < finite.size:
        support[:, ~finite.all(axis=0)] = 0
    np.maximum(support, 0, out=support)
    support[THETA] += _NEXT_TO_NOTHING
    support /= np.add.reduce(support)
    return support.T.copy()


def combine(first: Array, *others: Array) -> Array:
    """Fuse any number of sources by Dempster's rule. Their order does not matter.

    The rule is undefined under total conflict. There the sources are averaged and "no fire" moves to Theta, so
    that a contradiction never passes for calm, and a quarrel about the kind of fire is still a fire.

    >>> combine(np.float32([[0.6, 0.0, 0.2, 0.2]]), np.float32([[0.5, 0.0, 0.0, 0.5]])).round(2)
    array([[0.78, 0.  , 0.11, 0.11]], dtype=float32)
    """
    joint = first.T.copy()
    for other in others:
        joint = _agreement(joint, other.T.copy())
    total = np.add.reduce(joint)
    contradicted = total < _NEXT_TO_NOTHING
    if np.count_nonzero(contradicted):
        mean = np.mean([source[contradicted] for source in (first, *others)], axis=0)
        mean[:, THETA] += mean[:, NO_FIRE]
        mean[:, NO_FIRE] = 0
        joint[:, contradicted], total[contradicted] = mean.T, 1
    joint /= total
    return joint.T.copy()


def fire_mass(masses: Array) -> Array:
    """Of either kind."""
    return np.asarray(masses[:, FLAMING] + masses[:, SMOLDERING])


def conflict(first: Array, second: Array) -> float:
    """K, summed over the rows: the share of two sources' joint belief that falls on different classes."""
    return float(np.vdot(first.T @ second, _CONTRADICTS))


def _agreement(first: Array, second: Array) -> Array:
    """The joint masses before normalising. A row for each focal set, since numpy is slow along a short axis."""
    joint: Array = first * second
    joint[:THETA] += first[:THETA] * second[THETA] + first[THETA] * second[:THETA]
    return joint
