"""A walk test pages nobody, and cannot hide a fire."""

import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.walk_tests import WalkTestLog
from tests.streams.stages.story import CALM, FIRE, START, Story, at, calm_before, iso, series

ROOMS = {"a": {"zone": "east"}, "b": {"zone": "east", "neighbours": ["c"]}, "c": {"zone": "west"}, "d": {}}
SITE = {"rooms": ROOMS, "nodes": {"spare": {"room": "a", "label": "by the lift"}}}
AEROSOL = {"smoke_pct_m": [10, 25, 30, 30, 18, 9, 4, 2, 1, 0.4, 0]}
HEAT_GUN = {"temperature_c": [30, 50, 68, 72, 70] + [22 + 48 * 0.75**k for k in range(1, 30)]}
BUTTON = {"device_alarm": [True, True, False]}


def under_test(until_s=3600):
    story = Story(sites={"default": SITE}).hear(*map(calm_before, ROOMS))
    assert story.command("walk-test-start", zone="east", until=iso(until_s), by="Eve").applied
    return story.restart()


def record(story):
    log = WalkTestLog()
    for notice in story.notices + story.notices[:2]:  # delivery is at least once
        log.take(notice)
    (test,) = log.tests.values()
    return test


def results(story):
    return {node.node: (node.result, node.real) for node in record(story).nodes}


def real(story, room):
    return [event for event in story.incidents if event.room == room and not event.test]


@pytest.mark.parametrize("stimulus", [AEROSOL, HEAT_GUN, BUTTON])
def test_a_node_that_is_set_off_passes_and_resets(stimulus):
    story = under_test().hear(series(0, 4, "a", **stimulus)).restart()
    story.hear(series(0, 90, "a", **stimulus)[4:], series(40, 86, "b"))
    assert all(event.test and not event.onset for event in story.incidents)
    assert (story.incidents[-1].change, story.incidents[-1].verdict) == ("closed", "test")
    assert [node.node for node in record(story).left] == ["spare", "b"] and not record(story).ended
    assert "1 of 3 nodes passed" in story.command("walk-test-end", by="Max").reason
    test = record(story)
    assert (test.by, test.ended_by, test.nodes[1].label) == ("Eve", "Max", "by the lift")
    assert test.nodes[0].result == "passed" and 0 <= at(test.nodes[0]) <= 40
    assert story.hear(series(910, 6, "a", base=FIRE)).alarms


def test_the_rest_of_the_building_stays_live_and_apart():
    story = under_test().hear(series(0, 30, "a", **AEROSOL), series(0, 6, "d", base=FIRE))
    assert [(alarm.room, alarm.origin_room) for alarm in story.alarms] == [("d", "d")] and not real(story, "a")


def test_three_minutes_in_alarm_is_a_real_alarm():
    story = under_test().hear(series(0, 10, "a", base=FIRE)).restart().hear(series(100, 50, "a", base=FIRE))
    first, (alarm,) = next(event for event in story.incidents if event.level == "alarm"), story.alarms
    assert (alarm.change, alarm.test, alarm.incident) == ("escalated", False, first.incident)
    assert at(alarm) - at(first) == 180 and results(story)["a"] == ("passed", True)
    assert "reminded" in [event.change for event in real(story, "a")]


@pytest.mark.parametrize(("stays_c", "within_s"), [(45, 180), (32, 360)])
def test_heat_that_steadies_is_no_test_though_the_models_calm_down(stays_c, within_s):
    story = under_test().hear(series(0, 50, "a", temperature_c=[26, 33, 42, 50, 54, 54, 50, stays_c]))
    first = next(event for event in story.incidents if event.level == "alarm")
    assert at(story.alarms[0]) - at(first) <= within_s


def test_a_spread_beyond_the_zone_is_a_real_alarm_in_both_rooms():
    story = under_test().hear(series(0, 9, "b", base=FIRE), series(0, 9, "c", smoke_pct_m=[0] * 5 + [20]))
    assert [(alarm.room, alarm.origin_room) for alarm in story.alarms] == [("b", "b"), ("c", "b")]


def test_a_fire_that_spreads_into_the_zone_is_real_at_once():
    story = under_test().hear(series(0, 9, "c", base=FIRE), series(0, 9, "b", smoke_pct_m=[0] * 5 + [20]))
    assert not any(event.test for event in story.incidents) and story.alarms[-1].room == "b"


def test_a_room_whose_heat_fades_next_to_a_fire_that_has_turned_real_is_no_test():
    site = {"rooms": {"a": {"zone": "east", "neighbours": ["b"]}, "b": {"zone": "east"}}}
    story = Story(sites={"default": site}).hear(calm_before("a"), calm_before("b"))
    assert story.command("walk-test-start", zone="east", until=iso(3600)).applied
    story.hear(series(0, 60, "a", base=FIRE), series(0, 10, "b"), series(100, 50, "b", **HEAT_GUN))
    assert [(alarm.room, alarm.origin_room) for alarm in story.alarms] == [("a", "a"), ("b", "a")]


def test_a_test_that_has_cleared_is_not_the_origin_of_a_fire_next_door():
    story = under_test().hear(series(0, 9, "b", **BUTTON), series(0, 9, "c", device_alarm=[False] * 4 + [True]))
    assert [(alarm.room, alarm.origin_room) for alarm in story.alarms] == [("c", "c")]


@pytest.mark.parametrize("after", [[], series(30, 30, "a", smoke_pct_m=65535, co_ppm=65535)])
def test_a_node_that_dies_in_alarm_is_a_real_alarm(after):
    story = under_test().hear(series(0, 3, "a", base=FIRE), after, series(0, 33, "b"))
    assert [alarm.room for alarm in story.alarms] == ["a"] and at(story.alarms[0]) <= 190


@pytest.mark.parametrize(
    "ending",
    [
        lambda story: story.command("walk-test-end"),
        lambda story: story.command("retire", node="a"),
        lambda story: story.wait_until(61),
    ],
)
def test_a_test_that_ends_in_alarm_leaves_a_real_one(ending):
    story = under_test(until_s=60).hear(series(0, 5, "a", base=FIRE))
    assert not story.alarms
    ending(story)
    assert [alarm.room for alarm in story.alarms] == ["a"] and results(story)["a"] == ("passed", True)


def test_a_test_cannot_be_closed_by_hand():
    story = under_test().hear(series(0, 5, "a", base=FIRE))
    assert not story.command("close", incident=story.incidents[0].incident, verdict="test").applied


def test_a_warning_that_lasts_is_a_real_warning():
    story = under_test().hear(series(0, 60, "a", pm25_ugm3=[10] * 5 + [1000]))
    assert [event.onset for event in real(story, "a") if event.onset] == ["warning"]


def test_a_node_that_keeps_going_off_is_a_real_alarm():
    story = under_test().hear(series(0, 40, "a", device_alarm=([True] + [False] * 9) * 4))
    assert [at(alarm) for alarm in story.alarms] == [300]


def test_new_nodes_join_the_record_but_a_flood_of_them_is_no_test():
    story = under_test().hear(*(series(0, 1, f"new-{k}", base={"device_alarm": True}, room="a") for k in range(300)))
    assert len(story.alarms) == 1 and len(record(story).nodes) == 53


def test_a_record_too_large_for_a_message_is_refused():
    story = Story().hear(*(series(0, 1, f"{k:0200}", room="hall") for k in range(2500)))
    assert "too many" in story.command("walk-test-start", room="hall", until=iso(900)).reason


def test_an_incident_that_was_open_stays_real():
    story = Story(sites={"default": SITE}).hear(calm_before("a"), series(0, 90, "a", **BUTTON))
    assert "stay real" in story.command("walk-test-start", room="a", until=iso(3600)).reason
    assert len(story.hear(series(900, 3, "a", **BUTTON)).alarms) == 2


def test_a_test_teaches_nothing():
    story = under_test().hear(series(0, 60, "a", **AEROSOL))
    assert story.command("correct", incident=story.incidents[0].incident, verdict="nuisance", cause="dust").applied
    assert story.command("inspect", room="a").details["verdicts"] == []


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("walk-test-start", {"room": "a", "until": iso(900)}, "Eve is testing zone east already"),
        ("walk-test-start", {"zone": "west", "until": iso(86_400)}, "within the next 12 h"),
        ("walk-test-start", {"zone": "west", "until": iso(-900)}, "within the next 12 h"),
        ("walk-test-end", {"zone": "west"}, "No such walk test"),
    ],
)
def test_refusals_say_why(name, fields, reason):
    notice = under_test().command(name, **fields)
    assert not notice.applied and reason in notice.reason


def test_every_home_fire_is_a_real_alarm_at_most_three_minutes_late(shared):
    fires = sorted((shared("recordings") / "home-fires").glob("*.csv"))
    for path in fires:
        rows = polars.read_csv(path, infer_schema_length=None)
        time_s = polars.col("time") - polars.col("time").min() + START
        readings = rows.with_columns(time=time_s, received=time_s).to_dicts()
        rooms, nodes = {it: {"zone": "all"} for it in rows["node"]}, {it: {"room": it} for it in rows["node"]}
        live, tested = (Story(sites={"default": {"rooms": rooms, "nodes": nodes}}).wait_until(-5) for _ in "ab")
        assert tested.command("walk-test-start", zone="all", until=iso(40_000)).applied
        first_s = at(live.hear(readings).alarms[0])
        tested.hear([it for it in readings if it["time"] - START <= first_s + 190]).wait_until(first_s + 190)
        assert at(tested.alarms[0]) - first_s <= 180, path.name
    assert len(fires) == 16


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(1, 25), st.sampled_from([CALM, FIRE, CALM | {"smoke_pct_m": 6}])), max_size=5),
    st.integers(1, 30),
)
def test_whatever_came_before_a_fire_is_real_within_three_minutes(before, frame_rows):
    readings, now_s = [], 0
    for count, air in [*before, (21, FIRE)]:
        readings += series(now_s, count, "a", base=air)
        now_s += 10 * count
    story, cut = under_test().hear(readings), under_test().hear(readings, frame_rows=frame_rows)
    last = story.incidents[-1]
    assert (last.level, last.test, last.subsided) == ("alarm", False, False)
    assert [(event.id, event.reason) for event in story.events] == [(event.id, event.reason) for event in cut.events]


def flare(peak, base=0.0, rising=6):
    """A minute's growth, and then it is put out."""
    return [base + (peak - base) * share for share in [*((k + 1) / rising for k in range(rising)), 0.3, 0.05, 0]]


COMBINED = AEROSOL | HEAT_GUN | {"co_ppm": [40, 80, 80, 30, 5, 0.5]}
FLASH = {"smoke_pct_m": [25, 25, 8, 0], "co_ppm": [70, 70, 20, 0.5]}


@pytest.mark.parametrize(
    "fire",
    [
        series(0, 40, "a", smoke_pct_m=flare(25), co_ppm=flare(120)),
        series(0, 40, "a", smoke_pct_m=flare(25), temperature_c=flare(70, 22)),
        series(0, 40, "a", smoke_pct_m=flare(40)) + series(3, 40, "spare", smoke_pct_m=flare(30)),
    ],
)
def test_a_short_fire_that_grows_as_no_tester_does_is_a_real_alarm(fire):
    story = under_test().hear(calm_before("spare")[-1:], fire[:3]).restart().hear(fire[3:])
    assert [alarm.room for alarm in story.alarms] == ["a"] and at(story.alarms[0]) <= 70
    assert "together" in story.alarms[0].reason


@pytest.mark.parametrize(("tester", "rooms"), [(AEROSOL, ["b"]), (HEAT_GUN, ["b"]), (COMBINED, []), (BUTTON, [])])
def test_a_flash_of_smoke_and_co_is_real_where_the_tester_gives_no_such_mix(tester, rooms):
    story = under_test().hear(series(0, 40, "a", **tester), series(0, 40, "b")).restart()
    story.hear(series(400, 40, "a"), series(400, 40, "b", **FLASH))
    assert [alarm.room for alarm in story.alarms] == rooms


@pytest.mark.parametrize("apart_s", [0, 20, 40])
def test_the_next_detector_or_the_next_sign_may_follow_at_once(apart_s):
    heat_then = {"temperature_c": [22] * 4 + HEAT_GUN["temperature_c"], "co_ppm": [0.5, 6, 9, 4, 0.5]}
    story = under_test().hear(series(0, 40, "b", **AEROSOL), series(0, 40, "a"), series(0, 40, "spare"))
    story.hear(series(400, 40, "a", **AEROSOL, **heat_then), series(400 + apart_s, 40, "spare", **AEROSOL))
    assert not story.alarms and not record(story).left


def test_a_partition_that_lags_does_not_keep_a_fire_a_test():
    story = under_test().hear(series(0, 60, "a", base=FIRE), frame_rows=1, watermark_s=0)
    changes = [event.change for event in real(story, "a")]
    assert at(story.alarms[0]) <= 190 and "reminded" in changes


def test_a_real_alarm_that_is_closed_while_it_burns_does_not_come_back_as_a_test():
    story = under_test().hear(series(0, 21, "a", base=FIRE))
    assert story.command("close", incident=story.alarms[0].incident, verdict="test").applied
    assert [at(alarm) for alarm in story.restart().hear(series(210, 2, "a", base=FIRE)).alarms[1:]] == [210]
    story.hear(series(230, 10, "a")).command("close", incident=story.alarms[1].incident, verdict="fire")
    assert story.hear(series(330, 60, "a"), series(930, 4, "a", **AEROSOL)).incidents[-1].test
