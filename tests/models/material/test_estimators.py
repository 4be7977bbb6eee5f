import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from models.material.discriminant import discriminant_axes
from models.material.lda_svm import LdaSvmClassifier
from models.material.simulated import simulate
from models.material.tradaboost import TrAdaBoostClassifier
from models.material.training import stack
from models.material.transfer import MOST_ROWS, TransferClassifier, balanced_weights, clearly_better, thin
from tests.models.material.rooms import OTHER_ROOM


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [LdaSvmClassifier(), TrAdaBoostClassifier(), TransferClassifier()], ids=repr)
def test_keeps_scikit_learns_contract(estimator):
    unweighted = {"check_sample_weight_equivalence_on_dense_data": "the scaling is fitted without weights"}
    check_estimator(estimator, expected_failed_checks=unweighted)


def test_axes_span_those_of_scikit_learns_lda_on_repeated_rows():
    table = simulate(30)
    points, classes = np.log(table.rows), np.unique(table.labels, return_inverse=True)[1]
    repeats = np.random.default_rng(0).integers(1, 4, len(points))
    ours = discriminant_axes(points, classes, repeats, shrinkage=0)
    theirs = LinearDiscriminantAnalysis().fit(points.repeat(repeats, axis=0), classes.repeat(repeats)).scalings_
    assert ours.shape == (5, 3)
    assert ours @ np.linalg.pinv(ours) == pytest.approx(theirs @ np.linalg.pinv(theirs), abs=1e-5)


@pytest.mark.parametrize("class_count", [2, 3, 4])
def test_exported_margins_are_those_of_libsvm(class_count):
    table = simulate(30)[np.arange(30 * class_count)]
    scorer = LdaSvmClassifier().fit(table.rows, table.labels).scorer_
    points = scorer.scaling.apply(table.rows) @ scorer.projection
    machine = SVC(C=150 / len(table), gamma=scorer.gamma, decision_function_shape="ovo").fit(points, table.labels)
    duels, margins = machine.decision_function(points), scorer.margins(table.rows)
    first = -duels if class_count == 2 else duels[:, : class_count - 1].min(axis=1)
    assert margins[:, 0] == pytest.approx(first, abs=0.01)
    assert (machine.classes_[margins.argmax(axis=1)] == machine.predict(points)).all()


@settings(max_examples=15)
@given(st.lists(st.integers(-6, 6), min_size=5, max_size=5))
def test_units_do_not_matter(exponents):
    table, later, units = simulate(20), simulate(20, seed=1), 10.0 ** np.array(exponents)
    expected = LdaSvmClassifier().fit(table.rows, table.labels).predict(later.rows)
    assert (LdaSvmClassifier().fit(table.rows * units, table.labels).predict(later.rows * units) == expected).all()


def test_a_column_that_barely_varies_can_still_decide():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    rows = np.c_[1013 + labels + random.normal(0, 0.1, 200), random.lognormal(0, 2, 200)]
    assert LdaSvmClassifier().fit(rows[:100], labels[:100]).score(rows[100:], labels[100:]) == 1


class Echo(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight):
        return self

    def predict(self, X):
        return X[:, 0]


def test_one_round_of_boosting_by_hand():
    said, truth = [[0], [1], [2], [0], [0], [1], [2], [0]], [0, 1, 2, 1, 0, 1, 2, 2]
    boosted = TrAdaBoostClassifier(Echo(), rounds=2).fit(said, truth, is_target=[False] * 4 + [True] * 4)
    # One target row in four is wrong, among three classes: it gains (3 - 1) * 0.75 / 0.25.
    fading = 1 / (1 + np.sqrt(np.log(4)))
    expected = np.array([2.25, 2.25, 2.25, 2.25 * fading, 1, 1, 1, 6])
    assert boosted.weights_ == pytest.approx(expected / expected.mean())


def test_boosting_silences_source_rows_that_contradict_the_target():
    source, target = np.linspace(0, 9, 180), np.linspace(0, 9, 19)
    rows, is_target = np.r_[source, target][:, None], np.arange(199) >= 180
    labels = np.r_[np.digitize(source, [2, 7]), np.digitize(target, [4, 7])]
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    boosted = TrAdaBoostClassifier(tree).fit(rows, labels, is_target)
    assert tree.fit(rows, labels).predict([[3]]) == [1]
    assert boosted.predict([[1], [3], [5], [8]]).tolist() == [0, 0, 1, 2]


def test_a_few_rows_carry_the_model_into_another_room():
    source, few, later = simulate(), simulate(5, 1, OTHER_ROOM), simulate(100, 2, OTHER_ROOM)
    before = TransferClassifier().fit(source.rows, source.labels).score(later.rows, later.labels)
    after = TransferClassifier().fit(*stack(source, few)).score(later.rows, later.labels)
    assert before < 0.8 < 0.9 < after


def test_validation_chooses_boosting_where_the_source_misleads():
    source, few, later = simulate(60), simulate(20, 1), simulate(50, 2)
    source.labels[:120] = source.labels[:120][::-1].copy()
    auto, weighted = (TransferClassifier(method).fit(*stack(source, few)) for method in ("auto", "weighted"))
    assert auto.method_ == "boosted"
    assert auto.score(later.rows, later.labels) > weighted.score(later.rows, later.labels) + 0.1


def test_the_exported_committee_votes_as_the_boosted_estimator_does():
    source, few, later = simulate(60), simulate(20, 1), simulate(50, 2)
    few.labels[::3] = few.labels[::-3].copy()
    rows, labels, is_target = stack(source, few)
    weights = balanced_weights(np.unique(labels, return_inverse=True)[1], is_target)
    boosted = TrAdaBoostClassifier().fit(rows, labels, is_target, weights)
    exported = TransferClassifier("boosted").fit(rows, labels, is_target)
    assert len(exported.committee_.members) > 1
    assert (exported.predict(later.rows) == boosted.predict(later.rows)).mean() > 0.98


def test_adapting_to_a_room_like_the_source_does_no_harm():
    source, later = simulate(), simulate(200, 9)
    alone = TransferClassifier().fit(source.rows, source.labels).score(later.rows, later.labels)
    for seed in range(1, 5):
        adapted = TransferClassifier().fit(*stack(source, simulate(2, seed)))
        assert adapted.score(later.rows, later.labels) > alone - 0.01


def test_target_rows_weigh_less_when_they_leave_a_class_out():
    classes, target = np.array([0, 0, 1, 1, 0, 1]), np.arange(6) >= 4
    assert balanced_weights(classes, target) == pytest.approx([0.25, 0.25, 0.25, 0.25, 0.5, 0.5])
    assert balanced_weights(classes[:5], target[:5]) == pytest.approx([0.4, 0.4, 0.5, 0.5, 0.2])


def test_two_lucky_rows_are_not_clearly_better():
    assert not clearly_better(np.ones(20, bool), np.arange(20) >= 2)
    assert clearly_better(np.ones(20, bool), np.arange(20) >= 3)


def test_thinning_bounds_common_classes_and_keeps_rare_ones_whole():
    classes = np.repeat([0, 1, 0], [10_000, 7, 30])
    kept = thin(classes, np.arange(len(classes)) > 10_006)
    assert len(set(kept)) == MOST_ROWS + 37
    assert set(range(10_000, 10_037)) < set(kept)
