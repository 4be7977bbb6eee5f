"""What calls for attention again, the figures that an incident gives, and the ids of its events."""

import itertools
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.events import onset_of
from schemas.packing import load
from streams.stages.decision import DecisionStage, DecisionState
from tests.streams.stages.story import AIR, CALM, FIRE, START, Story, at, calm_before, iso, series, stamped

FLAMES = {"smoke_pct_m": 20, "co_ppm": 80, "temperature_c": [min(30 + 9 * k, 105) for k in range(12)]}
DIRTY = {"smoke_pct_m": [20, 20.4] * 500}


def acknowledged(story):
    assert story.command("acknowledge", incident=story.alarms[0].incident).applied
    story.events.clear()
    return story.restart()


def switch(first_s, node, *states, every_s=10):
    return series(first_s, len(states), node, every_s, base={"room": "shop"}, device_alarm=list(states))


def test_an_acknowledged_smoulder_calls_again_when_it_turns_to_flames():
    smoulder = {"smoke_pct_m": [k / 10 for k in range(120)], "co_ppm": [k / 2 for k in range(120)]}
    story = acknowledged(Story().hear(calm_before(), series(0, 120, **smoulder))).hear(series(1200, 20, **FLAMES))
    assert any("now flaming" in call.reason for call in story.calls) and at(story.calls[0]) <= 1260
    assert not any(call.acknowledged or call.onset for call in story.calls)
    assert "reminded" in [event.change for event in story.wait_until(1900).incidents]


def test_a_steady_alarm_that_is_acknowledged_stays_quiet():
    story = acknowledged(Story().hear(calm_before(), series(0, 6, **DIRTY))).hear(series(60, 900, **DIRTY))
    assert story.incidents == []


def test_a_fire_past_the_heat_limit_calls_through_an_acknowledged_maintenance_alarm():
    story = Story().hear(calm_before())
    story.command("maintenance", room="n", until=iso(7200))
    acknowledged(story.hear(series(0, 12, **DIRTY))).hear(series(120, 12, **FLAMES))
    assert any("fixed limit" in call.reason and call.floor and call.maintenance for call in story.calls)


@pytest.mark.parametrize("fire", [{"co_ppm": [k * 2 for k in range(30)], **DIRTY}, {"smoke_pct_m": range(20, 50)}])
def test_a_smoulder_calls_through_the_old_alarm_of_a_dirty_head(fire):
    story = acknowledged(Story().hear(calm_before(), series(0, 6, **DIRTY)))
    story.hear(series(60, 576, every_s=300, **DIRTY))
    assert not story.calls
    story.hear(series(172_860, 30, **{name: list(values) for name, values in fire.items()}))
    assert [(call.change, call.level) for call in story.calls] == [("escalated", "alarm")]


def test_a_fire_that_has_died_down_to_haze_calls_when_it_returns_to_its_old_level():
    story = acknowledged(Story().hear(calm_before(), series(0, 9, smoke_pct_m=40)))
    assert not story.hear(series(90, 480, smoke_pct_m=[9, 9.2] * 240)).calls
    assert story.hear(series(4890, 12, smoke_pct_m=list(range(12, 48, 3)))).calls


def test_another_nodes_alarm_is_told_at_once_and_calls_a_minute_after_the_last_call():
    story = acknowledged(Story().hear(switch(-20, "b", False), switch(0, "a", True)))
    story.hear(switch(20, "b", True)).restart().wait_until(70)
    told = [(event.change, at(event), event.acknowledged) for event in story.incidents if "node b" in event.reason]
    assert told == [("updated", 20, True), ("escalated", 60, False)]


@pytest.mark.parametrize(("acknowledged_s", "calls"), [(22, 1), (40, 0)])
def test_an_acknowledgement_covers_only_what_could_be_seen_by_then(acknowledged_s, calls):
    story = Story().hear(switch(0, "a", True), switch(20, "b", True)).wait_until(acknowledged_s)
    assert len(acknowledged(story).wait_until(70).calls) == calls


@pytest.mark.parametrize(
    "first",
    [
        series(0, 6, "a", room="shop", base=FIRE) + series(60, 200, "a", room="shop"),
        series(0, 206, "a", room="shop", **DIRTY),
    ],
)
def test_an_old_acknowledged_alarm_hides_no_new_warning(first):
    story = acknowledged(Story().hear(calm_before("a", room="shop"), first))
    story.hear(series(2100, 30, "b", room="shop", base={}, pm25_ugm3=[10] * 10 + [1000]))
    assert [call.node for call in story.calls] == ["b"]


def test_a_node_that_died_in_the_last_fire_hides_no_new_one():
    story = Story().hear(switch(0, "a", *[False] * 5, True), switch(0, "b", *[False] * 400))
    assert [alarm.node for alarm in acknowledged(story).hear(switch(4000, "b", True)).alarms] == ["b"]


def test_each_onset_counts_though_nobody_closes_the_first():
    days = [series(day * 86_400, 144, every_s=600, base={}, device_alarm=[False, True, False]) for day in range(7)]
    story = Story().hear(*days).wait_until(8 * 86_400)
    assert [onset_of(event) for event in story.incidents if onset_of(event)] == ["alarm"] * 7
    assert [e.operations.alarms for e in story.events if getattr(e, "operations", None)] == [1] * 7 + [0]


def test_events_stored_before_onsets_were_marked_are_counted_as_they_were():
    alarm = msgspec.structs.replace(Story().hear(switch(0, "a", True)).alarms[0], onset=None, origin_incident=None)
    assert (onset_of(alarm), onset_of(msgspec.structs.replace(alarm, change="reminded"))) == ("alarm", None)


def test_an_alarm_that_the_last_release_stored_stays_acknowledged_until_it_gets_worse():
    story = Story().hear(calm_before())
    state = load(Path(__file__).with_name("acknowledged-v1.state"), DecisionState)
    story.pipeline.sites["default"].decision = DecisionStage("default", story.config, story.pipeline.detector, state)
    assert not story.hear(series(120, 90, **DIRTY)).calls
    call = story.hear(series(1020, 12, **FLAMES)).calls[0]
    assert (call.change, call.incident, call.origin_room) == ("escalated", "48cca479fa3199ad614f", "n")


def test_present_and_peak_values_follow_the_fire():
    heat = [24 + 2 * k for k in range(49)] + [120] * 12 + [120 - 2 * k for k in range(20)] + [80]
    story = Story().hear(calm_before(), series(0, 6, base=FIRE, temperature_c=heat))
    acknowledged(story).hear(series(60, 54, base=FIRE, temperature_c=heat[6:]))
    assert story.incidents[-1].readings["temperature_c"] >= 110
    last = story.hear(series(600, 90, base=FIRE, temperature_c=heat[60:])).incidents[-1]
    peak = last.peaks["temperature_c"]
    assert (peak.value, at(peak), peak.node) == (120, 480, "n") and len(story.incidents) < 40
    assert last.readings["temperature_c"] == heat[min(round(last.readings_time.timestamp() - START) // 10, 81)] <= 86


def test_the_figures_are_those_of_the_worst_node():
    hot = series(0, 20, "a", room="shop", base=FIRE, temperature_c=[30, 45, 60, 75, 90])
    mild = series(0, 20, "b", room="shop", smoke_pct_m=[0] * 12 + [16], co_ppm=[0.5] * 12 + [20])
    last = Story().hear(calm_before("a", room="shop"), calm_before("b", room="shop"), hot, mild).incidents[-1]
    assert (last.nodes, last.node, last.readings["temperature_c"]) == (["a", "b"], "a", 90)


def test_values_that_waver_for_a_day_give_few_events():
    story = acknowledged(Story().hear(calm_before(), series(0, 6, smoke_pct_m=30)))
    story.hear(series(60, 2880, every_s=30, smoke_pct_m=[30, 17, 24] * 960))
    assert not story.calls and 0 < len(story.incidents) < 130


def test_a_clock_that_restarts_gives_a_new_incident_new_ids_and_a_replay_the_same():
    def told():
        story = Story()
        for boot_s in (0, 90_000, 180_000):
            readings = switch(boot_s, "a", True, *[False] * 11, every_s=300)
            story.hear(stamped(readings, lambda time_s, boot_s=boot_s: time_s - START - boot_s + 1_577_836_805))
            story.wait_until(boot_s + 3400).command("close", incident=story.alarms[-1].incident, verdict="test")
            story.restart()
        return story

    story = told()
    ids = [event.id for event in story.incidents + story.notices]
    assert len({alarm.incident for alarm in story.alarms}) == 3 and len(set(ids)) == len(ids)
    assert story.events == told().events


def test_each_late_alarm_calls_though_the_last_is_acknowledged_and_open():
    story = Story().hear(switch(0, "a", False))
    for number in (1, 2, 3):
        late = stamped(switch(number * 900, "a", True), lambda time_s: time_s - 20_000)
        story.hear(late, switch(number * 900 + 1, "a", *[False] * 80))
        story.command("acknowledge", incident=story.alarms[0].incident)
    assert [alarm.late for alarm in story.alarms] == [True] * 3


def test_commands_in_one_millisecond_get_answers_with_ids_of_their_own():
    story = Story().hear(switch(0, "a", True))
    for _ in range(3):
        story.now_s = START
        story.command("close", incident=story.alarms[0].incident, verdict="fire")
    assert len({notice.id for notice in story.notices}) == 3


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"), st.integers(1, 40), st.sampled_from([CALM, FIRE, FLAMES, DIRTY]), st.booleans()
        ),
        max_size=8,
    )
)
def test_no_id_is_shared_and_no_worsening_calls_within_a_minute(steps):
    story, now_s = Story(), 0
    for node, count, air, acknowledges in steps:
        story.hear(series(now_s, count, node, room="shop", **air))
        now_s += 10 * count
        if acknowledges and story.incidents:
            story.command("acknowledge", incident=story.incidents[-1].incident)
    story.wait_until(now_s + 700)
    assert len({event.id for event in story.incidents}) == len(story.incidents)
    assert all(later.onset or at(later) - at(sooner) >= 60 for sooner, later in itertools.pairwise(story.calls))


@pytest.mark.parametrize("room_of", [lambda k: "hall", lambda k: f"room-{k}"])
def test_output_grows_no_faster_than_the_alarming_nodes(room_of):
    def written(count):
        alarms = [series(0, 1, f"node-{k}", base={"device_alarm": True}, room=room_of(k)) for k in range(count)]
        story = Story().hear(*alarms).wait_until(290)
        assert sum({event.incident: event.node_count for event in story.incidents}.values()) == count
        return sum(len(msgspec.json.encode(event)) for event in story.incidents)

    assert written(3000) < 11 * written(300)


@pytest.mark.parametrize("frame_rows", [1, 100])
def test_reminders_and_the_end_of_maintenance_do_not_wait_for_a_partition_that_lags(frame_rows):
    def told(**lag):
        story = Story().hear(calm_before())
        story.command("maintenance", room="n", until=iso(100))
        story.hear(series(0, 75, **DIRTY), frame_rows=frame_rows, **lag)
        return [(e.id, e.change, at(e), e.maintenance) for e in story.incidents if e.change != "updated"]

    assert told(watermark_s=0) == told()
    assert [each[1:] for each in told()[-3:]] == [("reminded", second, False) for second in (100, 400, 700)]


@pytest.mark.parametrize(
    ("smoke", "co", "again_s"),
    [([0], [0.5], None), ([1.8, 1.2, 0.5, 0], [6, 4, 0.5], None), ([0, 0, 3], [0.5, 0.5, 20], 320), ([6], [20], 310)],
)
def test_air_that_has_just_cleared_raises_no_closed_fire_again_but_a_new_rise_does(smoke, co, again_s):
    after = series(300, 40, smoke_pct_m=smoke, co_ppm=co)
    story = Story().hear(calm_before(), series(0, 30, base=FIRE), after[:1])
    assert story.command("close", incident=story.alarms[0].incident, verdict="fire").applied
    alarms_s = [at(alarm) for alarm in story.restart().hear(after[1:]).alarms[1:]]
    assert alarms_s == [] if again_s is None else alarms_s[0] <= again_s


def calls_after_a_dip(dip_readings, fire, clear=CALM, every_s=10):
    """An alarm is acknowledged, its air clears for a time, and the fire is back no worse than it was."""
    story = Story().hear(calm_before(base=clear), series(0, 12, base=fire))
    story.command("acknowledge", incident=story.alarms[0].incident)
    back_s, known = 120 + dip_readings * every_s, len(story.calls)
    story.hear(series(120, dip_readings, every_s=every_s, base=clear), series(back_s, 70, base=fire))
    return [at(call) - back_s for call in story.calls[known:]]


@pytest.mark.parametrize(("dip_readings", "every_s"), [(12, 10), (40, 10), (1, 1800)])
@pytest.mark.parametrize(("fire", "clear"), [(FIRE, CALM), ({"device_alarm": 1}, {"device_alarm": 0})])
def test_a_fire_that_was_put_out_and_rekindles_calls_again_at_once(dip_readings, every_s, fire, clear):
    assert calls_after_a_dip(dip_readings, fire, clear, every_s)[0] <= 10


def test_a_room_that_can_only_warn_calls_again_for_smoke_that_follows_an_acknowledged_puff():
    pm25 = [1000 + k for k in range(36)] + [10] * 12 + [1000 + k for k in range(70)]
    story = Story().hear(calm_before(base=AIR), (readings := series(0, 118, base=AIR, pm25_ugm3=pm25))[:40])
    story.command("acknowledge", incident=story.incidents[0].incident)
    calls = story.hear(readings[40:]).calls
    assert [(call.change, call.level) for call in calls] == [("raised", "warning"), ("escalated", "warning")]


def test_a_second_alarm_of_a_device_calls_though_nobody_has_answered_its_first():
    story = Story().hear(series(0, 3, every_s=1200, base={}, device_alarm=[1, 0, 1]))
    assert [at(call) for call in story.calls] == [0, 2400]


def test_a_moment_of_clear_air_in_an_acknowledged_fire_calls_nobody():
    assert not calls_after_a_dip(3, FIRE)
