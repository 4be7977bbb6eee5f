import pytest
from msgspec.structs import replace

from models.material.model import load_material
from models.material.simulated import DEMO_MODEL, material_readings
from schemas.config.detection import Detection
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.packing import save
from streams.pipeline import Pipeline
from tests.streams.stages.story import CALM, FIRE, Story, calm_before, series

CLEAN = material_readings("wood", 0)


def configured(path):
    return Config(detection=Detection(material_model=path))


def first_alarm(calm, fire, path=DEMO_MODEL):
    story = Story()
    story.pipeline = Pipeline(configured(path))
    return story.hear(calm_before(base=CALM | calm), series(0, 6, base=FIRE | fire)).alarms[0]


@pytest.mark.parametrize("material", ["cable", "cotton"])
def test_an_alarm_names_the_material(material):
    alarm = first_alarm(CLEAN, material_readings(material, 60))
    assert alarm.material == f"{material} (simulated)"
    assert alarm.material_confidence > 0.9


@pytest.mark.parametrize("channels", [{}, CLEAN | {"co_ppm": 300}], ids=["channels missing", "unlike the training"])
def test_a_fire_of_unknown_material_still_alarms(channels):
    alarm = first_alarm(CLEAN if channels else {}, channels)
    assert (alarm.material, alarm.material_confidence) == ("unknown", 0)


def test_no_material_is_named_by_default():
    assert first_alarm(CLEAN, material_readings("cable", 60), path=None).material is None


def test_a_model_of_other_columns_is_refused_before_any_reading(tmp_path):
    model = load_material(DEMO_MODEL)
    save(replace(model, columns=("co_room", *model.columns[1:])), tmp_path / "other.model")
    with pytest.raises(InputError, match="'co_room' is not a channel"):
        Pipeline(configured(tmp_path / "other.model"))
