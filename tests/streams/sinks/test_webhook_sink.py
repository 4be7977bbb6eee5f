"""`sink webhook` as a process, between Kafka and receivers."""

import asyncio
import json
import time
from xml.etree.ElementTree import fromstring

import msgspec
import pytest
from standardwebhooks.webhooks import Webhook as Verifier

from schemas.config.broker import Broker
from streams.kafka.clients import admin_client
from tests.kafka.cluster import free_port
from tests.kafka.fixtures import delete_topics
from tests.streams.sinks.samples import SECRET, fault, grade, incident
from tests.waiting import eventually


def ids(server):
    return [request.headers["webhook-id"] for request in server.accepted]


def test_a_dead_receiver_holds_up_no_other_and_catches_up_after_a_crash(publish, start_sink, scripted):
    live, dead_port = scripted(), free_port()
    settings = f"""webhooks = [
        {{name = "live", url = "{live.url}", events = ["incident", "fault", "risk-grade"]}},
        {{name = "dead", url_env = "PAGER", first_start_back_s = 0}},
    ]"""
    pager = f"http://user:hidden@127.0.0.1:{dead_port}/hidden?key=hidden"
    old, recent = (incident("old"), incident("old", "closed", 1)), incident("recent", "closed")
    publish(*old, timestamp_ms=round((time.time() - 1000) * 1000))
    publish(recent)
    sink = start_sink("webhook", settings=settings, PAGER=pager)
    eventually(lambda: sink.health()[0] == 200)

    story = [incident(), incident(change="acknowledged", second=1), incident(change="closed", second=2)]
    publish(("alarms", b"Online"), *story, story[0], fault(), grade())
    eventually(lambda: sorted(ids(live)) == sorted(event.id for event in (recent, *story, fault(), grade())))
    eventually(lambda: sink.health() == (503, {"webhook-live": "ok", "webhook-dead": "stalled"}))
    eventually(lambda: [sink.metric("lag_messages", part=f"webhook-{name}") for name in ("dead", "live")] == [4, 0])
    sink.kill()
    log = sink.log.read_text()
    assert "connection refused" in log and "hidden" not in log and SECRET[6:] not in log

    revived = scripted(port=dead_port)
    sink = start_sink("webhook", settings=settings, PAGER=pager)
    eventually(lambda: len(ids(revived)) == 4 and sink.health()[0] == 200)
    sink.stop()
    bodies = [Verifier(SECRET).verify(request.body, dict(request.headers)) for request in revived.accepted]
    assert [body for body in bodies if body["type"] == "incident"] == msgspec.json.decode(msgspec.json.encode(story))
    assert len(live.requests) == 6


def test_a_first_start_sends_what_is_still_open_even_after_a_crash(publish, start_sink, scripted):
    waits = [incident("waits", change, second) for second, change in enumerate(("raised", "updated", "reminded"))]
    taken = [incident("taken"), incident("taken", "acknowledged", 1, acknowledged=True)]
    over = [incident("over"), incident("over", "closed", 1), fault("over"), fault("over", "cleared", 1)]
    publish(*waits, *taken, *over, fault(), timestamp_ms=round((time.time() - 3000) * 1000))
    server = scripted(lambda _: 503)
    sink = start_sink("webhook", "--url", server.url)
    eventually(lambda: server.requests)
    sink.stop()

    server.answer = lambda _: 204
    start_sink("webhook", "--url", server.url)
    expected = [waits[0].id, waits[2].id, taken[1].id, fault().id]
    eventually(lambda: sorted(ids(server)) == sorted(expected))
    assert ids(server).index(waits[0].id) < ids(server).index(waits[2].id)


def test_a_successor_takes_over_what_was_refused_and_what_was_told(publish, start_sink, scripted):
    raised, refused, other = incident(), incident("b"), incident("c")
    server = scripted(lambda request: 422 if request.headers["webhook-id"] == refused.id else 204)
    settings = f"webhooks = [{{name = 'cap', url = '{server.url}', format = 'cap', events = ['incident']}}]"
    sinks = [start_sink("webhook", settings=settings) for _ in range(2)]
    eventually(lambda: all(sink.health()[0] == 200 for sink in sinks))
    publish(raised, refused, other)
    eventually(lambda: len(ids(server)) >= 2)
    assert sorted(ids(server)) == sorted([raised.id, other.id])

    max(sinks, key=lambda sink: sink.outcomes("failed")).stop()
    server.answer = lambda _: 204
    closed = incident(change="closed", second=60, maintenance=True)
    publish(closed)
    eventually(lambda: {refused.id, closed.id} <= set(ids(server)))
    assert ids(server).count(raised.id) == 1
    cancel = server.accepted[ids(server).index(closed.id)]
    assert cancel.headers["content-type"] == "application/cap+xml"
    assert fromstring(cancel.body).findtext("{*}references").split(",")[1] == raised.id


def test_a_410_stops_delivery_and_is_a_fault_until_the_receiver_is_put_right(publish, start_sink, scripted):
    gone, desk = scripted(lambda _: 410), scripted()
    settings = f"""webhooks = [
        {{name = "old", url = "{gone.url}", events = ["incident"]}},
        {{name = "desk", url = "{desk.url}", events = ["fault"]}},
    ]"""
    sink = start_sink("webhook", settings=settings)
    publish(incident())
    raised = json.loads(eventually(lambda: desk.accepted)[0].body)
    assert (raised["kind"], raised["recipient"]) == ("unreachable", "webhook-old") and "410" in raised["reason"]
    publish(incident("b"))
    eventually(lambda: sink.metric("lag_messages", part="webhook-old", topic=sink.prefix + "alarms") == 2)
    assert len(gone.requests) == sink.outcomes("gone") == 1 and "STOPPED" in sink.log.read_text()
    sink.stop()

    gone.answer = lambda _: 204
    start_sink("webhook", settings=settings)
    eventually(lambda: len(ids(gone)) == 2 and json.loads(desk.accepted[-1].body)["change"] == "cleared")
    assert json.loads(desk.accepted[-1].body)["fault"] == raised["fault"]


def test_a_sink_goes_on_when_its_topics_are_made_anew(publish, start_sink, scripted, broker, prefix):
    async def beliefs_partitions():
        async with admin_client(Broker(servers=broker)) as admin:
            found = [topic for topic in await admin.describe_topics() if topic["topic"] == f"{prefix}beliefs"]
        return len(found[0]["partitions"]) if found else 0

    server = scripted()
    start_sink("webhook", "--url", server.url, settings="broker.partitions = 3")
    publish(incident("before"))
    eventually(lambda: ids(server))
    asyncio.run(delete_topics(broker, prefix))
    eventually(lambda: asyncio.run(beliefs_partitions()) == 3)  # by the sink, with its settings
    after = [incident(f"after-{number}") for number in range(3)]
    publish(*after)
    eventually(lambda: {event.id for event in after} <= set(ids(server)))


@pytest.mark.parametrize(
    ("command", "settings", "complaint"),
    [
        ("influx", "", "say where InfluxDB is"),
        ("webhook", "", "name a receiver"),
        ("webhook", "[[webhooks]]\nname = 'a'\nurl = 'http://127.0.0.1'\n" * 2, "two webhooks are named a"),
        ("webhook", "[[webhooks]]\nname = 'a'\nurl_env = 'NOT_GIVEN'", "NOT_GIVEN is not set"),
    ],
)
def test_mistakes_get_a_sentence(emberwatch, tmp_path, command, settings, complaint):
    (tmp_path / "settings.toml").write_text(settings)
    assert complaint in emberwatch("sink", command, "--config", tmp_path / "settings.toml", status=2).stderr
