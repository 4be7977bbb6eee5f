import datetime as dt
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from models.risk.factors import Factor
from models.risk.history import History
from models.risk.model import load_risk_model
from models.risk.reading import grade_tables
from models.risk.training import train
from schemas.events import IncidentEvent, instant
from schemas.files.tables import read_table
from schemas.frames import Frame, Request
from schemas.packing import load, save, serialize
from schemas.risk import RiskGrade, RoomWarnings, SiteFactors
from streams.stages.features import FeatureStage
from streams.stages.risk import RiskStage, RiskState
from tests.models.risk.tables import weather, write
from tests.streams.stages.story import FIRE, START, Story, at, in_order, iso, series

HOUR, DAY = 3600, 86_400
MIDNIGHT = 16 * HOUR  # the first after START
TODAY = dt.date(2027, 1, 1)
DAMP = {"temperature_mean_c": 12, "humidity_mean_pct": 90, "precipitation_mm": 0}
OUTDOORS = {"default": {"nodes": {"roof": {"outdoor": True}}}}


class Days(Story):
    def tell(self, days_ahead, forecast=False, **factors):
        """The events that one message of factors gives."""
        self.now_s, known = max(self.now_s, START) + 1, len(self.events)
        body = SiteFactors(date=TODAY + dt.timedelta(days_ahead), factors=factors, forecast=forecast)
        self._step(Frame("default", requests=[Request(self.now_s, body)], watermark_s=self.now_s))
        return self.events[known:]

    @property
    def grades(self):
        return [event for event in self.events if isinstance(event, RiskGrade)]

    @property
    def state(self):
        return self.pipeline.sites["default"].risk.state


def outline(grades):
    return [((event.date - TODAY).days, event.revision, event.final) for event in grades]


def roof(first_s, hours):
    hour = np.arange(hours * 6) // 6 % 24
    return series(
        first_s, hours * 6, "roof", 600, {}, temperature_c=(28.0 - hour).tolist(), humidity_pct=(80.0 - hour).tolist()
    )


def test_a_forecast_is_graded_at_once_then_finally_and_again_when_corrected():
    days = Days()
    (provisional,) = days.tell(1, forecast=True, **DAMP)
    assert provisional.grade <= 3 and provisional.operations is None
    days.restart().wait_until(MIDNIGHT + DAY - 1)
    days.wait_until(MIDNIGHT + DAY).restart()
    (corrected,) = days.tell(1, humidity_mean_pct=40)
    assert outline(days.grades) == [(1, 1, False), (0, 1, True), (1, 2, True), (1, 3, True)]
    assert corrected.grade == 5 and corrected.factors["temperature_mean_c"] == 12 and corrected.operations
    assert len({event.id for event in days.grades}) == 4


def test_a_repeat_or_a_forecast_of_what_was_observed_changes_nothing_and_null_takes_back():
    days = Days()
    days.tell(0, **DAMP)
    assert days.tell(0, **DAMP) == days.tell(0, forecast=True, humidity_mean_pct=30) == []
    assert days.tell(0, humidity_mean_pct=None)[0].factors["humidity_mean_pct"] == 30


def test_corrected_rain_revises_the_dry_spell_up_to_the_next_rain():
    days = Days()
    for ahead, rain_mm in enumerate([0, 0, 0, 8, 0], start=-5):
        days.tell(ahead, **DAMP | {"precipitation_mm": rain_mm})
    assert [event.factors["dry_days"] for event in days.grades] == [1, 2, 3, 0, 1]
    revised = days.tell(-4, precipitation_mm=5)
    assert outline(revised) == [(-4, 2, True), (-3, 2, True)] and revised[1].factors["dry_days"] == 1


def test_unusable_values_are_named_and_spoil_nothing():
    days = Days()
    days.tell(0, **DAMP)
    (event,) = days.tell(0, humidity_mean_pct=-999, temperature_mean_c="warm", humidty=3)
    assert event.ignored == ["humidity_mean_pct", "humidty", "temperature_mean_c"]
    assert event.score == days.grades[0].score
    assert days.tell(0, humidity_mean_pct="88")[0].ignored == ["humidty", "temperature_mean_c"]


def test_every_day_of_a_long_stop_gets_its_event_even_with_no_factors():
    days = Days().wait_until(0).restart().wait_until(MIDNIGHT + 2 * DAY + 5)
    assert outline(days.grades) == [(0, 1, True), (1, 1, True), (2, 1, True)]
    assert all(event.grade is None and event.reason.startswith("Too little data") for event in days.grades)
    assert {event.operations.watched_share for event in days.grades} == {0}


def test_a_leap_of_centuries_is_cut_short():
    days = Days().wait_until(0).wait_until(200_000 * DAY)
    assert len(days.grades) == 367 and days.grades[-1].date == TODAY + dt.timedelta(199_999)


@pytest.mark.parametrize(
    ("zone", "first", "ends"),
    [
        ("Europe/Berlin", "2027-03-27", ["03-27 23:00", "03-28 22:00", "03-29 22:00"]),
        ("Europe/Berlin", "2027-10-30", ["10-30 22:00", "10-31 23:00", "11-01 23:00"]),
        ("America/Havana", "2027-03-13", ["03-14 05:00", "03-15 04:00", "03-16 04:00"]),  # midnight is skipped
        ("Asia/Kathmandu", "2027-03-13", ["03-13 18:15", "03-14 18:15", "03-15 18:15"]),
    ],
)
def test_days_end_at_local_midnight_through_clock_changes(zone, first, ends):
    noon_s = dt.datetime.fromisoformat(f"{first}T12:00Z").timestamp() - START
    days = Days(sites={"default": {"time_zone": zone}}).hear(series(noon_s, 3 * 24 * 12, every_s=300))
    assert [f"{event.time:%m-%d %H:%M}" for event in days.grades] == ends
    assert str(days.grades[0].date) == first
    assert [event.operations.watched_share for event in days.grades[1:]] == [1, 1]


def test_outdoor_nodes_give_the_weather_of_days_that_they_cover():
    days = Days(sites={"default": OUTDOORS["default"] | {"factors": {"wind_mean_m_s": 3, "humidity_min_pct": 20}}})
    days.tell(1, forecast=True, temperature_mean_c=-5)
    days.tell(1, temperature_max_c=30)
    days.hear(roof(0, 40), series(0, 240, "indoors", 600)).wait_until(MIDNIGHT + DAY)
    partial, whole = [event for event in days.grades if event.final]
    assert partial.model_grade is None and whole.model_grade
    expected = {"temperature_max_c": 30, "temperature_mean_c": 16.5, "humidity_mean_pct": 68.5, "humidity_min_pct": 57}
    assert whole.factors.items() >= (expected | {"wind_mean_m_s": 3}).items()


def test_operations_tell_of_blindness_faults_maintenance_and_alarms():
    days = Days().hear(series(0, 1200, "a", 60), series(0, 1200, "b", 60), series(0, 1200, "gone", 60))
    days.command("retire", node="gone")
    days.command("maintenance", room="b", until=iso(MIDNIGHT + DAY + HOUR))
    fire = series(MIDNIGHT + 20 * HOUR, 5, "a", 10, FIRE)
    days.hear(series(20 * HOUR + 5, 2700, "a", 60), series(20 * HOUR + 5, 8 * 60, "b", 60), fire)
    first, second, third = (event.operations for event in days.wait_until(MIDNIGHT + 3 * DAY).grades[:3])
    assert first.watched_share == pytest.approx(16 / 24, abs=1e-3) and first.rooms_in_maintenance == []
    assert second.watched_share == pytest.approx(0.75, abs=0.01)
    standing = {fault.fault: fault for fault in days.faults if at(fault) < MIDNIGHT + DAY}
    assert second.open_faults == sum(fault.change == "raised" for fault in standing.values()) > 0
    assert (second.alarms, second.rooms_in_maintenance) == (1, ["b"])
    assert (third.watched_share, third.alarms, third.rooms_in_maintenance) == (0.5, 0, ["b"])
    assert days.grades[3].operations.rooms_in_maintenance == []


def test_with_no_weather_the_rules_grade_the_site_as_it_was_run():
    days = Days(risk={"rules": {"open_faults": [1, 1, 1]}})
    off = {"device_alarm": False}
    days.hear(series(0, 500, "a", 300, off), series(0, 250, "b", 300, off), series(0, 250, "c", 300, off, room="a"))
    sound, blind = days.grades
    assert (sound.grade, sound.model_grade, sound.concerns) == (1, None, [])
    assert blind.operations.unwatched_rooms == 1
    assert {it.rule: it.grade for it in blind.concerns} == {"watched_share": 5, "open_faults": 4, "unwatched_rooms": 3}
    (provisional,) = days.tell(2, **DAMP, hot_work_permits=9, open_faults=0)
    assert [it.rule for it in provisional.concerns] == ["hot_work_permits", "open_faults", "unwatched_rooms"]
    assert not provisional.ignored and provisional.model_grade < provisional.grade == 5


def test_a_node_is_overdue_until_it_passes_a_walk_test():
    def day(first_s):
        return [series(first_s, 288, node, 300, {"device_alarm": False}) for node in "ab"]

    days = Days(risk={"walk_test_every_days": 1.5}).hear(*day(0))
    days.command("walk-test-start", room="a", until=iso(DAY + HOUR))
    days.hear(series(DAY - 100, 2, "a", 60, {}, device_alarm=[True, False])).restart().hear(*day(DAY))
    assert [(it.operations.overdue_tests, it.operations.alarms, it.grade) for it in days.grades] == [
        (0, 0, 1),
        (1, 0, 2),
    ]


def test_the_rooms_with_the_most_warnings_come_first():
    config, time = Story().config, instant(START)
    warning = IncidentEvent(
        id="",
        incident="",
        change="raised",
        level="warning",
        fire="unknown",
        site="default",
        room="",
        node="",
        time=time,
        reason="",
        nodes=[],
        raised=time,
    )
    events = [replace(warning, room=room) for room in ("bar", "grill", "grill")]
    events += [replace(warning, room="bar", change="updated"), replace(warning, room="bar", maintenance=True)]
    observed = FeatureStage("default", config).step(Frame("default", watermark_s=START + DAY))
    (grade,) = RiskStage("default", config).step(observed, events)
    assert grade.operations.most_warned_rooms == [RoomWarnings("grill", 2), RoomWarnings("bar", 1)]


def test_a_model_can_grade_by_operations(tmp_path):
    watched = np.linspace(0, 1, 100)
    dates = np.datetime64("2026-01-01") + np.arange(100)
    history = History("grades", (Factor("watched_share"),), np.zeros(100), dates, watched[:, None], 5 - 4 * watched)
    save(train(history, seed=0)[0], tmp_path / "own.model")
    days = Days().hear(series(MIDNIGHT, 1, every_s=300))
    days.config = replace(days.config, risk=replace(days.config.risk, model=tmp_path / "own.model"))
    days.restart().hear(series(MIDNIGHT + 300, 288, every_s=300)).wait_until(MIDNIGHT + 2 * DAY)
    assert [event.model_grade for event in days.grades] == [1, 5]


def test_the_stream_grades_as_the_command_does_in_bounded_state(tmp_path):
    days, columns, sizes = Days(), weather(520, humidity_pct=40), []
    for day in range(520):
        days.wait_until(day * DAY).tell(day, **{name: float(column[day]) for name, column in columns.items()})
        sizes.append(len(serialize(days.state)))
    table = read_table(write(tmp_path / "days.csv", 520, str(TODAY), **columns))
    finals = [event for event in days.wait_until(520 * DAY).grades if event.final]
    expected = grade_tables([table], load_risk_model(None), days.config)
    assert [replace(event, id="", revision=1, operations=None) for event in finals] == [
        replace(e, id="") for e in expected
    ]
    assert sizes[-1] == sizes[450] < 64_000

    for refused, why in (100, "can be corrected"), (600, "45 days ahead"):
        (notice,) = days.tell(refused, **DAMP)
        assert notice.applied is False and why in notice.reason


@pytest.fixture(scope="module")
def two_days():
    """With a node that falls silent, one that joins late, and a fire by a clock that is a day slow."""
    slow = series(0, 200, "slow", 600) + series(200 * 600, 4, "slow", 10, FIRE)
    slow = [reading | {"time": reading["time"] - DAY} for reading in slow]
    readings = in_order(roof(0, 42), series(0, 130, "a", 600), series(MIDNIGHT + HOUR, 140, "b", 600), slow)
    return readings, Days(sites=OUTDOORS).hear(readings).grades


@settings(max_examples=12)
@given(st.sets(st.integers(1, 700), max_size=12))
def test_cuts_and_restarts_change_nothing(two_days, cuts):
    (readings, expected), days = two_days, Days(sites=OUTDOORS)
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        days.hear(readings[start:stop]).restart()
    assert days.grades == expected and [event.operations.alarms for event in expected] == [0, 1]


def test_a_stored_state_goes_on():
    days = Days(sites=OUTDOORS).wait_until(0)
    state = load(Path(__file__).with_name("daily-v1.state"), RiskState)
    days.pipeline.sites["default"].risk = RiskStage("default", days.config, state)
    (final,) = days.wait_until(MIDNIGHT).grades
    assert (final.revision, final.factors["dry_days"], final.operations.rooms_in_maintenance) == (2, 64, ["a"])
