"""Wrong clocks, copies and old readings."""

import pytest

from tests.streams.stages.story import FIRE, START, Story, at, calm_before, series, stamped

GROWING = {"smoke_pct_m": [0.5 * k for k in range(30)], "co_ppm": [3 * k for k in range(30)]}


def alarm_s_with_a_right_clock():
    return at(Story().hear(calm_before(), series(0, 30, **GROWING)).alarms[0])


@pytest.mark.parametrize(
    "stamp",
    [
        lambda t: 0,
        lambda t: t - START + 700,
        lambda t: START - 900,
        lambda t: t + 7200,
        lambda t: START - 600 + (t - START) / 1000,
    ],
    ids=["0", "1970", "stuck", "ahead", "crawling"],
)
def test_a_broken_clock_gives_a_fault_and_the_alarm_comes_by_arrival(stamp):
    story = Story().hear(stamped(calm_before() + series(0, 30, **GROWING), stamp))
    assert story.fault_changes() == [("wrong-clock", "raised")]
    assert at(story.alarms[0]) == alarm_s_with_a_right_clock()


def test_identical_readings_under_a_stuck_clock_still_alarm():
    story = Story().hear(stamped(series(0, 12, smoke_pct_m=12, co_ppm=60), lambda t: START))
    assert story.alarms and story.fault_changes() == [("wrong-clock", "raised")]


def test_time_passes_under_stamps_that_go_to_and_fro():
    assert Story().hear(stamped(calm_before() + series(0, 30, **GROWING), lambda t: START - 900 + t // 10 % 2)).alarms


def test_time_passes_for_a_stuck_clock_behind_another_devices():
    stuck = stamped(calm_before() + series(0, 30, **GROWING), lambda t: START - 9000)
    assert Story().hear(series(-605, 90), stuck).alarms


def test_a_steady_offset_is_trusted_however_large():
    year_s = 365 * 86_400
    story = Story().hear(stamped(calm_before() + series(0, 30, **GROWING), lambda t: t - year_s))
    assert at(story.alarms[0]) + year_s == alarm_s_with_a_right_clock()
    assert not story.faults and not story.alarms[0].late


def test_a_clock_set_back_is_taken_up():
    story = Story().hear(series(-1200, 60), stamped(calm_before() + series(0, 30, **GROWING), lambda t: t - 3600))
    assert at(story.alarms[0]) + 3600 == alarm_s_with_a_right_clock()
    assert not story.alarms[0].late
    assert story.fault_changes() == [("wrong-clock", "raised"), ("wrong-clock", "cleared")]


@pytest.mark.parametrize("ahead_s", [25, 50, 1800])
def test_one_reading_from_the_future_does_not_hold_back_a_fire(ahead_s):
    calm = calm_before()
    calm[-1]["time"] += ahead_s
    alarm = Story().hear(calm, series(0, 30, **GROWING)).alarms[0]
    assert abs(at(alarm) - alarm_s_with_a_right_clock()) <= 20 and not alarm.late


@pytest.mark.parametrize("sequence", [{}, {"sequence": 7}])
@pytest.mark.parametrize("again_s", [0.05, 48])
def test_a_copy_confirms_nothing(sequence, again_s):
    spike = series(0, 1, every_s=60, smoke_pct_m=20, **sequence)
    copy = [{**spike[0], "received": START + again_s, "gateway": "other"}]
    story = Story().hear(series(-600, 10, every_s=60), spike, copy, series(60, 5, every_s=60))
    assert not story.events and len(story.beliefs) == 16


def test_a_frame_count_that_stands_still_does_not_silence_the_node():
    assert Story().hear(series(0, 30, base=FIRE, sequence=0)).alarms


def test_readings_with_no_stamp_are_each_new():
    story = Story().hear(stamped(series(0, 2, smoke_pct_m=18), lambda t: None))
    assert at(story.alarms[0]) == 10 and not story.faults


def at_once(readings):
    return [{**reading, "received": START} for reading in readings]


@pytest.mark.parametrize("stamp", [None, 0], ids=["no stamp", "1970"])
def test_a_fire_with_no_clock_alarms_even_if_it_all_comes_at_once(stamp):
    assert Story().hear(at_once(stamped(calm_before() + series(0, 12, smoke_pct_m=12), lambda t: stamp))).alarms
    assert (
        not Story()
        .hear(at_once(stamped(calm_before() + series(0, 3, smoke_pct_m=[0, 12, 0]), lambda t: stamp)))
        .incidents
    )


def test_many_values_under_one_stamp_mean_a_stuck_clock():
    story = Story().hear(at_once(calm_before() + stamped(series(0, 30, **GROWING), lambda t: START)))
    assert story.alarms and story.fault_changes() == [("wrong-clock", "raised")]


def test_stamps_cut_to_the_minute_are_one_fault():
    readings = series(0, 300, every_s=1, temperature_c=[22 + k / 1000 for k in range(300)])
    cut = [{**r, "time": r["time"] // 60 * 60, "received": r["time"] // 60 * 60} for r in readings]
    assert Story().hear(cut).fault_changes() == [("wrong-clock", "raised")]


def test_channels_that_come_apart_under_one_stamp_are_no_stuck_clock():
    parts = [
        {"node": "n", "time": reading["time"], "received": reading["received"] + 8 * k, channel: reading[channel]}
        for reading in series(0, 5, every_s=60)
        for k, channel in enumerate(FIRE)
    ]
    assert not Story().hear(parts).events


def test_a_clock_set_back_behind_a_gateway_that_batches_is_taken_up():
    readings = series(-1200, 60) + stamped(calm_before() + series(0, 90, base=FIRE), lambda t: t - 86_400)
    story = Story().hear([{**reading, "received": reading["received"] // 60 * 60 + 60} for reading in readings])
    assert not story.alarms[0].late and "subsided" not in story.changes_after_alarm()
    assert story.faults[0].kind == "wrong-clock"


def test_events_of_one_burst_from_the_future_have_ids_of_their_own():
    puffs = series(100, 300, base={}, pm25_ugm3=([10] * 90 + [1000] * 3) * 2 + [10], smoke_pct_m=[0] * 290 + [20])
    story = Story().hear(at_once(puffs))
    assert len({event.incident for event in story.incidents}) == 3
    assert len({event.id for event in story.events}) == len(story.events)


def backlog(every_s):
    old = series(-9000, 400) + series(-5000, 30, **GROWING) + series(-4700, 290)
    return [{**reading, "received": START + 1 + k * every_s} for k, reading in enumerate(old)]


@pytest.mark.parametrize("every_s", [0.001, 0.5, 10], ids=["burst", "quick", "trickle"])
def test_a_backlog_gives_one_late_alarm_and_leaves_the_live_readings_alone(every_s):
    live = calm_before() + series(0, 800)
    story = Story().hear(live, backlog(every_s))
    assert [alarm.late for alarm in story.alarms] == [True] and -5000 < at(story.alarms[0]) < -4700
    assert "subsided" in story.changes_after_alarm() and not story.faults
    is_live = story.beliefs.time_s >= START - 600
    assert story.beliefs.fused[is_live] == pytest.approx(Story().hear(live).beliefs.fused, abs=1e-3)


def test_a_live_fire_is_announced_although_a_late_alarm_is_open():
    story = Story().hear(calm_before(), series(0, 3), backlog(0.001), series(30, 6, base=FIRE))
    assert [event.late for event in story.alarms] == [True, False]


def test_a_gateway_that_empties_its_buffer_in_order_gives_a_late_alarm():
    buffered = [{**r, "received": START + 7200} for r in series(0, 30, **GROWING)]
    assert Story().hear(calm_before(), buffered).alarms[0].late


def test_a_late_alarm_is_told_again_once_its_node_has_caught_up():
    buffered = [{**r, "received": START + 7200} for r in series(0, 720, base=FIRE)]
    story = Story().hear(calm_before(), buffered)
    assert [(event.late, "ive readings" in event.reason) for event in story.incidents[-1:]] == [(False, True)]
    assert story.alarms[0].late and len(story.alarms) == 1
