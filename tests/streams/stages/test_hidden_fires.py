"""Fires that look like something else: another device, a copy, a broken sensor or plain silence."""

import numpy as np
import pytest

from tests.streams.stages.story import CALM, Story, at, series
from tests.streams.stages.test_doubts import HEAT, after_calm, kinds, only_doubts


@pytest.mark.parametrize(
    ("key", "values", "warns"),
    [
        ("carbon_monoxide", [1], True),
        ("carbon_monoxide", [0, 0, 1], True),
        ("co", [0, 0, 1], True),
        ("co", [1, 1, 1], False),
        ("carbon_monoxide", [0, 2, 1, 0, 1], False),
        ("co_ppm", [0, 0, 1], False),
    ],
)
def test_co_that_may_be_an_alarm_bit_warns(key, values, warns):
    story, cut = (Story().hear(series(0, 6, base={key: values}), frame_rows=rows) for rows in (9, 1))
    assert story.events == cut.events and not story.alarms
    assert [repr(key) in event.doubt for event in story.incidents] == [True] * warns


@pytest.mark.parametrize(("every_s", "calm_every_s"), [(10, 10), (30, 10), (10, 30), (120, 120), (20, 13)])
@pytest.mark.parametrize("tops", [{"temperature_c": 45}, {"smoke_pct_m": 6}, {"smoke_pct_m": 2, "co_ppm": 25}], ids=str)
def test_a_fire_under_the_limits_shows_between_another_devices_readings(every_s, calm_every_s, tops):
    rising = {name: np.linspace(CALM[name], top, 12).tolist() for name, top in tops.items()}
    fire = after_calm(every_s, 18, base=CALM, **rising)
    story = Story().hear(fire, series(1 - 12 * every_s, 30 * every_s // calm_every_s, every_s=calm_every_s))
    assert story.incidents[0].change == "raised" and story.incidents[-1].change != "closed"
    assert every_s % calm_every_s or "name-clash" in kinds(story)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("bits", [[True, False], [False, True, False], [True]], ids=str)
def test_an_alarm_that_repeats_its_stamp_after_a_small_clock_reset_calls_again(bits, counted):
    life = series(0, len(bits), every_s=20, base={}, device_alarm=bits, **({"sequence": [0, 1, 2]} if counted else {}))
    story = Story().hear(life).wait_until(400)
    story.command("close", incident=story.alarms[0].incident, verdict="test")
    story.hear([reading | {"received": reading["received"] + 500} for reading in life])
    assert len(story.alarms) == 2 and len({event.id for event in story.events}) == len(story.events)


@pytest.mark.parametrize(
    ("channel", "values", "faults"),
    [
        ("device_alarm", [False] * 30, 1),
        ("device_alarm", [False] * 6, 1),
        ("device_alarm", [False, None, None] * 9, 0),  # the bit comes in messages of its own
        ("device_alarm", [False, *[True] * 30, False], 0),  # or on a change, and while it is set
        ("pm10_ugm3", [5] * 30, 1),
        ("h2_ppm", [0.5] * 30, 1),
    ],
)
def test_a_channel_that_came_with_every_reading_is_missed(channel, values, faults):
    story = Story().hear(series(0, 120, every_s=60, base=HEAT, **{channel: [*values, None]}))
    assert [fault.channel for fault in story.faults] == [channel] * faults


@pytest.mark.parametrize("off_scale", [{"smoke_pct_m": 120}, {"co_ppm": 10_000}, {"co_ppm": 65_535}], ids=str)
@pytest.mark.parametrize(("every_s", "count"), [(10, 1), (10, 9), (300, 1)])
def test_smoke_or_co_that_goes_off_its_scale_from_rest_warns(off_scale, every_s, count):
    story = Story().hear(after_calm(every_s, count, base=CALM, **off_scale)).wait_until(100)
    assert only_doubts(story) and at(story.incidents[0]) <= 30
    once = {name: [value, CALM[name]] for name, value in off_scale.items()}
    assert not Story().hear(after_calm(10, 9, base=CALM, **once)).events


@pytest.mark.parametrize("last", [{"temperature_c": 25}, {"smoke_pct_m": 0.7}, {"co_ppm": 5}], ids=str)
def test_a_slow_node_that_dies_just_after_a_small_rise_warns(last):
    rise = after_calm(300, 1, base=CALM, **last)
    assert only_doubts(Story().hear(rise).restart().wait_until(800))
    assert not Story().hear(rise, series(600, 1, every_s=300, **last)).wait_until(3000).incidents


def test_a_slow_node_that_dies_at_rest_is_only_a_fault():
    story = Story().hear(after_calm(300, 1, base=CALM, temperature_c=22.6)).wait_until(3000)
    assert not story.incidents and kinds(story) == ["silent-node"]


@pytest.mark.parametrize("k_an_hour", [3, 12, 30])
@pytest.mark.parametrize("sticks_at_c", [0, 45])
def test_slow_heat_beside_a_stuck_humidity_alarms_by_the_heat_limit(k_an_hour, sticks_at_c):
    heat = [22.0] * 60 + np.arange(22, 70, k_an_hour / 60).tolist()
    humidity = [45 + (k % 3 / 10 if value < sticks_at_c else 0) for k, value in enumerate(heat)]
    story = Story().hear(series(0, len(heat), every_s=60, base={}, temperature_c=heat, humidity_pct=humidity))
    assert story.alarms[0].readings["temperature_c"] <= 61.5


def test_co_that_stays_high_too_long_for_a_warm_up_warns():
    falling = [140 * 0.95**k for k in range(9)]
    story = Story().hear(after_calm(300, 1, base=CALM), series(3000, 9, every_s=300, co_ppm=falling))
    assert only_doubts(story) and at(story.incidents[0]) == 3600


@pytest.mark.parametrize("heat", [[None] * 30 + [50], np.linspace(22, 50, 50).tolist()], ids=["unseen", "slow"])
def test_heat_that_ends_at_a_low_full_scale_warns(heat):
    story = Story().hear(after_calm(60, 70, temperature_c=heat))
    assert story.incidents and story.incidents[-1].change != "closed"
