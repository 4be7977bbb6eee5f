"""What cannot be told from a fire warns and says why; what is corroborated alarms."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streams.stages.story import CALM, START, Story, at, calm_before, series, stamped

HEAT = {"temperature_c": 22.0}
PERIODS = st.sampled_from([2, 10, 30, 60, 120, 300])
few = settings(max_examples=25)


def after_calm(every_s, count, node="n", base=HEAT, first_s=0, **channels):
    return series(first_s - 12 * every_s, 12, node, every_s, base, **_room(channels)) + series(
        first_s, count, node, every_s, base, **channels
    )


def _room(channels):
    return {"room": channels["room"]} if "room" in channels else {}


def kinds(story):
    return [fault.kind for fault in story.faults if fault.change == "raised"]


def only_doubts(story):
    return (
        story.incidents and not story.alarms and story.incidents[0].doubt.lower() in story.incidents[0].reason.lower()
    )


@few
@given(PERIODS, st.floats(62, 190), st.floats(16, 60), st.floats(60, 900), st.sampled_from([0, 1, 2, None]))
def test_a_second_channel_confirms_a_nodes_only_reading(every_s, heat, smoke, co, left_out):
    fire = {name: value for k, (name, value) in enumerate(zip(CALM, (heat, smoke, co), strict=True)) if k != left_out}
    story = Story().hear(after_calm(every_s, 1, base={name: CALM[name] for name in fire}, **fire))
    assert [(at(alarm), alarm.floor, alarm.doubt) for alarm in story.alarms] == [(0, True, None)]


def test_channels_in_messages_of_their_own_confirm_each_other():
    heat = after_calm(300, 1, temperature_c=75)
    smoke = after_calm(300, 1, base={"smoke_pct_m": 0}, first_s=4, smoke_pct_m=6)
    assert at(Story().hear(heat, smoke).alarms[0]) == 4


@pytest.mark.parametrize("every_s", [2, 10])
def test_steady_haze_does_not_confirm_a_spike_of_heat(every_s):
    def hear(*heat):
        haze = series(-30, 30 // every_s, every_s=every_s, smoke_pct_m=3)
        return Story().hear(
            calm_before()[:-3], haze, series(0, len(heat), "n", every_s, temperature_c=[*heat], smoke_pct_m=3)
        )

    assert not hear(85, 22, 22).alarms and hear(85, 95).alarms
    assert "last word" in hear(85).wait_until(60).incidents[-1].doubt


def test_traffic_does_not_confirm_a_puff_in_a_car_park():
    puff = after_calm(10, 3, base=CALM, smoke_pct_m=[12, 0], co_ppm=60)
    assert not Story(sites={"default": {"rooms": {"n": {"profile": "car-park"}}}}).hear(puff).alarms


LONE = st.sampled_from(
    [("temperature_c", 61), ("temperature_c", 85), ("temperature_c", 400), ("smoke_pct_m", 30), ("co_ppm", 400)]
)


@few
@given(PERIODS, LONE, st.sampled_from(["silence", "errors", "absence"]))
def test_a_last_word_warns(every_s, lone, then):
    channel, value = lone
    follows = {"silence": [], "errors": ["nan"] * 20, "absence": [None] * 20}[then]
    story = Story().hear(after_calm(every_s, 1 + len(follows), base=CALM, **{channel: [value, *follows]}))
    story.wait_until(7200)
    assert only_doubts(story) and at(story.incidents[0]) <= (0 if every_s > 60 else 150)
    assert story.incidents[-1].change != "closed"


def test_a_last_word_survives_a_restart_and_closes_when_the_node_is_calm_again():
    story = Story().hear(after_calm(10, 1, temperature_c=70)).restart().wait_until(40)
    assert only_doubts(story)
    assert story.hear(series(50, 60, base=HEAT)).incidents[-1].change == "closed"


@pytest.mark.parametrize("every_s", [2, 10, 60])
@pytest.mark.parametrize("spike", [61, 85, 579.27])
def test_a_quick_nodes_spike_is_nothing(every_s, spike):
    assert not Story().hear(after_calm(every_s, 30, temperature_c=[spike, 22])).events


@few
@given(PERIODS, st.floats(61, 80), st.floats(61, 190), st.floats(0, 1), st.booleans())
def test_a_second_node_of_the_room_confirms(every_s, first, second, lag, same_room):
    one = after_calm(every_s, 1, "a", room="stock", temperature_c=first)
    other = after_calm(
        every_s, 1, "b", first_s=lag * every_s, room="stock" if same_room else "hall", temperature_c=second
    )
    assert bool(Story().hear(one, other).alarms) == same_room


@pytest.mark.parametrize(
    "values", [([85, 22], [85, 22]), ([655.3, 655.2], [655.1, 655.0]), ([70, 22, 22], [22, 22, 70, 22])]
)
def test_shared_error_codes_and_contradicted_spikes_confirm_nothing(values):
    nodes = [after_calm(300, 4, f"n{k}", first_s=k, room="r", temperature_c=each) for k, each in enumerate(values)]
    assert not Story().hear(*nodes).alarms


def test_two_sensors_that_stay_at_full_scale_alarm():
    assert Story().hear(*(after_calm(60, 3, f"n{k}", first_s=k, room="r", temperature_c=85) for k in range(2))).alarms


@few
@given(PERIODS, st.floats(82, 1400), st.integers(2, 8), st.booleans())
def test_any_flat_leap_is_a_warning_and_a_fault(every_s, code, count, at_first):
    readings = after_calm(every_s, count + 5, base=CALM, temperature_c=[code] * count + [22])
    story = Story().hear(readings[12 * at_first :])
    assert only_doubts(story) and kinds(story) == ["impossible-value"]


@pytest.mark.parametrize("top", [255, 327.68, 655.36, 1024])
def test_frost_that_wraps_round_is_no_alarm(top):
    frost = [2, 1, 0.5, *(top - 0.7 * k for k in range(1, 30)), 0.5, 1]
    story = Story().hear(series(0, len(frost), every_s=300, base={}, temperature_c=frost))
    assert not story.alarms and "impossible-value" in kinds(story)


@few
@given(PERIODS, st.floats(62, 600), st.floats(0.03, 0.5))
def test_a_leap_that_goes_on_rising_alarms_at_its_second_reading(every_s, heat, growth):
    story = Story().hear(after_calm(every_s, 2, temperature_c=[heat, heat * (1 + growth)]))
    assert at(story.alarms[0]) == every_s


@pytest.mark.parametrize("rise", [[40, 65, 85], [30, 125], [70]])
def test_a_sensor_that_climbs_to_its_full_scale_alarms(rise):
    assert Story().hear(after_calm(60, 5, temperature_c=rise)).alarms


@pytest.mark.parametrize("code", [65.535, 99.9, 100])
def test_smoke_that_leaps_to_opaque_alarms_unless_the_other_channels_deny_it(code):
    assert only_doubts(Story().hear(after_calm(10, 9, base=CALM, smoke_pct_m=code)))
    assert Story().hear(after_calm(10, 2, base={"smoke_pct_m": 0}, smoke_pct_m=code)).alarms
    assert Story().hear(after_calm(10, 2, base=CALM, smoke_pct_m=[code, code - 1])).alarms
    assert Story().hear(after_calm(10, 5, base=CALM, smoke_pct_m=code, temperature_c=[22, 23, 24, 25])).alarms
    assert Story().hear(after_calm(10, 5, base=CALM, smoke_pct_m=code, co_ppm=[1, 4, 8, 12])).alarms


def test_a_last_word_of_light_smoke_with_co_warns():
    assert only_doubts(Story().hear(after_calm(300, 1, base=CALM, smoke_pct_m=5, co_ppm=90)))


def test_a_doubted_plateau_alarms_when_smoke_comes():
    story = Story().hear(after_calm(10, 12, base=CALM, temperature_c=85, smoke_pct_m=[0] * 8 + [3]))
    assert story.incidents[0].doubt and at(story.alarms[0]) == 80 and story.alarms[0].doubt is None


def test_an_error_that_keeps_coming_is_one_fault_and_hides_no_fire():
    chance = np.random.default_rng(1)
    heat = [579.27, *(579.27 if chance.random() < 0.07 else 23 for _ in range(1500)), 23, 23, 40, 62, 75]
    story = Story().hear(after_calm(5, len(heat) + 1, temperature_c=[579.27, 23, *heat[1:]]))
    assert at(story.incidents[0]) > 7500 and story.alarms and len(kinds(story)) <= 3


def test_a_reset_value_seen_before_still_warns_when_it_lasts():
    assert only_doubts(Story().hear(after_calm(10, 40, temperature_c=[85, *[22] * 20, 85])))


@few
@given(PERIODS, st.floats(-55, 4), st.integers(3, 40), st.booleans())
def test_a_probe_that_dies_and_returns_is_no_fire(every_s, dead, count, at_first):
    readings = after_calm(every_s, count + 10, temperature_c=[dead] * count + [21.9, 22.1, 22])
    story = Story().hear(readings[12 * at_first :])
    assert not story.alarms and (at_first or (kinds(story) == ["impossible-value"] and not story.incidents))


def test_a_fire_in_a_cold_store_alarms():
    assert at(Story().hear(after_calm(10, 4, base={"temperature_c": -20}, temperature_c=[10, 25, 45])).alarms[0]) <= 10


@few
@given(st.sampled_from([2, 10, 60]), st.sampled_from([0, 1, 3, 30]), st.floats(60, 900), st.floats(20, 200))
def test_a_co_cell_that_warms_up_is_no_alarm_however_quick_the_restart(every_s, missed, peak, falls_s):
    warming = [0.5 + peak * math.exp(-k * every_s / falls_s) for k in range(300)]
    story = Story().hear(
        series(-12 * every_s, 12, every_s=every_s), series(missed * every_s, 300, every_s=every_s, co_ppm=warming)
    )
    assert not story.alarms


def test_a_restart_that_upsets_two_channels_is_no_alarm():
    assert not Story().hear(calm_before(), series(30, 9, temperature_c=[85, 22], co_ppm=[400, 310, 240, 190, 9])).alarms


def air(heat, lag=0.0):
    """Readings of the room's own air, heated; `lag` is the share of the last humidity that stays in the next."""
    pressure = np.exp(17.62 * np.array(heat) / (243.12 + np.array(heat)))
    humidity = itertools.accumulate(45 * pressure[0] / pressure, lambda last, now: lag * last + (1 - lag) * now)
    return {"temperature_c": list(heat), "humidity_pct": [float(value) for value in humidity]}


@pytest.mark.parametrize("k_an_hour", [2, 5, 12])
def test_a_sensor_that_creeps_up_in_undried_air_is_a_fault_and_at_most_a_warning(k_an_hour):
    heat = [22] * 100 + [min(22 + k_an_hour * k / 30, 122.15) for k in range(1600)]
    wavering = [45 + k // 5 % 3 / 10 for k in range(len(heat))]
    story = Story().hear(series(0, len(heat), every_s=120, base={}, temperature_c=heat, humidity_pct=wavering))
    assert only_doubts(story) and "implausible-value" in kinds(story)
    assert at(story.faults[0]) < 12_000 + 3600 * 20 / k_an_hour
    story.hear(series(120 * len(heat), 1, base={}, temperature_c=122.15, humidity_pct=45, smoke_pct_m=4))
    assert story.hear(series(120 * len(heat) + 10, 1, base={}, temperature_c=122.15, smoke_pct_m=4)).alarms


@pytest.mark.parametrize(("k_a_minute", "lag"), [(0.05, 0), (0.3, 0.9), (1, 0.95), (3, 1), (20, 1)])
def test_a_room_that_really_heats_alarms_even_beside_a_lagging_humidity(k_a_minute, lag):
    heat = [22.0] * 60 + np.arange(22, 75, k_a_minute / 2).tolist()
    story = Story().hear(series(0, len(heat), every_s=30, base={}, **air(heat, lag)))
    assert story.alarms[0].readings["temperature_c"] <= 60 + k_a_minute and not story.faults


def burning(count):
    return [22 + 12 * k + k % 3 / 10 for k in range(count)]


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("calm_every_s", [10, 30, 90])
def test_two_devices_under_one_name_are_told_apart_by_their_rooms(order, calm_every_s):
    hot = after_calm(30, 10, room=order[0], temperature_c=burning(10))
    calm = series(-353, 700 // calm_every_s, every_s=calm_every_s, base=HEAT, room=order[1])
    story = Story().hear(hot, calm)
    assert {alarm.room for alarm in story.alarms} == {order[0]} and kinds(story) == ["name-clash"]
    assert at(story.alarms[0]) == at(Story().hear(hot).alarms[0])
    assert Story().hear(hot, calm, frame_rows=3).events == story.events
    story.restart().command("retire", node=story.faults[0].nodes[1])
    assert ("name-clash", "cleared") in story.fault_changes()


@pytest.mark.parametrize("calm_every_s", [10, 30])
def test_two_devices_with_no_rooms_still_alarm(calm_every_s):
    story = Story().hear(
        after_calm(30, 10, temperature_c=burning(10)), series(-353, 65, every_s=calm_every_s, base=HEAT)
    )
    assert at(story.alarms[0]) <= 180 and "name-clash" in kinds(story)


def test_a_node_that_is_carried_to_another_room_and_back_is_no_clash():
    assert not Story().hear(series(0, 30, room=["a"] * 10 + ["b"] * 10 + ["a"])).events


@pytest.mark.parametrize("boot_s", [0, 1_577_836_800], ids=["1970", "2020"])
@pytest.mark.parametrize("calm", [2, 12])
@pytest.mark.parametrize("counted", [False, True])
def test_a_clock_that_restarts_at_boot_hides_no_alarm(boot_s, calm, counted):
    life = series(0, 1 + calm, every_s=300, base={}, device_alarm=[True, False])
    life = [
        {**r, "time": r["time"] - START + boot_s + 5, **({"sequence": k} if counted else {})}
        for k, r in enumerate(life)
    ]
    story = Story().hear(life, [{**reading, "received": reading["received"] + 7200} for reading in life])
    assert [alarm.late for alarm in story.alarms] == [False, False]
    assert len({event.id for event in story.events}) == len(story.events)


def test_faults_under_one_stamp_have_ids_of_their_own():
    readings = [{**r, "time": START, "received": START} for r in series(0, 4, battery_pct=[5, 90, 6, 91])]
    assert len({fault.id for fault in Story().hear(readings).faults}) == 4


@pytest.mark.parametrize(
    "fire", [{"temperature_c": 70}, {"temperature_c": [64, 66, 69]}, {"smoke_pct_m": 20}, {"smoke_pct_m": 10}]
)
def test_a_burst_under_one_stamp_alarms(fire):
    burst = [{**r, "time": START, "received": START + k / 1000} for k, r in enumerate(series(0, 20, **fire))]
    assert Story().hear(calm_before(), burst).alarms


@pytest.mark.parametrize("hertz", [10, 25, 100])
@pytest.mark.parametrize("puff", [9, 25])
@pytest.mark.parametrize("stamp", [lambda t: None, math.floor, float], ids=["unstamped", "to the second", "stamped"])
def test_a_quarter_second_puff_is_not_stretched(hertz, puff, stamp):
    smoke = [(puff if 6 <= k / hertz < 6.25 else 0) + k % 50 / 1000 for k in range(9 * hertz)]
    assert not Story().hear(stamped(series(0, len(smoke), every_s=1 / hertz, base={}, smoke_pct_m=smoke), stamp)).alarms


@pytest.mark.parametrize("every_s", [10, 300])
@pytest.mark.parametrize(
    "last", [{"temperature_c": 42}, {"smoke_pct_m": 4}, {"temperature_c": 29, "smoke_pct_m": 1.2}, {"pm25_ugm3": 1000}]
)
def test_a_jump_short_of_the_limits_warns_if_it_is_the_last_word(every_s, last):
    base = CALM | {"pm25_ugm3": 8}
    jump = after_calm(every_s, 1, base=base, **last)
    assert only_doubts(Story().hear(jump).restart().wait_until(3 * every_s + 10))
    assert not Story().hear(jump, series(every_s, 3, every_s=every_s, base=base)).wait_until(9 * every_s).incidents


@pytest.mark.parametrize(("every_s", "apart_s"), [(120, 13), (300, 0), (900, 2)])
def test_slow_devices_under_one_name_that_report_together_still_alarm(every_s, apart_s):
    hot = after_calm(every_s, 3, temperature_c=[70, 75, 79])
    story = Story().hear(hot, after_calm(every_s, 3, first_s=apart_s, temperature_c=21))
    assert story.alarms and "name-clash" in kinds(story)


def test_co_between_another_devices_calm_readings_warns():
    base = {"co_ppm": 0.5}
    story = Story().hear(after_calm(60, 3, base=base, co_ppm=[300, 320, 350]), after_calm(60, 3, base=base, first_s=7))
    assert only_doubts(story)


@pytest.mark.parametrize("values", [[22, 125, 124.9, 125, 124.94], [0.3, 0.1, 127.9, 127.7, 127.4]])
def test_a_code_that_flickers_or_a_short_register_that_wraps_is_no_alarm(values):
    story = Story().hear(after_calm(10, 5, base={"temperature_c": values[0]}, temperature_c=values))
    assert only_doubts(story) and kinds(story) == ["impossible-value"]


def test_a_dead_probe_is_a_fault_even_if_it_is_noisy():
    story = Story().hear(after_calm(10, 5, temperature_c=[0.1, -0.2, 0.2, 0, 0.3]))
    assert kinds(story) == ["impossible-value"]


def test_a_room_that_has_cooled_during_a_gap_has_no_dead_probe():
    warm = series(0, 8, temperature_c=[24.0, 26.0, 28.0, 30.0, 32.0, 34.0, 36.0, 37.0])
    story = Story().hear(calm_before(), warm, series(170, 12, temperature_c=[21.0, 21.05] * 6))
    assert "impossible-value" not in kinds(story)


def test_a_pm_sensor_that_stops_at_a_low_full_scale_warns():
    assert only_doubts(Story().hear(after_calm(60, 4, base={"pm25_ugm3": 8}, pm25_ugm3=[300, 500])))


def test_particles_alone_do_not_watch_a_kitchen():
    readings = series(0, 12, every_s=60, base={"pm25_ugm3": 8})
    kitchen = {"sites": {"default": {"rooms": {"n": {"profile": "kitchen"}}}}}
    assert kinds(Story(**kitchen).hear(readings)) == ["no-fire-channel"]
    story = Story().hear(readings)
    assert not story.faults
    assert kinds(story.restart(**kitchen).hear(series(720, 12, every_s=60, base={"pm25_ugm3": 8})))


def test_a_count_that_restarts_hides_no_alarm():
    sent = [(0, True, 0), (100, False, 1), (500, False, 2), (900, False, 3), (960, True, 0)]
    readings = [{"node": "n", "received": START + s, "device_alarm": on, "sequence": n} for s, on, n in sent]
    assert [at(alarm) for alarm in Story().hear(readings).alarms] == [0, 960]


def test_a_queue_that_empties_after_an_outage_keeps_the_nodes_pace():
    base = {"smoke_pct_m": 0.0}
    queued = series(0, 21, every_s=2, base=base, smoke_pct_m=[0] * 5 + [9, 9.1, 9.2, 9.1, 9, 9.2, 0])
    queued = [reading | {"received": START + 42 + k / 1000} for k, reading in enumerate(queued)]
    story = Story().hear(stamped(series(-120, 60, every_s=2, base=base) + queued, lambda _: None))
    assert not any(event.floor for event in story.incidents)
