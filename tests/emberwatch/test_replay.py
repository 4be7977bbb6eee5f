import json

from tests.streams.stages.story import FIRE, series


def test_the_events_of_several_sites_come_in_order_of_time(emberwatch, tmp_path):
    readings = series(0, 90, base=FIRE, site="north") + series(100, 80, base=FIRE, site="south")
    (tmp_path / "malls.jsonl").write_text("\n".join(map(json.dumps, readings)))
    events = [json.loads(line) for line in emberwatch("replay", tmp_path / "malls.jsonl", "--json").stdout.splitlines()]
    assert [event["site"] for event in events if event["change"] == "reminded"] == ["north", "south"] * 2
    assert events == sorted(events, key=lambda event: event["time"])
