"""Every alert rule fires on its trouble and on no other, under promtool's simulated clock."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from streams.monitoring.metrics import Metrics
from streams.monitoring.sinks import SinkMetrics
from tests.streams.sinks.samples import beliefs
from tests.streams.sinks.servers import program

FOLDER = Path(__file__).parents[2] / "docker" / "prometheus"
RULES = (FOLDER / "alerts.yml").read_text()

UP = 'up{job="emberwatch"}'
WORKER, OTHER_WORKER = (f'emberwatch_progress_age_seconds{{part="worker",instance="{name}"}}' for name in "ab")
INFLUX, PAGER = (f'emberwatch_progress_age_seconds{{part="{part}"}}' for part in ("influx", "webhook-pager"))
NOTIFY, GUARD = (f'emberwatch_progress_age_seconds{{part="{part}"}}' for part in ("notify", "contact-guard"))
MQTT = 'emberwatch_progress_age_seconds{part="mqtt-north"}'
PROMPT, ANY_DELAY = (f'emberwatch_alarm_delay_seconds_bucket{{le="{limit}"}}' for limit in ("10.0", "+Inf"))
GATEWAY, DRIFT, SILENT = (
    f'emberwatch_fault_events_total{{change="raised",kind="{kind}"}}'
    for kind in ("dead-gateway", "drift", "silent-node")
)
LAG = 'emberwatch_lag_messages{part="worker"}'
EXPIRED = 'emberwatch_sink_outcomes_total{part="influx",outcome="expired"}'

# A sample a minute. The alerts are looked at after 30 minutes.
WELL = {
    **dict.fromkeys([UP, WORKER, OTHER_WORKER, INFLUX, PAGER, NOTIFY, GUARD, MQTT], "1x30"),
    **dict.fromkeys([GATEWAY, DRIFT, EXPIRED], "0x30"),
    **dict.fromkeys([PROMPT, ANY_DELAY, SILENT, "emberwatch_rejects_total"], "0+1x30"),
    **dict.fromkeys(["emberwatch_readings_total", "emberwatch_scored_readings_total"], "0+600x30"),
    "emberwatch_model_conflict_count": "0+600x30",
    "emberwatch_model_conflict_sum": "0+30x30",
    LAG: "50x30",
}
STUCK, GONE, ONCE = "1x20 60+60x9", "1x27 stale", "0x27 1x2"
CASES = {
    "all is well": ({}, ""),
    "a short pause": ({WORKER: "1x29 40", OTHER_WORKER: "1x29 40", PAGER: "1x29 40", LAG: "50x29 99999"}, ""),
    "old trouble": ({GATEWAY: "3x30", EXPIRED: "3x30"}, ""),
    "one worker stuck": ({WORKER: STUCK}, "WorkerStalled"),
    "all workers stuck": ({WORKER: STUCK, OTHER_WORKER: STUCK}, "NoWorkerProgress WorkerStalled"),
    "all workers dead": ({WORKER: GONE, OTHER_WORKER: GONE, UP: "1x27 0x2"}, "NoWorkerProgress ProcessDown"),
    "crashing at every start": ({WORKER: "1x26 +Inf stale +Inf stale", OTHER_WORKER: GONE}, "NoWorkerProgress"),
    "nothing was ever scraped": (dict.fromkeys(WELL, "_"), "NoWorkerProgress"),
    "no input": ({"emberwatch_scored_readings_total": "0+600x20 12000x9"}, "NoReadings"),
    "one late alarm": ({PROMPT: "0+1x27 27+1x2"}, "AlarmsLate"),
    "backlog": ({LAG: "50x20 20000x9"}, "WorkersBehind"),
    "dead gateway": ({GATEWAY: ONCE}, "SeriousFault"),
    "dead gateway before the first scrape": ({GATEWAY: "_x27 1x3"}, "SeriousFault"),
    "rejects": ({"emberwatch_rejects_total": "0+20x30"}, "Rejects"),
    "conflict": ({"emberwatch_model_conflict_sum": "0+200x30"}, "ModelsDisagree"),
    "drift": ({DRIFT: ONCE}, "SensorDrift"),
    "dead receiver": ({PAGER: STUCK}, "WebhookStalled"),
    "dead database": ({INFLUX: STUCK}, "InfluxStalled"),
    "dead webhook sink": ({PAGER: GONE}, "WebhookGone"),
    "unreachable contact": ({GUARD: STUCK}, "ContactStalled"),
    "dead notify sink": ({NOTIFY: GONE, GUARD: GONE}, "NotifyGone"),
    "stuck source": ({MQTT: STUCK}, "SourceStalled"),
    "dead source": ({MQTT: GONE}, "SourceStalled"),
    "410": ({'emberwatch_sink_outcomes_total{part="webhook-pager",outcome="gone"}': "1x30"}, "WebhookStopped"),
    "lost input": ({GATEWAY.replace("dead-gateway", "input-lost"): ONCE}, "SeriousFault"),
    "expired messages": ({EXPIRED: "_x27 9x3"}, "SinkLostData"),
}


def promtool(*arguments):
    done = subprocess.run([program("promtool", "prometheus"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_settings_and_rules_are_valid():
    promtool("check", "config", FOLDER / "prometheus.yml")


@pytest.mark.parametrize(("trouble", "alerts"), CASES.values(), ids=CASES)
def test_exactly_these_alerts_fire(trouble, alerts, tmp_path):
    firing = [{"labels": f'{{alertname="Emberwatch{name}"}}', "value": 1} for name in alerts.split()]
    question = 'group by (alertname) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": values} for series, values in (WELL | trouble).items()],
        "promql_expr_test": [{"expr": question, "eval_time": "30m", "exp_samples": firing}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(FOLDER / "alerts.yml")], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_every_rule_has_a_case_and_reads_metrics_that_exist():
    tested = {name for _, alerts in CASES.values() for name in alerts.split()}
    assert tested == set(re.findall(r"alert: Emberwatch(\w+)", RULES))
    worker = Metrics()
    worker.count_beliefs(beliefs(1))
    worker.set_lag("readings", 0, 0)
    families = [*worker.registry.collect(), *SinkMetrics(["influx"]).registry.collect()]
    samples = [sample for family in families for sample in family.samples]
    assert set(re.findall(r"emberwatch_\w+", RULES)) <= {sample.name for sample in samples}
    assert set(re.findall(r'le="(.+?)"', RULES)) <= {sample.labels.get("le") for sample in samples}
