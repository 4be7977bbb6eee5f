"""A real-coded genetic algorithm."""

from collections.abc import Callable

import numpy as np

from models.progress import Report, silent
from schemas.packing import Array

_BLEND = 0.25  # how far beyond its parents a child's gene may lie, as a share of their distance


def evolve(
    errors_of: Callable[[Array], Array],
    low: Array,
    high: Array,
    random: np.random.Generator,
    *,
    population: int = 40,
    generations: int = 100,
    crossover: float = 0.8,
    mutation: float = 0.02,
    report: Report = silent,
) -> Array:
    """The point of least error found between `low` and `high`. `errors_of` scores a whole population at once.

    Parents win a tournament of two, children blend their genes, and the best member always survives.

    >>> bowl = lambda points: ((points - 0.3) ** 2).sum(axis=1)
    >>> evolve(bowl, np.zeros(2), np.ones(2), np.random.default_rng(0)).round(2)
    array([0.3, 0.3])
    """
    shape = population, len(low)
    members = random.uniform(low, high, shape)
    errors = errors_of(members)
    for generation in range(1, generations + 1):
        one, other = random.integers(population, size=(2, 2, population))
        mothers, fathers = members[np.where(errors[one] < errors[other], one, other)]
        crossed = random.random((population, 1)) < crossover
        children = mothers + crossed * random.uniform(-_BLEND, 1 + _BLEND, shape) * (fathers - mothers)
        children = np.where(random.random(shape) < mutation, random.uniform(low, high, shape), children)
        children[0] = members[errors.argmin()]
        members = children.clip(low, high)
        errors = errors_of(members)
        report("Genetic search", generation, generations)
    return np.asarray(members[errors.argmin()])
