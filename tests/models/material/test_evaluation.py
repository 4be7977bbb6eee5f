from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from models.material.evaluation import METHODS, confusion, kappa, pick_rows, sweep
from models.material.samples import choose_columns, join, read_samples
from models.material.simulated import simulate
from models.material.training import train_material
from schemas.errors import InputError
from schemas.files.tables import read_table
from tests.models.material.rooms import OTHER_ROOM


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["a", "b", "c", "unknown"])), max_size=30))
def test_kappa_is_scikit_learns(pairs):
    truth, named = zip(("a", "a"), ("b", "c"), *pairs, strict=True)
    assert kappa(confusion(truth, named, list("abc"))) == pytest.approx(cohen_kappa_score(truth, named))


def test_picks_a_share_of_each_material_and_at_least_two():
    labels = np.repeat(["a", "b"], [100, 10])
    assert np.flatnonzero(pick_rows(labels, 5, "first")).tolist() == [0, 1, 2, 3, 4, 100, 101]
    assert labels[pick_rows(labels, 5, "random")].tolist() == ["a"] * 5 + ["b"] * 2
    assert not pick_rows(labels, 0, "first").any()


def test_sweep_tests_only_on_rows_that_it_did_not_train_on():
    door, wall = (
        replace(simulate(count, seed, OTHER_ROOM), positions=np.full(4 * count, name))
        for name, count, seed in [("door", 20, 1), ("wall", 30, 2)]
    )
    results = {(r.method, r.percent, r.where): r for r in sweep(simulate(40), join(door, wall), [0, 20], "first")}
    assert {method for method, percent, _ in results if percent} == set(METHODS)
    assert np.sum(results["default", 20, "same"].confusion) == 160
    assert np.sum(results["default", 20, "other"].confusion) == 200
    assert results["default", 20, "other"].accuracy > results["default", 0, "other"].accuracy + 0.1


def test_a_position_with_nothing_left_to_test_is_refused():
    with pytest.raises(InputError, match="too few rows"):
        sweep(simulate(10), simulate(2), [5], "first")


@pytest.fixture(scope="module")
def gas(shared):
    tables = [read_table(shared("gas-drift") / f"batch{number}.csv.gz") for number in range(1, 7)]
    columns = choose_columns(tables[0], (), ["label"])
    return columns, *(read_samples(table, "label", columns) for table in tables)


@pytest.mark.parametrize(("pick", "seeds", "goal"), [("first", 1, 0.90), ("random", 5, 0.94)])
def test_five_percent_of_a_drifted_batch_is_enough(gas, pick, seeds, goal):
    columns, source, *batches = gas
    unadapted, accuracies = train_material(columns, source)[0], []
    for batch in batches:
        for seed in range(seeds):
            picked = pick_rows(batch.labels, 5, pick, seed)
            rest = batch[~picked]
            named = np.array(train_material(columns, source, batch[picked])[0].classify(rest.rows)[0])
            accuracies.append((named == rest.labels).mean())
            assert accuracies[-1] >= (unadapted.classify(rest.rows)[0] == rest.labels).mean()
    assert np.mean(accuracies) >= goal


def test_an_untrained_material_is_unknown_more_often_than_not(gas):
    columns, source, batch, *_ = gas
    few, shares = batch[pick_rows(batch.labels, 5, "first")], []
    for material in source.materials:
        known = source[source.labels != material]
        unadapted, adapted = (train_material(columns, known, it)[0] for it in (None, few[few.labels != material]))
        trials = (unadapted, source), (unadapted, batch), (adapted, batch)
        shares.append([np.mean(m.classify(it.rows[it.labels == material])[1] == 0) for m, it in trials])
    assert (np.mean(shares, axis=0) > 0.5).all()


def test_rows_of_one_material_do_no_harm_to_the_others(gas):
    columns, source, *batches = gas
    unadapted, batch = train_material(columns, source)[0], batches[3]
    picked = pick_rows(batch.labels, 5, "first")
    before = np.array(unadapted.classify(batch.rows)[0]) == batch.labels
    for material in batch.materials:
        adapted = train_material(columns, source, batch[picked & (batch.labels == material)])[0]
        assert (np.array(adapted.classify(batch.rows)[0]) == batch.labels).sum() >= before.sum()


def test_miswired_or_wild_sensors_are_unknown(gas):
    columns, source, *batches = gas
    model, rows = train_material(columns, source)[0], join(*batches).rows
    for strange in (rows[:, ::-1], rows * 100, rows * 0):
        assert model.classify(strange)[0].count("unknown") > 0.95 * len(rows)
