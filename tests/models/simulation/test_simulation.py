import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.simulation import fires
from models.simulation.nuisances import NUISANCES
from models.simulation.scenes import CO_PPM, HEAT_K, Dice
from models.simulation.sensors import Sensor, any_sensor, lagged
from schemas.channels import PM25, SMOKE

KINDS = NUISANCES | fires.FIRES


@pytest.mark.parametrize("name", KINDS)
def test_a_scene_is_seeded_starts_from_calm_and_is_a_pure_function_of_time(name):
    scene, twin = KINDS[name](Dice(3)), KINDS[name](Dice(3))
    time_s = np.linspace(-60, scene.duration_s, 400)
    air = scene.air(time_s)
    assert air[time_s <= 0] == pytest.approx(0, abs=1e-9) and air.any() == (name != "calm")
    np.testing.assert_allclose(twin.air(time_s[::7]), air[::7], atol=1e-12)


def test_fires_reach_their_mark_on_time():
    assert fires.flaming(70, power=1.5).air(np.array([70.0]))[0, HEAT_K] == pytest.approx(25)
    assert fires.smoldering(800, peak_ppm=50).air(np.array([800.0]))[0, CO_PPM] == pytest.approx(30)


@given(st.integers(0, 2**32 - 1), st.sampled_from(list(KINDS)))
def test_any_sensor_reports_its_own_channels_and_possible_values(seed, name):
    dice, time_s = Dice(seed), np.arange(-50, 500, 5.0)
    sensor = any_sensor(dice)
    values = sensor.read(time_s, KINDS[name](dice).air(time_s), dice)
    assert set(np.flatnonzero(np.isfinite(values).all(axis=0))) == set(sensor.channels)
    assert np.isnan(np.delete(values, sensor.channels, axis=1)).all() and not (values[:, 1:] < 0).any()


def test_a_pm_sensor_saturates_where_a_smoke_sensor_has_barely_begun():
    time_s = np.arange(0, 900, 10.0)
    values = Sensor(channels=(SMOKE, PM25)).read(time_s, fires.smoldering().air(time_s), Dice(0))
    assert values[:, PM25].max() == 1000 and values[values[:, PM25].argmax(), SMOKE] == pytest.approx(0.95, abs=0.2)


def test_a_lag_follows_a_ramp_by_the_exact_solution_at_any_pace_and_over_holes():
    time_s = np.array([0, 1, 7, 20, 50, 300.0])
    signal = np.where(time_s == 20, np.nan, time_s)
    expected = signal - 30 * (1 - np.exp(-time_s / 30))
    np.testing.assert_allclose(lagged(time_s, signal[:, None], 30.0)[:, 0], expected, atol=1e-9)
