"""No room looks watched while it is not, however links fail and names come and go."""

import pytest

from schemas.events import BLINDING
from tests.streams.stages.story import START, Story, at, calm_before, series
from tests.streams.stages.test_silence import crowd


def open_faults(story, count=None):
    return [
        fault for fault in {fault.fault: fault for fault in story.faults[:count]}.values() if fault.change == "raised"
    ]


def raised(story):
    return [fault.kind for fault in story.faults if fault.change == "raised"]


def flapping(count):
    return [reading for k in range(count) for reading in series(1200 * k, 20, every_s=31, room="stock")]


def test_a_link_that_keeps_dropping_is_one_standing_fault_and_each_silence_is_still_known():
    story = Story().hear(flapping(20)).wait_until(23_900)
    assert raised(story) == ["silent-node", "silent-node", "unreliable-link"] and story.beliefs.silent == ["n"]
    assert story.restart().wait_until(33_000).faults[-1].kind == "silent-node"
    story.hear(series(33_000, 3000, every_s=31, temperature_c=[22 + k % 2 / 10 for k in range(3000)]))
    assert not open_faults(story)


def test_a_node_on_such_a_link_is_still_lost_in_a_fire():
    story = Story().hear(flapping(5), series(6000, 3, every_s=31, smoke_pct_m=20)).wait_until(6400)
    assert any("lost" in event.reason for event in story.incidents)
    assert [fault.kind for fault in open_faults(story)] == ["unreliable-link"]


@pytest.mark.parametrize("growth", [1.02, 1.2, 3])
def test_an_interval_does_not_grow_unnoticed(growth):
    readings, now_s, step_s = calm_before(), 0, 10
    while step_s < 900:
        readings, now_s, step_s = readings + series(now_s, 1), now_s + step_s, step_s * growth
    story = Story().hear(readings).wait_until(now_s - step_s / growth + 200)
    assert open_faults(story) and story.beliefs.silent == ["n"]


def test_a_new_steady_pace_is_taken_up_after_a_day_as_a_fault():
    heat = [22 + k % 2 / 10 for k in range(400)]
    story = Story().hear(series(-6000, 20, every_s=300), series(0, 400, every_s=600, temperature_c=heat))
    assert story.fault_changes() == [("unreliable-link", "raised"), ("unreliable-link", "cleared")]


def test_a_silent_fault_says_when_its_nodes_were_last_heard():
    fault = Story().hear(calm_before()).wait_until(600).faults[0]
    assert fault.last_heard.timestamp() == START - 10


@pytest.mark.parametrize("gateway", ["", "gw1"])
@pytest.mark.parametrize("how", ["heard", "retired"])
@pytest.mark.parametrize("count", [3, 12])
def test_the_other_dead_nodes_stay_under_a_fault_without_a_gap(gateway, how, count):
    story = Story().hear(crowd("a", count, 0, gateway=gateway)).wait_until(600)
    if how == "heard":
        story.hear(series(610, 1, "a0", gateway=gateway)).restart().hear(series(640, 30, "a0", 30, gateway=gateway))
    else:
        story.command("retire", node="a0")
        story.restart().wait_until(1500)
    dead = {f"a{k}" for k in range(1, count)}
    for told in range(1, len(story.faults) + 1):
        assert dead <= {node for fault in open_faults(story, told) if fault.kind in BLINDING for node in fault.nodes}
    assert {node for fault in open_faults(story) for node in fault.nodes} == dead and len(story.faults) <= 4


def test_a_gateway_that_returns_with_all_its_nodes_raises_nothing_more():
    back = [r for k in range(80) for r in series(600 + k % 30, 9, f"a{k}", every_s=30, gateway="gw1")]
    story = Story().hear(crowd("a", 80, 0, gateway="gw1"), back)
    assert story.fault_changes() == [("dead-gateway", "raised"), ("dead-gateway", "cleared")]


@pytest.mark.parametrize("by", ["fault", "gateway"])
def test_dead_nodes_are_retired_in_bulk_and_their_room_is_not_watched(by):
    story = Story().hear(crowd("a", 8, 0, gateway="gw1", room="shop"), crowd("b", 3, 600, gateway="gw2"))
    notice = story.command("retire", **{by: story.faults[0].fault if by == "fault" else "gw1"})
    assert notice.details == {"nodes": [f"a{k}" for k in range(8)], "rooms": ["shop"]}
    assert story.beliefs.forgotten == notice.details["nodes"]
    assert [(fault.kind, fault.rooms) for fault in open_faults(story)] == [("unwatched-room", ["shop"])]
    assert not story.command("retire", gateway="gw2").applied


@pytest.mark.parametrize("end", ["a new node", "retiring the room", "retiring the fault"])
def test_a_room_whose_only_node_is_retired_is_a_fault_until(end):
    story = Story().hear(calm_before(room="shop"), calm_before("other"))
    story.command("retire", node="n")
    (fault,) = open_faults(story.restart())
    assert (fault.kind, fault.room) == ("unwatched-room", "shop")
    if end == "a new node":
        story.hear(series(5, 1, "new", room="shop"))
    else:
        assert story.command("retire", **({"room": "shop"} if "room" in end else {"fault": fault.fault})).applied
    assert not open_faults(story)


def test_a_configured_room_that_never_appears_is_named_with_the_nearest_that_did():
    story = Story(sites={"default": {"rooms": {"Food-Court": {"profile": "kitchen"}, "stock": {}}}})
    story.hear(series(0, 100, room="food-court"), series(300, 70, "s", room="stock"))
    (fault,) = story.faults
    assert (fault.kind, fault.room) == ("unwatched-room", "Food-Court") and "'food-court'" in fault.reason
    assert not open_faults(story.restart().hear(series(1000, 1, room="Food-Court")))


def test_many_such_rooms_are_one_fault_that_shrinks():
    story = Story(sites={"default": {"rooms": {f"r{k}": {} for k in range(40)}}}).hear(series(0, 100, room="r0"))
    story.hear(series(1000, 10), *(series(1000 + k, 10, f"n{k}", room=f"r{k}") for k in range(1, 20)))
    assert [(fault.change, len(fault.rooms)) for fault in story.faults] == [
        ("raised", 39),
        ("raised", 20),
        ("cleared", 39),
    ]


def test_a_node_with_no_channel_that_can_show_fire_is_a_fault_until_it_sends_one():
    story = Story().hear(series(0, 10, every_s=120, base={"humidity_pct": 40, "battery_pct": 90}), series(1200, 1))
    assert story.fault_changes() == [("no-fire-channel", "raised"), ("no-fire-channel", "cleared")]


def flood(count, every_s, **fields):
    return [r for k in range(count) for r in series(k * every_s, 1, f"x{k}", **fields)]


def sizes(story):
    site = story.pipeline.sites["default"]
    decision = site.decision.state
    return [
        len(names)
        for names in (
            site.features.state.nodes.room_of,
            decision.nodes.names,
            decision.rooms.names,
            site.risk.state.tally.tested_s,
        )
    ]


def test_a_new_name_on_each_message_is_few_faults_and_keeps_nobody_out():
    story = Story(limits={"nodes_per_site": 50})
    real, new = series(-600, 700), series(3000, 340, "new", smoke_pct_m=[0] * 330 + [12])
    story.hear(flood(6000, 1, battery_pct=1), real, new, frame_rows=200)
    assert [alarm.node for alarm in story.alarms] == ["new"] and max(sizes(story)) <= 1050
    assert {"too-many-nodes", "changing-names"} <= set(raised(story)) and len(raised(story)) < 400
    story.command("retire", fault=next(fault.fault for fault in story.faults if fault.kind == "too-many-nodes"))
    assert sizes(story) == [2] * 4 and not open_faults(story)


def test_a_fire_past_the_limit_alarms_even_when_no_name_can_give_way():
    steady = [r for k in range(1100) for r in series(0, 6, f"a{k}")]
    story = Story(limits={"nodes_per_site": 5}).hear(steady, series(45, 2, "late", smoke_pct_m=20), frame_rows=500)
    assert [alarm.node for alarm in story.alarms] == ["late"] and "too-many-nodes" in raised(story)


def test_names_that_were_heard_once_expire():
    story = Story().hear(flood(300, 10), series(0, 30, every_s=3600, temperature_c=[22, 23] * 15), frame_rows=20)
    assert len(raised(story)) < 15 and sizes(story)[0] < 12
    assert "changing-names" not in [fault.kind for fault in open_faults(story)] and at(story.faults[-1]) > 86_400


@pytest.mark.parametrize(
    ("failing", "kind"),
    [
        ([], "silent-node"),
        (series(0, 90, "b", room="shop", smoke_pct_m=65535), "impossible-value"),
        (series(0, 90, "b", room="shop", base={"temperature_c": 22, "co_ppm": 0.5}), "missing-channel"),
    ],
)
@pytest.mark.parametrize("frame_rows", [7, 1000])
def test_a_fault_names_the_rooms_that_it_leaves_with_no_sound_node(failing, kind, frame_rows):
    before = series(-600, 30, "a", room="shop"), series(-600, 60, "b", room="shop")
    others = (series(-600, 160, f"other-{k}") for k in range(4))
    joins = series(800, 20, "c", room="shop")
    story = Story().hear(*before, failing, *others, joins, series(900, 10, "b", room="shop"), frame_rows=frame_rows)
    marked = [(fault.kind, fault.node, fault.unwatched_rooms) for fault in story.faults]
    assert marked == [("silent-node", "a", []), (kind, "b", ["shop"]), (kind, "b", ["shop"])]


@pytest.mark.parametrize("frame_rows", [5, 1000])
def test_a_node_that_is_back_from_an_outage_watches_its_room_for_one_that_is_not(frame_rows):
    before = crowd("a", 6, 0, gateway="gw1", room="shop")
    story = Story().hear(before, series(600, 40, "a0", gateway="gw1", room="shop"), frame_rows=frame_rows)
    assert [fault.unwatched_rooms for fault in story.faults if fault.change == "raised"] == [["shop"], []]


def test_a_low_battery_leaves_its_room_watched():
    (fault,) = Story().hear(series(0, 9, battery_pct=5)).faults
    assert (fault.kind, fault.unwatched_rooms) == ("low-battery", [])


@pytest.mark.parametrize("frame_rows", [1, 1000])
def test_a_configured_room_whose_last_node_names_another_is_a_fault(frame_rows):
    story = Story(sites={"default": {"rooms": {"food-court": {"profile": "kitchen"}}}})
    story.hear(series(0, 9, room="food-court"), series(90, 120, room="Food Court"), frame_rows=frame_rows)
    assert [(fault.kind, fault.room, at(fault)) for fault in story.faults] == [("unwatched-room", "food-court", 900)]
