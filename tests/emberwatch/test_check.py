import json
import os

import pytest

from emberwatch.checking.samples import describe_message
from schemas.errors import InputError
from tests.schemas.inputs import GATEWAYS, configured

SETTINGS = """
broker = { username = "ember", password_env = "TEST_KAFKA_PASSWORD" }
webhooks = [{ name = "desk", url = "https://desk.example/hook/t0ken", secret_env = "TEST_UNSET_SECRET" }]
mappings = [
    { topic = "tts", preset = "things-stack-3" },
    { topic = "chirpstack", preset = "chirpstack-4", channels.co_ppm = "carbon" },
]
"""


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "site.toml").write_text(SETTINGS)
    return tmp_path / "site.toml"


def test_a_sample_message_may_be_saved_as_powershell_does(tmp_path):
    (tmp_path / "sample.json").write_text('{"node": "K\u00fcche", "co_ppm": 4}\r\n', encoding="utf-16")
    said = list(describe_message(tmp_path / "sample.json", configured(), None, [], set()))
    assert json.loads(said[1]) == {"node": "K\u00fcche", "co_ppm": 4}


def test_check_shows_what_samples_become_and_no_secret(emberwatch, settings):
    samples = "--sample", GATEWAYS / "chirpstack-v4-up.json", "--sample", GATEWAYS / "influxdb-annotated.csv"
    said = emberwatch("check", settings, *samples, env=os.environ | {"TEST_KAFKA_PASSWORD": "hunter2"}).stdout
    for expected in ("is valid", "on chirpstack becomes", '"temperature_c": 23.6', "Readings in all: 2"):
        assert expected in said
    assert "Not read: 'tvoc'" in said and "Not in this message: 'carbon'" in said
    assert "TEST_UNSET_SECRET is not set" in said and "hunter2" not in said and "t0ken" not in said


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["tasmota-sensor.json"], "goes to the rejects topic: there is no node"),
        (["chirpstack-v4-up.json", "--topic", "chirpstack", "--header", "event=log"], "is passed over"),
        (["chirpstack-v4-up.json", "--topic", "chirpstak"], "did you mean 'chirpstack'?"),
    ],
)
def test_a_sample_that_gives_no_reading_fails_the_check(emberwatch, settings, arguments, reason):
    assert reason in emberwatch("check", settings, "--sample", GATEWAYS / arguments[0], *arguments[1:], status=2).stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[brokr]", "did you mean 'broker'?"),
        ('detection.model = "site.toml"', "is not an Emberwatch"),
        ("sites.north.factors.wind_mean_ms = 3", "wind_mean_ms"),
    ],
)
def test_wrong_settings_fail_the_check(emberwatch, settings, text, reason):
    settings.write_text(text)
    assert reason in emberwatch("check", settings, status=2).stderr


def test_schema_prints_a_topics_schema_or_the_whole_document(emberwatch):
    assert json.loads(emberwatch("schema", "alarms").stdout)["title"] == "alarms"
    assert (
        json.loads(emberwatch("schema", "--prefix", "mall.").stdout)["channels"]["faults"]["address"] == "mall.faults"
    )
    assert "there are readings" in emberwatch("schema", "alarm", status=2).stderr


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"node": "a", "co_ppm": 1, "tempreature": 22}, "'tempreature' is not read"),
        ({"node": "a", "humidity": 40}, "no channel that can show fire comes from 'a'"),
        ({"node": "a", "temp": 6551.1}, "temperature_c cannot be 6551.1"),
        ({"id": "a", "kind": "smoke", "v": 1}, "because kind is smoke, not heat"),
        ({"id": "a", "kind": "heat", "w": 1}, "no known channel has a value"),
    ],
)
def test_a_sample_that_would_be_a_fault_fails_the_check_with_the_real_reason(tmp_path, message, reason):
    settings = 'mappings = [{topic = "t", paths.node = "id", only.kind = "heat", channels.temperature_c = "v"}]'
    (tmp_path / "sample.json").write_text(json.dumps(message))
    with pytest.raises(InputError, match=reason):
        list(describe_message(tmp_path / "sample.json", configured(settings), None, [], set()))


def test_a_sample_can_be_an_mqtt_message():
    config, sample = configured('mqtt = [{url = "mqtt://h", preset = "tasmota"}]'), GATEWAYS / "tasmota-sensor.json"
    with pytest.raises(InputError, match="give its topic with --topic"):
        list(describe_message(sample, config, None, [], set()))
    _, reading = describe_message(sample, config, "tele/hall/SENSOR", [], set())
    assert json.loads(reading).items() >= {"node": "hall", "pm25_ugm3": 9}.items()
