import json
import os
import shutil

import pytest
from PIL import Image

from tests.models.origin.walls import grid_paths, write_pictures


def test_locate_answers_from_grids_without_the_heavy_libraries(emberwatch, runs):
    traced = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = emberwatch("locate", *grid_paths(runs), "--room", "5x5x4", "--json", env=traced)
    answer = json.loads(done.stdout)
    assert (answer["x_m"], answer["y_m"]) == pytest.approx((3.5, 1), abs=0.15)
    assert 0.15 < answer["radius_m"] < 0.4
    assert "no real fire scene" in answer["caveats"][0]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"PIL", "matplotlib", "scipy", "sklearn", "numba"}


def test_locate_draws_a_scale_model_from_pictures(emberwatch, case, tmp_path):
    pictures, corners = write_pictures(tmp_path, case.deposits), "0,0 300,0 300,240 0,240"
    options = "--room", "0.1x0.1x0.08", "--left-corners", corners, "--plot", tmp_path / "plan.png"
    words = emberwatch("locate", *pictures, *options).stdout
    x_m, y_m = (float(words.split(f"{axis} = ")[1].split()[0]) for axis in "xy")
    assert (x_m, y_m) == pytest.approx((0.07, 0.02), abs=0.008)
    assert "radius widened" in words
    assert Image.open(tmp_path / "plan.png").size == (1100, 850)


def test_clean_walls_get_no_point(emberwatch, tmp_path):
    Image.new("RGB", (200, 160), "ivory").save(wall := tmp_path / "wall.png")
    options = "--room", "5x5x4", "--json", "--plot", tmp_path / "plan.svg"
    answer = json.loads(emberwatch("locate", wall, wall, wall, *options).stdout)
    assert [answer[key] for key in ("result", "x_m", "y_m", "radius_m")] == ["cannot tell", None, None, None]
    assert "Cannot tell" in (tmp_path / "plan.svg").read_text()


def test_a_plot_never_replaces_the_evidence(emberwatch, case, tmp_path):
    pictures = write_pictures(tmp_path, case.deposits)
    done = emberwatch("locate", *pictures, "--room", "5x5x4", "--plot", pictures[0], status=2)
    assert "one of the inputs" in done.stderr


@pytest.fixture
def folder(runs, tmp_path):
    """Fourteen cases in the standard room, and one in another."""
    lines = (runs / "cases.csv").read_text().splitlines()
    chosen = lines[1:15] + [line for line in lines if line.startswith("case_087")]
    (tmp_path / "cases.csv").write_text("\n".join([lines[0], *chosen]))
    for line in chosen:
        for path in grid_paths(runs, line.split(",")[0]):
            shutil.copy(path, tmp_path)
    return tmp_path


def test_a_model_from_ones_own_cases_is_used(emberwatch, folder):
    out = folder / "own.model"
    assert "Not used: 1" in emberwatch("train", "origin", folder, "--out", out, "--networks", 20).stdout
    options = "--room", "5x5x4", "--model", out, "--json"
    answer = json.loads(emberwatch("locate", *grid_paths(folder, "case_008"), *options).stdout)
    assert (answer["x_m"], answer["y_m"]) == pytest.approx((3.25, 1.25), abs=0.2)
    assert "14 cases" in answer["caveats"][0]
    table = emberwatch("evaluate", "origin", folder, "--model", out, "--placement", "random_room").stdout
    assert table.count("other rooms") == 2 and "as it is" in table


def test_evaluate_compares_both_methods_on_cases_left_out(emberwatch, folder):
    done = emberwatch("evaluate", "origin", folder, "--networks", 20, "--json", "--plot", folder / "errors.png")
    found = {(s["medium"], s["group"], s["method"]): s for s in map(json.loads, done.stdout.splitlines())}
    assert found["grids", "all", "pattern"]["cases"] == 14
    assert found["pictures", "other rooms", "paper"]["cases"] == 1
    # Cases that the model had seen would be found within a few centimetres.
    assert 0.2 < found["grids", "all", "pattern"]["mean_m"] < found["grids", "all", "paper"]["mean_m"]
    assert Image.open(folder / "errors.png").width == 990
