"""What the shipped model does with made-up readings."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec.structs import replace

from emberwatch.evaluation import outcomes
from emberwatch.evaluation.detector import fresh_nuisances
from models.detector.extraction import Extracted, simulated
from models.detector.features import FEATURE_NAMES, MODEL_FEATURES
from models.detector.levels import EAGER_WARNING_BELIEF, WARNING_BELIEF
from models.detector.model import SHIPPED_MODEL, load_detector
from models.detector.recordings import Series
from models.detector.reference_rules import conventional_s
from models.evidence.dempster import fire_mass
from models.simulation import fires
from models.simulation.days import ordinary_air
from models.simulation.scenes import Dice
from models.simulation.sensors import Sensor
from schemas.errors import InputError
from schemas.packing import save
from schemas.times import DAY_S
from tests.models.detector.signals import DEFAULT_SOURCES, play, ramp, reaction, series, set_up

SOURCE_SETS = [sources for size in (1, 2, 3) for sources in combinations(("ga-bpnn", "pso-lssvm", "svr"), size)]
TEN_MINUTES = np.arange(-300, 600, 10.0)


def seen(scene, every_s=5.0):
    time_s = np.arange(-20 * every_s, scene.duration_s, every_s)
    return Series("n", time_s, Sensor().read(time_s, scene.air(time_s), Dice(0)))


def test_the_model_is_small():
    assert SHIPPED_MODEL.stat().st_size < 100_000


def test_a_model_finds_its_features_by_name(tmp_path):
    save(load_detector().with_features((*reversed(MODEL_FEATURES), "unused_k")), tmp_path / "old.model")
    features = Extracted.of([seen(fires.smoldering())]).features
    old, shipped = (load_detector(path).believe(features, DEFAULT_SOURCES) for path in (tmp_path / "old.model", None))
    assert np.array_equal(old, shipped)


def test_a_model_that_needs_an_unknown_feature_is_refused(tmp_path):
    save(replace(load_detector(), features=("soot_mg", *FEATURE_NAMES[1:])), tmp_path / "new.model")
    with pytest.raises(InputError, match="needs the feature 'soot_mg'"):
        load_detector(tmp_path / "new.model")


def test_a_model_that_names_too_few_features_is_damaged(tmp_path):
    save(replace(load_detector(), features=FEATURE_NAMES[:1]), tmp_path / "cut.model")
    with pytest.raises(InputError, match="is damaged"):
        load_detector(tmp_path / "cut.model")


def alarmed_kinds(played):
    return {event.fire for _, event in played.events if event.level == "alarm"}


@given(st.sampled_from(SOURCE_SETS), arrays(np.float32, (4, len(FEATURE_NAMES)), elements=st.floats(width=32)))
def test_any_features_give_valid_masses(sources, features):
    fused = load_detector().believe(features, sources)
    assert fused.dtype == np.float32 and fused.min() >= 0 and fused.sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("sources", SOURCE_SETS)
def test_any_choice_of_sources_is_calm_in_calm_air_and_beats_the_floor_on_a_flame(sources):
    node = seen(fires.flaming(120, smoke_per_k=0.05))
    played = play(node, evidence=sources)
    assert played.belief[node.time_s < 0].max() < EAGER_WARNING_BELIEF
    assert 0 < played.first_s("alarm") < conventional_s(node)


@pytest.mark.parametrize("every_s", [1, 10, 60])
@pytest.mark.parametrize(("scene", "kind"), [(fires.flaming(300, 0.05), "flaming"), (fires.smoldering(), "smoldering")])
def test_a_fire_is_warned_of_then_alarmed_on_and_named(scene, kind, every_s):
    node = seen(scene, every_s)
    played = play(node)
    warning_s, alarm_s = reaction(node)
    assert 0 < warning_s <= alarm_s < conventional_s(node) and (warning_s < alarm_s or every_s == 60)
    assert alarmed_kinds(played) == {kind}


def test_belief_holds_however_large_the_fire_grows():
    dice = Dice(5)
    rows = Extracted.of([simulated(kind, dice) for kind in fires.FIRES.values() for _ in range(200)]).features
    features = dict(zip(FEATURE_NAMES, rows.T, strict=True))
    blaze = (features["heat_level_k"] > 45) | ((features["smoke_level_pct_m"] > 6) & (features["co_level_ppm"] > 60))
    assert (
        blaze.sum() > 1000 and fire_mass(load_detector().believe(rows[blaze], DEFAULT_SOURCES)).min() > WARNING_BELIEF
    )


@pytest.mark.parametrize("fall_s", [10, 25, 200])
def test_smoldering_that_is_put_out_is_never_called_flaming_and_clears(fall_s):
    scene = fires.put_out(fires.smoldering(300, 0.25, peak_ppm=35), fall_s)
    played = play(seen(scene))
    assert alarmed_kinds(played) == {"smoldering"} and not played.level[-5:].any()


@pytest.mark.parametrize("over_s", [300, 20_000])
@pytest.mark.parametrize(
    ("channel", "start", "end", "kind"),
    [("smoke_pct_m", 0, 20, "smoldering"), ("temperature_c", 22, 70, "flaming")],
)
def test_smoke_alone_is_called_smoldering_and_heat_alone_flaming(channel, start, end, kind, over_s):
    time_s = np.arange(-300, over_s + 100, 10.0)
    played = play(series(time_s, **{channel: ramp(time_s, start, end, over_s)}))
    assert alarmed_kinds(played) == {kind}


def test_pm_at_full_scale_warns_alone():
    node = series(np.arange(-30, 90) * 10, pm25_ugm3=[10] * 30 + [200, 700] + [1000] * 88, temperature_c=22, co_ppm=0)
    warning_s, alarm_s = reaction(node)
    assert 0 < warning_s <= 30 and alarm_s == np.inf


@pytest.mark.parametrize("over_s", [30, 120, 400])
@pytest.mark.parametrize("other", [("co_ppm", 0, 30), ("temperature_c", 22, 37)])
def test_pm_at_full_scale_alarms_with_co_or_heat(other, over_s):
    channel, *ends = other
    node = series(TEN_MINUTES, pm25_ugm3=ramp(TEN_MINUTES, 10, 1000, 30), **{channel: ramp(TEN_MINUTES, *ends, over_s)})
    assert 0 < reaction(node)[1] <= over_s + 60


@pytest.mark.parametrize("over_s", [10, 30, 90, 300])
@pytest.mark.parametrize("co_ppm", [0, 30])
def test_steam_alarms_only_with_co(co_ppm, over_s):
    ends = {"pm25_ugm3": (10, 700), "humidity_pct": (45, 92), "co_ppm": (0, co_ppm), "temperature_c": (22, 22)}
    node = series(TEN_MINUTES, **{name: ramp(TEN_MINUTES, *both, over_s) for name, both in ends.items()})
    assert (reaction(node)[1] < np.inf) == bool(co_ppm)


@pytest.mark.parametrize(
    "first",
    [
        {"smoke_pct_m": 5, "co_ppm": 60},
        {"temperature_c": 50, "smoke_pct_m": 4, "co_ppm": 30},
        {"smoke_pct_m": 9, "co_ppm": 80},
    ],
)
def test_a_node_that_starts_in_a_fire_alarms_by_its_second_reading(first):
    assert reaction(series(np.arange(30) * 10, **first))[1] <= 10


@pytest.mark.parametrize("every_s", [10, 300])
@pytest.mark.parametrize(
    "ends",
    [
        {"smoke_pct_m": (0, 12)},
        {"smoke_pct_m": (0, 4), "co_ppm": (0, 60)},
        {"pm25_ugm3": (10, 3000), "co_ppm": (0, 60)},
        {"temperature_c": (20, 58), "smoke_pct_m": (0, 6)},
        {"co_ppm": (0, 200)},
    ],
)
def test_a_fire_that_takes_eight_hours_is_warned_of_and_alarms(ends, every_s):
    time_s = np.arange(-3600, 8 * 3600, every_s)
    warning_s, alarm_s = reaction(
        series(time_s, **{name: ramp(time_s, *both, 8 * 3600) for name, both in ends.items()})
    )
    assert 0 < warning_s < alarm_s < 8 * 3600


@pytest.mark.parametrize("swing_k", [3, 8])
def test_a_month_of_daily_swings_and_drifting_sensors_raises_nothing(swing_k):
    time_s, dice = np.arange(0, 30 * DAY_S, 60), Dice(1)
    air = ordinary_air(time_s, dice, swing_k) + np.outer(time_s / time_s[-1], [0, 2, 10, 0])
    assert reaction(Series("n", time_s, Sensor().read(time_s, air, dice))) == (np.inf, np.inf)


def test_nuisances_that_training_never_drew_hardly_ever_alarm():
    quiet = [outcomes.of_quiet(kind, set_up().play(kind.nodes)) for kind in fresh_nuisances(200, seed=77)]
    cases, alarms = sum(o.nodes for o in quiet), sum(o.above_floor_nodes for o in quiet)
    assert alarms <= 0.001 * cases and alarms < sum(o.conventional_nodes for o in quiet) / 2


def test_scoring_does_not_depend_on_how_many_rows_come_at_once():
    features = Extracted.of([seen(fires.smoldering())]).features
    singly = np.concatenate([load_detector().believe(row[None], DEFAULT_SOURCES) for row in features])
    assert singly == pytest.approx(load_detector().believe(features, DEFAULT_SOURCES), abs=2e-3)
