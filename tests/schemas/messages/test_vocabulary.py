"""What real devices send, with no mapping. Each must read the same on every path."""

import csv
import json

import pytest

from tests.schemas.inputs import SAMPLE_S, decode, load

HEAD = {"node": "a", "time": SAMPLE_S}
CALM = {"humidity_pct": 40}

ALARMS = [
    {"type": "smoke sensor", "event": "alarm", "concentration": 60},  # Milesight
    {"COAlarm": "Alarm", "HighTempAlarm": "No Alarm"},  # Netvox
    {"FireAlarm": "No Alarm", "HighTempAlarm": "Alarm"},
    {"IncenseSmokeAlarm": "Alarm", "HighSoundAlarm": "No Alarm"},
    {"smoke_state": "alarm", "smoke_value": 80},  # Zigbee2MQTT
    {"smoke": False, "carbon_monoxide": True},
    {"co": True},
    {"co_state": "alarm"},
    {"smoke:0": {"id": 0, "alarm": True, "mute": False}},  # Shelly
    {"device_alarm": "active"},  # BACnet
    {"device_alarm": "life-safety-alarm"},
    {"Smoke Alarm": {"Sensor status": "Smoke detected"}},  # Z-Wave
    {"notification": "Smoke detected (location provided)"},
    {"event": "Overheat detected"},
    {"zone3": "FIRE", "zone4": "normal"},  # a panel
    {"alarm_smoke": True, "alarm_heat": False},
    {"messageType": "Smoke Alarm Event", "configuration": {"smokeEventEnabled": 1}},
    {"status": {"smokeAlarm": 1, "batteryLow": 0, "smokeChamberFailure": 0}},
    {"smoke_detected": "yes"},
    {"SMOKE_ALARM": "ON"},
    {"kitchen_smoke": "on"},
    {"smoke_status": "smoke"},
    {"smoke_sensor_status": "alarm"},
    {"fire": 1},
    {"manual_call_point": "pressed"},
    {"smoke_alarm": "Smoke detected - no test"},
    {"smoke_alarm": "high alarm"},
    {"flame_detected": True},
    {"heat_alarm": "triggered"},
    {"alarm": "fire"},
    {"alarm_type": "CO alarm"},
    {"alarms": ["smoke", "tamper ok"]},
    {"alarms": {"co": 1}},
    {"data": {"sensors": [{"smoke_alarm": 0}, {"smoke_alarm": 1}]}},
    {"zone_type": 40, "zone_status": 0x21},  # Zigbee IAS
    {"ZoneType": "0x002B", "ZoneStatusChange": 2},
    {"model": "Smoke sensor", "ias_zone_status": "0x0031"},
    {"fire_alarm_no_2": True},
    {"text": "FIRE ALARM ZONE 3"},
]
ALL_CLEAR = [
    {"type": "smoke sensor", "event": "normal"},
    {"COAlarm": "No Alarm", "HighTempAlarm": "No Alarm", "Volt": 3},
    {"smoke_state": "normal", "smoke_value": 0, "smoke_concentration": 3},
    {"smoke": False, "smoke_density": 0, "test": False, "fault": False, "battery_low": False},
    {"device_alarm": "inactive"},
    {"smoke_alarm": "not detected"},
    {"smoke_sensor_state": "none"},
    {"smoke_alarm": "alarm released", "error": "none", "tamper": "closed", "fault": "0x00"},
    {"Smoke Alarm": {"Sensor status": "idle"}},
    {"zone_type": 40, "zone_status": 0x30},
    *({"smoke_alarm": text} for text in ("No smoke in kitchen", "Smoke alarm cleared in kitchen", "not in alarm")),
]
NO_FIRE = [
    {"zone": "Fire", "input1": 1},
    {"smoke_alarm_enabled": True, "alarm_volume": "high", "alarm_count": 1, "linkage_alarm": True},
    {
        "water_alarm": True,
        "LowTempAlarm": "Alarm",
        "co2_alarm": True,
        "alarm_motion": True,
        "humidity_alarm": "upper_alarm",
    },
    {"fire_door": True, "smoke_damper": "on", "heater": "on", "system_mode": "heat", "running_state": "heat"},
    {"state": "ON", "status": "active", "event": "water alarm", "action": "single"},
    {"device_temperature": 70, "ESP32": {"Temperature": 70}, "switch:0": {"temperature": {"tC": 70}}},
    {"color_temp": 370, "dew_point": 9, "temperature_max": 90, "occupied_heating_setpoint": 21},
    {"no2_ppm": 1, "h2s_ppm": 1, "pm4": 3, "tvoc": 1.4, "battery": 3.6, "rssi": -80, "error_count": 3},
    {"PM1_0": "NoSensor", "temperature": "unavailable", "smoke_state": "unknown"},
    {"temperature_alarm": "threshold alarm release", "alarms": []},
    {"zone_status": 0x30, "gas": 350, "flame": 0, "max_alarm": 30, "smoke_threshold": 1, "co_limit": "high"},
    {"mute_smoke_alarm": True, "config": {"hall": {"smoke": True}}, "description": "Smoke alarm in hall"},
    {"name": "Smoke alarm", "alarm_melody": "fire", "alarm_switch": True, "mute_alarm": True, "mode": "on"},
    {"alarm_mode": "off", "last_event": "Smoke alarm cleared", "siren_mode": "fire", "battery_threshold_alarm": 0},
]
FLAGS = [
    ({"alarm_1": True}, "doubt"),
    ({"zone_alarm": "active"}, "doubt"),
    ({"gas": True}, "doubt"),
    ({"waterflow_alarm": True}, "doubt"),
    ({"alarm": "critical"}, "doubt"),
    ({"smoke": "pre-alarm"}, "doubt"),
    ({"gas_status": "alarm"}, "doubt"),
    ({"temperature_alarm": "threshold alarm"}, "doubt"),
    ({"status": "ALARM"}, "doubt"),
    ({"smoke_state": 1}, "doubt"),
    ({"smoke_state": "pre-alarm"}, "doubt"),
    ({"fire_alram": True}, "doubt"),
    *(
        ({key: 1}, "doubt")
        for key in ("zone_status", "flame", "fire_sensor", "gas", "smoke_rate_alarm", "temp_limit_exceeded")
    ),
    *(({key: True}, "doubt") for key in ("alarm_set", "alarm_led", "smoke_threshold_alarm", "max_temp_alarm")),
    *(({key: "Smoke detected"}, "doubt") for key in ("mode", "last_event", "event_name", "alarm_switch", "change")),
    ({"alarm_mode": "alarm"}, "doubt"),
    *(({f"{place}_smoke": True}, "doubt") for place in ("battery_room", "test_lab", "pump_room", "unit_3")),
    ({"switch_room_smoke_alarm": 1}, "doubt"),
    ({"type": "smoke_detected"}, "doubt"),
    *(
        ({"event": text}, "doubt")
        for text in (
            "Fire alarm not acknowledged",
            "FIRE ALARM ZONE NO 3",
            "smoke alarm lower ground",
            "Smoke in kitchen",
            "fire at door 3",
            "High temperature",
        )
    ),
    ({"zone_status": 0x44}, "fault"),
    ({"zone_status": 0x28}, "low-battery"),
    ({"fault": True}, "fault"),
    ({"trouble": 1}, "fault"),
    ({"tamper_status": "uninstalled"}, "fault"),
    ({"fault_alarm": True}, "fault"),
    ({"device_alarm": "fault"}, "fault"),
    ({"event": "removed"}, "fault"),
    ({"end_of_life": True}, "fault"),
    ({"error_code": 17}, "fault"),
    ({"test": True}, "test"),
    ({"smoke_alarm": "Smoke alarm test"}, "test"),
    ({"event": "testing alarm with normal battery"}, "test"),
    ({"battery_low": True}, "low-battery"),
    ({"battery_state": "low"}, "low-battery"),
    ({"Volt": "2.4(low battery)"}, "low-battery"),
    ({"tempreature": 22}, "misnamed"),
    ({"temprature": "22.5"}, "misnamed"),
    ({"smok_pct_m": 9}, "misnamed"),
    ({"co_pmm": 9}, "misnamed"),
    ({"smoke_density": 9}, "misnamed"),
    ({"kettle_temp": 95}, "misnamed"),
]
LEVELS = [
    ({"smoke": False, "temperature": 80}, {"temperature_c": 80, "device_alarm": 0}),
    ({"SHT3X": {"Temperature": 78}, "TempUnit": "C"}, {"temperature_c": 78}),
    ({"DS18B20-1": {"Temperature": 70}, "DS18B20-2": {"Temperature": 176}, "TempUnit": "F"}, {"temperature_c": 80}),
    ({"TempC_SHT": "22.50", "TempC_DS": "327.67"}, {"temperature_c": 22.5}),
    ({"temperature_c": 22, "temperature": 71.6}, {"temperature_c": 22}),
    ({"temperature:0": {"id": 0, "tC": 25, "tF": 77}}, {"temperature_c": 25}),
    ({"devicepower:0": {"battery": {"V": 2.9, "percent": 71}}}, {"battery_pct": 71}),
    ({"temperature": {"value": 77, "unit": "°F"}}, {"temperature_c": 25}),
    ({"temperature": 25, "temperature_unit": "fahrenheit", "linkquality": 9}, {"temperature_c": 25}),
    ({"DS18B20_Temperature": 25, "PMS5003_PM2.5": 9}, {"temperature_c": 25, "pm25_ugm3": 9}),
    ({"co_ppm": ">1000", "temperature": "< -40"}, {"co_ppm": 1000, "temperature_c": -40}),
    ({"Celsius(°C)": 25}, {"temperature_c": 25}),
    ({"Temp, °F (LGR S/N: 1, SEN S/N: 1)": 77}, {"temperature_c": 25}),
    ({"ambientTemperature": 25, "co_concentration": 7, "CO2": 600}, {"temperature_c": 25, "co_ppm": 7, "co2_ppm": 600}),
    ({"battery": 12, "battery_low": False}, {"battery_pct": 12}),
]


@pytest.fixture
def read(tmp_path):
    def on_every_path(sent, in_tables=True):
        fields = CALM | sent
        uplink = {"deviceInfo": {"deviceName": "a"}, "time": SAMPLE_S, "object": fields}
        (tmp_path / "a.jsonl").write_text(json.dumps(HEAD | fields) + "\n")
        [row], refused = decode(HEAD | fields)
        assert not refused and load(tmp_path / "a.jsonl") == ([row], {})
        assert decode(uplink, settings='mappings = [{topic = "t", preset = "chirpstack-4"}]', topic="t") == ([row], {})
        if in_tables and not any(isinstance(value, dict | list) for value in sent.values()):
            with (tmp_path / "a.csv").open("w") as file:
                csv.writer(file).writerows([HEAD | fields, (HEAD | fields).values()])
            [cells], refused = load(tmp_path / "a.csv")
            assert not refused and json.dumps(cells).lower() == json.dumps(row).lower()
        return {key: value for key, value in row.items() if key not in HEAD | CALM}

    return on_every_path


@pytest.mark.parametrize("sent", ALARMS, ids=str)
def test_a_detectors_alarm_is_an_alarm(read, sent):
    assert read(sent) == {"device_alarm": 1}


@pytest.mark.parametrize("sent", ALL_CLEAR, ids=str)
def test_its_all_clear_is_none(read, sent):
    assert read(sent) == {"device_alarm": 0}


@pytest.mark.parametrize("sent", NO_FIRE, ids=str)
def test_settings_and_other_hazards_say_nothing(read, sent):
    assert read(sent) == {}


@pytest.mark.parametrize(("sent", "kind"), FLAGS, ids=str)
def test_what_is_no_level_and_no_alarm_is_flagged_by_its_key(read, sent, kind):
    assert read(sent) == {"flags": dict.fromkeys(sent, kind)}


@pytest.mark.parametrize(("sent", "values"), LEVELS, ids=str)
def test_usual_names_are_read(read, sent, values):
    assert read(sent, in_tables=len(sent) == 1) == values


@pytest.mark.parametrize("key", ["co", "carbon_monoxide"])
def test_co_of_1_with_no_unit_may_be_a_bit(read, key):
    assert read({key: 1}) == {"co_ppm": 1, "flags": {key: "unitless"}}
    assert read({key: 2}) == {"co_ppm": 2} and read({f"{key}_ppm": 1}) == {"co_ppm": 1}


FIRE, CLEAR = {"device_alarm": 1}, {"device_alarm": 0}
WARM = {"n": "temperature", "u": "Cel", "v": 25}
PAIRS = [
    *(({key: "smoke_alarm", "value": True}, FIRE) for key in ("name", "key", "type", "point", "id")),
    *(({key: "smoke_detected", "value": False}, CLEAR) for key in ("name", "type", "code")),
    ({"name": "Hall", "type": "smoke", "value": "on"}, FIRE),
    ({"e": [WARM, {"n": "urn:dev:mac:0024:smoke", "vb": True}]}, FIRE | {"temperature_c": 25}),
    ({"e": [WARM, {"n": "smoke", "vb": False}]}, CLEAR | {"temperature_c": 25}),
    ({"e": [{"n": "fire", "v": 0}, {"n": "fire", "v": 1}, {"n": "fire", "v": 0}]}, FIRE),
    ({"points": [["rssi", -80], ["fire_alarm", 1]]}, FIRE),
    ({"status": [{"code": "smoke_sensor_status", "value": "alarm"}]}, FIRE),  # Tuya
    ({"status": [{"code": "alarm_volume", "value": "high"}, {"code": "alarm_time", "value": 10}]}, {}),
    ({"objectName": "FIRE ALARM", "presentValue": "active"}, FIRE),  # BACnet
    ({"smoke": True, "name": "smoke", "value": False}, FIRE),
    ({"name": "Smoke lobby", "type": "temperature", "value": 77, "unit": "°F"}, {"temperature_c": 25}),
    ({"name": "smoke", "value": 9, "unit": "%/m"}, {"smoke_pct_m": 9}),
    ({"name": "tamper", "value": 1}, {"flags": {"tamper": "fault"}}),
    ({"name": "smoke_ok", "value": False}, {"flags": {"smoke_ok": "doubt"}}),
    ({"name": "smoke_alarm", "state": "on"}, {"flags": {"smoke_alarm.?": "doubt"}}),
    ({"name": "smoke_alarm", "state": "off"}, {}),
    *(({"name": "Smoke alarm", "status": word}, {}) for word in ("active", "online", "ok")),
    *(({"name": "Smoke detector 3", key: True}, {}) for key in ("status", "active")),
    ({"name": "smoke_alarm", "value": {"state": True}}, {"flags": {"smoke_alarm.?": "doubt"}}),
    ({"name": "temperature", "type": "smoke_alarm", "value": True}, FIRE),
    ({"name": "Fire exit", "type": "door", "value": True}, {}),
    ({"name": "Fire exit", "state": "ON"}, {}),
    *(({"name": name, "value": True}, {}) for name in ("smoke_alarm_enabled", "water_alarm", "lamp")),
]
# An alarm, an all-clear, and a text about something else.
TEXTS = [
    ("Feueralarm", "Kein Feueralarm", "Wasseralarm"),
    ("RAUCHMELDER AUSGELOEST", "Brandalarm beendet", "Rauchmelder"),
    ("Brand", "kein Rauch erkannt", "Batterie"),
    ("Alarme incendie", "Pas d'alarme incendie", "Alarme intrusion"),
    ("Fumée détectée", "Fin d'alarme incendie", "Détecteur de fumée"),
    ("FUMEE DETECTEE", "Aucune fumée détectée", "smoke detection"),
    ("¡Fuego!", "No hay alarma de incendio", "Alarma de agua"),
    ("Humo detectado", "Humo no detectado", "Detector de humo"),
    ("Allarme antincendio", "Nessun allarme", "Rilevatore di fumo"),
    ("Rilevato monossido di carbonio", "Fine allarme fumo", "Allarme allagamento"),
    ("Alarme de incêndio", "Sem fumaça", "Porta aberta"),
    ("Rook gedetecteerd", "Geen brandalarm", "Inbraakalarm"),
    ("检测到烟雾", "未检测到烟雾", "烟雾报警器"),
    ("无线烟感报警", "火警解除", "水浸报警"),
    ("火警", "无报警", "禁止吸烟"),
    ("火事です", "煙は検知されていません", "火災警報器"),
    ("煙を検知しました", "異常なし", "火曜日"),
]


@pytest.mark.parametrize(("sent", "expected"), PAIRS, ids=str)
def test_a_name_and_a_value_are_read_as_that_key(read, sent, expected):
    assert read(sent, in_tables=False) == expected


def test_telegraf_names_a_lone_value_in_its_envelope():
    sent = {"name": "smoke_alarm", "fields": {"value": 1}, "tags": {"node": "a"}, "timestamp": SAMPLE_S}
    assert decode(sent, settings='mappings = [{topic = "t", preset = "telegraf"}]', topic="t") == ([HEAD | FIRE], {})


def test_a_value_that_a_mapping_reads_is_no_pair():
    settings = 'mappings = [{topic = "t", channels.co_ppm = "value"}]'
    assert decode(HEAD | {"name": "fire", "value": 1}, settings=settings, topic="t") == ([HEAD | {"co_ppm": 1}], {})


@pytest.mark.parametrize(("bad", "good"), [(False, True), (0, 1), ("no", "yes"), ("alarm", "normal")])
@pytest.mark.parametrize(
    "key", ["smoke_ok", "fire_normal", "coSafe", "no_smoke", "nofire", "smoke_not_detected", "smoke_clear"]
)
def test_an_inverted_bit_warns_when_it_is_false(read, key, bad, good):
    assert read({key: bad}) == {"flags": {key: "doubt"}} and read({key: good}) == {}


def test_other_inverted_bits(read):
    assert read({"battery_ok": 0, "tamper_ok": False, "smoke_not_ok": True, "smoke": {"ok": False}}) == {
        "flags": {"battery_ok": "low-battery", "tamper_ok": "fault", "smoke_not_ok": "doubt", "smoke.ok": "doubt"}
    }
    assert read({"battery_ok": 0.8, "wifi_ok": False, "alarm_clear": False, "no_alarms": 0, "ok": False}) == {}


@pytest.mark.parametrize(("fire", "clear", "other"), TEXTS)
def test_other_languages(read, fire, clear, other):
    assert read({"event": fire}) == FIRE
    assert read({"smoke_alarm": clear}) == CLEAR
    assert read({"event": clear}) == read({"event": other}) == {}


@pytest.mark.parametrize(
    "text",
    [
        "Feuer im Keller",
        "Fumaça no corredor",
        "Fuego en cocina",
        "火警未处理",
        "Voralarm Rauch",
        "Départ de feu",
        "厨房着火了",
        "Alta temperatura",
        "Feueralarm Tür 3",
    ],
)
def test_a_remark_in_another_language_warns(read, text):
    assert read({"estado": text}) == {"flags": {"estado": "doubt"}}


def test_keys_in_other_languages(read):
    assert all(read({key: True}) == FIRE for key in ("Brandalarm", "fumée", "alarma_de_humo", "烟雾报警", "火災"))
    assert read({"brand": True}) == {"flags": {"brand": "doubt"}} and read({"brand": "First Alert"}) == {}


def test_a_mapping_can_say_that_a_zones_status_is_of_fire():
    settings = 'mappings = [{topic = "t", channels.device_alarm = "zone_status"}]'
    rows, _ = decode(HEAD | {"zone_status": 0x20}, HEAD | {"zone_status": 0x21}, settings=settings, topic="t")
    assert [row["device_alarm"] for row in rows] == [0, 1]


def test_a_mapping_can_ignore_a_key():
    settings = 'mappings = [{topic = "emberwatch.readings", ignore = ["zone_alarm", "oven"]}]'
    sent = HEAD | CALM | {"zone_alarm": True, "oven": {"temp": 200}}
    assert decode(sent, settings=settings) == ([HEAD | CALM], {})


def test_an_export_with_one_value_a_row_keeps_each_entitys_bits(tmp_path):
    states = {
        "sensor.living_room_temperature": 22,
        "binary_sensor.living_room_gas_alarm": "on",
        "binary_sensor.living_room_tamper": "on",
        "binary_sensor.hall_smoke_alarm": "on",
        "binary_sensor.hall_carbon_monoxide": "off",
        "sensor.printer_status": "error",
        "sensor.cpu_temperature": 70,
    }
    lines = [f"{entity},{state},{SAMPLE_S}\n" for entity, state in states.items()]
    (tmp_path / "history.csv").write_text("".join(["entity_id,state,last_changed\n", *lines]))
    assert load(tmp_path / "history.csv")[0] == [
        HEAD | {"node": "living_room", "temperature_c": 22, "flags": {"gas_alarm": "doubt", "tamper": "fault"}},
        HEAD | {"node": "hall", "device_alarm": 1},
    ]
