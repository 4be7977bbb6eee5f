"""An incident's life, and what people can do about it."""

import numpy as np
import pytest

from models.detector.model import Detector
from tests.streams.stages.story import FIRE, START, Story, at, calm_before, iso, series

HAZE = {"pm25_ugm3": 1000.0}  # warns, and never alarms


def burning(**settings):
    return Story(**settings).hear(calm_before(), series(0, 6, base=FIRE))


def warned():
    story = Story().hear(calm_before(base={"pm25_ugm3": 10}), series(0, 30, base=HAZE))
    assert [(e.level, e.change) for e in story.incidents if e.change != "updated"] == [("warning", "raised")]
    return story


def test_an_alarm_says_why_with_the_measured_values():
    alarm = burning().alarms[0]
    assert "moke at 18.0 %/m" in alarm.reason and "CO at 60 ppm" in alarm.reason
    assert alarm.readings == FIRE and set(alarm.evidence) >= {"ga-bpnn", "pso-lssvm"} and alarm.model


def test_one_incident_names_every_node_of_the_room():
    nodes = [
        calm_before(node, room="shop") + series(0, 9, node, room="shop", smoke_pct_m=[0] * k + [20])
        for k, node in ((0, "a"), (5, "b"))
    ]
    story = Story().hear(*nodes)
    assert len({event.incident for event in story.incidents}) == 1
    assert story.incidents[-1].nodes == ["a", "b"] and any("spread to node b" in e.reason for e in story.incidents)


def test_an_incident_is_updated_when_it_bursts_into_flame():
    smoulder = {"smoke_pct_m": [k / 10 for k in range(120)], "co_ppm": [k / 2 for k in range(120)]}
    flames = {"smoke_pct_m": 20, "co_ppm": 80, "temperature_c": [30 + 9 * k for k in range(12)]}
    story = Story().hear(calm_before(), series(0, 120, **smoulder), series(1200, 12, **flames))
    assert story.alarms[0].fire == "smoldering"
    assert [at(event) > 1200 for event in story.calls if "now flaming" in event.reason] == [True]


def test_clearing_smoke_does_not_change_the_kind_of_fire(monkeypatch):
    def fuse(_, evidence):
        return np.array([[0.01, 0.97, 0.01, 0.01]] * 30 + [[0.97, 0.01, 0.01, 0.01]] * 30, np.float32)

    monkeypatch.setattr(Detector, "fuse", fuse)
    smoke = [0.2 * k for k in range(30)] + [4 * 0.9**k for k in range(30)]
    assert Story().hear(series(0, 60, smoke_pct_m=smoke)).incidents[-1].fire == "smoldering"
    assert (
        Story().hear(series(0, 60, smoke_pct_m=smoke, temperature_c=[22] * 30 + [40])).incidents[-1].fire == "flaming"
    )


def test_reaching_the_floor_is_told_once_even_in_an_alarm():
    story = Story().hear(calm_before(), series(0, 12, smoke_pct_m=6, co_ppm=60))
    assert not story.alarms[0].floor
    story.hear(series(120, 9, smoke_pct_m=[20, 20, 20, 6, 6, 20], co_ppm=60))
    assert [(e.change, at(e)) for e in story.incidents if "limit" in e.reason] == [("escalated", 120)]
    assert story.incidents[-1].floor and story.beliefs.level.max() == 2


def test_a_second_backlog_alarms_after_the_first_is_closed():
    def late(first_s, received_s):
        return [{**r, "received": START + received_s} for r in series(first_s, 3, base=FIRE)]

    story = Story().hear(calm_before(), late(-9000, 0))
    story.command("close", incident=story.alarms[0].incident, verdict="fire")
    assert len(story.hear(series(10, 3), late(-5000, 40)).alarms) == 2


def test_wavering_at_a_limit_is_one_incident():
    story = Story().hear(calm_before(), series(0, 180, smoke_pct_m=[16, 16, 16, 0, 0, 0] * 30))
    assert [event.change for event in story.incidents].count("raised") == 1 and len(story.alarms) == 1


def test_a_warning_closes_by_itself_and_can_still_get_a_verdict():
    story = warned().hear(series(300, 200, base={"pm25_ugm3": 10}))
    assert [event.change for event in story.incidents if event.change != "updated"] == ["raised", "closed"]
    assert story.command("close", incident=story.incidents[0].incident, verdict="nuisance", cause="dust").applied
    assert story.incidents[-1].cause == "dust"


def test_an_alarm_outlasts_calm_silence_and_a_restart():
    story = burning().hear(series(60, 300)).restart().wait_until(86_400)
    changes = story.changes_after_alarm()
    assert changes.count("subsided") == 1 and "closed" not in changes
    assert story.command("close", incident=story.alarms[0].incident, verdict="fire").applied


def test_silence_in_a_fire_keeps_the_alarm_and_says_so():
    story = Story().hear(calm_before(), series(0, 4, smoke_pct_m=[3, 9, 20, 30])).wait_until(1000)
    assert set(story.changes_after_alarm()) == {"updated", "reminded"}
    assert "lost" in story.incidents[-1].reason and story.incidents[-1].level == "alarm"


def test_a_sensor_that_burns_out_is_not_taken_for_calm():
    story = burning().hear(series(60, 300, smoke_pct_m=65535, co_ppm=65535))
    assert "subsided" not in story.changes_after_alarm()


def test_an_alarm_is_announced_again_until_it_is_acknowledged():
    story = burning().restart().hear(series(60, 60, base=FIRE))
    alarm = story.alarms[0]
    assert [at(event) - at(alarm) for event in story.incidents if event.change == "reminded"] == [300, 600]
    assert story.command("acknowledge", incident=alarm.incident, why="guard sent").applied
    story.restart().hear(series(670, 100, base=FIRE))
    assert (story.incidents[-1].change, story.incidents[-1].by) == ("acknowledged", "operator")
    assert "guard sent" in story.incidents[-1].reason


def test_a_forgotten_alarm_is_announced_at_least_daily():
    reminders = [at(e) for e in burning().wait_until(30 * 86_400).incidents if e.change == "reminded"]
    assert len(reminders) < 60 and reminders[-1] - reminders[-2] == 86_400


def test_a_leap_of_decades_gives_no_flood_of_reminders():
    assert len(burning().wait_until(70 * 365 * 86_400).incidents) < 150


def test_a_flare_up_calls_for_attention_again():
    story = burning().hear(series(60, 300))
    story.command("acknowledge", incident=story.alarms[0].incident)
    flare = [e for e in story.hear(series(3060, 6, base=FIRE)).incidents if "flared" in e.reason]
    assert [(e.change, e.acknowledged, e.subsided) for e in flare] == [("escalated", False, False)]


def test_closing_an_alarm_that_still_burns_raises_it_again():
    story = burning()
    story.command("close", incident=story.alarms[0].incident, verdict="test")
    first, second = story.hear(series(60, 1, base=FIRE)).alarms
    assert first.incident != second.incident and at(second) == 60


def test_a_closed_warning_that_lingers_stays_closed():
    story = warned()
    story.command("close", incident=story.incidents[0].incident, verdict="nuisance", cause="fog machine")
    assert story.hear(series(310, 30, base=HAZE)).incidents[-1].change == "closed"


@pytest.mark.parametrize("gap_s", [10, 60, 200])
def test_smoke_that_rises_anew_after_a_closed_nuisance_warns(gap_s):
    story = Story().hear(calm_before(), series(0, 12, smoke_pct_m=[*[10.0] * 8, 4.0, 1.0, 0.3]))
    story.command("close", incident=story.alarms[0].incident, verdict="nuisance", cause="steam")
    smoke = [*[0.1] * (gap_s // 10), *np.linspace(0.9, 7.0, 8).tolist()]
    new = [e for e in story.restart().hear(series(120, 60, smoke_pct_m=smoke)).calls if at(e) > 120]
    assert new and new[0].change == "raised" and at(new[0]) < 120 + gap_s + 120


@pytest.mark.parametrize(("calm_readings", "incidents"), [(2, 1), (9, 2)])
def test_a_closed_doubt_that_returns_after_a_minute_warns_again(calm_readings, incidents):
    story = Story().hear(calm_before(alarm_1=False), series(0, 3, alarm_1=True))
    story.command("close", incident=story.incidents[0].incident, verdict="nuisance", cause="dust")
    story.hear(series(30, 40, alarm_1=[*[False] * calm_readings, True]))
    assert len({event.incident for event in story.incidents}) == incidents


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("acknowledge", {"incident": "nothing"}, "no open incident"),
        ("close", {"incident": "nothing", "verdict": "nuisance"}, "needs its cause"),
        ("maintenance", {"room": "nowhere", "until": iso(900)}, "no room nowhere"),
        ("maintenance", {"room": "n", "until": iso(8 * 86_400)}, "7 days at most"),
        ("maintenance", {"room": "n", "until": iso(-60)}, "has passed"),
    ],
)
def test_the_sender_learns_why_a_command_was_not_applied(name, fields, reason):
    notice = burning().command(name, id="c1", **fields)
    assert (notice.applied, notice.command_id) == (False, "c1") and reason in notice.reason


def test_a_repeated_command_is_applied_once():
    story = burning()
    closing = {"incident": story.alarms[0].incident, "verdict": "fire", "id": "c1"}
    assert story.command("close", **closing) == story.restart().command("close", **closing)
    assert story.changes_after_alarm().count("closed") == 1


def test_maintenance_marks_events_and_expires():
    story = Story().hear(calm_before())
    assert story.command("maintenance", room="n", until=iso(200)).applied
    story.restart().hear(series(0, 25, base=FIRE, battery_pct=5))
    assert story.alarms[0].maintenance and story.faults[0].maintenance
    assert (story.notices[-1].kind, at(story.notices[-1])) == ("maintenance-ended", 200)
    assert (story.incidents[-1].change, story.incidents[-1].maintenance) == ("reminded", False)


def test_an_alarm_that_was_over_before_its_maintenance_pages_and_teaches_nothing_until_it_flares_up():
    fumes = {"smoke_pct_m": [1, 2, 3, 4], "co_ppm": [5, 10, 20, 30]}

    def welded():
        story = Story().hear(calm_before())
        story.command("maintenance", room="n", until=iso(700))
        return story.hear(series(10, 20, **fumes), series(210, 100)).restart()

    story = welded()
    assert at(story.incidents[-1]) > 700 and all(event.maintenance for event in story.incidents)
    closed = story.command("close", incident=story.alarms[0].incident, verdict="nuisance", cause="welding")
    assert "teaches nothing" in closed.reason
    assert [alarm.maintenance for alarm in welded().hear(series(1210, 20, **fumes)).alarms] == [True, False]


def test_a_new_configuration_applies_to_known_nodes_and_keeps_incidents():
    story = Story().hear(calm_before(), calm_before("oven"), series(0, 6, base=FIRE), series(0, 6, "oven"))
    story.restart(sites={"default": {"rooms": {"oven": {"floor": {"temperature_c": 21}}}}})
    assert story.hear(series(60, 2, "oven")).alarms[-1].room == "oven"
    assert story.command("acknowledge", incident=story.alarms[0].incident).applied


def test_an_outdoor_node_has_only_the_floor():
    story = Story(sites={"default": {"nodes": {"n": {"outdoor": True}}}})
    assert not story.hear(calm_before(), series(0, 60, smoke_pct_m=6, co_ppm=60)).incidents
    assert story.hear(series(600, 2, base=FIRE)).alarms


def test_failed_models_give_a_fault_and_the_floor_still_alarms(monkeypatch):
    monkeypatch.setattr(Detector, "masses", lambda *_: 1 / 0)
    story = burning()
    assert story.alarms[0].floor and story.fault_changes() == [("model-failed", "raised")] * 2
    monkeypatch.undo()
    assert story.hear(series(60, 1)).fault_changes()[2:] == [("model-failed", "cleared")] * 2
