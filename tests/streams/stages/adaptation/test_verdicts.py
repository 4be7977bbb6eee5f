"""What verdicts teach, and the limits on it."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest

from models.adaptation import lessons
from models.detector.model import Calibration, load_detector
from models.detector.recordings import Series
from models.simulation import fires
from models.simulation.scenes import Scene, growth, pulse
from models.simulation.sensors import Sensor
from schemas.channels import PM25
from schemas.commands import Inspect, Maintain, Reset, Withdraw
from schemas.events import instant
from schemas.frames import Frame
from schemas.packing import unpack
from schemas.times import DAY_S
from streams.stages.decision.adaptation import feedback
from tests.streams.stages.adaptation.mall import FUMES, LEAD_IN_S, SITE, Mall, Recurrence, frame_of, strengthened


@cache
def gain(level="warning"):
    """Found anew for each detector model."""
    return strengthened(FUMES, level)


def fumes(level="warning", stronger=1.0):
    return Recurrence(FUMES, stronger * gain(level))


def taught(level="warning", **settings):
    mall = Mall(**settings)
    mall.live(["cafe", "twin"], 2 * DAY_S, every_s=300)
    return mall.teach("cafe", FUMES, gain(level))


def raised(mall, room, level="warning"):
    return mall.fork().count_incidents(room, FUMES, gain(level), 15)


def begin(mall, scene, seconds):
    mall.live(["cafe"], LEAD_IN_S, every_s=5)
    return mall.live(["cafe"], seconds, scene.air, 5)


def odds(masses):
    return masses[:, :2].sum(axis=1) / masses[:, 2]


def odds_factors(mall, scene, room="cafe"):
    on, off = mall.fork(), mall.fork(adapt=False)
    on.happen(room, scene), off.happen(room, scene)
    return (odds(on.beliefs.fused) / odds(off.beliefs.fused)).round(5)


@pytest.mark.parametrize("level", ["warning", "alarm"])
def test_five_verdicts_quiet_a_nuisance_there_and_in_a_similar_room(level):
    mall = taught(level)
    untaught = raised(mall.fork(adapt=False), "cafe", level)
    assert untaught >= 8
    assert raised(mall, "cafe", level) <= 0.2 * untaught
    assert raised(mall, "twin", level) <= 0.5 * untaught


def test_a_node_that_shows_more_than_the_nuisance_alarms_while_its_neighbour_is_quieted():
    mall, since_s = taught(), np.arange(5.0, 1500, 5)
    time_s, scenes = mall.now_s + since_s, {"cafe": fumes(), "corner": fumes("alarm", 2)}
    airs = {node: scene.air(since_s - 600) for node, scene in scenes.items()}
    mall.events = []
    mall.hear([("cafe", Series(node, time_s, mall.read("cafe", time_s, air))) for node, air in airs.items()])
    assert mall.first_s("alarm") < np.inf and {getattr(event, "node", None) for event in mall.events} >= {"corner"}
    assert not mall.beliefs.level[mall.beliefs.node == 0].any()


def test_a_new_room_starts_from_its_profile_and_no_other():
    mall = taught(sites={SITE: {"rooms": {"archive": {"profile": "sensitive"}}}})
    assert odds_factors(mall, fumes(), "brand new").min() < 0.3
    assert odds_factors(mall, fumes(), "archive").min() == 1


def test_a_room_borrows_by_how_well_the_lender_fits_it():
    mall = taught().refit("warmer", rest=(31, 0.05, 0.5, 45, 10)).refit("unlike", rest=(40, 1, 9, 45, 10))
    mall.live(["warmer", "unlike"], 4 * DAY_S, every_s=300)
    twin, warmer = (mall.learned(room)["borrowed"][0]["weight"] for room in ("twin", "warmer"))
    assert feedback.BORROWED_WEIGHT >= twin > warmer > 0
    assert all(each["weight"] < 0.2 for each in mall.learned("unlike")["borrowed"])


def test_lessons_fade_when_the_room_has_changed_and_expire_in_any_case():
    mall = taught()
    changed = mall.fork().refit("cafe", rest=(33, 0.05, 5, 45, 10))
    changed.live(["cafe"], 12 * DAY_S, every_s=300)
    assert changed.learned("cafe")["verdicts"][0]["weight"] < 0.7 * mall.learned("cafe")["verdicts"][0]["weight"]
    mall.step(Frame(SITE, watermark_s=mall.now_s + 181 * DAY_S))
    assert not mall.learned("cafe")["verdicts"]


def test_a_warning_from_particles_alone_can_be_quieted_but_not_for_ever():
    mall = Mall(sensor=Sensor((PM25,)))
    puff, lasting = (Scene(seconds, smoke_pct_m=pulse(1.2, 20, seconds, 30)) for seconds in (200, 3000))
    assert mall.close(mall.happen("cafe", puff))
    assert not mall.happen("cafe", puff)
    assert mall.happen("cafe", lasting)


def test_an_incident_shows_the_rooms_evidence_only_where_it_gave_some():
    mall = taught()
    mall.happen("cafe", fumes())
    assert mall.beliefs.evidence[lessons.SOURCE][:, 2].max() > 0.8
    (blaze,) = mall.happen("twin", fires.flaming(30))
    assert lessons.SOURCE not in blaze.evidence


def test_the_effect_is_bounded_however_many_verdicts_there_are():
    mall = Mall()
    mall.close(mall.happen("cafe", fumes()))
    state = mall.pipeline.sites[SITE].decision.state.learned
    state.lessons *= feedback.LESSONS_PER_ROOM
    assert odds_factors(mall, fumes()).min() == pytest.approx(1 / lessons.MOST_QUIETING, rel=0.05)
    assert odds_factors(mall, fumes(), "twin").min() == pytest.approx(1 / lessons.MOST_BORROWED_QUIETING, rel=0.05)


def test_no_excursion_is_quieted_for_longer_than_half_an_hour():
    mall, lasting = Mall(sensor=Sensor((PM25,))), Scene(7200, smoke_pct_m=pulse(1.2, 20, 7200, 30))
    first, *later = mall.happen("cafe", lasting)
    first_s, began_s = first.time.timestamp() - mall.beliefs.time_s[0], mall.now_s
    mall.close([first, *later])
    second, *_ = mall.happen("cafe", lasting)
    assert second.time.timestamp() - began_s - first_s == pytest.approx(lessons.LONGEST_QUIET_S, abs=20)


def test_a_flaming_alarm_is_never_later_even_where_such_flames_were_called_nuisances():
    mall, fire = Mall(), fires.flaming(90)
    for _ in range(5):
        mall.close(begin(mall, fire, 60) + mall.live(["cafe"], 7200, every_s=30))
    assert mall.learned("cafe")["verdicts"]
    on, off = mall.fork(), mall.fork(adapt=False)
    on.happen("cafe", fire), off.happen("cafe", fire)
    assert on.first_s("alarm") == off.first_s("alarm")


def test_the_floor_is_never_touched_and_teaches_no_nuisance():
    mall = Mall()
    mall.close(mall.happen("cafe", Scene(400, smoke_pct_m=pulse(7.7, 10, 300, 30), co_ppm=pulse(15, 10, 300, 30))))
    assert mall.learned("cafe")["verdicts"]
    at_floor = Scene(400, smoke_pct_m=pulse(8.4, 10, 300, 30), co_ppm=pulse(15, 10, 300, 30))
    (incident,) = mall.happen("cafe", at_floor)
    over_s = mall.beliefs.time_s[mall.beliefs.values[:, 1] >= 8][0]
    assert (mall.beliefs.level[mall.beliefs.time_s >= over_s + 40][:20] == 2).all()
    assert "it reached a fixed limit" in mall.close([incident])[0].reason
    assert len(mall.learned("cafe")["verdicts"]) == 1


def test_a_verdict_waits_for_calm_and_then_covers_the_whole_excursion():
    mall, scene = Mall(), fumes(stronger=1.2)
    (notice,) = mall.close(begin(mall, scene, 200))
    assert "once it is calm" in notice.reason and not mall.learned("cafe")["verdicts"]
    mall.live(["cafe"], 3000, lambda since_s: scene.air(since_s + 200), 5)
    assert mall.learned("cafe")["verdicts"][0]["most"]["lasted_s"] > 150
    assert not mall.happen("cafe", scene)


def test_a_verdict_does_not_cover_a_later_rise_that_nobody_judged():
    mall, scene = Mall(), fumes(stronger=1.2)
    mall.close(begin(mall, scene, 200))
    later = Scene(900, smoke_pct_m=pulse(6.5, 200, 400, 30))
    events = mall.live(["cafe"], 3000, lambda since_s: np.maximum(scene.air(since_s + 200), later.air(since_s)), 5)
    assert [event.level for event in events] == ["warning"]
    assert mall.learned("cafe")["verdicts"][0]["most"]["lasted_s"] <= 200


@pytest.mark.parametrize("after", ["floor", "silence", "called a fire"])
def test_a_fire_closed_too_early_as_a_nuisance_teaches_no_nuisance(after):
    mall, scene = Mall(), fumes("alarm", 1.2)
    mall.close(begin(mall, scene, 200))
    if after == "silence":
        mall.step(Frame(SITE, watermark_s=mall.now_s + 2 * DAY_S))
    else:
        worse = np.array([0, 20 if after == "floor" else 0, 0, 0])
        again = mall.live(["cafe"], 60, lambda since_s: scene.air(since_s + 200) + worse, 5)
        assert again
        mall.close(again, "nuisance" if after == "floor" else "fire")
    mall.close(mall.live(["cafe"], 7200, every_s=10))
    mall.live(["cafe"], 600)
    learned = mall.learned("cafe")
    assert not learned["paused"] and "nuisance" not in [each["verdict"] for each in learned["verdicts"]]


def test_tests_and_maintenance_teach_nothing():
    mall = Mall()
    mall.close(mall.happen("cafe", fumes()), "test")
    mall.ask(Maintain, room="cafe", until=instant(mall.now_s + 6000))
    assert "under maintenance" in mall.close(mall.happen("cafe", fumes()))[0].reason
    assert not mall.learned("cafe")["verdicts"]


def test_a_backlog_is_not_quieted_and_teaches_nothing():
    mall = taught()
    known = len(mall.learned("cafe")["verdicts"])
    mall.live(["cafe"], 7200, every_s=10)
    since_s = np.arange(0.0, 1200, 5)
    old_s = mall.now_s - 7000 + since_s
    values = mall.read("cafe", old_s, fumes(stronger=1.2).air(since_s - 600))
    frame = frame_of([("cafe", Series("cafe", old_s, values))])
    frame.readings.arrival_s, frame.watermark_s = np.full(len(old_s), mall.now_s + 1), mall.now_s + 1
    raised = [event for event in mall.step(frame) if getattr(event, "late", False)][:1]
    assert "not seen live" in mall.close(raised)[0].reason and len(mall.learned("cafe")["verdicts"]) == known


def test_a_room_keeps_its_newest_lessons_and_its_fires_longest(monkeypatch):
    monkeypatch.setattr(feedback, "LESSONS_PER_ROOM", 3)
    mall = Mall()
    mall.close(mall.happen("cafe", fumes(stronger=1.2))[:1], "fire", "bin")
    for cause in "abcd":
        mall.close(mall.happen("cafe", fumes(stronger=1.3))[:1], cause=cause)
    assert [each["cause"] for each in mall.learned("cafe")["verdicts"]] == ["bin", "c", "d"]


def test_the_stored_sample_of_lessons_still_opens():
    learned = unpack(Path(__file__).with_name("learned-v1.state").read_bytes(), feedback.Learned)
    model = lessons.RoomModel("cafe")
    model.learn(learned.lessons[0], 1)
    assert model.odds_factor(learned.lessons[0].corners[1]) < 0.1 and learned.pending and learned.unjudged


def test_one_fire_overrules_the_nuisances_that_were_like_it_and_makes_the_room_surer():
    mall = taught()
    mall.close(mall.happen("cafe", fumes(stronger=2.5)), "fire")
    factors = odds_factors(mall, fumes())
    assert np.median(factors[factors != 1]) > 1 and 1.2 < factors.max() <= lessons.MOST_SHARPENING + 0.01


@pytest.mark.parametrize("fire", [fires.flaming(90), fires.smoldering(900)], ids=["flaming", "smoldering"])
def test_twenty_wrong_verdicts_leave_the_next_fire_no_later_than_the_floor(fire):
    mall = Mall()
    for _ in range(20):  # each put out at its alarm, short of the floor
        trial = mall.fork() if mall.events else Mall()
        begin(trial, fire, int(fire.duration_s))
        incidents = begin(mall, fire, trial.first_s("alarm") - mall.now_s - LEAD_IN_S)
        mall.close(incidents + mall.live(["cafe"], 7200, every_s=30))
    assert mall.learned("cafe")["verdicts"]
    on, floor_only = mall.fork(), mall.fork(detector=with_offset(-30))
    on.happen("cafe", fire), floor_only.happen("cafe", fire)
    assert on.first_s("alarm") <= floor_only.first_s("alarm") < np.inf


def test_a_fire_over_eight_hours_alarms_no_later_in_a_taught_room():
    mall, fire = taught("alarm"), Scene(0, None, growth(12, 8 * 3600, 1), growth(50, 8 * 3600, 1))
    on, off = mall.fork(), mall.fork(adapt=False)
    on.live(["cafe"], 8 * 3600, fire.air, 30), off.live(["cafe"], 8 * 3600, fire.air, 30)
    assert on.first_s("alarm") <= off.first_s("alarm") + lessons.LONGEST_QUIET_S < np.inf


def test_an_excursion_in_too_many_rooms_at_once_is_not_quieted(monkeypatch):
    monkeypatch.setattr("streams.stages.decision.adaptation.stage.MOST_EXCURSIONS", 3)
    mall, scene = taught(), fumes()
    for count, expected in ((3, 0), (4, 4)):
        rooms, fork = [f"shop {number}" for number in range(count)], mall.fork()
        assert len(fork.live(rooms, 1500, lambda since_s: scene.air(since_s - 600), 5)) == expected


def test_a_withdrawn_verdict_leaves_no_trace_here_or_in_similar_rooms():
    mall = Mall()
    (incident,) = mall.happen("cafe", fumes())
    mall.close([incident])
    assert odds_factors(mall, fumes()).min() < 0.2
    notice = mall.ask(Withdraw, incident=incident.incident)
    assert notice.applied and (notice.room, notice.details) == ("cafe", {"incident": incident.incident})
    assert (odds_factors(mall, fumes()) == 1).all() and (odds_factors(mall, fumes(), "twin") == 1).all()
    assert not mall.ask(Withdraw, incident=incident.incident).applied


def test_a_verdict_can_be_withdrawn_while_it_waits():
    mall = Mall()
    (incident,) = begin(mall, fumes(stronger=1.2), 200)
    mall.close([incident])
    assert mall.ask(Withdraw, incident=incident.incident).applied
    mall.live(["cafe"], 3600, every_s=10)
    assert not mall.learned("cafe")["verdicts"]


def test_a_reset_room_forgets_everything():
    mall = taught()
    mall.happen("cafe", fumes())
    assert "has forgotten its normal and" in mall.ask(Reset, room="cafe").reason
    learned = mall.learned("cafe")
    assert not learned.pop("sensitivity")["habits"] and not any(learned.values())
    assert mall.happen("cafe", fumes())


def test_a_person_can_read_what_a_room_has_learned():
    mall = taught()
    mall.happen("cafe", fumes())
    notice = mall.ask(Inspect, room="cafe")
    assert notice.reason.startswith("The normal of room cafe is temperature 2") and "(cooking: " in notice.reason
    details = msgspec.json.decode(msgspec.json.encode(notice.details))
    assert details["normal"]["co_ppm"]["level"] == pytest.approx(0.8, abs=0.5) and details["quieted"] >= 1
    assert details["verdicts"][0]["most"]["co_ppm"] == pytest.approx(4.4 * gain(), rel=0.35)
    assert "similar rooms lend it" in mall.ask(Inspect, room="twin").reason


@pytest.mark.parametrize("kind", [Inspect, Reset])
def test_an_unknown_room_is_refused_and_so_is_all_while_adaptation_is_off(kind):
    mall = taught()
    assert "has no room attic" in mall.ask(kind, room="attic").reason
    assert "detection.adapt is off" in mall.fork(adapt=False).ask(kind, room="cafe").reason


def test_an_incident_closed_while_adaptation_was_off_does_not_pause_its_room_for_good():
    mall = Mall()
    incidents = mall.happen("cafe", fires.flaming())
    off = mall.fork(adapt=False)
    off.close(incidents, "fire")
    mall = off.fork(adapt=True)
    mall.live(["cafe"], 3 * DAY_S, every_s=300)
    assert mall.learned("cafe")["normal"]


def with_offset(change):
    detector = load_detector()
    moved = {name: Calibration(it.raw, it.calibrated + change) for name, it in detector.calibrations.items()}
    return msgspec.structs.replace(detector, version="next", calibrations=moved)


@pytest.mark.parametrize("change", [-0.3, 0.3])
def test_lessons_hold_under_a_new_detector_model(change):
    mall = taught().fork(detector=with_offset(change))
    assert raised(mall, "cafe") <= 0.2 * raised(mall.fork(adapt=False), "cafe") > 0


def test_without_verdicts_every_incident_is_as_with_adaptation_off():
    told = []
    for adapt in (True, False):
        mall = Mall(detection={"adapt": adapt})
        mall.live(["cafe"], 5 * DAY_S, every_s=300)
        for scene in (fumes(), fumes("alarm"), fires.smoldering(), fires.flaming()):
            mall.close(mall.happen("cafe", scene), "test")
        told.append([(event.id, event.reason) for event in mall.events])
    assert told[0] == told[1]
