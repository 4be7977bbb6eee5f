import json

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import ImageDraw

from models.origin.gaps import filled, random_hidden
from models.origin.rooms import WALLS
from models.origin.scenes import Scene, read_scene
from tests.models.origin.walls import grid_paths, picture_of, write_grid


def shelved(folder, deposits, seed, fill):
    """Pictures with something in front of the lower part of each wall."""
    random, paths = np.random.default_rng(seed), [folder / f"{wall}.png" for wall in WALLS]
    for wall, path in zip(deposits, paths, strict=True):
        picture, left = picture_of(wall, seed).convert("LA"), random.integers(120)
        ImageDraw.Draw(picture).rectangle((left, 120, left + 180, 240), fill)
        picture.save(path)
    return paths


@pytest.mark.parametrize("fill", [(25, 255), (255, 0)], ids=["dark shelving", "transparent"])
def test_the_radius_holds_with_a_third_of_each_wall_covered(model, cases, tmp_path, fill):
    answers = []
    for seed, case in enumerate([case for case in cases.values() if case.room == model.room][::3]):
        estimate = model.locate(read_scene(shelved(tmp_path, case.deposits, seed, fill), case.room))
        if not estimate.doubt:
            answers.append(np.linalg.norm(estimate.origin_m - case.origin_m) <= estimate.radius_m < 2.5)
    assert len(answers) > 30 and np.mean(answers) >= 0.94


def test_a_hidden_part_is_not_read_and_widens_the_radius(emberwatch, runs):
    def locate(*options, status=0):
        done = emberwatch("locate", *grid_paths(runs), "--room", "5x5x4", "--json", *options, status=status)
        return done.stderr if status else json.loads(done.stdout)

    bare, partly = locate(), locate("--left-hidden", "1,0 4,2", "--central-hidden", "0,2 2.5,0")
    assert np.hypot(partly["x_m"] - 3.5, partly["y_m"] - 1) < partly["radius_m"] > bare["radius_m"]
    assert "30% of the left wall, 25% of the central wall" in partly["caveats"][0]
    assert "over half of the right wall" in locate("--right-hidden", "0,0 5,2.3")["reason"]
    assert "no rectangle on a wall of 5 x 4 m" in locate("--left-hidden", "80,40 950,65", status=2)


def test_a_grids_empty_cells_are_hidden(case, runs, tmp_path):
    cells = case.deposits[0].astype(object)
    cells[12:, :5] = ""
    left = write_grid(tmp_path / "left.csv", cells, np.arange(3.875, 0, -0.25), np.arange(0.125, 5, 0.25))
    assert np.isnan(read_scene([left, *grid_paths(runs)[1:]], case.room).walls).sum() == 20


def test_filling_carries_layers_and_plumes_through_a_gap():
    walls = np.tile(np.outer(np.linspace(3, 1, 16), 1 + np.exp(-((np.arange(20) - 8) ** 2) / 9)), (3, 1, 1))
    hidden = random_hidden(np.random.default_rng(0), 0.3)
    errors = np.abs(filled(np.where(hidden, np.nan, walls)) / walls - 1)
    assert errors[~hidden].max() < 1e-9 and errors[hidden].mean() < 0.15


def test_a_model_of_bare_walls_gives_no_radius_for_gaps(model, case):
    bare = replace(model, readers={medium: replace(it, with_gaps=None) for medium, it in model.readers.items()})
    walls = np.where(random_hidden(np.random.default_rng(0), 0.1), np.nan, case.deposits)
    assert bare.locate(Scene(case.room, "grids", case.deposits)).doubt is None
    assert "train this model anew" in bare.locate(Scene(case.room, "grids", walls)).doubt
