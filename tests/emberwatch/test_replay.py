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
