"""A folder of fires whose origin is known: cases.csv, and three grids for each of its rows."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.origin.rooms import WALLS, Room
from models.origin.scenes import read_scene
from models.progress import Report, silent
from schemas.errors import InputError
from schemas.files.tables import read_table
from schemas.packing import Array

SHIPPED_RUNS = Path(__file__).with_name("runs.tar.xz")
_NUMBERS = ("room_x_m", "room_y_m", "room_z_m", "fire_x_m", "fire_y_m")
_SAME_LOCATION = 0.01  # of the room's size


class Case(NamedTuple):
    name: str
    room: Room
    deposits: Array
    origin_m: Array
    size_kw_m2: float | None
    placement: str


def read_cases(folder: Path | None, placements: Sequence[str] = (), report: Report = silent) -> list[Case]:
    """Those of the folder, or the shipped runs; with `placements`, only the cases that are so marked."""
    if folder is None:
        with tempfile.TemporaryDirectory() as unpacked:
            shutil.unpack_archive(SHIPPED_RUNS, unpacked, filter="data")
            return read_cases(Path(unpacked), placements, report)
    if not (folder / "cases.csv").is_file():
        raise InputError(f"{folder} must be a folder that holds cases.csv and each case's three grids")
    table = read_table(folder / "cases.csv")
    if missing := [column for column in ("case", *_NUMBERS) if column not in table]:
        raise InputError(f"{folder / 'cases.csv'} lacks the columns {', '.join(missing)}")
    numbers = np.column_stack([table.numbers(column) for column in _NUMBERS])
    doors, sizes = (
        np.nan_to_num(table.numbers(column)) if column in table else np.zeros(len(table))
        for column in ("door_y_m", "hrrpua_kw_m2")
    )
    marks = table.texts("placement") if "placement" in table else [""] * len(table)
    if unknown := set(placements) - set(marks):
        raise InputError(f"no case has the placement {', '.join(sorted(unknown))}")

    cases = []
    for row, name in enumerate(table.texts("case")):
        if placements and marks[row] not in placements:
            continue
        where = f"{folder / 'cases.csv'}, line {table.line(row)}"
        room = Room._make([*numbers[row, :3].tolist(), float(doors[row])]).checked(where)
        origin_m = numbers[row, 3:]
        if not (np.abs(room.shares(origin_m)) <= 0.5).all():
            raise InputError(f"{where}: the fire must be in the room, with y counted from the centre line")
        deposits = read_scene([folder / f"{name}_{wall}.csv" for wall in WALLS], room).walls
        if np.isnan(deposits).any():
            raise InputError(f"the grids of case {name!r} have empty cells; a known fire needs whole walls")
        if not deposits.any(axis=(1, 2)).all():
            raise InputError(f"{where}: {name} has a wall with no soot")
        cases.append(Case(name, room, deposits, origin_m, float(sizes[row]) or None, marks[row]))
        report("Reading cases", row + 1, len(table))
    if not cases:
        raise InputError(f"{folder / 'cases.csv'} lists no case")
    return cases


def commonest_room(cases: Sequence[Case]) -> Room:
    return Counter(case.room for case in cases).most_common(1)[0][0]


def locations(cases: Sequence[Case]) -> Array:
    """A number for each case, shared by those at one place or at its mirror image. They are left out together."""
    places = np.array([case.room.shares(case.origin_m) for case in cases])
    places[:, 1] = np.abs(places[:, 1])
    near = np.abs(places[:, None] - places).max(axis=2) < _SAME_LOCATION
    return np.unique(near.argmax(axis=1), return_inverse=True)[1]
