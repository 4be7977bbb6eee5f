import csv
import json

import numpy as np
import pytest
from PIL import Image

from models.material.model import load_material
from models.material.simulated import COLUMNS, DEMO_MODEL, material_readings, simulate
from tests.models.material.rooms import OTHER_ROOM

HEADINGS = ("CO_Room", "H2_Room", "VOC_Room_RAW", "PM05_Room", "PM10_Room")


def write(path, samples):
    with path.open("w", newline="") as file:
        rows = [[n % 2, *row, label] for n, (row, label) in enumerate(zip(samples.rows, samples.labels, strict=True))]
        csv.writer(file).writerows([["Sensor_ID", *HEADINGS, "scenario_label"], *rows])
    return path


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def chamber(tmp_path):
    return write(tmp_path / "chamber.csv", simulate(40))


def test_a_model_trained_on_other_headings_names_rows_and_channel_readings(emberwatch, chamber, tmp_path):
    few, later, model = (
        write(tmp_path / "few.csv", simulate(5, 1, OTHER_ROOM)),
        simulate(50, 2, OTHER_ROOM),
        tmp_path / "m",
    )
    later.rows[0] = 1e9
    renames = [f"--column={heading}={channel}" for heading, channel in zip(HEADINGS, COLUMNS, strict=True)]
    trained = emberwatch(
        "train", "material", chamber, "--label=scenario_label", "--adapt", few, "--out", model, *renames
    )
    assert "(chosen)" in trained.stdout
    lines = json_lines(emberwatch("classify", write(tmp_path / "later.csv", later), "--model", model, "--json"))
    assert lines[0] == {"material": "unknown", "confidence": 0}
    assert (later.labels == [line["material"] for line in lines]).mean() > 0.85
    readings = np.array(list(material_readings("cable", 40).values())) * OTHER_ROOM
    assert load_material(model).name_material(dict(zip(COLUMNS, readings, strict=True)))[0] == "cable (simulated)"


def test_classify_uses_the_configured_model(emberwatch, tmp_path):
    table, config = tmp_path / "node.csv", tmp_path / "emberwatch.toml"
    table.write_text(
        ",".join(COLUMNS) + "\n" + ",".join(map(str, material_readings("wood", 20).values())) + "\n1,,1,1,1\n"
    )
    config.write_text(f"[detection]\nmaterial_model = '{DEMO_MODEL}'\n")
    _, wood, incomplete = emberwatch("classify", table, "--config", config).stdout.splitlines()
    assert wood.endswith("wood (simulated)")
    assert incomplete.split() == ["3", "0.000", "unknown"]


def test_evaluate_prints_tables_and_draws_a_plot(emberwatch, chamber, tmp_path):
    room = simulate(20, 1, OTHER_ROOM)
    room.labels[-20:] = "$\\nope$ \x1b[2J"
    command = ["evaluate", "material", chamber, write(tmp_path / "room.csv", room), "--label=scenario_label"]
    printed = emberwatch(*command, "--position=Sensor_ID", "--percent=0", "--percent=30", "--plot", tmp_path / "p.png")
    assert "At the other positions: accuracy (kappa)" in printed.stdout
    assert "\x1b" not in printed.stdout
    assert Image.open(tmp_path / "p.png").height > 800
    results = json_lines(emberwatch(*command, "--percent=20", "--pick=random", "--json"))
    assert {(result["where"], np.sum(result["confusion"])) for result in results} == {("same", 64)}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train material chamber.csv --label fuel --out m", "no column 'fuel'"),
        ("train material chamber.csv --label scenario_label --out chamber.csv", "one of the inputs"),
        ("train material chamber.csv --label scenario_label --out nowhere/m", "no folder"),
        ("evaluate material chamber.csv chamber.csv --label scenario_label --plot p.doc", ".png, .svg or .pdf"),
        ("classify chamber.csv", "no material model"),
        ("classify chamber.csv --model chamber.csv", "not an Emberwatch material model"),
    ],
)
def test_a_mistake_gets_a_sentence(emberwatch, chamber, arguments, complaint):
    assert complaint in emberwatch(*arguments.split(), status=2, cwd=chamber.parent).stderr
