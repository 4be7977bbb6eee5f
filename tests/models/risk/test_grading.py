from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.risk.days import Days, completed
from models.risk.factors import Factor, load_factors
from models.risk.grading import Grading
from models.risk.model import load_risk_model
from models.risk.reading import grade_tables
from schemas.config.risk import Rules
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.tables import read_table
from tests.models.risk.tables import weather, write

MODEL = load_risk_model(None)
ORDINARY = {"temperature_max_c": 15, "temperature_mean_c": 11, "humidity_mean_pct": 72, "wind_mean_m_s": 4}


@pytest.fixture
def grade(tmp_path):
    def run(count=1, **columns):
        return grade_tables([read_table(write(tmp_path / "days.csv", count, **columns))], MODEL, Config())

    return run


def assert_all_five_are_used(grades):
    counts = Counter(event.grade for event in grades)
    assert counts.keys() == {1, 2, 3, 4, 5} and max(counts.values()) < 0.3 * len(grades)


def test_lahore_uses_all_five_grades_and_its_heat_is_flagged(shared):
    grades = grade_tables([read_table(shared("daily-risk") / "lahore.csv")], MODEL, Config())
    assert_all_five_are_used(grades)
    for event in grades:
        assert ("temperature_max_c" in event.out_of_range) == (event.factors["temperature_max_c"] > 37.9)


@pytest.mark.parametrize(("temperature_c", "humidity_pct"), [(28, 84), (30, 25), (-15, 75)])
def test_after_a_year_any_climate_uses_all_five(grade, temperature_c, humidity_pct):
    assert_all_five_are_used(grade(730, **weather(730, temperature_c, humidity_pct))[365:])


def test_dry_air_raises_the_grade_and_is_named(grade):
    (dry,), (damp,) = (grade(**ORDINARY | {"humidity_mean_pct": humidity}) for humidity in (42, 92))
    assert dry.grade == 5 and damp.grade <= 2 and dry.relative_risk > 1 > damp.relative_risk
    assert dry.drivers[0].factor == damp.drivers[0].factor == "humidity_mean_pct"
    assert dry.drivers[0].effect > 0 > damp.drivers[0].effect
    assert "Raised by mean humidity (42 %, usually" in dry.reason
    assert dry.missing == ["humidity_min_pct", "wind_max_m_s", "precipitation_mm", "dry_days"]


def test_input_beyond_the_training_range_counts_as_its_end(grade):
    (hot,), (hotter,) = (grade(**ORDINARY | {"temperature_max_c": heat}) for heat in (45, 55))
    assert hot.score == hotter.score and hot.out_of_range == ["temperature_max_c"]


def test_an_impossible_value_is_named_and_not_used(grade):
    (event,) = grade(**ORDINARY, precipitation_mm=-9999)
    assert event.ignored == ["precipitation_mm"] and event.score == grade(**ORDINARY)[0].score


@pytest.mark.parametrize("columns", [{}, {"wind_mean_m_s": 3}, {"humidity_mean_pct": ""}])
def test_too_little_data_gives_no_grade(grade, columns):
    (event,) = grade(**columns)
    assert (event.grade, event.score, event.drivers) == (None, None, [])
    assert event.reason.startswith("Too little data") and "humidity_mean_pct" in event.missing


def test_the_day_gets_the_worse_of_the_two_parts_and_what_to_do_first(grade):
    (weather_only,) = grade(**ORDINARY | {"humidity_mean_pct": 95})
    (busy,) = grade(**ORDINARY | {"humidity_mean_pct": 95}, open_faults=40, hot_work_permits=5)
    (dry,) = grade(**ORDINARY | {"humidity_mean_pct": 42}, open_faults=1)
    assert (weather_only.grade, weather_only.rules_grade, weather_only.concerns) == (1, None, [])
    assert (busy.grade, busy.score, busy.model_grade, busy.rules_grade) == (5, 5, 1, 5)
    assert [(concern.rule, concern.grade) for concern in busy.concerns] == [("open_faults", 5), ("hot_work_permits", 4)]
    assert (dry.grade, dry.rules_grade) == (5, 2) and "judgement" in dry.reason


def test_the_rules_grade_a_day_with_no_weather_and_name_what_they_cannot_use(grade):
    (event,) = grade(open_faults=0, watched_share=95, visitors=3)
    assert (event.grade, event.model_grade, event.ignored) == (1, None, ["watched_share", "visitors"])


@pytest.mark.parametrize("rule", [{"alarms": (3, 1)}, {"alarms": (1, 2, 3, 4, 5)}, {"watched_share": (99, 90)}])
def test_steps_that_make_no_sense_are_refused(rule):
    with pytest.raises(InputError, match="up to four"):
        Rules(**rule)


def test_later_days_never_change_an_earlier_grade(grade):
    columns = weather(400)
    assert grade(400, **columns)[:150] == grade(150, **{name: column[:150] for name, column in columns.items()})


def test_fixed_values_alone_are_too_little():
    days = Days(np.array(["2027-01-04"], "M8[D]"), {})
    assert Grading(MODEL, "north", days, ORDINARY).score(0) is None


def test_the_effects_add_up_to_the_difference_from_a_usual_day():
    scaled, usual = np.random.default_rng(0).random((50, len(MODEL.factors))), MODEL.scaling.mean
    difference = MODEL.outputs(scaled) - MODEL.outputs(usual[None])
    np.testing.assert_allclose(MODEL.effects(scaled, usual).sum(axis=1), difference, rtol=0.03, atol=0.005)


@given(st.lists(st.sampled_from([0, 0.9, 1, 12]), min_size=1, max_size=30))
def test_dry_days_count_back_to_the_last_rain(rain_mm):
    days = Days(np.datetime64("2027-01-01") + np.arange(len(rain_mm)), {"precipitation_mm": np.array(rain_mm, float)})
    expected = next((back for back, mm in enumerate(reversed(rain_mm)) if mm >= 1), len(rain_mm))
    assert completed(days, [Factor("dry_days")], {}).columns["dry_days"][-1] == expected


def test_a_dry_spell_goes_on_from_a_given_value_and_over_a_short_gap_only():
    columns = {"precipitation_mm": np.zeros(4), "dry_days": np.array([20, np.nan, np.nan, np.nan])}
    days = Days(np.datetime64("2027-01-01") + np.array([0, 1, 4, 30]), columns)
    assert completed(days, [Factor("dry_days")], {}).columns["dry_days"].tolist() == [20, 21, 22, 1]


def test_effective_humidity_remembers_earlier_days():
    days = Days(np.datetime64("2027-01-01") + np.arange(3), {"humidity_mean_pct": np.array([80.0, 30, 30])})
    (column,) = completed(days, [Factor("effective_humidity_pct")], {}).columns.values()
    assert column == pytest.approx([80, 65, 54.5])


def test_rows_of_one_day_add_up_and_the_observed_goes_before_the_forecast(tmp_path):
    path = tmp_path / "parts.csv"
    path.write_text(
        "site,date,forecast,humidity_mean_pct,wind_mean_m_s\n"
        "a,2027-01-05,true,60,\na,2027-01-04,,50,\na,2027-01-04,,55,\na,2027-01-04,yes,90,3\nb,2027-01-04,,80,\n"
    )
    grades = grade_tables([read_table(path)], MODEL, Config())
    seen = [
        (e.site, e.date.day, e.final, e.factors["humidity_mean_pct"], e.factors.get("wind_mean_m_s")) for e in grades
    ]
    assert seen == [("a", 4, True, 55, 3), ("a", 5, False, 60, None), ("b", 4, True, 80, None)]


def test_the_papers_table_has_its_sixteen_factors_in_their_directions():
    falling = [number for number, factor in enumerate(load_factors("paper"), start=1) if factor.risk == "falls"]
    assert len(load_factors("paper")) == 16 and falling == [3, 6, 8, 11, 13, 16]


@pytest.mark.parametrize(
    ("declared", "complaint"),
    [
        ('{name = "a", units = "m"}', "unknown field `units`"),
        ('{name = "a", risk = "up"}', "'up'"),
        ('{name = "a"}, {name = "a"}', "more than once"),
        ('{name = "date"}', "none of site, date"),
        ('{name = "a", categories = ["x", "X"]}', "all differ"),
        ('{name = "a", possible = [3, 1]}', "least, greatest"),
        ("{", "is not TOML"),
    ],
)
def test_a_wrong_factor_table_is_explained(tmp_path, declared, complaint):
    (tmp_path / "factors.toml").write_text(f"factors = [{declared}]")
    with pytest.raises(InputError, match=complaint):
        load_factors(str(tmp_path / "factors.toml"))
