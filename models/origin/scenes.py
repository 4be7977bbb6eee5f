"""The three walls that an investigator brings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from models.origin.gaps import parse_hidden
from models.origin.rooms import WALLS, Room
from schemas.errors import InputError
from schemas.packing import Array

Medium = Literal["grids", "pictures"]
MEDIA: tuple[Medium, ...] = ("grids", "pictures")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_OTHER_PICTURE_SUFFIXES = (".bmp", ".gif", ".heic", ".tif", ".tiff", ".webp")
_BLACK = 0.03  # below this, brightness is mostly the camera's noise


class Scene(NamedTuple):
    room: Room
    medium: Medium
    walls: Array  # deposits of grids, brightness of pictures; NaN where hidden


def soot_of(walls: Array, medium: Medium) -> Array:
    """What grows with the soot: the deposit itself, or a picture's optical density."""
    return walls if medium == "grids" else -np.log(walls + _BLACK)


def with_hidden(scene: Scene, rectangles: Sequence[Sequence[str]]) -> Scene:
    """Without the cells that each wall's rectangles touch."""
    walls = scene.walls.copy()
    for wall, name, width_m, texts in zip(walls, WALLS, scene.room.wall_widths_m, rectangles, strict=True):
        for text in texts:
            wall[parse_hidden(text, width_m, scene.room.height_m, f"--{name}-hidden")] = np.nan
    return scene._replace(walls=walls)


def read_scene(paths: Sequence[Path], room: Room, corners: Sequence[str | None] = (None,) * 3) -> Scene:
    """Where some walls are pictures, the grids are made into pictures too. Each reader's library loads on demand."""
    grids, pictures = {}, {}
    for wall, path, points in zip(WALLS, paths, corners, strict=True):
        if path.suffix.lower() in _PICTURE_SUFFIXES + _OTHER_PICTURE_SUFFIXES:
            from models.origin.pictures import parse_corners, read_picture

            pictures[wall] = read_picture(path, parse_corners(points, f"--{wall}-corners") if points else None)
        elif points:
            raise InputError(f"--{wall}-corners is for a picture, but {path} is a grid")
        else:
            from models.origin.grids import read_grid

            grids[wall] = read_grid(path)
    if grids:
        from models.origin.grids import check_fit

        check_fit([(grid, room.wall_widths_m[WALLS.index(wall)]) for wall, grid in grids.items()], room)
    if not pictures:
        return Scene(room, "grids", np.array([grid.deposits for grid in grids.values()]))
    for wall, grid in grids.items():
        pictures[wall] = np.exp(-0.7 * grid.deposits / (np.nan_to_num(grid.deposits).mean() or 1))
    return Scene(room, "pictures", np.array([pictures[wall] for wall in WALLS]))
