"""The compose file, and its commands run outside Docker. Only addresses differ; the containers are not tested."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import yaml
from standardwebhooks.webhooks import Webhook as Verifier

from schemas.config.loading import load_config
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import SECRET
from tests.streams.sinks.servers import Scripted, VictoriaMetrics, fetch, program, running
from tests.streams.sources.mosquitto import Mosquitto
from tests.waiting import eventually

FOLDER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]


def test_every_service_is_checked_restarted_private_and_without_a_default_secret():
    for name, service in SERVICES.items():
        if name != "influx-tokens":  # it runs once
            assert service["healthcheck"]["test"] and service["restart"] == "unless-stopped" and service["volumes"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for key, value in service.get("environment", {}).items():
            assert not re.search("TOKEN|PASSWORD|SECRET", key) or re.fullmatch(r"\$\{\w+:\?.+}", value)


def test_it_does_not_start_without_someone_to_tell():
    for name in "notify-sink", "alert-sink":
        assert "profiles" not in SERVICES[name] and ":?" in SERVICES[name]["environment"]["EMBERWATCH_ON_CALL_URL"]
    assert [it.url_env for it in load_config(FOLDER / "emberwatch.toml").contacts] == ["EMBERWATCH_ON_CALL_URL"]


def test_only_the_script_that_makes_their_tokens_sees_influxdbs_admin_token():
    def holders(volume):
        return {name for name, service in SERVICES.items() if any(it.startswith(volume) for it in service["volumes"])}

    assert holders("influxdb-settings:") == {"influxdb", "influx-tokens"}
    assert holders("influx-write-token:") == {"influx-tokens", "influx-sink"}
    assert not any("INFLUX" in key for key in SERVICES["influx-sink"]["environment"])


def test_a_fire_reaches_a_phone_the_receiver_the_database_and_prometheus(broker, prefix, tmp_path, emberwatch):
    database, prometheus = VictoriaMetrics(tmp_path), f"127.0.0.1:{free_port()}"
    moves = {port: str(free_port()) for port in ("8080", "9101", "9102", "9103", "9104", "9105", "9106")}
    mosquitto = Mosquitto(tmp_path)
    moves |= {"mqtt://mqtt.example:1883": mosquitto.url}
    moves |= {"alertmanager:9093": f"127.0.0.1:{free_port()}", "/var/lib/emberwatch": str(tmp_path)}
    moves |= {
        "worker:": "127.0.0.1:",
        "influx-sink:": "127.0.0.1:",
        "notify-sink:": "127.0.0.1:",
        "0.0.0.0": "127.0.0.1",
    }
    moves |= {"/etc/prometheus": str(tmp_path), "=/prometheus": f"={tmp_path}/series", "/etc": str(tmp_path)}
    moves |= {'kafka:29092"': f'{broker}"\nprefix = "{prefix}"', "influxdb:8086": database.address}

    def local(text):
        text = re.sub(r"\$\{.+}", "a-secret-for-this-test", text)
        return re.sub("|".join(map(re.escape, moves)), lambda found: moves[found[0]], text)

    def ask(question):
        _, answer = fetch(f"http://{prometheus}/api/v1/query?{urlencode({'query': question})}")
        return [float(each["value"][1]) for each in json.loads(answer)["data"]["result"]]

    settings = re.sub(r"(?m)^# (?=\[|\w+ = )", "", (FOLDER / "emberwatch.toml").read_text())  # with the examples
    (tmp_path / "emberwatch.toml").write_text(local(settings))
    scraping = re.sub(r" +dns_sd_configs:(?s:.*)", "", (FOLDER / "prometheus/prometheus.yml").read_text())
    (tmp_path / "prometheus.yml").write_text(local(scraping).replace("10s", "1s"))
    (tmp_path / "alerts.yml").symlink_to(FOLDER / "prometheus/alerts.yml")

    with ExitStack() as stack:
        stack.enter_context(database.running())
        stack.enter_context(mosquitto)
        receiver = stack.enter_context(Scripted(lambda _: 204))
        phone = stack.enter_context(Scripted(lambda _: 200))
        command = [program("prometheus", "prometheus"), *map(local, SERVICES["prometheus"]["command"])]
        command.append(f"--web.listen-address={prometheus}")
        stack.enter_context(running(command, f"http://{prometheus}/-/ready", tmp_path / "prometheus.log"))
        for name, service in SERVICES.items():
            if "build" in service:
                environment = os.environ | {key: local(value) for key, value in service["environment"].items()}
                environment |= {"CONTROL_ROOM_URL": receiver.url, "EMBERWATCH_WEBHOOK_SECRET": SECRET}
                environment |= dict.fromkeys(
                    ("GUARD_URL", "EMBERWATCH_ON_CALL_URL"), f"json://127.0.0.1:{phone.server_port}"
                )
                command = [sys.executable, "-m", "emberwatch", *map(local, service["command"])]
                _, _, *probe = map(local, service["healthcheck"]["test"])
                stack.enter_context(running(command, probe[-1], tmp_path / f"{name}.log", env=environment))
                subprocess.run([sys.executable, *probe], check=True)

        smoke = [0, 0, 0, 20, 25, 30]
        rows = [f"n1,{round(time.time()) - 6 + second},{value}\n" for second, value in enumerate(smoke)]
        (tmp_path / "fire.csv").write_text("".join(["node,time,smoke_pct_m\n", *rows]))
        emberwatch("send", tmp_path / "fire.csv", "--config", tmp_path / "emberwatch.toml")

        def alarms():
            events = (Verifier(SECRET).verify(request.body, dict(request.headers)) for request in receiver.accepted)
            return [event for event in events if event.get("level") == "alarm"]

        assert eventually(alarms, timeout_s=120)[0]["node"] == "n1"
        eventually(lambda: any(b"FIRE ALARM: n1" in request.body for request in phone.accepted))
        eventually(lambda: [each["values"] for each in database.series("reading_smoke_pct_m")] == [smoke])
        eventually(lambda: ask("emberwatch_scored_readings_total") == [6])
        eventually(lambda: ask('count(emberwatch_progress_age_seconds{job="emberwatch"} < 30)') == [5])
        assert ask('sum(emberwatch_incident_events_total{level="alarm"})')[0] >= 1
        assert ask("emberwatch_alarm_delay_seconds_count")[0] >= 1
        assert b"EmberwatchNoWorkerProgress" in fetch(f"http://{prometheus}/api/v1/rules")[1]
    for name in "worker", "influx-sink", "webhook-sink", "notify-sink", "mqtt-source":
        assert all(json.loads(line)["message"] for line in (tmp_path / f"{name}.log").read_text().splitlines())
