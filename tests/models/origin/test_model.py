"""The shipped model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import get_sample_data
from PIL import Image

from models.origin.cells import mirrored, resized
from models.origin.pictures import cell_means
from models.origin.rooms import Room
from models.origin.scenes import Scene, read_scene
from tests.models.origin.walls import grid_paths, picture_of, write_pictures


def miss_m(estimate, case):
    assert estimate.doubt is None
    return np.linalg.norm(estimate.origin_m - case.origin_m)


def test_rooms_it_has_not_seen_get_a_wider_radius_that_holds(model, cases, case, tmp_path):
    usual_m = model.locate(Scene(case.room, "grids", case.deposits)).radius_m
    others = [case for case in cases.values() if case.room != model.room]
    assert len(others) == 8
    for seed, other in enumerate(others):
        pictures = read_scene(write_pictures(tmp_path, other.deposits, seed), other.room)
        for scene in Scene(other.room, "grids", other.deposits), pictures:
            estimate = model.locate(scene)
            assert miss_m(estimate, other) < estimate.radius_m
            assert 1.5 * usual_m < estimate.radius_m < 2


@given(st.floats(1e-6, 1e6), st.integers(1, 41))
def test_the_unit_does_not_matter_and_a_mirror_image_is_mirrored(model, cases, unit, number):
    case = cases[f"case_{number:03}"]
    plain = model.locate(Scene(case.room, "grids", case.deposits))
    other = model.locate(Scene(case.room, "grids", mirrored(case.deposits) * unit))
    assert other.origin_m * (1, -1) == pytest.approx(plain.origin_m, abs=0.03)


def test_coarse_and_noisy_grids_are_located(model, cases):
    random = np.random.default_rng(0)
    for case in list(cases.values())[:41]:
        coarse = resized(resized(case.deposits, 8, 10) * random.lognormal(0, 0.03, (3, 8, 10)))
        assert miss_m(model.locate(Scene(case.room, "grids", coarse)), case) < 0.4


def test_a_scale_model_gives_the_same_place(model, case, runs):
    full, small = (model.locate(read_scene(grid_paths(runs), room)) for room in (case.room, Room(0.1, 0.1, 0.08)))
    assert small.doubt is None
    assert small.origin_m * 50 == pytest.approx(full.origin_m)
    assert full.radius_m < small.radius_m * 50 < 3 * full.radius_m


def test_grids_and_pictures_can_be_mixed(model, case, runs, tmp_path):
    scene = read_scene([*write_pictures(tmp_path, case.deposits)[:2], grid_paths(runs)[2]], case.room)
    assert miss_m(model.locate(scene), case) < 0.4


def shots(deposits):
    return np.array([cell_means(picture_of(wall, seed)) for seed, wall in enumerate(deposits)])


def photograph():
    with get_sample_data("grace_hopper.jpg") as file:
        return cell_means(Image.open(file).convert("L"))


@pytest.mark.parametrize(
    ("medium", "spoil", "reason"),
    [
        ("grids", np.zeros_like, "blank"),
        ("grids", np.ones_like, "look clean"),
        ("grids", lambda walls: walls * [[[1]], [[0]], [[1]]], "central wall looks clean"),
        ("grids", lambda walls: walls.mean(axis=(0, 2), keepdims=True) + 0 * walls, "lies level"),
        ("grids", lambda walls: np.random.default_rng(0).random(walls.shape), "too patchy"),
        ("grids", lambda walls: walls[::-1], "swapped"),
        ("grids", lambda walls: walls[:, ::-1], "upside down"),
        ("grids", lambda walls: np.array([walls[0], walls[1] * 1000, walls[2]]), "unlike any|looks clean"),
        ("pictures", lambda walls: shots(np.ones_like(walls)), "clean"),
        ("pictures", np.zeros_like, "blank"),
        ("pictures", lambda walls: np.array([photograph()] * 3), "too patchy"),
        ("pictures", lambda walls: np.array([*shots(walls)[:2], photograph()]), "right wall is too patchy"),
        ("pictures", lambda walls: 1 - shots(walls), "unlike any|upside down"),
        ("pictures", lambda walls: shots(walls)[:, ::-1], "upside down"),
    ],
)
@pytest.mark.parametrize("method", ["pattern", "paper"])
@pytest.mark.filterwarnings("error")
def test_it_cannot_tell_from_what_is_no_soot_pattern(model, case, medium, spoil, reason, method):
    doubt = model.locate(Scene(case.room, medium, spoil(case.deposits)), method).doubt
    assert any(words in (doubt or "") for words in reason.split("|")), doubt


def test_it_cannot_tell_in_a_corridor(model, case):
    assert "shape" in model.locate(Scene(Room(30, 2, 3), "pictures", shots(case.deposits))).doubt
