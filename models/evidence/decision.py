"""The epsilon rule: when masses are clear enough to name a class."""

import numpy as np

from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA, fire_mass
from schemas.packing import Array

UNCERTAIN, FIRE_OF_UNKNOWN_KIND = 3, 4  # the verdicts beside FLAMING, SMOLDERING and NO_FIRE
MIN_LEAD = 0.5  # epsilon 1
MAX_THETA = 0.25  # epsilon 2


def leading_class(masses: Array, min_lead: float = MIN_LEAD, max_theta: float = MAX_THETA) -> Array:
    """The class that leads both others by more than `min_lead` and outweighs a small Theta, or UNCERTAIN."""
    columns = masses.T.copy()
    classes = columns[:THETA]
    rivals = np.maximum(classes[[1, 2, 0]], classes[[2, 0, 1]])
    wins = _wins(classes, rivals, columns[THETA], min_lead, max_theta)
    verdict = np.full(len(masses), UNCERTAIN, np.int8)
    for winner in (FLAMING, SMOLDERING, NO_FIRE):
        verdict[wins[winner]] = winner
    return verdict


def decide(masses: Array, min_lead: float = MIN_LEAD, max_theta: float = MAX_THETA) -> Array:
    """As `leading_class`, but belief that is split between flaming and smoldering is still a fire.

    >>> split, torn = [0.5, 0.4, 0.05, 0.05], [0.5, 0.0, 0.45, 0.05]
    >>> decide(np.array([split, torn])).tolist() == [FIRE_OF_UNKNOWN_KIND, UNCERTAIN]
    True
    """
    verdict = leading_class(masses, min_lead, max_theta)
    fire = _wins(fire_mass(masses), masses[:, NO_FIRE], masses[:, THETA], min_lead, max_theta)
    verdict[fire & (verdict == UNCERTAIN)] = FIRE_OF_UNKNOWN_KIND
    return verdict


def _wins(mass: Array, rival: Array, theta: Array, min_lead: float, max_theta: float) -> Array:
    return (mass - rival > min_lead) & (theta < max_theta) & (mass > theta)
