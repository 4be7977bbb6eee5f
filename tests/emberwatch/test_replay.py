import json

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


def test_a_recording_of_listed_nodes_must_name_their_site(emberwatch, tmp_path):
    (tmp_path / "north.csv").write_text("node,room\nn1,kitchen\n")
    (tmp_path / "log.csv").write_text("node,time,temperature_c\nn1,2027-01-02T10:00:00,21\n")
    (settings := tmp_path / "site.toml").write_text('sites.north.devices = "north.csv"\n')
    for command in ("replay", "check --sample"):
        refused = emberwatch(*command.split(), tmp_path / "log.csv", "--config", settings, status=2)
        assert 'site = "north" under [[mappings]]' in refused.stderr
    settings.write_text(settings.read_text() + '[[mappings]]\nsite = "north"\n')
    assert "readings: 1," in emberwatch("replay", tmp_path / "log.csv", "--config", settings).stderr
