from collections import defaultdict
from itertools import permutations, product
from math import prod

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from models.evidence.decision import FIRE_OF_UNKNOWN_KIND, UNCERTAIN, decide, leading_class
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA, combine, conflict, masses

# The hybrid-fusion paper's Table 9 (GA-BPNN), Table 10 (PSO-LSSVM) and Table 11 (fused), side by side.
TABLES_9_TO_11 = np.array(
    [
        [0.6949, 0.0532, 0.2519, 0.6314, 0.1250, 0.2436, 0.8658, 0.0131, 0.1211],
        [0.7247, 0.0513, 0.2239, 0.7615, 0.0215, 0.2171, 0.9174, 0.0018, 0.0808],
        [0.9296, 0.0011, 0.0692, 0.8703, 0.0460, 0.0838, 0.9928, 0.0001, 0.0071],
        [0.6762, 0.1522, 0.1716, 0.7043, 0.1453, 0.1504, 0.9086, 0.0422, 0.0492],
        [0.8124, 0.0524, 0.1350, 0.8021, 0.1320, 0.0659, 0.9763, 0.0104, 0.0133],
        [0.9456, 0.0325, 0.0219, 0.9382, 0.0044, 0.0573, 0.9984, 0.0002, 0.0014],
        [0.7025, 0.2305, 0.0670, 0.6125, 0.2310, 0.1566, 0.8710, 0.1078, 0.0212],
        [0.7952, 0.1248, 0.0800, 0.7493, 0.0816, 0.1691, 0.9617, 0.0164, 0.0218],
        [0.9033, 0.0362, 0.0605, 0.8853, 0.0333, 0.0814, 0.9924, 0.0015, 0.0061],
    ]
)
TABLE_6 = [
    ([0.62745, 0.00138, 0.37117], UNCERTAIN),
    ([0.68278, 0.01471, 0.30251], UNCERTAIN),
    ([0.9969, 0.0025, 0.0006], FLAMING),
    ([0.5986, 0.3927, 0.0087], UNCERTAIN),
    ([0.99792, 0.002, 0.00008], FLAMING),
    ([0.86354, 0.07689, 0.07941], FLAMING),
    ([0.87026, 0.04597, 0.0794], FLAMING),
    ([0.64114, 0.29953, 0.05933], UNCERTAIN),
    ([0.87451, 0.11074, 0.07941], FLAMING),
    ([0.97166, 0.00114, 0.02283], FLAMING),
]
TABLE_6_MASSES = masses(np.array([outputs for outputs, _ in TABLE_6]), 0)
FOCAL_SETS = [frozenset({0}), frozenset({1}), frozenset({2}), frozenset({0, 1, 2})]
IGNORANCE = np.float32([[0, 0, 0, 1]])

parts = st.lists(st.just(0.0) | st.floats(1e-4, 1), min_size=4, max_size=4).filter(any)
beliefs = parts.map(lambda values: np.float32([values]) / np.float32(sum(values)))


def by_power_set(*sources):
    joint = defaultdict(float)
    for choice in product(*(zip(FOCAL_SETS, source[0].tolist(), strict=True) for source in sources)):
        joint[frozenset.intersection(*(focal for focal, _ in choice))] += prod(mass for _, mass in choice)
    return np.array([joint[focal] for focal in FOCAL_SETS]), joint[frozenset()]


def test_tables_9_and_10_fuse_to_table_11():
    network, machine, expected = np.split(TABLES_9_TO_11, 3, axis=1)
    assert_allclose(combine(masses(network, 0), masses(machine, 0))[:, :THETA], expected, atol=5e-5, rtol=0)


def by_row(rule, rows):
    """With the paper's epsilon 1."""
    return np.array([rule(row, 0.5, 0.25) for row in rows])


def test_table_6_follows_from_the_three_class_rule():
    assert by_row(leading_class, TABLE_6_MASSES).tolist() == [verdict for _, verdict in TABLE_6]
    assert np.flatnonzero(by_row(decide, TABLE_6_MASSES) == FIRE_OF_UNKNOWN_KIND).tolist() == [3, 7]


def test_fusing_table_6_settles_every_row_though_not_at_the_figures_of_table_7():
    fused = combine(TABLE_6_MASSES[:5], TABLE_6_MASSES[5:])
    assert_allclose(fused[:, FLAMING], [0.948, 0.960, 0.999, 0.922, 1.000], atol=6e-4)
    assert (by_row(decide, fused) == FLAMING).all()


@given(st.lists(beliefs, min_size=1, max_size=4))
def test_fusion_is_that_of_the_power_set_in_any_order(sources):
    joint, _ = by_power_set(*sources)
    assume(joint.any())
    for order in permutations(sources):
        assert_allclose(combine(*order)[0], joint / joint.sum(), atol=1e-6)


@given(st.lists(st.tuples(beliefs, beliefs), min_size=1, max_size=3))
def test_conflict_is_the_mass_of_the_empty_set_over_all_rows(pairs):
    expected = sum(by_power_set(*pair)[1] for pair in pairs)
    assert conflict(*np.concatenate(pairs, axis=1)) == pytest.approx(expected, abs=1e-6)


@given(beliefs)
def test_ignorance_changes_nothing_and_inputs_are_left_alone(source):
    before = source.copy()
    assert_allclose(combine(source, IGNORANCE), before, atol=1e-6)
    assert (source == before).all()


@pytest.mark.parametrize(
    ("certain_of", "verdict"),
    [
        ((FLAMING, NO_FIRE), UNCERTAIN),
        ((NO_FIRE, NO_FIRE, NO_FIRE, NO_FIRE, SMOLDERING), UNCERTAIN),
        ((FLAMING, SMOLDERING), FIRE_OF_UNKNOWN_KIND),
    ],
)
def test_total_conflict_never_passes_for_calm(certain_of, verdict):
    fused = combine(*(np.eye(4, dtype=np.float32)[[column, NO_FIRE]] for column in certain_of))
    assert_allclose(fused.sum(axis=1), 1)
    assert fused[0, NO_FIRE] == 0
    assert by_row(decide, fused).tolist() == [verdict, NO_FIRE]


@given(
    arrays(np.float32, (5, 3), elements=st.floats(-9, 9, width=32) | st.sampled_from([np.nan, np.inf, -np.inf])),
    st.just(0.0) | st.floats(1e-3, 1),
)
def test_any_outputs_give_masses_and_broken_ones_no_evidence(outputs, error):
    result = masses(outputs, error)
    assert result.dtype == np.float32 and result.flags.c_contiguous and (result >= 0).all()
    assert_allclose(result.sum(axis=1), 1, atol=1e-6)
    assert (result[~np.isfinite(outputs).all(axis=1) | (outputs <= 0).all(axis=1)] == IGNORANCE).all()


@given(beliefs, st.sampled_from([0, 0.125, 0.5]), st.sampled_from([0.125, 0.25, 1]))
def test_the_decision_is_the_written_rule(source, min_lead, max_theta):
    *classes, theta = source[0]

    def wins(mass, rival):
        return mass - rival > min_lead and theta < max_theta and mass > theta

    _, second, best = sorted(classes)
    split = FIRE_OF_UNKNOWN_KIND if wins(classes[0] + classes[1], classes[2]) else UNCERTAIN
    assert decide(source[0], float(min_lead), float(max_theta)) == (
        classes.index(best) if wins(best, second) else split
    )


def test_no_rows():
    none = masses(np.empty((0, 3), np.float32), 0.1)
    assert combine(none, none).shape == (0, 4)
