"""However a gateway buffers, orders or repeats readings, a fire shows as it would live, and a blind node is a fault."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streams.stages.story import START, Story, at, calm_before, in_order, series, stamped
from tests.streams.stages.test_context import HEAT_ONLY, PLUME
from tests.streams.stages.test_doubts import HEAT, after_calm, kinds

HALL = {"sites": {"default": {"rooms": {"hall": {"ceiling_m": 15}}}}}


def buffered(readings, every_s, apart_s=0.001, order=None):
    """Each buffer is sent at the end of its period, in the order that a key gives."""
    periods = itertools.groupby(in_order(readings), lambda reading: (reading["received"] - START) // every_s)
    return [
        reading | {"received": START + (period + 1) * every_s + place * apart_s}
        for period, buffer in periods
        for place, reading in enumerate(sorted(buffer, key=order or (lambda _: 0)))
    ]


def newest_first(reading):
    return -reading["time"]


@pytest.mark.parametrize("apart_s", [0, 0.001])
def test_a_buffer_is_judged_by_when_it_was_measured(apart_s):
    spikes = [value for top in (70, 72, 74, 76) for value in [22] * 59 + [top]]
    rare = series(0, 260, base=HEAT, temperature_c=[*spikes, 22])
    assert not Story().hear(rare).incidents and not Story().hear(buffered(rare, 3600, apart_s)).incidents
    two_devices = after_calm(10, 8, temperature_c=list(range(90, 130, 5))) + series(-115, 20, base=HEAT)
    assert Story().hear(two_devices).alarms and Story().hear(buffered(two_devices, 3600, apart_s)).alarms


@settings(max_examples=20)
@given(st.sampled_from([60, 300, 900]), st.floats(-3, 3), st.integers(4, 20))
def test_a_buffer_that_comes_newest_first_gives_what_it_gives_oldest_first(every_s, step_k, steps):
    readings = series(-1800, 180) + series(0, 90, temperature_c=(22 + step_k * np.arange(steps)).tolist())
    forward, backward = (Story().hear(buffered(readings, every_s, order=order)) for order in (None, newest_first))
    assert backward.events == forward.events
    assert backward.alarms or step_k < 2 or step_k * steps < 20


@pytest.mark.parametrize(
    ("temperatures_c", "warns"), [(list(range(22, 44)), True), ([22, 22, 45, 22], False), ([22], False)], ids=str
)
def test_a_rise_warns_in_a_buffer_that_trickles_in_newest_first(temperatures_c, warns):
    old = series(-1800, 30) + series(-1500, 22, temperature_c=temperatures_c)
    trickle = [each | {"received": START + 1 + 2 * k} for k, each in enumerate(reversed(old))]
    story, cut = (Story().hear(series(-3000, 120), series(0, 20), trickle, frame_rows=rows) for rows in (999, 1))
    assert story.events == cut.events and not story.alarms
    assert any("rose to 43.0 °C" in (event.doubt or "") for event in story.incidents) == warns == bool(story.incidents)


@pytest.mark.parametrize("apart_s", [0.001, 0.02, 0.2])
@pytest.mark.parametrize("is_stamped", [False, True], ids=["no stamp", "stamped when sent"])
@pytest.mark.parametrize(
    ("values", "alarms"),
    [
        ({"smoke_pct_m": [0, 5, 10, 18, 25, 30, 25, 18, 10, 5, 0]}, True),
        ({"temperature_c": [22, 30, 42, 55, 70, 85, 70, 55, 42, 30, 22]}, True),
        ({"smoke_pct_m": [0, 20, 0]}, False),
    ],
    ids=["smoke", "heat", "spike"],
)
def test_a_brief_fire_shows_in_a_buffer_with_no_time_of_measurement(apart_s, is_stamped, values, alarms):
    readings = buffered(series(-1200, 120) + series(0, 60, **values), 300, apart_s)
    story = Story().hear([each | {"time": each["received"] if is_stamped else None} for each in readings])
    assert bool(story.alarms) == bool(story.incidents) == alarms


def test_a_node_that_speeds_up_for_a_puff_has_sent_no_buffer():
    puff = series(0, 100, every_s=0.04, smoke_pct_m=[0] * 20 + [20] * 6 + [0])
    assert not Story().hear(calm_before(), puff, series(10, 10)).alarms


def test_a_gateway_that_repeats_one_buffer_is_not_heard():
    live = buffered(series(-1800, 180), 300)
    again = [each | {"received": each["received"] + 300 * k} for k in range(1, 9) for each in live[-30:]]
    story = Story().hear(live, again, series(-1800, 420, "other"))
    assert [(it.kind, it.change, it.rooms) for it in story.faults if at(it) > -300] == [
        ("silent-node", "raised", ["n"])
    ]
    assert story.hear(series(2410, 1)).faults[-1].change == "cleared"


def test_old_readings_do_not_stand_in_for_live_ones():
    old = [each | {"received": START + 30 * k} for k, each in enumerate(series(-9000, 60))]
    assert kinds(Story().hear(calm_before(), old, series(-600, 240, "other"))) == ["silent-node"]


@pytest.mark.parametrize("slower", [1.3, 3])
def test_a_queue_that_falls_behind_is_a_fault_and_its_alarm_is_late(slower):
    readings = series(0, 400) + series(4000, 6, smoke_pct_m=20)
    story = Story().hear([each | {"received": START + slower * (each["time"] - START)} for each in readings])
    assert kinds(story) == ["wrong-clock"] and story.alarms[0].late


def test_a_long_buffer_that_catches_up_is_no_fault():
    assert "wrong-clock" not in kinds(Story().hear(buffered(series(0, 900), 1800)))


@pytest.mark.parametrize("behind_s", [40, 300])
def test_a_channel_with_a_clock_of_its_own_is_judged_with_the_others(behind_s):
    rises = {"smoke_pct_m": (np.arange(120) / 20).tolist(), "co_ppm": (np.arange(120) / 4).tolist()}
    co, smoke = (
        series(first_s - 600, 60, base={name: 0}) + series(first_s, 120, base={}, **{name: rises[name]})
        for first_s, name in enumerate(("co_ppm", "smoke_pct_m"))
    )
    together, apart = (Story().hear(co, stamped(smoke, lambda t, by_s=by_s: t - by_s)) for by_s in (0, behind_s))
    assert abs(at(apart.alarms[0]) - at(together.alarms[0])) <= 10 and not apart.alarms[0].late


def test_a_counted_spike_does_not_confirm_itself_when_it_is_sent_again():
    readings = series(-600, 120, sequence=list(range(120)), smoke_pct_m=[0] * 60 + [20, 0])
    assert not Story().hear(readings, [readings[60] | {"received": START + s} for s in (130, 260, 390)]).incidents


def hall(warmth):
    return [
        reading
        for k in range(3)
        for reading in series(-600, 150, f"n{k}", base=HEAT_ONLY, room="hall", temperature_c=warmth(k))
    ]


@pytest.mark.parametrize("every_s", [300, 900])
@pytest.mark.parametrize(("readings_apart", "alarms"), [(0, True), (22, False)])
def test_surges_under_a_high_ceiling_meet_although_each_node_has_its_own_buffer(every_s, readings_apart, alarms):
    readings = hall(lambda k: [20.0] * (30 + k * readings_apart) + PLUME)
    for sent in (readings, buffered(readings, every_s, order=lambda reading: reading["node"])):
        assert bool(Story(**HALL).hear(sent).alarms) == alarms


@pytest.mark.parametrize(("gap_s", "level"), [(150, "alarm"), (700, "warning")])
def test_a_rise_across_a_long_gap_may_be_heating_and_only_warns(gap_s, level):
    readings = hall(lambda k: [20.0] * 32 + [23.5 + k / 2])
    story = Story(**HALL).hear([each for each in readings if not 0 < each["time"] - START + 300 < gap_s])
    assert story.calls[-1].level == level


def test_slow_nodes_that_surge_one_after_another_warn():
    warmth = [20.0] * 15 + [23.0]
    nodes = [series(40 * k, 17, f"n{k}", 120, HEAT_ONLY, room="hall", temperature_c=warmth) for k in range(3)]
    (call,) = Story(**HALL).hear(*nodes).calls
    assert call.level == "warning" and "high ceiling" in call.reason


@pytest.mark.parametrize("spike", [{"temperature_c": 34}, {"smoke_pct_m": 20}], ids=str)
def test_a_bridge_that_repeats_a_devices_state_confirms_no_spike(spike):
    copies = [series(k / 20, 60, humidity_pct=40 + k, co_ppm=[0.5, 0.6] * 30) for k in range(6)]
    for copy in copies:
        copy[40] |= spike
    assert not Story().hear(*copies).alarms


def test_a_backlog_of_single_values_stays_apart_from_the_live_ones():
    fire = {"temperature_c": [22] * 9 + [30, 40, 50, 50], "smoke_pct_m": [0] * 9 + [3, 6, 10], "co_ppm": [0]}

    def single_values(first_s, count, values):
        return in_order(*(series(first_s + 3.3 * k, count, base={}, **{it: values[it]}) for k, it in enumerate(values)))

    old = [each | {"received": each["received"] + 511} for each in single_values(-500, 50, fire)]
    calm = {name: values[0] for name, values in fire.items()}
    story = Story().hear(single_values(-1700, 120, calm), single_values(0, 90, calm), old)
    assert {alarm.late for alarm in story.alarms} == {True} and kinds(story) == ["silent-node"]


def test_a_reboot_that_sets_the_clock_back_is_no_silence():
    after = stamped(series(120, 20, every_s=60), lambda t: t - 900)
    assert kinds(Story().hear(series(-1200, 21, every_s=60), series(-1200, 260, "other"), after)) == ["wrong-clock"]


def test_a_fast_node_on_a_link_that_reorders_has_no_wrong_clock():
    readings = series(0, 2000, every_s=0.25, temperature_c=(22 + np.arange(2000) / 1e4).tolist())
    delays_s = np.random.default_rng(0).uniform(0, 1.2, 2000)
    assert (
        not Story()
        .hear([each | {"received": each["time"] + s} for each, s in zip(readings, delays_s, strict=True)])
        .faults
    )
