"""The epsilon rule: when one row of masses is clear enough to name a class."""

from models.compiling import helper, max
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA
from schemas.packing import Array

UNCERTAIN, FIRE_OF_UNKNOWN_KIND = 3, 4  # the decisions beside FLAMING, SMOLDERING and NO_FIRE


@helper
def leading_class(masses: Array, min_lead: float, max_theta: float) -> int:
    """The class that leads both others by over epsilon 1 and outweighs a Theta under epsilon 2, or UNCERTAIN."""
    for winner in (FLAMING, SMOLDERING, NO_FIRE):
        rival = max(masses[(winner + 1) % THETA], masses[(winner + 2) % THETA])
        if _wins(masses[winner], rival, masses[THETA], min_lead, max_theta):
            return winner
    return UNCERTAIN


@helper
def decide(masses: Array, min_lead: float, max_theta: float) -> int:
    """As `leading_class`, but belief that is split between flaming and smoldering is still a fire.

    >>> import numpy as np
    >>> split, torn = np.array([[0.5, 0.4, 0.05, 0.05], [0.5, 0.0, 0.45, 0.05]])
    >>> (decide(split, 0.5, 0.25), decide(torn, 0.5, 0.25)) == (FIRE_OF_UNKNOWN_KIND, UNCERTAIN)
    True
    """
    decision = leading_class(masses, min_lead, max_theta)
    fire = _wins(masses[FLAMING] + masses[SMOLDERING], masses[NO_FIRE], masses[THETA], min_lead, max_theta)
    return FIRE_OF_UNKNOWN_KIND if fire and decision == UNCERTAIN else decision


@helper
def _wins(mass: float, rival: float, theta: float, min_lead: float, max_theta: float) -> bool:
    return mass - rival > min_lead and theta < max_theta and mass > theta
