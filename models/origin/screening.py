"""Walls that show no soot pattern at all, whatever a model was trained on."""

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from models.origin.cells import COLUMNS, ROWS
from models.origin.rooms import WALLS
from models.origin.scenes import Medium, soot_of
from schemas.packing import Array

# Contrasts are in natural logarithms, so 0.01 is 1%.
_BLANK, _FAINT, _LEVEL = 0.003, 0.012, 0.015
_MOST_ZIGZAG = {"grids": 3.0, "pictures": 1.3}
_PLACES = np.mgrid[:ROWS, :COLUMNS].reshape(2, -1) / COLUMNS
_CUBICS = polyvander2d(_PLACES[0], _PLACES[1], [3, 3])[:, np.add.outer(range(4), range(4)).ravel() <= 3]
_LIGHTING = np.linalg.qr(_CUBICS).Q


def flaw(walls: Array, medium: Medium) -> str | None:
    """Why these three walls cannot be read, if they cannot."""
    if not walls.any():
        return "the walls are blank"
    soot = np.log(walls / walls.mean() + 0.1) if medium == "grids" else soot_of(walls, medium)
    cells = soot.reshape(3, -1)
    marks = (cells - cells @ _LIGHTING @ _LIGHTING.T).std(axis=1)
    if marks.max() < _FAINT:
        return "the walls look clean: they show nothing that uneven light would not explain"
    if marks.min() < _BLANK:
        return f"the {WALLS[marks.argmin()]} wall looks clean, or its picture is all black or white"
    if soot.std(axis=2).mean(axis=1).max() < _LEVEL:
        return "the soot lies level on every wall, and so points nowhere"
    # Down a column, soot swells and fades about once. Objects and noise go back and forth.
    steps = np.diff(soot, axis=1)
    zigzag = np.minimum(steps.clip(0).sum(axis=1), -steps.clip(None, 0).sum(axis=1)).mean(axis=1)
    zigzag /= cells.std(axis=1) + 0.03
    if zigzag.max() > _MOST_ZIGZAG[medium]:
        return f"the {WALLS[zigzag.argmax()]} wall is too patchy to be soot on a bare wall"
    return None
