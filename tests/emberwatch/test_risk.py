import json

import numpy as np
import pytest
from PIL import Image, ImageColor

from emberwatch.reports.risk import COLOURS
from tests.models.risk.tables import weather, write

FACTORS = """factors = [
    {name = "watched_share", risk = "falls"},
    {name = "trade", categories = ["closed", "normal", "sale"]},
    {name = "floors"},
]"""


def test_grade_prints_a_line_a_day_and_draws_the_calendar(emberwatch, tmp_path):
    days = write(tmp_path / "days.csv", 200, site="$north_{$", **weather(200))
    done = emberwatch("grade", days, "--json", "--calendar", tmp_path / "year.png")
    grades = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(grades) == 200 and (grades[0]["site"], grades[0]["date"]) == ("$north_{$", "2010-01-01")
    assert all(abs(event["grade"] - event["score"]) <= 0.5 for event in grades)

    pixels = {colour: count for count, colour in Image.open(tmp_path / "year.png").convert("RGB").getcolors(10**6)}
    areas = [pixels[ImageColor.getrgb(COLOURS[grade])] for grade in range(1, 6)]
    assert np.corrcoef(areas, np.bincount([event["grade"] for event in grades], minlength=6)[1:])[0, 1] > 0.99


def test_an_experts_grades_on_the_users_own_factors(emberwatch, tmp_path):
    random, model, factors = np.random.default_rng(0), tmp_path / "own.model", tmp_path / "factors.toml"
    watched, trade = random.random(300).round(2), random.integers(3, size=300)
    grades = 1 + trade + np.round(2 * (1 - watched)).astype(int)
    days = write(
        tmp_path / "days.csv",
        300,
        watched_share=watched,
        trade=np.take(["Closed", "normal", "sale"], trade),
        floors=3,
        grade=grades,
    )
    factors.write_text(FACTORS)

    assert "never changing: floors" in emberwatch("train", "risk", days, "--factors", factors, "--out", model).stdout
    (tmp_path / "settings.toml").write_text("risk.rules.watched_share = []")
    lines = emberwatch("grade", days, "--model", model, "--config", tmp_path / "settings.toml").stdout.splitlines()
    assert np.mean([int(line.split()[2]) for line in lines] == grades) > 0.9
    assert "Raised by trade (sale)" in lines[np.flatnonzero((trade == 2) & (watched > 0.4))[0]]

    report = emberwatch("evaluate", "risk", days, "--factors", factors, "--seeds", 2).stdout
    assert all(method in report for method in ("PSO-BP", "plain BP", "logistic regression", "calendar alone"))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("day,humidity_mean_pct\n2027-01-01,50\n", "needs a column named date"),
        ("date,humidity_mean_pct\n2027-01-01,damp\n", "damp"),
        ("date,weekend\n2027-01-01,sometimes\n", "line 2: weekend is 'sometimes', not one of weekday, weekend"),
    ],
)
def test_a_wrong_table_gets_a_sentence(emberwatch, tmp_path, content, complaint):
    (tmp_path / "days.csv").write_text(content)
    done = emberwatch("grade", tmp_path / "days.csv", status=2)
    assert complaint in done.stderr and not done.stdout


def test_training_never_overwrites_its_input(emberwatch, tmp_path):
    days = write(tmp_path / "days.csv", 9, fires=1)
    assert "one of the inputs" in emberwatch("train", "risk", days, "--out", days, status=2).stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_grade_names_the_columns_that_do_not_count_and_prints_no_control_codes(emberwatch, tmp_path, form):
    table = "site,date,Open faults,Hot-work permits,footfall\nnorth\x1b[2J\x9b2J,2027-01-04,40,5,9000\n"
    (tmp_path / "days.csv").write_text(table, encoding="utf-8")
    done = emberwatch("grade", tmp_path / "days.csv", *form)
    assert "Very high risk. First: repair" in done.stdout and "do not count: footfall." in done.stderr
    assert done.stdout.rstrip().isprintable()
