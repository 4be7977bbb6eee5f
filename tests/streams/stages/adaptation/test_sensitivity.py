"""The thresholds that rooms earn from their past. A large budget lets a small site earn them in days."""

from datetime import timedelta
from functools import cache

import numpy as np
import pytest

from models.detector.recordings import Series
from models.simulation import fires
from models.simulation.scenes import Scene, growth, pulse
from schemas.channels import VOC
from schemas.commands import Maintain, Reset
from schemas.events import IncidentEvent, instant
from schemas.frames import Frame
from schemas.times import DAY_S
from tests.streams.stages.adaptation.mall import FUMES, SITE, START_S, Mall, Recurrence, frame_of

ROOMS = ["bay", "dock", *(f"stock {k}" for k in range(4))]
LORRY = Recurrence(FUMES, 2.45)  # warns on a first day, and would alarm in a still room at night
SMOLDERING, FLAME = fires.smoldering(1500), fires.flaming(400, 0.02, 0.1)
WORKING_DAY = {room: [(hour, LORRY) for hour in (8.2, 10.2, 12.2, 14.2, 16.2)] for room in ROOMS[:2]}
BUDGET = {"false_alarms_per_100_node_years": 200}


def day(mall, plan, hours=24):
    """From the next midnight in UTC. The plan gives each room's scenes by the hour at which they begin."""
    placed, midnight_s = [], np.ceil(mall.now_s / DAY_S) * DAY_S
    for room in ROOMS:
        scenes = [(3600 * hour, scene) for hour, scene in plan.get(room, [])]
        spans = [np.arange(at_s - 60, at_s + scene.duration_s + 300, 10) // 1 for at_s, scene in scenes]
        since_s = np.unique(np.concatenate([np.arange(1, 3600 * hours, 300.0), *spans]))
        air = sum(
            scene.air(since_s - at_s) * (since_s < at_s + scene.duration_s + 300)[:, None] for at_s, scene in scenes
        )
        placed.append((room, Series(room, midnight_s + since_s, mall.read(room, midnight_s + since_s, air))))
    return frame_of(placed)


def live(mall, plan, days=1):
    """The warnings and alarms that begin."""
    events = [event for _ in range(days) for event in mall.step(day(mall, plan))]
    return [event for event in events if isinstance(event, IncidentEvent) and event.onset]


@cache
def _watched():
    mall = Mall(detection=BUDGET)
    live(mall, WORKING_DAY, 12)
    return mall


def watched(**changes):
    return _watched().fork(**changes)


def alarm(mall, room, hour, fire):
    found = next(event for event in live(mall, {room: [(hour, fire)]}) if event.level == "alarm")
    return found.time.timestamp() % DAY_S - 3600 * hour, found


def sensitivity(mall, room):
    return mall.learned(room)["sensitivity"]


@pytest.mark.parametrize("fire", [SMOLDERING, FLAME])
def test_a_still_room_alarms_sooner_by_day_and_soonest_at_night_and_says_so(fire):
    (first_day_s, plain), (day_s, _), (night_s, early) = (
        alarm(watched(adapt=adapt), "stock 0", hour, fire) for adapt, hour in ((False, 1), (True, 13), (True, 1))
    )
    assert 0 < night_s <= day_s < first_day_s and (night_s < day_s or fire is FLAME)
    assert early.learned and "rare here at this hour" in early.reason and not plain.learned


def test_a_small_budget_earns_less():
    mall = Mall(detection={"false_alarms_per_100_node_years": 5})
    live(mall, WORKING_DAY, 12)
    strict, loose = (sensitivity(each, "stock 0") for each in (mall, watched()))
    assert loose["alarm_belief"] < strict["alarm_belief"] < 0.9
    assert 0 < strict["expected_false_alarms_per_100_node_years"] <= 5.5


def test_a_loading_bay_stops_warning_of_lorries_but_not_at_night_or_of_other_signals():
    assert len(live(watched(adapt=False), WORKING_DAY)) == 10 and not live(watched(), WORKING_DAY)
    assert live(watched(), {"bay": [(1, LORRY)]}) and live(watched(), {"stock 0": [(12.2, LORRY)]})
    assert alarm(watched(), "bay", 1, SMOLDERING)[0] <= alarm(watched(), "stock 0", 1, SMOLDERING)[0] + 10
    assert alarm(watched(), "bay", 12, FLAME)[0] < alarm(watched(adapt=False), "bay", 12, FLAME)[0]


@pytest.mark.parametrize("sends", [None, np.inf, np.nan], ids=["nothing", "errors", "no smoke or CO"])
@pytest.mark.parametrize(("after_s", "warnings"), [(300, 1), (3000, 0)])
def test_a_node_that_fails_during_what_passed_for_a_habit_warns(sends, after_s, warnings):
    mall = watched()
    frame = day(mall, {"bay": [(12.2, LORRY)]}, hours=15)
    readings = frame.readings
    failed = (readings.sender == ROOMS.index("bay")) & (readings.arrival_s % DAY_S > 12.2 * 3600 + after_s)
    if sends is None:
        frame.readings = readings.take(~failed)
    else:
        readings.values[failed, 1:3] = sends
    raised = [event for event in mall.step(frame) if isinstance(event, IncidentEvent) and event.onset]
    assert [(event.room, "taken for harmless" in event.doubt) for event in raised] == [("bay", True)] * warnings


def test_a_habit_that_does_not_end_warns():
    idling = Recurrence(Scene(3000, smoke_pct_m=pulse(1, 60, 2800, 60), co_ppm=pulse(4, 60, 2800, 60)), 2.45)
    (warning, *_) = live(watched(), {"bay": [(12, idling)]})
    assert 1800 < warning.time.timestamp() % DAY_S - 12 * 3600 < 2100


def test_a_new_room_borrows_the_sites_nights_but_must_earn_its_days():
    mall = watched()
    mall.ask(Reset, room="bay")
    told = sensitivity(mall, "bay")
    assert (told["alarm_belief_by_hour"][1], told["alarm_belief_by_hour"][12], told["habits"]) == (0.55, 0.9, {})


def test_inspect_tells_the_sensitivity_and_why():
    told = sensitivity(watched(), "bay")
    assert told["period"] == "quiet" and told["alarm_belief"] == 0.55 and "quiet hours" in told["why"]
    assert set(told["habits"]) == {"smoke_pct_m", "co_ppm"} and told["habit_hours"] == list(range(6, 19))
    assert 0 < told["expected_false_alarms_per_100_node_years"] <= told["budget_per_100_node_years"]


@pytest.mark.parametrize("later_h", [-3, 3, 6])
def test_other_opening_hours_raise_no_alarm_and_soon_no_warning(later_h):
    mall = watched()
    plan = {room: [(hour + later_h, scene) for hour, scene in scenes] for room, scenes in WORKING_DAY.items()}
    assert all(event.level == "warning" for event in live(mall, plan, 3)) and not live(mall, plan)


def test_a_holiday_does_no_harm():
    mall = watched()
    live(mall, {}, 9)
    assert not live(mall, WORKING_DAY) and sensitivity(mall, "stock 0")["alarm_belief_by_hour"][12] >= 0.7


def test_hours_are_local_across_the_start_of_summer_time():
    mall = Mall(detection=BUDGET, sites={SITE: {"time_zone": "Europe/Berlin"}})
    mall.now_s = START_S + 76 * DAY_S  # ten days before it
    live(mall, WORKING_DAY, 10)
    in_summer = {room: [(hour - 1, scene) for hour, scene in scenes] for room, scenes in WORKING_DAY.items()}
    assert not live(mall, in_summer, 4) and sensitivity(mall, "bay")["habit_hours"] == list(range(7, 20))


RAMP = Scene(3 * 3600, smoke_pct_m=growth(2.5, 3 * 3600, 1), co_ppm=growth(10, 3 * 3600, 1))


@pytest.mark.parametrize("what", ["nothing special", "a fire", "a slow ramp", "maintenance", "a verdict of fire"])
def test_what_must_not_teach_does_not(what):
    mall, plan = Mall(), [(10, LORRY)]
    live(mall, {})
    if what == "maintenance":
        mall.ask(Maintain, room="bay", until=instant(mall.now_s) + timedelta(days=6))
    for _ in range(5):
        raised = live(mall, {"bay": {"a fire": [*plan, (11, FLAME)], "a slow ramp": [(10, RAMP)]}.get(what, plan)})
        assert raised or what == "nothing special"
        if what == "a verdict of fire":
            mall.close(raised, "fire")
    assert bool(sensitivity(mall, "bay")["habits"]) == (what == "nothing special")


def test_learning_waits_a_day_and_needs_two():
    mall = Mall()
    assert [len(live(mall, {"bay": [(10, LORRY)]})) for _ in range(5)] == [1, 1, 1, 0, 0]


def test_a_habit_that_grows_every_day_cannot_outgrow_its_bound():
    mall = watched()
    grown = [live(mall, {"bay": [(12, Recurrence(FUMES, 2.45 * 1.1**days))]}) for days in range(10)]
    assert not grown[0] and any(event.level == "alarm" and not event.floor for each in grown for event in each)


def test_a_false_alarm_takes_the_rooms_earned_threshold_back():
    mall = watched()
    (false_alarm,) = [event for event in live(mall, {"stock 0": [(1, LORRY)]}) if event.level == "alarm"]
    mall.close([false_alarm])
    assert sensitivity(mall, "stock 0")["alarm_belief"] == 0.9 > sensitivity(mall, "stock 1")["alarm_belief"]


@pytest.mark.parametrize(("usual_ppb", "warns"), [(0, True), (1400, False)])
def test_voc_warns_against_the_rooms_past(usual_ppb, warns):
    def with_voc(rise_ppb):
        frame = day(mall, {})
        hour = frame.readings.arrival_s % DAY_S / 3600
        frame.readings.values[:, VOC] = 50 + rise_ppb * ((hour > 10) & (hour < 10.5)) * (frame.readings.sender == 0)
        return [event for event in mall.step(frame) if isinstance(event, IncidentEvent) and event.onset]

    mall = Mall()
    assert not any(with_voc(usual_ppb) for _ in range(9))
    assert [(event.level, event.learned) for event in with_voc(1400)] == [("warning", True)] * warns


@pytest.mark.parametrize("seed", [1, 2])
def test_frame_cuts_and_restarts_change_nothing(seed):
    whole, cut, random = watched(), watched(), np.random.default_rng(seed)
    plans = [
        {**WORKING_DAY, "dock": [(hour, LORRY) for hour in (18.5, 20, 21.5, 23)]},
        {"bay": [(0.6, LORRY)], "stock 1": [(3, FLAME)]},
    ]
    said = []
    for plan in plans:
        frame = day(whole, plan)
        whole.step(frame)
        for rows in np.split(
            np.arange(len(frame.readings)), np.sort(random.choice(len(frame.readings) - 1, 12, False)) + 1
        ):
            said += cut.step(Frame(SITE, frame.readings.take(rows), watermark_s=frame.readings.arrival_s[rows[-1]]))
            cut = cut.fork()

    def essence(events):
        return [(event.id, event.level, event.learned) for event in events if isinstance(event, IncidentEvent)]

    assert essence(said) == essence(whole.events) != [] and cut.learned("dock") == whole.learned("dock")
