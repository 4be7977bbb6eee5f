import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.material.model import BLOCK_ROWS, load_material
from models.material.simulated import (
    COLUMNS,
    DEMO_MODEL,
    RISE_PER_CO_PPM,
    material_readings,
    simulate,
    train_demo_model,
)
from models.material.training import train_material
from schemas.channels import CHANNELS

MODEL = load_material(DEMO_MODEL)
CLEAN = material_readings("wood", 0)


@pytest.mark.parametrize("material", RISE_PER_CO_PPM)
@pytest.mark.parametrize("co_rise_ppm", [3, 30, 400])
def test_the_stored_model_names_each_material(material, co_rise_ppm):
    name, confidence = MODEL.name_material(material_readings(material, co_rise_ppm) | {"temperature_c": 30})
    assert name == f"{material} (simulated)"
    assert 0.6 < confidence < 1


def test_a_released_model_answers_as_it_did():
    released = load_material(Path(__file__).with_name("released-v1.model"))
    assert released.name_material(material_readings("cable", 30)) == ("cable (simulated)", 0.995)


def test_the_stored_model_is_what_training_gives_today():
    rows = simulate(50, seed=5).rows
    assert MODEL.classify(rows)[1] == pytest.approx(train_demo_model().classify(rows)[1], abs=0.02)
    assert set(MODEL.columns) < set(CHANNELS)


@pytest.mark.parametrize(
    "readings",
    [
        CLEAN,
        CLEAN | {"co_ppm": 200},
        CLEAN | {"voc_ppb": 30_000},
        CLEAN | {"h2_ppm": 300},
        dict.fromkeys(COLUMNS, 1e12),
        material_readings("wood", 30) | {"h2_ppm": np.nan},
        material_readings("wood", 30) | {"h2_ppm": np.inf},
        {"co_ppm": 30.0},
    ],
    ids=["clean air", "exhaust", "solvent", "battery", "off the scale", "nan", "infinite", "missing"],
)
def test_strange_readings_are_unknown(readings):
    assert MODEL.name_material(readings) == ("unknown", 0)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(), min_size=5, max_size=5))
def test_any_numbers_get_an_answer(values):
    name, confidence = MODEL.name_material(dict(zip(COLUMNS, values, strict=True)))
    assert name in MODEL.materials
    assert 0 <= confidence <= 1


def test_a_row_gets_the_same_answer_alone_as_in_a_long_table():
    rows = simulate(BLOCK_ROWS // 2, seed=3).rows
    rows[::7, 2] = np.nan
    names, confidences = MODEL.classify(rows)
    for row in range(0, len(rows), 31):
        assert MODEL.name_material(dict(zip(COLUMNS, rows[row], strict=True))) == (names[row], confidences[row])


def test_confidence_falls_with_accuracy():
    source, later = simulate(200), simulate(200, 1)
    for seed, table in enumerate((source, later), 7):
        table.rows[:] *= np.random.default_rng(seed).lognormal(0, 0.9, (800, 5))
    names, confidences = train_material({name: name for name in COLUMNS}, source)[0].classify(later.rows)
    right = np.array(names) == later.labels
    assert right.mean() < 0.85
    assert confidences.mean() == pytest.approx(right.mean(), abs=0.06)
    assert confidences[right].mean() > confidences[~right].mean() + 0.05


def test_using_a_model_imports_no_training_library():
    code = (
        "import sys; from models.material import model, simulated;"
        "model.load_material(simulated.DEMO_MODEL).name_material(simulated.material_readings('wood', 9));"
        "sys.exit(bool({'sklearn', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
