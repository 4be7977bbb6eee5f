from math import inf

import pytest

from schemas.messages.decoder import Decoder
from tests.schemas.inputs import SAMPLE_S, configured, decode, sample

STOCKROOM = {"node": "l2-stockroom-07", "site": "north", "room": "stockroom-7", "gateway": "02a1b2fffe00a001"}


def mapped(lines, *messages, **options):
    return decode(*messages, settings=f'[[mappings]]\ntopic = "t"\n{lines}', topic="t", **options)


def test_chirpstack_uplink():
    values = {"temperature_c": 23.6, "humidity_pct": 41.5, "pm25_ugm3": 18, "pm10_ugm3": 24, "co2_ppm": 612}
    expected = STOCKROOM | values | {"time": SAMPLE_S + 0.45512, "sequence": 2841}
    assert mapped('preset = "chirpstack-4"', sample("chirpstack-v4-up")) == ([expected], {})


def test_chirpstack_history_keeps_its_own_times_and_comes_before_the_live_values():
    message = sample("chirpstack-v4-up-history")
    message["object"] |= {"temperature": 25}
    message["object"]["history"].append({"temperature": 99})
    (old, live), refused = mapped('preset = "chirpstack-4"', message)
    assert (old["time"], old["temperature_c"], old.get("sequence")) == (SAMPLE_S - 3600, 22.9, None)
    assert (live["temperature_c"], live["sequence"]) == (25, 2842) and "has no time" in refused[0]


def test_of_chirpstacks_other_events_only_a_known_battery_level_is_read():
    up, status = sample("chirpstack-v4-up"), sample("chirpstack-v4-status")
    unknown = [status | {flag: True, "batteryLevel": 0} for flag in ("batteryLevelUnavailable", "externalPowerSource")]
    headers = [[("event", b"up")], [("event", b"log")], [("event", b"status")], [], []]
    rows, refused = mapped('preset = "chirpstack-4"', up, up, status, *unknown, headers=headers)
    assert rows[1:] == [{"node": "l2-stockroom-07", "site": "north", "room": "stockroom-7", "battery_pct": 62.5}]
    assert not refused
    decoder = Decoder(configured('mappings = [{topic = "t", preset = "chirpstack-4"}]'))
    assert [topic for topic in decoder.topics if decoder.needs_headers(topic)] == ["t"]


def test_an_uplink_that_no_codec_decoded_is_rejected():
    message = sample("chirpstack-v4-up")
    del message["object"]
    rows, refused = mapped('preset = "chirpstack-4"', message)
    assert not rows and "no known channel has a value in 'object'" in refused[0]


def test_things_stack_uplink_and_its_simulation():
    message = sample("tts-v3-uplink")
    rows, refused = mapped('preset = "things-stack-3"\nsite = "south"', message, message | {"simulated": True})
    names = {"node": "l1-corridor-12", "site": "south", "gateway": "north-roof", "time": SAMPLE_S + 0.526003}
    assert rows == [
        names | {"sequence": 377, "temperature_c": 31.5, "device_alarm": 1, "flags": {"Volt": "low-battery"}}
    ]
    assert list(refused) == [1] and "simulated is true" in refused[1]


def test_telegraf_alone_and_in_a_batch():
    metric = sample("telegraf-kafka")
    processor = {"name": "temp", "tags": {"host": "edge-north"}, "fields": {"temp": 85}}
    expected = {"node": "l2-stockroom-07", "gateway": "edge-north", "time": SAMPLE_S}
    expected |= {"temperature_c": 23.6, "co_ppm": 1.2, "pm25_ugm3": 18}
    batch = {"metrics": [metric, processor, metric | {"timestamp": 1793889000000}]}
    rows, refused = mapped('preset = "telegraf"', metric, batch)
    assert rows == [expected] * 3 and "item 2: there is no node" in refused[1]
    assert mapped('preset = "telegraf"\nonly.name = "fire_node"', batch) == ([expected] * 2, {})


def test_tasmota_has_dotted_keys_local_time_and_its_unit_in_the_message():
    lines = """node = "hall"
    time_zone = "Europe/Berlin"
    paths.time = "Time"
    channels.temperature_c = { path = ["BME280.Temperature", "DS18B20.Temperature"], unit_path = "TempUnit" }
    channels.pm25_ugm3 = "PMS5003.PM2.5" """
    expected = {
        "node": "hall",
        "time": SAMPLE_S,
        "temperature_c": 23.611,
        "pm1_ugm3": 6,
        "pm25_ugm3": 9,
        "pm10_ugm3": 11,
    }
    assert mapped(lines, sample("tasmota-sensor")) == ([expected], {})


def test_zigbee2mqtt_smoke_is_a_bit_and_its_density_is_converted():
    message = sample("zigbee2mqtt-smoke") | {"smoke": True, "smoke_density_dbm": 0.1}
    rows, _ = mapped('node = "z"\npaths.time = "last_seen"\nchannels.battery_pct = "battery"', message)
    assert rows == [{"node": "z", "time": SAMPLE_S + 0.25, "smoke_pct_m": 2.2763, "battery_pct": 87, "device_alarm": 1}]


@pytest.mark.parametrize(
    ("channel", "options", "sent", "expected"),
    [
        ("temperature_c", 'unit = "°F"', 74.5, 23.611),
        ("temperature_c", 'unit = "K"', 300, 26.85),
        ("temperature_c", 'unit = "F", scale = 0.1', 745, 23.611),
        ("temperature_c", 'unit_path = "unit"', 74.5, inf),
        ("smoke_pct_m", 'unit = "%/ft"', 5, 15.489),
        ("smoke_pct_m", 'unit = "%/ft"', 200, 200),
        ("smoke_pct_m", 'unit = "dB/m"', 1, 20.567),
        ("smoke_pct_m", "scale = 0.02, offset = -4", "700", 10),
        ("co_ppm", 'unit = "mg/m³"', 11.456, 10),
        ("temperature_c", "signed = true, scale = 0.1", 65511, -2.5),
        ("temperature_c", "signed = true, scale = 0.1", "215", 21.5),
        ("co_ppm", "absent = 0", None, 0),
        ("device_alarm", 'alarm = [2, "FIRE!"]', 2.0, 1),
        ("device_alarm", 'alarm = [2, "FIRE!"]', "fire!", 1),
        ("device_alarm", 'alarm = [2, "FIRE!"]', 1, 0),
        ("device_alarm", "alarm = [false]", False, 1),
    ],
)
def test_units_scales_and_alarm_values(channel, options, sent, expected):
    message = {"node": "a", "x": sent, "unit": "furlong"}
    assert mapped(f'channels.{channel} = {{ path = "x", {options} }}', message) == (
        [{"node": "a", channel: expected}],
        {},
    )


def test_a_listed_path_or_channel_is_not_read_again_by_its_usual_name():
    lines = 'channels.smoke_pct_m = { path = "co", scale = 0.01 }\nchannels.temperature_c = []'
    assert mapped(lines, {"node": "a", "co": 900, "temp": 70, "PM1.0": 3}) == (
        [{"node": "a", "smoke_pct_m": 9, "pm1_ugm3": 3}],
        {},
    )


def test_the_usual_temperature_heeds_temp_unit():
    assert mapped("", {"node": "a", "Temperature": 74.5, "TempUnit": "F"})[0][0]["temperature_c"] == 23.611


def test_mappings_share_a_topic_with_each_other_and_with_plain_readings():
    settings = """mappings = [
        {topic = "emberwatch.readings", paths.node = "id", only.model = 2, channels.co_ppm = {path = "v", scale = 2}},
        {topic = "emberwatch.readings", paths.node = "id", channels.co_ppm = "v"},
    ]"""
    messages = {"id": "a", "model": 2, "v": 5}, {"id": "b", "v": 5}, {"node": "c", "co_ppm": 1}
    assert [row["co_ppm"] for row in decode(*messages, settings=settings)[0]] == [10, 5, 1]
