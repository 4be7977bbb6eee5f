import json
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.channels import CHANNELS
from schemas.commands import Acknowledge
from schemas.config.settings import Config
from schemas.messages.decoder import Decoder
from schemas.messages.documents import MAX_NESTING
from schemas.messages.encoding import as_messages
from schemas.messages.words import KEY_WORDS
from tests.schemas.inputs import BERLIN, SAMPLE_S, configured, decode

FIRE = {"node": "a", "smoke_pct_m": 9, "co_ppm": 80}
SUMMER_ENDS_S = 1_792_890_000  # 2026-10-25T01:00:00Z, when Berlin's clocks go from 03:00 back to 02:00


def test_rows_keep_their_site_order_place_and_arrival():
    messages = [
        FIRE | {"site": "north", "room": "r", "gateway": "g", "sequence": 7},
        [FIRE | {"site": "south"}, FIRE | {"site": "north", "node": 12}],
        FIRE | {"site": "north", "room": "r", "gateway": "g", "rssi": -80},
    ]
    payloads = [json.dumps(message).encode() for message in messages]
    decoded = Decoder(Config()).decode("emberwatch.readings", payloads, np.array([10.0, 11.0, 12.0]))
    north, places = decoded.readings["north"]
    assert north.senders == [("a", "r", "g"), ("12", "", "")] and north.sender.tolist() == [0, 1, 0]
    assert (places.tolist(), north.arrival_s.tolist(), north.sequence.tolist()) == (
        [0, 1, 2],
        [10, 11, 12],
        [7, -1, -1],
    )
    assert decoded.readings["south"][1].tolist() == [1] and not decoded.refused
    assert (north.sender.dtype, north.values.dtype, north.sequence.dtype) == (np.int32, np.float32, np.int64)
    assert north.values.flags.c_contiguous and north.values.flags.writeable


def test_each_channel_lands_in_its_own_column():
    reading = {"node": "a"} | {channel: place for place, channel in enumerate(CHANNELS)}
    assert decode(reading) == ([reading], {})


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        *((text, inf) for text in (b"nan", b"NaN", b"-nan", b"Infinity", b"1e999", b"1e39", b"9" * 400, b"true")),
        *((text, inf) for text in (b'"nan"', b'"err"', b"[22]", b"{}", b'"22 bar"', b'"1,234"', b'"\xff"', b'"1_0"')),
        (b"null", None),
        (b'""', None),
        (b'"23.5"', 23.5),
        (b'"23,5"', 23.5),
        ('"74.5 °F"'.encode(), 23.611),
        (b"-127", -127),
    ],
)
def test_a_bad_channel_costs_only_itself(sent, expected):
    message = b'{"node": "nan", "temperature_c": %b, "smoke_pct_m": 9, "co_ppm": 80}' % sent
    temperature = {} if expected is None else {"temperature_c": expected}
    assert decode(message) == ([FIRE | {"node": "nan"} | temperature], {})


@pytest.mark.parametrize(
    "stamp",
    [
        1793889000.25,
        1793889000250,
        1793889000250000,
        1793889000250000000,
        "1793889000250",
        "2026-11-05T14:30:00.250000000Z",
        "2026-11-05 15:30:00.25+01:00",
        "2026-11-05T09:30:00.25-0500",
        "2026-11-05T15:30:00.25",
        "05.11.2026 15:30:00,25",
    ],
)
def test_every_spelling_is_the_same_instant(stamp):
    alone, _ = decode(FIRE | {"time": stamp}, settings=BERLIN)
    mixed, _ = decode(FIRE | {"time": stamp}, FIRE | {"time": "2026-11-05T14:30:00Z"}, FIRE, settings=BERLIN)
    assert alone[0]["time"] == SAMPLE_S + 0.25
    assert [row.get("time") for row in mixed] == [SAMPLE_S + 0.25, SAMPLE_S, None]


@pytest.mark.parametrize("stamp", ["soon", "2026-13-45T99:00:00Z", "05/11/2026 10:00", True, [], 1e300, 10**400])
def test_an_unreadable_stamp_is_no_stamp(stamp):
    assert decode(FIRE | {"time": stamp, "sequence": stamp}) == ([FIRE], {})


@pytest.mark.parametrize("time_s", [SUMMER_ENDS_S - 1800, SUMMER_ENDS_S + 1800])
def test_the_hour_that_comes_twice_is_told_by_arrival(time_s):
    rows, _ = decode(FIRE | {"time": "2026-10-25T02:30:00"}, settings=BERLIN, arrival_s=time_s + 2)
    assert rows[0]["time"] == time_s


def test_the_hour_that_comes_twice_is_told_by_order_in_old_readings():
    stamps = [f"2026-10-25T{clock}:00" for clock in ("01:50", "02:10", "02:50", "02:10", "02:50", "03:10")]
    rows, _ = decode(*(FIRE | {"time": stamp} for stamp in stamps), settings=BERLIN)
    assert [(row["time"] - SUMMER_ENDS_S) / 60 for row in rows] == [-70, -50, -10, 10, 50, 70]


@pytest.mark.parametrize(
    ("sent", "bit"),
    [
        ({"device_alarm": True}, 1),
        ({"device_alarm": "Alarm"}, 1),
        ({"device_alarm": "No Alarm"}, 0),
        ({"device_alarm": "false"}, 0),
        ({"device_alarm": "nan"}, inf),
        ({"smoke": True}, 1),
        ({"smoke_pct_m": True}, 1),
        ({"FireAlarm": "No Alarm"}, 0),
        ({"FireAlarm": "nan", "HighTempAlarm": "Alarm", "device_alarm": False}, 1),
    ],
)
def test_an_alarm_bit_is_never_a_level(sent, bit):
    calm = {"node": "a", "temperature_c": 22}
    assert decode(calm | sent) == ([calm | {"device_alarm": bit}], {})


def test_smoke_with_no_unit_is_not_guessed():
    rows, refused = decode({"node": "a", "co_ppm": 80, "smoke": 350})
    assert rows == [{"node": "a", "co_ppm": 80, "smoke_pct_m": inf}] and "'smoke' has no known unit" in refused[0]


@pytest.mark.parametrize(
    ("poison", "reason"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b"Online", "not JSON"),
        (b"[]", "empty list"),
        (b"\xff\xfe", "not JSON"),
        (b"7", "must be a JSON object"),
        ({"temperature_c": 22}, "no node"),
        (FIRE | {"node": ""}, "no node"),
        (FIRE | {"node": ["a"]}, "must be text or a number"),
        ({"node": "a", "rssi": 22, "lux": 3}, "'node', 'rssi', 'lux'"),
        ({"node": "a", "co_ppm": None}, "no known channel has a value"),
        (FIRE | {"node": "n" * 201}, "longer than 200"),
        (FIRE | {"site": "s" * 201}, "longer than 200"),
        pytest.param(FIRE | {"note": "x" * 1_000_000}, "the limit is 1,000,000", id="large"),
        pytest.param(b"[" * 500_000, "nested more than 200", id="deep"),
        pytest.param(b'["' + b"]" * 9000 + b'",' + b"[" * 9000, "nested more than 200", id="deep behind text"),
        pytest.param(b'{"a' + b'\\"' * 400_000, "not JSON", id="quotes"),
    ],
)
def test_poison_is_refused_with_its_reason_and_the_fire_goes_on(poison, reason):
    rows, refused = decode(FIRE, poison, FIRE)
    assert rows == [FIRE, FIRE] and list(refused) == [1] and reason in refused[1]


def test_nesting_is_refused_just_past_the_limit_and_brackets_in_text_do_not_count():
    def nested(levels):
        return b'{"node": "a", "co_ppm": 1, "x": %b%b}' % (b"[" * (levels - 1), b"]" * (levels - 1))

    rows, refused = decode(nested(MAX_NESTING), nested(MAX_NESTING + 1), FIRE | {"note": "[" * 900})
    assert len(rows) == 2 and list(refused) == [1]


def test_two_broken_messages_do_not_make_a_whole_one():
    rows, refused = decode(b'{"node": "a"', b'"co_ppm": 500}', b'{"node":"a","co_ppm":1},{"node":"b","co_ppm":1}')
    assert not rows and list(refused) == [0, 1, 2]


def test_a_bad_item_or_room_costs_no_good_reading():
    rows, refused = decode([FIRE, {"node": "b"}, 5, FIRE], FIRE | {"room": "r" * 201}, FIRE | {"room": None})
    assert rows == [FIRE] * 4
    assert refused[0].startswith("item 2: no known channel") and "1 more" in refused[0]
    assert "used without it" in refused[1] and 2 not in refused


def test_commands_and_factors_become_requests():
    decoder, arrival_s = Decoder(Config()), np.arange(3.0)
    commands = [
        b'{"command": "explode", "by": "Ana"}',
        b'{"command": "acknowledge", "incident": "i", "by": "Ana"}',
        None,
    ]
    decoded = decoder.decode("emberwatch.commands", commands, arrival_s)
    [(place, request)] = decoded.requests
    assert (place, request.arrival_s, request.body) == (1, 1.0, Acknowledge(incident="i", by="Ana"))
    assert [place for place, _ in decoded.refused] == [0, 2] and "acknowledge, close" in decoded.refused[0][1]
    days = [b'{"date": "2027-01-02", "wind_mean_m_s": 3}', b'{"date": "soon", "wind_mean_m_s": 3}']
    decoded = decoder.decode("emberwatch.site-factors", days, arrival_s)
    assert [request.body.factors for _, request in decoded.requests] == [{"wind_mean_m_s": 3}]
    assert [place for place, _ in decoded.refused] == [1]


names = st.text(min_size=1, max_size=8)
readings = st.fixed_dictionaries(
    {"node": names, "co_ppm": st.floats(-1e6, 1e6)},
    optional={
        **dict.fromkeys(("site", "room", "gateway"), names),
        **dict.fromkeys(("temperature_c", "battery_pct"), st.none() | st.floats(allow_nan=False, allow_infinity=False)),
        "time": st.integers(0, 4 * 10**18) | st.datetimes().map(lambda time: time.isoformat()) | st.none(),
        "sequence": st.integers(0, 2**32),
        "device_alarm": st.booleans() | st.integers(0, 2),
    },
)


@given(st.lists(readings | st.lists(readings, min_size=1, max_size=3), max_size=6))
def test_the_fast_path_agrees_with_the_mapping(messages):
    mapped = '[[mappings]]\ntopic = "own"'
    assert decode(*messages) == decode(*messages, settings=mapped, topic="own")


@given(st.lists(readings, min_size=1, max_size=6))
def test_encoding_then_decoding_changes_nothing(messages):
    def through(payloads):
        return Decoder(Config()).decode("emberwatch.readings", payloads, np.zeros(len(payloads))).readings

    for site, (before, _) in through([json.dumps(message).encode() for message in messages]).items():
        after, _ = through(as_messages(site, before))[site]
        assert after.senders == before.senders and after.sequence.tolist() == before.sequence.tolist()
        np.testing.assert_array_equal(after.values, np.where(np.isinf(before.values), inf, before.values))
        usable = ~(np.abs(before.stamp_s) >= 1e11)  # the years past 5138 would be taken for milliseconds
        np.testing.assert_array_equal(after.stamp_s[usable], before.stamp_s[usable])


KEYS = [
    *CHANNELS[:3],
    *("node", "site", "room", "time", "received", "sequence", "smoke", "device_alarm", "temp", "TempUnit", "0"),
    *("deviceInfo", "deviceName", "object", "history", "timestamp", "metrics", "tags", "fields", "command", "date"),
    *("flags", "key", "kind", "value", "unit", "type", "event", "fault", "test", "COAlarm", "battery", "Volt", "smok"),
    *(
        "rxInfo",
        "gatewayId",
        "nsTime",
        "end_device_ids",
        "device_id",
        "uplink_message",
        "decoded_payload",
        "\0",
        "x" * 300,
    ),
]
TEXTS = [
    "a",
    "alarm",
    "smoke",
    "F",
    "nan",
    "\ud7ff" * 300,
    "",
    "1,234",
    "1e999 dB/m",
    "-9999 dB/m",
    "1e300 %/ft",
    "0001-01-01T00:00:00",
    "9999-12-31T23:59:59-12:00",
]
documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.sampled_from(TEXTS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=6),
    max_leaves=12,
)
fields = st.dictionaries(st.sampled_from(KEYS), documents, max_size=4)
shaped = fields.flatmap(
    lambda inner: st.sampled_from(
        [
            {"node": "a"} | inner,
            {"deviceInfo": {"deviceName": "a"}, "object": inner},
            {"end_device_ids": {"device_id": "a"}, "uplink_message": {"decoded_payload": inner} | inner},
            {"deviceInfo": {"deviceName": "a"}, "object": {"co": 1}} | inner,
            {"tags": {"node": 1}, "fields": inner},
        ]
    )
)
EVERY_MAPPING = f"""{BERLIN}
mappings = [
    {{topic = "t", preset = "chirpstack-4"}},
    {{topic = "t", preset = "telegraf"}},
    {{topic = "t", channels.device_alarm = "value", channels.humidity_pct = {{path = "0", unit_path = "unit"}}}},
    {{topic = "lora", preset = "things-stack-3"}},
    {{topic = "lora", preset = "chirpstack-4"}},
]"""
UPLINK = {"deviceInfo": {"deviceName": "a"}, "object": {"smoke_pct_m": 9, "co_ppm": 80}}


def alone(message, topic):
    rows, refused = decode(message, settings=EVERY_MAPPING, topic=topic)
    return rows, list(refused.values())


@settings(max_examples=40)
@given(st.lists(shaped, min_size=2, max_size=5), st.sampled_from(["emberwatch.readings", "t", "lora"]))
def test_a_message_reads_the_same_among_others_and_after_encoding(messages, topic):
    rows, _ = decode(*messages, settings=EVERY_MAPPING, topic=topic)
    assert rows == [row for message in messages for row in alone(message, topic)[0]]
    payloads = [json.dumps(message).encode() for message in messages]
    decoded = Decoder(configured(EVERY_MAPPING)).decode(topic, payloads, np.zeros(len(payloads)))
    for site, (before, _) in decoded.readings.items():
        again = Decoder(Config()).decode("emberwatch.readings", as_messages(site, before), before.arrival_s)
        after = again.readings[site][0]
        assert (after.flags and after.flags.rows()) == (before.flags and before.flags.rows())


words = st.lists(st.sampled_from(sorted(frozenset().union(*KEY_WORDS.values()))), min_size=1, max_size=3).map("_".join)


@settings(max_examples=60)
@given(st.dictionaries(words, words | st.booleans() | st.integers(-1, 2), max_size=4))
def test_no_other_keys_hide_an_alarm_or_a_level(others):
    [row], _ = decode(others | {"node": "a", "smoke_alarm": True, "co_ppm": 400})
    assert (row["device_alarm"], row["co_ppm"]) == (1, 400)


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.binary(max_size=30) | documents | shaped)
def test_nothing_crashes_the_decoder_or_costs_its_neighbours(junk):
    for topic, fire in (("emberwatch.readings", FIRE), ("t", FIRE), ("lora", UPLINK)):
        rows, refused = decode(fire, junk, fire, settings=EVERY_MAPPING, topic=topic)
        assert rows[0] == rows[-1] == FIRE and set(refused) <= {1}
        assert (rows[1:-1], list(refused.values())) == alone(junk, topic)
        assert topic != "emberwatch.readings" or len(rows) > 2 or refused
    payload = junk if isinstance(junk, bytes) else json.dumps(junk).encode()
    for topic in ("emberwatch.commands", "emberwatch.site-factors"):
        decoded = Decoder(Config()).decode(topic, [payload], np.zeros(1))
        no_days = topic == "emberwatch.site-factors" and payload == b"[]"
        assert len(decoded.refused) == (0 if decoded.requests or no_days else 1)
