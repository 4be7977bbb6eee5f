import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.detector import features
from models.detector.features import CO_LEVEL, FEATURE_NAMES, HEAT_LEVEL, HEAT_RISE, PM_SHARE, SMOKE_LEVEL
from schemas.packing import Array, pack, unpack
from schemas.times import DAY_S
from tests.models.detector.signals import ramp, series


def extract(node):
    return features.extract(features.new_nodes(1), np.zeros(len(node.time_s), np.int32), node.time_s, node.values)


def test_state_and_features_are_small_enough_to_travel():
    assert features.new_nodes(1).nbytes <= 400 and len(FEATURE_NAMES) <= 32


@pytest.mark.parametrize("place", [0, 1, 2, 3, 40])
@pytest.mark.parametrize(
    ("channel", "calm", "spike"),
    [("temperature_c", 22, 85), ("smoke_pct_m", 0.1, 10), ("co_ppm", 1, 60), ("pm25_ugm3", 8, 900)],
)
def test_a_lone_spike_stays_out_of_rises_and_baselines(channel, calm, spike, place):
    column = np.full(60, float(calm))
    column[place] = spike
    found, baselines = extract(series(np.arange(60) * 10, **{channel: column}))
    expected, expected_baselines = extract(series(np.arange(60) * 10, **{channel: calm}))
    noise = FEATURE_NAMES.index("smoke_noise_pct_m")
    assert np.delete(found, noise, axis=1) == pytest.approx(np.delete(expected, noise, axis=1), abs=1e-5)
    np.testing.assert_allclose(baselines[2:], expected_baselines[2:])


@pytest.mark.parametrize("place", [0, 1, 2, 40])
def test_the_return_from_a_low_spike_is_no_rise(place):
    column = np.full(60, 22.0)
    column[place] = 0
    assert extract(series(np.arange(60) * 10, temperature_c=column))[0].max() == pytest.approx(0, abs=1e-5)


def test_a_rise_that_gathers_pace_counts_at_once_but_a_jump_waits_for_the_next_reading():
    def levels(*tail):
        return extract(series(np.arange(13) * 10, temperature_c=[20] * 10 + list(tail)))[0][10:, HEAT_LEVEL]

    assert levels(21, 25, 35) == pytest.approx([1, 5, 15], rel=0.1)
    assert levels(30, 30, 30) == pytest.approx([0, 10, 10], abs=0.1)


@pytest.mark.parametrize("every_s", [2, 10, 60, 300, "uneven"])
def test_a_steady_rise_gives_the_same_features_at_any_pace(every_s):
    def last(time_s):
        rises = {"temperature_c": (20, 50), "smoke_pct_m": (0, 6), "co_ppm": (0, 40)}
        return extract(series(time_s, **{name: ramp(time_s, *ends, 1800) for name, ends in rises.items()}))[0][-1]

    if every_s == "uneven":
        time_s = np.concatenate(
            [np.arange(-1500, 1, 100), np.sort(np.random.default_rng(0).uniform(0, 1800, 40)), [1800]]
        )
    else:
        time_s = np.arange(-1500, 1801, every_s)
    assert last(time_s) == pytest.approx(last(np.arange(-1500, 1801)), rel=0.06, abs=0.02)


def test_channels_in_messages_of_their_own_are_scored_together():
    time_s = np.arange(-600, 600, 5.0)
    full = series(time_s, smoke_pct_m=ramp(time_s, 0, 3, 600), co_ppm=ramp(time_s, 0, 30, 600), temperature_c=21)
    split = series(time_s)
    for channel, every in ((0, 12), (1, 3), (2, 6)):
        split.values[channel::every, channel] = full.values[channel::every, channel]
    assert extract(split)[0][-1] == pytest.approx(extract(full)[0][-1], rel=0.08, abs=0.02)


def test_a_channel_that_falls_silent_is_held_and_then_forgotten():
    time_s = np.arange(-100, 900, 10.0)
    smoke = np.where(time_s <= 300, ramp(time_s, 0, 4, 300), np.nan)
    levels = extract(series(time_s, smoke_pct_m=smoke, temperature_c=21))[0][:, SMOKE_LEVEL]
    assert levels[time_s == 400] == levels[time_s == 300] > 3 and not levels[time_s > 430].any()


def test_a_missing_channel_reads_as_a_calm_one():
    time_s = np.arange(-100, 100, 5.0)
    heat = ramp(time_s, 20, 40, 100)
    alone, with_others = series(time_s, temperature_c=heat), series(time_s, temperature_c=heat, smoke_pct_m=0, co_ppm=1)
    np.testing.assert_array_equal(extract(alone)[0], extract(with_others)[0])


def test_first_readings_in_a_fire_do_not_become_the_baseline():
    found, baselines = extract(series(np.arange(360) * 10, temperature_c=55, smoke_pct_m=7, co_ppm=80))
    assert np.all(found[1:, [HEAT_LEVEL, SMOKE_LEVEL, CO_LEVEL]] >= [19, 5, 70])
    assert features.drift(baselines[:100]).max() < 0.9


def test_a_change_across_an_outage_is_a_level_and_no_rise():
    time_s = np.concatenate([np.arange(20), 9000 + np.arange(20)]) * 10.0
    found, _ = extract(series(time_s, temperature_c=np.repeat([12, 26], 20)))
    assert found[-1, HEAT_LEVEL] == pytest.approx(14, abs=0.2)
    assert np.abs(found[:, HEAT_LEVEL + 1 :]).max() < 1e-4


def test_the_end_of_a_draught_is_no_warmer_than_lately():
    time_s = np.arange(-300, 2400, 5.0)
    found, _ = extract(series(time_s, temperature_c=np.interp(time_s, [0, 60, 1200, 1260], [22, 8, 8, 22])))
    assert found[:, HEAT_LEVEL + 4].max() > 4 and found[:, HEAT_RISE].max() < 2


def test_drift_is_followed_up_to_a_bound_and_reported():
    time_s = np.arange(0, 30 * DAY_S, 300.0)
    found, baselines = extract(
        series(time_s, smoke_pct_m=ramp(time_s, 0, 3, 30 * DAY_S), temperature_c=44, pm25_ugm3=400)
    )
    assert baselines[len(time_s) // 2, 1] == pytest.approx(1.5, abs=0.1) and baselines[-1, 1] == 2
    assert found[-1, SMOKE_LEVEL] == pytest.approx(1, abs=0.01)
    assert features.drift(baselines)[-1].tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("channel", ["pm1_ugm3", "pm25_ugm3", "pm10_ugm3", "pm05_cm3", "pm1_cm3"])
def test_any_pm_channel_stands_in_for_smoke_up_to_full_scale(channel):
    time_s = np.arange(-100, 900, 10.0)
    found, _ = extract(series(time_s, **{channel: ramp(time_s, 0, 20_000, 300)}))
    assert found[-1, [PM_SHARE, SMOKE_LEVEL]] == pytest.approx([1, 2], abs=0.02)


def test_pm_channels_that_take_turns_make_no_rise():
    node = series(np.arange(60) * 10, pm25_ugm3=np.tile([np.nan, 20], 30), pm10_ugm3=np.tile([140, np.nan], 30))
    assert np.abs(extract(node)[0][:, SMOKE_LEVEL:CO_LEVEL]).max() < 1e-4


@given(st.integers(0, 2**32 - 1), st.lists(st.integers(0, 300), max_size=5))
def test_features_are_finite_and_depend_on_neither_cuts_nor_restarts_nor_other_nodes(seed, cuts):
    random = np.random.default_rng(seed)
    node, time_s = (
        random.integers(0, 3, 300, np.int32),
        random.choice([0, 0.1, 5, 300, 1e6], 300, p=[0.2, 0.2, 0.5, 0.09, 0.01]).cumsum(),
    )
    values = np.where(random.random((300, 14)) < 0.4, np.nan, random.lognormal(1, 2, (300, 14))).astype(np.float32)
    whole, _ = features.extract(features.new_nodes(3), node, time_s, values)
    state, parts = features.new_nodes(3), []
    for rows in np.split(np.arange(300), sorted(cuts)):
        parts.append(features.extract(state, node[rows], time_s[rows], values[rows])[0])
        state = unpack(pack(state), Array)
    alone, _ = features.extract(features.new_nodes(1), node[node == 0], time_s[node == 0], values[node == 0])
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    np.testing.assert_array_equal(alone, whole[node == 0])
