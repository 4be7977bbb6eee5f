"""The shipped model on the real recordings, as they are and as other sensors would have made them."""

from dataclasses import replace

import numpy as np
import pytest

from emberwatch.evaluation import outcomes
from emberwatch.evaluation.detector import OTHER_SENSORS, prepared
from emberwatch.evaluation.outcomes import CONVENTIONAL, Results
from models.detector.recordings import Series, read_recordings
from schemas.config.settings import Config
from schemas.events import IncidentEvent
from schemas.files.readings import read_frames
from streams.pipeline import Pipeline
from tests.models.detector.signals import set_up


@pytest.fixture(scope="module")
def recordings(shared):
    return prepared(read_recordings(shared("recordings"), Config()), {})


@pytest.fixture(scope="module")
def scored(recordings):
    return [recording for recording in recordings if recording.folder != "hard-cases"]


def measure(recordings, change=lambda node: node, **setup):
    results = Results()
    results.add([replace(r, nodes=[*map(change, r.nodes)]) for r in recordings], set_up(**setup))
    return results


def home_gain(results):
    return np.exp(np.log(outcomes.gains([f for f in results.fires if f.folder == "home-fires"], CONVENTIONAL)).mean())


def test_every_fire_is_found_early_and_named_and_no_ordinary_day_alarms(scored):
    results = measure(scored)
    assert len(results.fires) == 54 and all(0 < fire.alarm_s <= fire.others_s[CONVENTIONAL] for fire in results.fires)
    assert home_gain(results) > 1.85
    assert sum(not fire.kind_is_right for fire in results.fires if fire.folder == "home-fires") <= 1
    assert sum(quiet.alarms for quiet in results.quiet) == 0 and sum(quiet.warnings for quiet in results.quiet) <= 2


@pytest.mark.parametrize("sensors", OTHER_SENSORS)
def test_with_other_sensors_it_is_never_behind_the_conventional_rule_and_adds_no_false_alarm(scored, sensors):
    results = measure(scored, OTHER_SENSORS[sensors])
    assert all(fire.alarm_s > 0 and not fire.nodes_behind for fire in results.fires)
    assert not any(quiet.alarms for quiet in results.quiet)
    assert home_gain(results) > 1.1


def test_a_sensitive_room_hears_of_fires_sooner(scored):
    fires = [recording for recording in scored if recording.is_fire]
    assert home_gain(measure(fires, profile="sensitive")) > 1.1 * home_gain(measure(fires))


def test_a_kitchen_takes_every_hard_nuisance_calmly_and_other_rooms_take_mist_and_incense_as_a_warning(recordings):
    nuisances = [recording for recording in recordings if recording.kind == "nuisance"]
    assert len(nuisances) == 16 and not any(quiet.alarms for quiet in measure(nuisances, profile="kitchen").quiet)
    in_chamber = measure([nuisance for nuisance in nuisances if "chamber" in nuisance.file]).quiet
    assert len(in_chamber) == 11 and all(quiet.warnings and not quiet.alarms for quiet in in_chamber)


def test_fires_that_only_a_voc_sensor_sees_warn(recordings):
    fires = measure([recording for recording in recordings if "nazir" in recording.file]).fires
    assert len(fires) == 8 and all(0 < fire.warning_s < np.inf for fire in fires)


def test_home_fires_stretched_over_eight_hours_still_alarm(scored):
    for fire in (recording for recording in scored if recording.folder == "home-fires"):
        stretch = 8 * 3600 / (fire.nodes[0].time_s[-1] - fire.ignition_s)
        time_s = np.arange(-3600, 8 * 3600, 30.0)
        slow = [
            Series(
                node.node,
                time_s,
                node.values[
                    ((node.time_s - fire.ignition_s) * stretch).searchsorted(time_s).clip(0, len(node.time_s) - 1)
                ],
            )
            for node in fire.nodes
        ]
        assert 0 < min(node.first_s("alarm") for node in set_up().play(slow)) < np.inf, fire.file


@pytest.mark.parametrize("name", ["nist-SDC01.csv", "nist-SDC33.csv"])
def test_evaluation_gives_the_alarm_that_the_stages_give(shared, tmp_path, name):
    path, pipeline = shared("recordings") / "home-fires" / name, Pipeline(Config())
    events = [event for frame in read_frames([path], Config()) for event in pipeline.step(frame)[0]]
    first_s = min(e.time.timestamp() for e in events if isinstance(e, IncidentEvent) and e.level == "alarm")
    (tmp_path / name).write_bytes(path.read_bytes())
    (tmp_path / "index.csv").write_text(f"file,kind,ignition\n{name},smoldering,1577836800\n")
    (fire,) = read_recordings(tmp_path, Config())
    assert outcomes.of_fire(fire, set_up().play(fire.nodes)).alarm_s == first_s - 1577836800
