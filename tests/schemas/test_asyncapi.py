import json
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft202012Validator

from schemas.asyncapi import TOPICS, asyncapi, documents, json_schema
from schemas.config.broker import Broker
from schemas.events import Reject, instant
from tests.schemas.inputs import decode

COMMITTED = Path(__file__).parents[2] / "docs" / "schemas"


def test_the_committed_documents_are_current():
    committed = {path.stem: path.read_bytes() for path in COMMITTED.iterdir()}
    assert committed == documents(Broker()), "run: emberwatch schema --out docs/schemas"


@pytest.mark.parametrize("topic", TOPICS)
def test_each_schema_is_one(topic):
    Draft202012Validator.check_schema(json_schema(topic))


@pytest.mark.parametrize(
    ("topic", "message", "valid"),
    [
        ("readings", {"node": "a", "co_ppm": 1, "time": "2027-01-02T10:00:00Z"}, True),
        ("readings", [{"node": "a", "device_alarm": True, "time": 1793889000, "rssi": -80}], True),
        ("readings", {"node": "a"}, False),
        ("readings", [], False),
        ("commands", {"command": "close", "incident": "i", "by": "Ana", "verdict": "test"}, True),
        ("commands", {"command": "close", "incident": "i", "by": "Ana"}, False),
        ("site-factors", {"date": "2027-01-02", "wind_mean_m_s": 3}, True),
        ("site-factors", [{"date": "2027-01-02", "factors": {"wind_mean_m_s": 3}}], True),
        ("site-factors", {"wind_mean_m_s": 3}, False),
    ],
)
def test_a_schema_and_the_decoder_agree(topic, message, valid):
    assert Draft202012Validator(json_schema(topic)).is_valid(message) == valid
    assert (not decode(message, topic=f"emberwatch.{topic}")[1]) == valid


def test_an_event_fits_its_own_topics_schema_only():
    event = json.loads(msgspec.json.encode(Reject(id="i", time=instant(0), reason="r", source="s", message="m")))
    assert [topic for topic in TOPICS if Draft202012Validator(json_schema(topic)).is_valid(event)] == ["rejects"]


def test_asyncapi_has_every_topic_under_the_prefix_in_its_direction():
    document = asyncapi(Broker(prefix="mall."))
    operations = {
        document["channels"][operation["channel"]["$ref"].rpartition("/")[2]]["address"]: operation["action"]
        for operation in document["operations"].values()
    }
    received, sent = ("readings", "commands", "site-factors"), ("alarms", "faults", "notices", "risk-grades", "rejects")
    assert operations == {f"mall.{name}": "receive" if name in received else "send" for name in received + sent}
