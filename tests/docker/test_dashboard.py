"""Every query of the dashboard, against InfluxDB and the sink's own points. Grafana itself is not run."""

import json
import re
import runpy
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from schemas.channels import PM25, TEMPERATURE
from schemas.config.sites import Room, Site
from streams.sinks.influx.lines import event_line, reading_lines
from tests.streams.sinks.samples import START, beliefs, fault, grade, incident
from tests.streams.sinks.servers import InfluxDB

FOLDER = Path(__file__).parents[2] / "docker" / "grafana"
TEXT = (FOLDER / "provisioning/dashboards/emberwatch.json").read_text()
BOARD = json.loads(TEXT)
QUERIES = {panel["title"]: target["query"] for panel in BOARD["panels"] for target in panel["targets"]}
QUERIES |= {variable["name"]: variable["query"] for variable in BOARD["templating"]["list"]}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    server = InfluxDB(tmp_path_factory.mktemp("influxdb"))
    lately_s = (datetime.now(UTC) - START).total_seconds() - 10
    hall = beliefs(4, nodes=("n1", "n2"), first_s=lately_s)
    hall.values[:, PM25], hall.values[:, TEMPERATURE] = 12, [20, 61.5, 21, 22]
    where = {"room": "hall", "storey": "L1", "zone": "east", "origin_incident": "a"}
    events = [
        incident(level="warning", onset="warning", **where),
        incident(change="escalated", second=1, onset="alarm", **where),
        incident(change="escalated", second=2, **where),
        incident(change="updated", second=3, **where),
        incident("walk", test=True, origin_incident="walk"),
        incident("hot-work", maintenance=True, onset="alarm", origin_incident="hot-work"),
        incident("elsewhere", site="south"),
        fault(),
        fault(change="cleared", second=1),
        fault("all", site="*", kind="input-lost"),
        grade(),
    ]
    frames = [hall, beliefs(1, ("n3",), room="no-storey", first_s=lately_s), beliefs(1, ("silent",))]
    lines = reading_lines(frames, {"north": Site(rooms={"hall": Room(storey="L1", zone="east")})})

    def run(title, **chosen):
        """Fills in the macros and variables as Grafana does."""
        values = {"timeFilter": "time >= now() - 2d and time <= now()", "__interval": "10s"} | chosen
        return server.query("emberwatch", re.sub(r"\$(\w+)", lambda found: values.get(found[1], ".*"), QUERIES[title]))

    with server.running():
        server.query("", "CREATE DATABASE emberwatch")
        assert server.write("emberwatch", lines + [event_line(event) for event in events])[0] == 204
        yield run


def test_the_file_is_what_the_sdk_builds_and_names_the_provisioned_source():
    assert runpy.run_path(FOLDER / "dashboard.py")["build"]() == TEXT
    (source,) = yaml.safe_load((FOLDER / "provisioning/datasources/influxdb.yml").read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in BOARD["panels"]} == {source["uid"]}


@pytest.mark.parametrize("title", QUERIES)
def test_every_query_finds_something_with_and_without_a_chosen_place(ask, title):
    assert ask(title) and ask(title, site="(north|west)", storey="L1", zone="east", room="hall")


def test_the_figures_are_right(ask):
    titles = "Alarms", "Warnings", "Faults raised", "Nodes heard in the last 15 minutes"
    assert [ask(title)[0]["count"] for title in titles] == [2, 1, 2, 3]
    assert [ask(title, site="north", zone="east")[0]["count"] for title in titles] == [1, 1, 2, 2]
    assert [row["change"] for row in ask("Incidents", zone="east")] == ["escalated", "escalated", "raised"]
    recent = ask("Temperature", room="hall", timeFilter="time > now() - 30m")
    assert max(row["max"] for row in recent) == 61.5
    assert [row["grade"] for row in ask("Daily risk grade")] == [3]
