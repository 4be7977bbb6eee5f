"""The sink's own fault, when Kafka or the workers stop."""

import asyncio
import json
from contextlib import asynccontextmanager
from xml.etree.ElementTree import fromstring

import pytest
from msgspec.structs import replace
from standardwebhooks.webhooks import Webhook as Verifier

from schemas.config.broker import Broker
from schemas.config.outputs import Monitoring, Webhook
from schemas.config.settings import Config
from schemas.packing import serialize
from streams.kafka.bundles import BeliefBundle
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics
from streams.monitoring.liveness import Liveness
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.dead_man_switch import Outage
from streams.sinks.webhook.sink import WebhookSink
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import SECRET, beliefs
from tests.waiting import until


def told(silent=(), late=(), site_every_s=2):
    """What ten minutes give, as (second, change), when the workers are silent or behind in the given seconds."""
    second, frame, changes = 0, beliefs(0), []
    liveness, outage = Liveness(lambda: second, lambda: second), Outage("p.", Monitoring().outage_after_s)
    liveness.loaded = True
    for second in range(600):
        liveness.broker_answered([0])
        if second not in silent:
            watermark_s = second - (100 if second in late else 1)
            liveness.worker_spoke(0, [] if second % site_every_s else [replace(frame, watermark_s=watermark_s)])
        changes += [(second, fault.change) for fault in outage.step(liveness)]
    return changes


@pytest.mark.parametrize(
    ("trouble", "changes"),
    [
        ({"silent": range(40)}, []),
        ({"silent": [*range(100, 150), *range(200, 250)]}, []),
        ({"site_every_s": 20}, []),
        ({"silent": range(101, 300)}, [(155, "raised"), (310, "cleared")]),
        ({"late": range(100, 300)}, [(145, "raised"), (310, "cleared")]),
        ({"silent": [*range(101, 200), *range(201, 300)], "late": [200]}, [(155, "raised"), (310, "cleared")]),
        ({"silent": range(600)}, [(45, "raised")]),
    ],
)
def test_an_outage_is_one_fault_and_a_restart_is_none(trouble, changes):
    assert told(**trouble) == changes


@pytest.fixture
def impatient(monkeypatch):
    """The webhook sink, with little patience."""
    monkeypatch.setenv("EMBERWATCH_WEBHOOK_SECRET", SECRET)
    monkeypatch.setattr("streams.monitoring.liveness.WORKER_SILENCE_S", 1.5)
    monkeypatch.setattr("streams.sinks.dead_man_switch.SURE_AFTER_S", 0.2)
    monkeypatch.setattr("streams.sinks.dead_man_switch.CHECK_EVERY_S", 0.05)

    @asynccontextmanager
    async def run(broker, *receivers):
        config = Config(broker=broker, monitoring=Monitoring(outage_after_s=0.1))
        sink = WebhookSink(config, receivers)
        task = asyncio.create_task(sink.run(SinkMetrics(sink.parts)))
        yield
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    return run


async def test_a_missing_broker_is_told_to_all_whatever_their_filters(impatient, scripted, monkeypatch):
    monkeypatch.setattr("streams.monitoring.liveness.BROKER_SILENCE_S", 0.1)
    plain, cap, other = scripted(), scripted(), scripted()
    receivers = (
        Webhook("incidents", other.url, events=("incident",)),
        Webhook("batteries", other.url, fault_kinds=("low-battery",)),
        Webhook("plain", plain.url, sites=("north",)),
        Webhook("cap", cap.url, format="cap"),
    )
    async with impatient(Broker(servers=f"127.0.0.1:{free_port()}"), *receivers):
        await until(lambda: plain.accepted and cap.accepted and len(other.accepted) == 2)
    fault = Verifier(SECRET).verify(plain.accepted[0].body, dict(plain.accepted[0].headers))
    assert (fault["kind"], fault["site"]) == ("not-watching", "*") and "broker is unreachable" in fault["reason"]
    assert fromstring(cap.accepted[0].body).findtext("{*}info/{*}severity") == "Severe"


async def test_a_restarted_sink_clears_the_fault_that_it_raised(impatient, scripted, broker, prefix):
    server, settings = scripted(), Broker(servers=broker, prefix=prefix, partitions=1)
    await ensure_topics(Config(broker=settings))
    async with impatient(settings, Webhook("desk", server.url)):
        await until(lambda: server.accepted)
        await asyncio.sleep(1)  # for the note to reach Kafka
    async with safe_producer(settings) as worker, impatient(settings, Webhook("desk", server.url)), asyncio.timeout(60):
        while len(server.accepted) < 3:
            await worker.send_and_wait(settings.topic("beliefs"), serialize(BeliefBundle([])))
            await asyncio.sleep(0.1)
    raised, repeated, cleared = (json.loads(request.body) for request in server.accepted[:3])
    assert "workers have stopped" in raised["reason"] and repeated["id"] == raised["id"]
    assert (cleared["change"], cleared["fault"]) == ("cleared", raised["fault"])


def test_an_earlier_sinks_fault_is_cleared_when_a_newer_one_stands():
    (first,) = Outage("p.", 0).raise_fault(100.0, "Kafka is down.")
    restarted = Outage("p.", 0)
    restarted.raise_fault(200.0, "Kafka is down.")
    (cleared,) = restarted.resume(100.0, 300.0)
    assert (cleared.fault, cleared.change) == (first.fault, "cleared") and restarted.is_open
