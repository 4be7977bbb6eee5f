"""`sink influx` as a process, between Kafka and real databases."""

import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from schemas.config.broker import Broker
from streams.kafka.clients import admin_client
from tests.streams.sinks.samples import beliefs, fault, grade, incident
from tests.waiting import eventually


@pytest.fixture
def prefix(prefix):
    """One that puts no dot before a topic's name."""
    return f"{prefix}x-"


def test_all_that_kafka_holds_reaches_victoriametrics(publish, start_sink, victoria):
    frame = beliefs(3000, nodes=["n1", "n2"])
    publish(("beliefs", b"\xff"), frame, ("alarms", None), ("faults", b"[]"), incident(), fault(), grade())
    sink = start_sink("influx", "--url", victoria.url)
    eventually(lambda: sink.outcomes("delivered") == 6003)
    (series,) = eventually(lambda: victoria.series('reading_temperature_c{site="north",node="n2"}'))
    assert series["values"] == pytest.approx(frame.values[1::2, 0])
    assert series["timestamps"] == [round(second * 1000) for second in frame.time_s[1::2]]
    assert len(victoria.series('{__name__=~"incident_co_ppm|fault_open|risk_grade_grade"}')) == 3
    assert sink.outcomes("unreadable") == 3
    eventually(lambda: sink.health() == (200, {"influx": "ok"}))
    sink.stop()


def test_an_outage_and_a_restart_lose_nothing(publish, start_sink, scripted, influxdb, database):
    server = scripted(influxdb.as_version_2)
    settings = f"[influx]\nurl = '{server.url}'\nbucket = '{database}'"
    sink = start_sink("influx", settings=settings, EMBERWATCH_INFLUX_TOKEN="very-secret-token")
    publish(beliefs(10))
    eventually(lambda: sink.outcomes("delivered") == 20)

    server.answer = lambda _: 401
    publish(beliefs(10, first_s=10), beliefs(10, first_s=20), incident())
    eventually(lambda: sink.health() == (503, {"influx": "stalled"}) and sink.metric("lag_messages") == 3)
    sink.stop()
    assert "check the token" in sink.log.read_text() and "very-secret" not in sink.log.read_text()

    server.answer = influxdb.as_version_2
    sink = start_sink("influx", settings=settings)
    eventually(lambda: sink.outcomes("delivered") >= 41)
    sink.stop()
    assert len(influxdb.query(database, "SELECT * FROM reading, incident")) == 31
    assert (
        sum(len(request.body.splitlines()) for request in server.accepted) == 61
    )  # it resumed, and did not start over


def test_what_kafka_dropped_first_is_reported(publish, start_sink, scripted, broker, prefix):
    async def expire():
        async with admin_client(Broker(servers=broker)) as admin:
            await admin.delete_records({TopicPartition(f"{prefix}beliefs", 0): RecordsToDelete(2)})

    server = scripted()
    sink = start_sink("influx", "--url", server.url)
    eventually(lambda: sink.health()[0] == 200)
    sink.stop()
    publish(*(beliefs(1, first_s=second) for second in range(3)))
    asyncio.run(expire())
    sink = start_sink("influx", "--url", server.url)
    eventually(lambda: sink.outcomes("delivered") == 2)
    assert sink.outcomes("expired") == 2
