"""Devices' own bits, from the message to the event."""

import pytest

from tests.streams.stages.story import START, Story, at, series

ROOM = {"temperature": 22.0}


def says(first_s, count=1, node="n", **fields):
    return series(first_s, count, node, base=ROOM, **fields)


def link(time_s, value, kind="offline", node="n"):
    return [{"node": node, "received": START + time_s, "flags": [{"key": "its will", "kind": kind, "value": value}]}]


@pytest.fixture(params=[1, 1000])
def hear(request):
    """Whether a frame holds one reading or all of them makes no difference."""
    return lambda *parts, story=None: (story or Story()).hear(*parts, frame_rows=request.param)


def test_a_clear_co_bit_does_not_take_back_a_set_smoke_bit(hear):
    story = hear(says(0, smoke=True), says(10, 90, carbon_monoxide=False)).restart()
    hear(says(910, 5, carbon_monoxide=False), story=story)
    assert len(story.alarms) == 1 and not story.incidents[-1].subsided
    assert hear(says(960, smoke=False), says(970, 60), story=story).incidents[-1].subsided


def test_an_unread_alarm_warns_and_names_its_key(hear):
    story = hear(says(0, 3, zone_alarm=[False, False, True]))
    [warning] = story.incidents
    assert (warning.level, at(warning)) == ("warning", 20) and "'zone_alarm' is true" in warning.doubt
    assert hear(says(30, smoke=True), story=story).alarms[0].doubt is None


@pytest.mark.parametrize("value", [255, -1])
def test_an_alarm_bit_that_is_neither_on_nor_off_warns(hear, value):
    assert str(value) in hear(says(0, 2, device_alarm=[0, value])).incidents[0].doubt


def test_the_test_button_is_no_fire(hear):
    assert not hear(says(0, 5, smoke=False, test=[False, True])).incidents
    story = hear(says(0, 5, smoke=[False, True, True, False], test=[False, True, True, False]))
    assert not story.alarms and "being tested" in story.incidents[0].doubt


@pytest.mark.parametrize(
    ("fields", "alarm_s"),
    [
        ({"smoke": True, "test": True}, 70),
        ({"smoke": [False] * 8 + [True], "test": True}, 80),
        ({"smoke": True, "test": [True, False]}, 10),
        ({"smoke": True, "test": [False, True]}, 0),
    ],
)
def test_the_test_button_hides_no_fire(hear, fields, alarm_s):
    story = hear(says(0, 12, **fields))
    assert at(story.alarms[0]) == alarm_s and story.beliefs.level[-1] == 2


def test_heat_alarms_during_a_test(hear):
    assert at(hear(says(0, 5, smoke=True, test=True, temperature=[22, 50, 70, 90])).alarms[0]) <= 30


def test_a_devices_own_fault_stands_until_each_of_its_keys_is_clear(hear):
    story = hear(says(0, 3, smoke=False, fault=[False, True], trouble=[False, True]), says(30, fault=False)).restart()
    assert story.fault_changes() == [("device-fault", "raised")] and "'fault' is true" in story.faults[0].reason
    assert hear(says(40, trouble=False), story=story).fault_changes()[1:] == [("device-fault", "cleared")]
    assert not story.incidents


def test_a_message_that_differs_only_in_a_bit_is_no_copy(hear):
    assert hear(says(0, tamper=False), says(0, tamper=True)).fault_changes() == [("device-fault", "raised")]


def test_a_battery_that_is_not_flagged_low_keeps_its_measured_level(hear):
    story = hear(says(0, battery_pct=9), says(10, 3, Volt=3.0, battery_low=False))
    assert story.fault_changes() == [("low-battery", "raised")]


def test_a_misspelt_channel_is_a_fault_until_the_channel_comes(hear):
    story = hear(says(0, 2, smok_pct_m=0), says(20, smoke_pct_m=0), says(30, smok_pct_m=0))
    assert story.fault_changes() == [("misnamed-channel", "raised"), ("misnamed-channel", "cleared")]
    assert story.faults[0].channel == "smoke_pct_m" and "'smok_pct_m'" in story.faults[0].reason


def test_a_last_will_is_a_fault_at_once_but_not_for_a_lamp(hear):
    story = hear(says(0, 2), link(11, "offline"), link(12, "offline", node="lamp")).restart()
    assert [(fault.kind, fault.nodes, at(fault)) for fault in story.faults] == [("silent-node", ["n"], 11)]
    assert hear(says(20), story=story).fault_changes()[1:] == [("silent-node", "cleared")]


@pytest.mark.parametrize("who", [("offline", "n"), ("gateway-offline", "mqtt")])
def test_a_last_will_is_the_only_fault_until_it_is_taken_back(hear, who):
    heard = says(0, 9, gateway="mqtt"), says(0, 150, node="elsewhere")
    story = hear(*heard, link(81, "offline", *who), link(1000, "online", *who))
    assert [(fault.change, at(fault)) for fault in story.faults[:2]] == [("raised", 81), ("cleared", 1000)]
    assert story.fault_changes()[2:] == [("silent-node", "raised")] and at(story.faults[2]) < 1125


@pytest.mark.parametrize("key", ["smoke", "smoke_alarm"])
def test_a_detector_that_its_hub_has_lost_is_a_fault_and_stays_in_alarm(hear, key):
    story = hear(says(0, **{key: "on"}), says(10, 90, **{key: "unavailable"}))
    assert story.fault_changes() == [("device-fault", "raised")] and not story.incidents[-1].subsided


def test_a_lost_broker_is_one_fault_that_names_its_nodes(hear):
    heard = says(0, gateway="mqtt"), says(0, node="m", gateway="mqtt"), says(0, node="elsewhere")
    story = hear(*heard, link(1, "lost", "gateway-offline", "mqtt"), link(5, "online", "gateway-offline", "mqtt"))
    assert story.fault_changes() == [("dead-gateway", "raised"), ("dead-gateway", "cleared")]
    assert story.faults[0].nodes == ["m", "n"]
