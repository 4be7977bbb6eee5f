"""`sink webhook` as a process, between Kafka and receivers."""

import time
from xml.etree.ElementTree import fromstring

import msgspec
import pytest
from standardwebhooks.webhooks import Webhook as Verifier

from tests.kafka.cluster import free_port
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
    old, recent = incident("old"), incident("recent")
    publish(old, timestamp_ms=round((time.time() - 1000) * 1000))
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
