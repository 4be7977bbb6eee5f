"""A bad value never raises an alarm, and never hides a fire."""

import numpy as np
import pytest

from tests.streams.stages.story import AIR, CALM, Story, at, calm_before, series


@pytest.mark.parametrize("bad", [[85.0], [-127], [327.67], ["nan"], [3276.7] * 2, [-40] * 2, [0] * 2])
def test_a_bad_temperature_is_as_if_it_had_not_been_sent(bad):
    story = Story().hear(calm_before(), series(0, 20, temperature_c=[22.1, *bad, 22.1]))
    without = Story().hear(calm_before(), series(0, 20, temperature_c=[22.1, *[None] * len(bad), 22.1]))
    assert story.events == []
    np.testing.assert_allclose(story.beliefs.fused, without.beliefs.fused, atol=1e-4)


@pytest.mark.parametrize(("channel", "code"), [("temperature_c", 0), ("temperature_c", -45), ("co_ppm", 6553.5)])
@pytest.mark.parametrize("before", [calm_before(), []], ids=["after calm", "at first"])
def test_a_lasting_code_within_the_range_is_a_fault_and_its_end_is_no_rise(channel, code, before):
    story = Story().hear(before, series(0, 30, **{channel: [code] * 6 + [CALM[channel]]}))
    assert not story.alarms and story.faults[0].kind == "impossible-value"
    assert bool(story.incidents) == (channel == "co_ppm")


def test_a_cold_room_may_pass_through_zero():
    story = Story().hear(series(0, 8, temperature_c=[2, 1, 0, 0, 0, 0, -1, 0]))
    assert not story.events and not np.isnan(story.beliefs.values[:, 0]).any()


def test_a_fire_may_pass_through_the_reset_value():
    story = Story().hear(calm_before(), series(0, 4, temperature_c=[61, 74, 85.0, 93]))
    assert at(story.alarms[0]) <= 10
    assert story.beliefs.values[-2, 0] == 85


def test_two_error_codes_are_no_fault_but_repeats_are():
    story = Story().hear(calm_before(base=AIR), series(0, 30, base=AIR, pm25_ugm3=[8, 65535, -1, 8]))
    assert story.events == []
    story.hear(series(300, 30, base=AIR, temperature_c=[-127] * 5 + [22]))
    assert story.fault_changes() == [("impossible-value", "raised"), ("impossible-value", "cleared")]
    assert story.faults[0].channel == "temperature_c" and "-127" in story.faults[0].reason
    assert story.faults[0].fault == story.faults[1].fault and not story.incidents


@pytest.mark.parametrize("broken", ["nan", "NaN", None, -127])
def test_good_channels_alarm_beside_a_broken_one(broken):
    story = Story().hear(calm_before(), series(0, 6, temperature_c=broken, co_ppm=80, smoke_pct_m=9))
    assert at(story.alarms[0]) <= 40
    assert np.isnan(story.beliefs.values[-1, 0])


def test_pm_at_full_scale_warns_alone_and_is_never_stuck():
    temperatures = [22 + k % 3 / 10 for k in range(800)]
    saturated = series(0, 800, every_s=60, base={}, temperature_c=temperatures, pm25_ugm3=[200, 700, 1000])
    story = Story().hear(calm_before(base={}, temperature_c=22, pm25_ugm3=10), saturated)
    assert story.incidents[0].level == "warning" and not story.alarms
    assert "stuck-channel" not in [fault.kind for fault in story.faults]


@pytest.mark.parametrize("also", [{"co_ppm": [3 * k for k in range(15)]}, {"temperature_c": list(range(22, 40))}])
def test_pm_at_full_scale_alarms_with_co_or_heat(also):
    assert Story().hear(calm_before(base=AIR), series(0, 20, base=AIR, pm25_ugm3=[200, 700, 1000], **also)).alarms


@pytest.mark.parametrize(("co_ppm", "alarms"), [(0, 0), (30, 1)])
def test_steam_alarms_only_with_co(co_ppm, alarms):
    ramps = {"pm25_ugm3": (10, 700), "humidity_pct": (45, 92), "co_ppm": (0, co_ppm)}
    steam = {name: np.linspace(*ends, 10).tolist() for name, ends in ramps.items()}
    assert len(Story().hear(calm_before(base=AIR), series(0, 30, base=AIR, **steam)).alarms) == alarms


def test_a_dead_sensor_is_stuck_but_clean_air_is_not():
    story = Story().hear(series(0, 4320, temperature_c=22.4375, co_ppm=0), series(43_200, 1, temperature_c=22.5))
    assert story.fault_changes() == [("stuck-channel", "raised"), ("stuck-channel", "cleared")]
    assert story.faults[0].channel == "temperature_c"


def test_a_channel_that_stops_coming_is_a_fault():
    story = Story().hear(calm_before(), series(0, 400, smoke_pct_m=None), series(4000, 1))
    assert story.fault_changes() == [("missing-channel", "raised"), ("missing-channel", "cleared")]
    assert at(story.faults[0]) <= 200


def test_a_channel_that_comes_seldom_is_missed_only_after_an_hour():
    story = Story().hear(series(0, 700, smoke_pct_m=([0] + [None] * 89) * 3))
    assert [(fault.kind, at(fault)) for fault in story.faults] == [("missing-channel", 1800 + 3600)]


def test_low_battery_does_not_flap():
    story = Story().hear(series(0, 8, battery_pct=[30, 14, 16, 13, 20, 14, 100]))
    assert story.fault_changes() == [("low-battery", "raised"), ("low-battery", "cleared")]


def test_drift_near_its_bound_is_a_fault_and_no_alarm():
    rows = 30 * 288
    drifting = series(0, rows, every_s=300, base={}, smoke_pct_m=np.linspace(0, 2, rows).tolist())
    story = Story().hear(drifting)
    assert story.fault_changes() == [("drift", "raised")] and not story.incidents


WARMING = [400 * 0.78**k + 0.5 for k in range(40)]


@pytest.mark.parametrize("before", [calm_before(), []], ids=["after a gap", "at first"])
def test_a_warming_co_cell_is_ignored_until_it_settles(before):
    story = Story().hear(before, series(3600, 60, co_ppm=WARMING))
    assert not story.incidents
    assert story.beliefs.values[-1, 2] < 1


def test_smoke_and_a_rise_of_co_stay_armed_in_a_warm_up():
    assert Story().hear(calm_before(), series(3600, 8, co_ppm=WARMING, smoke_pct_m=[0, 0, 16])).alarms
    story = Story().hear(calm_before(), series(3600, 4, co_ppm=[400, 310, 380, 450]))
    assert story.beliefs.values[-2:, 2].tolist() == [380, 450]


def test_a_node_whose_first_reading_is_in_a_fire_alarms():
    assert at(Story().hear(series(0, 6, smoke_pct_m=12, co_ppm=60)).alarms[0]) <= 40


def test_channels_in_messages_of_their_own_are_scored_together():
    heat = series(-600, 70, base={}, temperature_c=[22] * 60 + [24, 27, 30, 33, 36])
    smoke = series(-597, 24, every_s=30, base={}, smoke_pct_m=[0] * 20 + [2.5])
    co = series(-595, 12, every_s=60, base={}, co_ppm=[0] * 10 + [12])
    alarm = Story().hear(heat, smoke, co).alarms[0]
    assert at(alarm) <= 63 and set(alarm.readings) == set(CALM)


def test_drift_compensation_does_not_swallow_a_slow_fire():
    smoke = [1.5 * k / 360 for k in range(8 * 360)]
    story = Story().hear(calm_before(), series(0, len(smoke), smoke_pct_m=smoke))
    assert story.alarms[0].readings["smoke_pct_m"] < 8.1


def test_a_devices_own_alarm_is_an_alarm_at_once():
    story = Story().hear(series(0, 3, base={}, device_alarm=[False, False, True]))
    assert [(at(alarm), alarm.floor) for alarm in story.alarms] == [(20, True)]


@pytest.mark.parametrize("every_s", [1200, 3600])
def test_a_slow_node_is_scored_although_it_reaches_no_fixed_limit(every_s):
    story = Story().hear(series(0, 12, every_s=every_s, smoke_pct_m=[0] * 8 + [5], co_ppm=[0] * 8 + [60]))
    assert [(at(alarm), alarm.floor) for alarm in story.alarms] == [(9 * every_s, False)]
