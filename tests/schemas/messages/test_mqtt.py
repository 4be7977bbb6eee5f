"""Each preset on its own topics, read as the worker would read the result."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.messages.encoding import as_messages
from schemas.messages.mqtt import BROKER, MqttReader, Received
from tests.schemas.inputs import SAMPLE_S, configured, decode, sample

TABLE = '[[mqtt]]\nurl = "mqtt://broker"\nname = "g"\n'


def reader(lines):
    config = configured(TABLE + lines)
    return MqttReader(config.mqtt[0], config)


def carried(lines, *messages, retained=False):
    received = [
        Received(topic, (sent if isinstance(sent, str) else json.dumps(sent)).encode(), retained)
        for topic, sent in messages
    ]
    read = reader(lines).read(received, SAMPLE_S)
    rows, refused = decode(*(each for site, own in read.readings.items() for each in as_messages(site, own)))
    assert not refused
    return [
        {key: value for key, value in row.items() if (key, value) != ("gateway", "g")} for row in rows
    ], read.refused


def test_zigbee2mqtt():
    rows, refused = carried(
        'preset = "zigbee2mqtt"\nsite = "north"',
        ("zigbee2mqtt/l1/hall", sample("zigbee2mqtt-smoke") | {"smoke": True}),
        ("zigbee2mqtt/l1/hall/set", {"smoke": True}),
        ("zigbee2mqtt/bridge/logging", {"message": "fire alarm"}),
        ("zigbee2mqtt/lamp", {"state": "ON", "color_temp": 370}),
        ("zigbee2mqtt/l1/hall/availability", {"state": "offline"}),
        ("zigbee2mqtt/bridge/state", "offline"),
    )
    hall = {"node": "l1/hall", "site": "north"}
    assert not refused and rows == [
        hall | {"time": SAMPLE_S + 0.25, "smoke_pct_m": 0, "battery_pct": 87, "device_alarm": 1},
        hall | {"flags": {"zigbee2mqtt/l1/hall/availability": "offline"}},
        {"node": "g", "site": "north", "flags": {"zigbee2mqtt/bridge/state": "gateway-offline"}},
    ]


def test_tasmota():
    wills = [("tele/hall/LWT", word) for word in ("DeepSleep", "Offline")]
    rows, _ = carried('preset = "tasmota"', ("tele/hall/SENSOR", sample("tasmota-sensor")), *wills)
    assert rows == [
        {"node": "hall", "temperature_c": 23.611, "pm1_ugm3": 6, "pm25_ugm3": 9, "pm10_ugm3": 11},
        {"node": "hall", "flags": {"tele/hall/LWT": "offline"}},
    ]


def test_esphome():
    states = {
        "sensor/stock_room_temperature": "21.5",
        "sensor/cpu_temperature": "70",
        "sensor/wifi_signal": "-60",
        "sensor/pm_2_5": "9",
        "binary_sensor/stock_room_smoke": "ON",
        "binary_sensor/tamper": "ON",
    }
    rows, refused = carried('preset = "esphome"', *((f"a/{entity}/state", state) for entity, state in states.items()))
    sent = {"temperature_c": 21.5}, {"pm25_ugm3": 9}, {"device_alarm": 1}, {"flags": {"tamper": "fault"}}
    assert not refused and rows == [{"node": "a"} | values for values in sent]


def test_shelly():
    status = {
        "ts": 1,
        "smoke:0": {"id": 0, "alarm": True, "mute": False},
        "devicepower:0": {"battery": {"percent": 80}},
    }
    rows, refused = carried(
        'preset = "shelly"',
        ("shellyplussmoke-1/events/rpc", {"method": "NotifyFullStatus", "params": status}),
        ("shellyplussmoke-1/online", "false"),
        ("shellies/shellysmoke-2/sensor/smoke", "true"),
        ("addon/status/temperature:100", {"id": 100, "tC": 25, "tF": 77}),
        ("relay/status/switch:0", {"id": 0, "output": True, "temperature": {"tC": 70}}),
        ("addon/online", "false"),
    )
    assert not refused and rows == [
        {"node": "shellyplussmoke-1", "battery_pct": 80, "device_alarm": 1},
        {"node": "shellysmoke-2", "device_alarm": 1},
        {"node": "addon", "temperature_c": 25},
        {"node": "addon", "flags": {"addon/online": "offline"}},
    ]


def test_lorawan_servers_read_as_they_do_on_kafka():
    up, status, uplink = sample("chirpstack-v4-up"), sample("chirpstack-v4-status"), sample("tts-v3-uplink")
    events = ("application/1/device/2/event/up", up), ("application/1/device/2/event/status", status)
    on_kafka, _ = decode(up, status, settings='mappings = [{topic = "t", preset = "chirpstack-4"}]', topic="t")
    assert len(on_kafka) == 2 and carried('preset = "chirpstack-4"', *events) == (on_kafka, {})
    undecoded = uplink | {"uplink_message": {"frm_payload": "AA=="}}
    rows, refused = carried(
        'preset = "things-stack-3"', *(("v3/a@t/devices/d/up", each) for each in (uplink, undecoded))
    )
    assert [row["device_alarm"] for row in rows] == [1] and "no known channel" in refused[1]


def test_own_patterns_give_the_site_room_and_node():
    lines = 'topics = ["m/{site}/{room}/{node}/{key}", "plain"]\nchannels.temperature_c = {path = "t", scale = 0.1}'
    rows, refused = carried(
        lines, ("m/s/r/n/t", "215"), ("plain", [{"node": "b", "site": "s", "co": 3}]), ("plain", "?")
    )
    assert rows == [
        {"node": "n", "site": "s", "room": "r", "temperature_c": 21.5},
        {"node": "b", "site": "s", "co_ppm": 3},
    ]
    assert list(refused) == [2]


def test_a_retained_message_is_no_reading_but_its_alarm_warns():
    messages = ("zigbee2mqtt/a", {"smoke": False, "temperature": 90}), ("zigbee2mqtt/b", {"smoke": True, "co": 90})
    assert carried('preset = "zigbee2mqtt"', *messages, retained=True) == (
        [{"node": "b", "flags": {"smoke": "doubt"}}],
        {},
    )


def test_every_site_behind_a_broker_hears_that_it_is_lost():
    own = reader('topics = ["{site}/{node}"]')
    own.read([Received("south/a", b'{"co": 1}')], SAMPLE_S)
    assert list(own.read([Received(BROKER, b"lost")], SAMPLE_S).readings) == ["default", "south"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (TABLE, "give a preset, or topics"),
        (TABLE + 'topics = ["a/{nod}"]', "cannot be read"),
        (TABLE + 'topics = ["#/a"]', "cannot be read"),
        (TABLE + 'preset = "tasmota"\nonline_topics = ["will"]', "whose last will"),
        (TABLE + 'preset = "tasmota"\nchannels.smok = "a"', "no channel 'smok'"),
        (2 * (TABLE + 'preset = "tasmota"\n'), "two mqtt tables"),
        ('mqtt = [{url = "mqtt://ana:hunter2@h", preset = "tasmota"}]', "takes no user or password"),
        ('mqtt = [{url = "h:1883", preset = "tasmota"}]', "must look like"),
    ],
)
def test_wrong_settings_say_why(settings, reason):
    with pytest.raises((msgspec.ValidationError, ValueError), match=reason):
        configured(settings)


TOPICS = ["zigbee2mqtt/a", "zigbee2mqtt/bridge/state", "a/sensor/co/state", "a/status", "a/status/x", "a/events/rpc"]
documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=5) | st.just("offline"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["state", "smoke", "params"]), inner),
    max_leaves=5,
)
payloads = st.binary(max_size=9) | documents.map(lambda document: json.dumps(document).encode())
topics = st.sampled_from([*TOPICS, "zigbee2mqtt/" + "n" * 300, "n" * 300 + "/status"])


@given(st.sampled_from(["zigbee2mqtt", "esphome", "shelly"]), st.builds(Received, topics, payloads, st.booleans()))
def test_nothing_crashes_the_reader_or_costs_a_neighbour(preset, junk):
    topic = {"zigbee2mqtt": "zigbee2mqtt/z", "esphome": "z/sensor/smoke/state", "shelly": "z/status/smoke"}[preset]
    fire = Received(topic, b'{"smoke": true}' if preset == "zigbee2mqtt" else b"true")
    readings = reader(f'preset = "{preset}"').read([fire, junk, fire], SAMPLE_S).readings["default"]
    rows, refused = decode(*as_messages("default", readings))
    assert not refused and rows[0] == rows[-1] == {"node": "z", "gateway": "g", "device_alarm": 1}
