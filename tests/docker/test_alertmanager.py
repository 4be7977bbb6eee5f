"""Compose's Alertmanager file, under amtool, and the sink that it posts to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.kafka.cluster import free_port
from tests.streams.sinks.servers import Scripted, fetch, program, running

FILE = Path(__file__).parents[2] / "docker" / "alertmanager" / "alertmanager.yml"


def amtool(*arguments):
    done = subprocess.run([program("amtool", "prometheus-alertmanager"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_the_file_is_valid_and_routes_by_severity():
    amtool("check-config", FILE)
    routed = [
        amtool("config", "routes", "test", "--config.file", FILE, f"severity={it}")
        for it in ("critical", "warning", "info")
    ]
    assert routed == ["on-call", "on-call", "nobody"]


def test_an_alert_reaches_whoever_is_on_call_and_a_failure_is_left_for_alertmanager_to_retry(tmp_path):
    answers, port = iter([500]), free_port()
    (receiver,) = yaml.safe_load(FILE.read_text())["receivers"][-1]["webhook_configs"]
    url = receiver["url"].replace("alert-sink:9106", f"127.0.0.1:{port}")
    labels = {"alertname": "EmberwatchNotifyGone", "severity": "critical"}
    alert = {"status": "firing", "labels": labels, "annotations": {"summary": "Nobody is told."}, "fingerprint": "1"}
    posts = [json.dumps({"version": "4", "alerts": [alert | {"status": it}]}) for it in ("firing", "resolved")]
    sink = [sys.executable, "-m", "emberwatch", "sink", "alerts", "--port", str(port)]
    with Scripted(lambda _: next(answers, 200)) as phone:
        environment = os.environ | {"EMBERWATCH_ON_CALL_URL": f"json://127.0.0.1:{phone.server_port}"}
        with running(sink, f"http://127.0.0.1:{port}/health", tmp_path / "sink.log", env=environment):
            assert [fetch(url, post.encode())[0] for post in (posts[0], *posts, "junk")] == [503, 200, 200, 400]
    firing, over = (json.loads(request.body) for request in phone.accepted)
    assert (firing["title"], firing["type"]) == ("Fire detection trouble: NotifyGone", "failure")
    assert "Nobody is told." in firing["message"] and over["type"] == "info"
