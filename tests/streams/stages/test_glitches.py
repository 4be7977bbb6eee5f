"""What only looks like a fire gives no alarm, and the fire that it resembles still does."""

import math

import numpy as np
import pytest

from tests.streams.stages.story import CALM, Story, at, calm_before, series
from tests.streams.stages.test_context import hall
from tests.streams.stages.test_doubts import after_calm, kinds, only_doubts

IN_FAHRENHEIT = [72 + 4 * math.sin(k / 200) for k in range(1500)]


def test_fahrenheit_taken_for_celsius_warns_and_names_its_cause():
    story = Story().hear(series(0, 1500, every_s=60, base={}, temperature=IN_FAHRENHEIT, humidity_pct=[45, 46] * 750))
    assert only_doubts(story) and "°F" in story.incidents[0].doubt
    assert kinds(story) == ["implausible-value"] and "°F" in story.faults[0].reason
    story.hear(series(90_000, 3, base={"humidity_pct": 45}, temperature=22))
    assert story.fault_changes()[1:] == [("implausible-value", "cleared")] and not story.alarms


@pytest.mark.parametrize(
    "fire",
    [
        {"temperature": [70, 73, 76, 79]},
        {"temperature": np.linspace(70, 110, 400).tolist()},
        {"temperature": 70, "humidity_pct": 6},
        {"temperature": 70, "humidity_pct": None},
        {"temperature": 70, "smoke_pct_m": 2},
        {"temperature": [22, 22, 22, 70]},
    ],
    ids=["rising", "creeping", "dry", "no humidity", "smoky", "after calm"],
)
def test_heat_that_is_no_room_in_fahrenheit_alarms(fire):
    assert Story().hear(series(0, 400, every_s=60, base={"humidity_pct": 45}, **fire)).alarms


@pytest.mark.parametrize("hertz", [5, 25, 100])
@pytest.mark.parametrize("glitch", [{"temperature_c": 70}, {"temperature_c": 40}, {"smoke_pct_m": 40}, {"co_ppm": 900}])
def test_a_glitch_of_a_fast_node_is_no_alarm_unless_it_lasts(hertz, glitch):
    def alarms(lasts_s):
        values = {
            name: [CALM[name]] * 3 * hertz + [top * (1 + k / 1e5) for k in range(round(lasts_s * hertz))] + [CALM[name]]
            for name, top in glitch.items()
        }
        return Story().hear(calm_before(), series(-3, 7 * hertz, every_s=1 / hertz, **values)).alarms

    assert not alarms(0.35) and ("co_ppm" in glitch or at(alarms(4)[0]) <= 1)


@pytest.mark.parametrize("codes", [[125, 85], [85, 655.35], [85, 327.67, 85], [999, 85, 999], [127.9, 85, 127.9, 85]])
def test_two_error_codes_in_a_row_are_no_alarm(codes):
    assert not Story().hear(after_calm(10, 9, temperature_c=[*codes, 22])).alarms


@pytest.mark.parametrize("flames", [[125, 90, 96], [85, 400, 430], [140, 130]])
def test_flames_that_leap_about_alarm(flames):
    assert Story().hear(after_calm(10, len(flames), temperature_c=flames)).alarms


@pytest.mark.parametrize("missed_s", [30, 3600])
@pytest.mark.parametrize("rise", [[120, 300, 400], [0.5, 40, 180, 350, 400]])
def test_a_co_cell_that_first_rises_as_it_warms_up_is_no_alarm(missed_s, rise):
    def hear(after):
        return Story().hear(calm_before(), series(missed_s, 60, co_ppm=rise + after))

    assert not hear([0.5 + 400 * 0.8**k for k in range(1, 40)]).alarms
    fire = hear([400 + 30 * k for k in range(1, 40)])
    assert at(fire.incidents[0]) <= missed_s + 20 and at(fire.alarms[0]) <= missed_s + 120


@pytest.mark.parametrize("glitch_c", [22.5, 26, 34])
def test_one_glitch_on_three_nodes_under_a_high_ceiling_only_warns(glitch_c):
    assert not hall(warmth=[20.0] * 30 + [glitch_c, 20.0]).alarms
    lasting = hall(warmth=[20.0] * 30 + [glitch_c])
    assert at(lasting.incidents[0]) == 0 and at(lasting.alarms[0]) == 10


def test_a_plume_that_comes_in_one_uneven_step_alarms_at_once():
    nodes = [after_calm(10, 1, f"n{k}", room="hall", temperature_c=25 + k) for k in range(3)]
    assert Story(sites={"default": {"rooms": {"hall": {"ceiling_m": 15}}}}).hear(*nodes).alarms
