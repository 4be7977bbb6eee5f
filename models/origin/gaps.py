"""The parts of a wall that shelving or furniture hides. Their cells are NaN until they are filled in."""

import re

import numpy as np

from models.origin.cells import COLUMNS, ROWS, even_edges
from schemas.errors import InputError
from schemas.packing import Array

MOST_HIDDEN = 0.5  # of one wall: a third, and the cells that its edges touch
_OBJECT_EDGE = 0.2  # a step in optical density; soot darkens downwards far more gently
_SLIVER = 0.02  # of a cell


def parse_hidden(text: str, width_m: float, height_m: float, name: str) -> Array:
    """The cells that a rectangle touches. Its corners are in metres from the wall's left edge, and from the floor.

    >>> int(parse_hidden("0,0 2.5,1", 5, 4, "").sum())
    40
    """
    try:
        low, high = np.sort(np.array(re.split(r"[\s,;]+", text.strip()), float).reshape(2, 2), axis=0)
    except ValueError:
        raise InputError(f"{name} takes two opposite corners in metres, such as '1.2,0 3,2', not {text!r}") from None
    low, high = low / (width_m, height_m), high / (width_m, height_m)
    if not ((low >= 0) & (low < high) & (high <= 1.01)).all():
        raise InputError(f"{name} {text!r} is no rectangle on a wall of {width_m:g} x {height_m:g} m")
    return _touched(low, high)


def random_hidden(random: np.random.Generator, least_share: float = 0.0) -> Array:
    """On each wall, one or two pieces that cover up to a third of it. Most stand on the floor."""
    hidden = np.zeros((3, ROWS, COLUMNS), bool)
    for wall in hidden:
        pieces = random.integers(1, 3)
        for _ in range(pieces if least_share or random.random() < 0.75 else 0):
            share = random.uniform(max(least_share, 0.03), 1 / 3) / pieces
            height = random.uniform(max(share, 0.2), 1)
            size = np.array([share / height, height])
            low = random.uniform(0, 1 - size) * (1, random.random() < 0.25)
            wall |= _touched(low, low + size)
    return hidden


def objects(density: Array) -> Array:
    """What lies under a level edge below which a picture is suddenly darker."""
    edge = density[:, 2:] - density[:, :-2] > _OBJECT_EDGE
    level = edge[..., 2:] & edge[..., 1:-1] & edge[..., :-2]
    widened = np.any([np.pad(level, ((0, 0), (1, 1), (shift, 4 - shift))) for shift in range(5)], axis=0)[..., 1:-1]
    return np.asarray(np.logical_or.accumulate(widened, axis=1))


def filled(walls: Array) -> Array:
    """Layers go on sideways through a gap, and plumes up and down: the logarithm twists as little as it can."""
    if not np.isnan(walls).any():
        return walls
    least = 0.1 * np.nan_to_num(walls).mean() + 1e-12
    logs = np.log(walls + least).reshape(3, -1)
    for cells in logs:
        if (gap := np.isnan(cells)).all():
            cells[:] = np.log(least)
        else:
            cells[gap] = np.linalg.solve(_ROUGHNESS[np.ix_(gap, gap)], -_ROUGHNESS[np.ix_(gap, ~gap)] @ cells[~gap])
    return np.asarray((np.exp(logs) - least).clip(0).reshape(walls.shape))


def _touched(low: Array, high: Array) -> Array:
    """From shares of the wall, along and up."""
    along, up = (
        np.minimum(edges[1:], end) - np.maximum(edges[:-1], start) > _SLIVER * edges[1]
        for edges, start, end in zip(map(even_edges, (COLUMNS, ROWS)), low, high, strict=True)
    )
    return np.outer(up[::-1], along)


def _roughness() -> Array:
    down, across = (step.T @ step for step in (np.diff(np.eye(count), axis=0) for count in (ROWS, COLUMNS)))
    sideways, upwards = np.kron(np.eye(ROWS), across), np.kron(down, np.eye(COLUMNS))
    return np.asarray(np.kron(down, across) + 0.1 * sideways + 0.01 * upwards)


_ROUGHNESS = _roughness()
