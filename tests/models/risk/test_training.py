import datetime as dt

import numpy as np
import pytest

from models.risk.evaluation import evaluate, fifths_ratio
from models.risk.factors import load_factors
from models.risk.history import read_history, relative_fires
from models.risk.model import load_risk_model
from models.risk.training import train
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.tables import read_table
from tests.models.risk.tables import sixteen_factors, weather, write


def history(*paths, table="weather", target="fires", column="fires"):
    return read_history([read_table(path) for path in paths], load_factors(table), target, column, Config())


@pytest.mark.parametrize(("city", "first_test_year"), [("london", 2019), ("toronto", 2018)])
def test_pso_bp_keeps_up_with_logistic_regression_on_real_fires(shared, city, first_test_year):
    evaluation = evaluate(history(shared("daily-risk") / f"{city}.csv"), None, range(2))
    network, _, logistic, calendar = evaluation.results
    assert evaluation.test_from == dt.date(first_test_year, 1, 1)
    assert network.ratio > max(logistic.ratio - 0.05, calendar.ratio)
    assert 1 < network.ratio_interval[0] < network.ratio < network.ratio_interval[1]
    assert evaluation.grades[0].outcome < evaluation.grades[2].outcome < evaluation.grades[4].outcome


def test_pso_bp_halves_the_error_on_a_nonlinear_rule(tmp_path):
    days = history(sixteen_factors(tmp_path / "days.csv", 3000), table="paper", target="grades", column="grade")
    network, _, logistic, _ = evaluate(days, None, range(1)).results
    assert network.rmse < logistic.rmse / 2


def test_the_shipped_model_is_what_the_documented_command_gives(shared):
    days = history(*(shared("daily-risk") / f"{city}.csv" for city in ("london", "toronto")))
    shipped, (rebuilt, _) = load_risk_model(None), train(days, seed=0)
    assert shipped.factors == rebuilt.factors
    scaled = shipped.scaling.scaled(days.values)
    assert np.abs(shipped.outputs(scaled) - rebuilt.outputs(scaled)).mean() < 0.01


def test_fires_are_compared_with_the_year_before():
    fires = np.repeat([10.0, 5.0, 5.0], 365)
    relative = relative_fires(np.datetime64("2020-01-01") + np.arange(len(fires)), fires)
    assert relative[[0, 364, 365, 730]].tolist() == [1, 1, 0.5, 1]


def test_a_constant_prediction_separates_nothing():
    assert fifths_ratio(np.ones(50), np.arange(50.0)) == 1


@pytest.mark.parametrize(
    ("count", "columns", "complaint"),
    [
        (40, weather(40) | {"fires": 3}, "needs 60 days"),
        (99, weather(99) | {"fires": 0}, "30 fires or more"),
        (99, weather(99) | {"fires": 3}, "nothing to learn"),
        (99, weather(99) | {"fires": -1}, "line 2: fires is '-1'"),
        (99, weather(99), "no column fires"),
        (99, {"fires": np.arange(99) % 4}, "beyond the calendar"),
        (400, weather(400) | {"fires": np.random.default_rng(1).poisson(3, 400)}, "no better than their average"),
    ],
)
def test_data_that_cannot_give_a_model_is_refused(tmp_path, count, columns, complaint):
    with pytest.raises(InputError, match=complaint):
        train(history(write(tmp_path / "days.csv", count, **columns)), seed=0)
