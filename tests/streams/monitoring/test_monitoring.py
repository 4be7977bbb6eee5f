import asyncio
import json
import logging
import subprocess
import sys

import numpy as np
import pytest

from models.evidence.dempster import conflict
from schemas.config.outputs import Monitoring
from schemas.errors import InputError
from schemas.events import Notice, Reject
from streams.monitoring.logs import _NoEcho
from streams.monitoring.metrics import Metrics
from streams.monitoring.server import serve
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import START, beliefs, fault, grade, incident
from tests.streams.sinks.servers import fetch, program


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"emberwatch_{name}", labels)


def test_events_are_counted_by_kind_from_zero():
    metrics = Metrics()
    drift = Notice(id="1", kind="drift", site="s", time=START, reason="")
    command = Notice(id="2", kind="command", site="s", time=START, reason="")
    reject = Reject(id="3", time=START, reason="", source="", message="")
    metrics.count_events([incident(), incident("b"), fault(), grade(), drift, command, reject])
    assert value(metrics, "incident_events_total", change="raised", level="alarm") == 2
    assert value(metrics, "incident_events_total", change="raised", level="warning") == 0
    assert value(metrics, "fault_events_total", change="raised", kind="silent-node") == 1
    assert value(metrics, "drift_notices_total") == value(metrics, "rejects_total") == 1


def test_conflict_is_dempsters_and_survives_a_failed_model():
    metrics, frames = Metrics(), [beliefs(50), beliefs(7, seed=1)]
    broken = beliefs(2)
    broken.evidence["ga-bpnn"][0] = np.nan
    for frame in [*frames, broken, beliefs(3, sources=["svr", "verdicts"]), beliefs(0)]:
        metrics.count_beliefs(frame)
    expected = sum(conflict(*frame.evidence.values()) for frame in frames)
    assert value(metrics, "model_conflict_sum", models="ga-bpnn/pso-lssvm") == pytest.approx(expected, rel=1e-5)
    assert value(metrics, "model_conflict_count", models="ga-bpnn/pso-lssvm") == 57
    assert value(metrics, "model_conflict_count", models="svr/verdicts") is None
    assert value(metrics, "scored_readings_total") == 62


def test_lag_of_lost_partitions_is_forgotten():
    metrics = Metrics()
    metrics.set_lag("readings", 3, 40)
    assert value(metrics, "lag_messages", part="worker", topic="readings", partition="3") == 40
    metrics.forget_lag()
    assert value(metrics, "lag_messages", part="worker", topic="readings", partition="3") is None


async def test_health_follows_progress_and_promtool_accepts_the_metrics(monkeypatch):
    async def health():
        status, body = await asyncio.to_thread(fetch, f"{url}/health")
        return status, json.loads(body)["parts"]["worker"]

    metrics, settings = Metrics(), Monitoring(port=free_port())
    url = f"http://127.0.0.1:{settings.port}"
    server = await serve(settings, metrics)
    assert await health() == (503, "starting") and value(metrics, "progress_age_seconds", part="worker") == np.inf
    metrics.progressed()
    assert await health() == (200, "ok")
    metrics._progressed_s["worker"] -= settings.stalled_after_s
    assert await health() == (503, "stalled")

    with pytest.raises(InputError, match="cannot serve metrics on"):
        await serve(settings, metrics)

    metrics.count_events([incident(), fault()])
    metrics.count_beliefs(beliefs(5))
    _, page = await asyncio.to_thread(fetch, f"{url}/metrics")
    await server.cleanup()
    subprocess.run([program("promtool", "prometheus"), "check", "metrics"], input=page, check=True)
    assert b"emberwatch_scored_readings_total 5" in page and b"north" not in page and b"node-" not in page


def logged(log_format):
    script = f"""if True:
        import logging
        from schemas.config.outputs import Monitoring
        from streams.monitoring.logs import configure_logs
        configure_logs(Monitoring(log_format={log_format!r}, log_level="debug"))
        logging.getLogger("aiohttp.client").debug("Authorization: secret")
        logging.getLogger("streams.x").debug("node %s", "a\\n\\x1b[2J")
    """
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr


def test_a_log_entry_is_one_line_and_libraries_keep_their_details():
    entry = json.loads(logged("json"))
    assert (entry["level"], entry["logger"], entry["message"]) == ("debug", "streams.x", "node a\n\x1b[2J")
    assert logged("text").split(" ", 1)[1] == "debug streams.x: node a\\n\\x1b[2J\n"


def test_the_kafka_clients_repeats_are_thinned_out():
    echo = _NoEcho()
    records = [{"name": "aiokafka", "msg": "no broker", "created": tenth / 10} for tenth in range(600)]
    records += [{"name": "aiokafka", "msg": "news", "created": 59}, *[{"name": "streams", "msg": "ours"}] * 2]
    passed = [record["msg"] for record in records if echo.filter(logging.makeLogRecord(record))]
    assert passed == ["no broker", "no broker", "news", "ours", "ours"]


def test_a_new_topics_first_moments_are_not_logged_as_errors():
    said = "Failed fetch offsets from 0: [Error 6] NotLeaderForPartitionError"
    assert not _NoEcho().filter(logging.makeLogRecord({"name": "aiokafka.consumer.fetcher", "msg": said}))
