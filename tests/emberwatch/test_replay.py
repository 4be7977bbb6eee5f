import json

from tests.schemas.inputs import decode
from tests.streams.stages.story import FIRE, series


def test_the_events_of_several_sites_come_in_order_of_time(emberwatch, tmp_path):
    readings = series(0, 90, base=FIRE, site="north") + series(100, 80, base=FIRE, site="south")
    (tmp_path / "malls.jsonl").write_text("\n".join(map(json.dumps, readings)))
    events = [json.loads(line) for line in emberwatch("replay", tmp_path / "malls.jsonl", "--json").stdout.splitlines()]
    assert [event["site"] for event in events if event["change"] == "reminded"] == ["north", "south"] * 2
    assert events == sorted(events, key=lambda event: event["time"])


def test_a_file_whose_clock_stands_at_1970_alarms_with_a_fault(emberwatch, tmp_path):
    (tmp_path / "hall.csv").write_text("time,smoke_pct_m,co_ppm\n" + "1970-01-01T00:00:00Z,12,60\n" * 12)
    printed = emberwatch("replay", tmp_path / "hall.csv").stdout
    assert "ALARM raised" in printed and "wrong-clock" in printed


def test_a_listed_node_that_names_no_site_belongs_to_the_one_that_lists_it(emberwatch, tmp_path):
    (tmp_path / "north.csv").write_text("node,room\nn1,kitchen\n")
    (tmp_path / "log.csv").write_text("node,time,device_alarm\nn1,2027-01-02T10:00:00,1\n")
    (settings := tmp_path / "site.toml").write_text('sites.north = { devices = "north.csv", time_zone = "CET" }')
    alarm = emberwatch("replay", tmp_path / "log.csv", "--config", settings).stdout
    assert "09:00:00Z  ALARM" in alarm and "north/kitchen" in alarm
    listed = "sites.north.nodes = { n1 = {}, n2 = {} }\nsites.south.nodes.n2 = {}"
    rows, _ = decode(*({"node": node, "co_ppm": 1} for node in ("n1", "n2", "n3")), settings=listed)
    assert [row.get("site") for row in rows] == ["north", None, None]
