"""Where an event is, maintenance by zone and storey, and one fire across rooms."""

import pytest

from emberwatch.printing import describe
from schemas.config.contacts import Contact
from streams.sinks.filters import covers
from tests.streams.stages.story import FIRE, Story, calm_before, iso, series

ROOMS = {
    "a": {"storey": "L1", "zone": "east", "neighbours": ["b"], "directions": "Gas bottles by the door"},
    "b": {"storey": "L1", "zone": "east", "neighbours": ["c"]},
    "c": {"storey": "L2", "zone": "east", "neighbours": ["d"]},
    "d": {"storey": "L2", "zone": "west"},
}
SITE = {"time_zone": "Asia/Tokyo", "rooms": ROOMS, "nodes": {"a": {"label": "above the till"}}}
HAZE = {"base": {}, "pm25_ugm3": [10] * 10 + [1000]}


def mall():
    return Story(sites={"default": SITE}).hear(*map(calm_before, ROOMS))


def fire(room, first_s, count=6):
    return series(first_s, count, room, base=FIRE)


def origins(story):
    return {event.room: event.origin_room for event in story.incidents}


def test_incidents_faults_and_their_lines_say_where():
    story = mall().hear(series(0, 6, "a", base=FIRE, battery_pct=5))
    alarm, fault = story.alarms[0], story.faults[0]
    assert (alarm.storey, alarm.zone, fault.storeys, fault.zones) == ("L1", "east", ["L1"], ["east"])
    for event in (alarm, fault):
        assert "(storey L1, zone east, above the till)" in describe(event) and "Gas bottles" in describe(event)


def test_a_fault_that_also_blinds_a_room_with_no_zone_reaches_every_zone():
    story = Story(sites={"default": {"rooms": ROOMS | {"e": {"storey": "L1"}}}})
    story.hear(*(series(0, 30, room, gateway="gw") for room in "abe"), series(0, 90, "d")).wait_until(900)
    (fault,) = [fault for fault in story.faults if fault.kind == "dead-gateway"]
    assert fault.storeys == ["L1"] and covers(Contact("guard", "URL", zones=("west",)), fault)


@pytest.mark.parametrize(
    ("area", "rooms"), [({"zone": "east"}, "abc"), ({"storey": "L2"}, "cd"), ({"zone": "east", "storey": "L2"}, "c")]
)
def test_maintenance_takes_a_zone_or_a_storey(area, rooms):
    apart = {name: room | {"neighbours": []} for name, room in ROOMS.items()}
    story = Story(sites={"default": SITE | {"rooms": apart}}).hear(*map(calm_before, ROOMS))
    begun = story.command("maintenance", until=iso(3600), **area)
    assert begun.rooms == list(rooms) and "until 2027-01-01 18:00 JST" in begun.reason
    story.restart().hear(*(fire(room, 0) for room in ROOMS))
    assert {alarm.room for alarm in story.alarms if alarm.maintenance} == set(rooms)
    assert "under maintenance" not in story.command("maintenance", until=iso(-9000), **area).reason
    ended = [notice.rooms for notice in story.wait_until(55).notices if notice.kind == "maintenance-ended"]
    assert ended == [list(rooms)] and not any(event.maintenance for event in story.incidents[-len(rooms) :])


@pytest.mark.parametrize(
    ("area", "reason"),
    [
        ({"zone": "East"}, "did you mean 'east'"),
        ({"zone": "west", "storey": "L1"}, "No room is in zone west of storey L1"),
        ({"room": "a", "zone": "east"}, "either a room"),
        ({}, "either a room"),
    ],
)
def test_an_area_that_is_not_there_is_refused(area, reason):
    notice = mall().command("maintenance", until=iso(3600), **area)
    assert not notice.applied and reason in notice.reason


@pytest.mark.parametrize(("area", "marked"), [({"room": "b"}, False), ({"storey": "L1"}, True)])
def test_maintenance_does_not_mute_a_fire_that_spreads_in_from_outside(area, marked):
    story = mall()
    assert story.command("maintenance", until=iso(3600), **area).applied
    story.hear(fire("a", 0, 12), fire("b", 60))
    assert {(event.origin_room, event.maintenance) for event in story.incidents if event.room == "b"} == {("a", marked)}


def test_a_fire_keeps_its_origin_across_rooms_and_storeys_and_is_closed_at_once():
    story = mall().hear(fire("a", 0, 30))
    first = story.alarms[0]
    story.command("acknowledge", incident=first.incident)
    story.hear(fire("b", 300)).restart().hear(fire("c", 400))
    assert [(it.room, it.origin_room, it.acknowledged) for it in story.alarms] == [(r, "a", False) for r in "abc"]
    assert {event.origin_incident for event in story.incidents} == {first.incident}
    assert story.command("close", incident=story.alarms[1].incident, verdict="fire", whole_fire=True).applied
    assert [event.room for event in story.incidents if event.verdict == "fire"] == ["a", "b", "c"]


def test_two_fires_stay_two_even_where_they_meet():
    story = mall().hear(fire("a", 0), fire("d", 20), fire("b", 100), fire("c", 60))
    assert origins(story) == {"a": "a", "b": "a", "c": "d", "d": "d"}
    story.command("close", incident=story.alarms[0].incident, verdict="fire", whole_fire=True)
    assert [event.room for event in story.incidents if event.change == "closed"] == ["a", "b"]


@pytest.mark.parametrize(
    "next_door",
    [
        pytest.param(series(0, 400, "a", smoke_pct_m=[20, 20.4] * 200), id="stale"),
        pytest.param(series(0, 300, "a") + fire("a", 3000) + series(3060, 94, "a"), id="subsided"),
        pytest.param(series(3600, 40, "a", **HAZE), id="warning"),
    ],
)
def test_a_fire_does_not_take_its_origin_from_what_is_no_fire(next_door):
    story = Story(sites={"default": SITE}).hear(calm_before("a"), next_door, series(3400, 60, "b"), fire("b", 4000))
    assert origins(story) == {"a": "a", "b": "b"}


def test_a_room_with_an_old_alarm_joins_the_fire_that_reaches_it():
    story = mall().hear(fire("b", 0), series(60, 800, "b"), series(0, 790, "a"), fire("a", 7900, 20), fire("b", 8060))
    assert origins(story) == {"a": "a", "b": "a"} and "first seen in room a" in story.alarms[-1].reason


def test_so_does_one_whose_dirty_head_has_been_in_alarm_for_hours():
    dirty = series(0, 806, "b", smoke_pct_m=[20, 20.4] * 403)
    story = mall().hear(dirty, series(0, 790, "a"), fire("a", 7900, 20), fire("b", 8060))
    assert origins(story) == {"a": "a", "b": "a"} and story.calls[-1].room == "b"
