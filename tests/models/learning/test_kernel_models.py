import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVR

from models.learning.centres import Basis, learn_centres
from models.learning.examples import Examples
from models.learning.kernels import KERNELS, similarities
from models.learning.lssvm import C_RANGE, SIGMA_RANGE, PSOLSSVMClassifier, solve
from models.learning.svr import SVRPrewarningClassifier, regress
from models.progress import silent
from tests.models.learning.problems import rings


def reference_kernel(kernel, rows, others, sigma):
    gamma = sigma**-2 / (2 if kernel == "rbf" else 1)
    return pairwise_kernels(
        np.float64(rows), np.float64(others), kernel, filter_params=True, gamma=gamma, coef0=1, degree=3
    )


def exact_lssvm(kernel, examples, C, sigma):
    """Its outputs on its own rows, from the paper's Equation 4 with Omega + I / C as the lower right block."""
    omega, ones = reference_kernel(kernel, examples.rows, examples.rows, sigma), np.ones((len(examples), 1))
    if kernel == "sigmoid":
        values, vectors = np.linalg.eigh(omega)
        omega = vectors * np.abs(values) @ vectors.T
    system = np.block([[0, ones.T], [ones, omega + np.diag(1 / (C * examples.weights))]])
    solution = np.linalg.solve(system, np.vstack([np.zeros(3), examples.targets]))
    return omega @ solution[1:] + solution[0]


def weighted_rings(count):
    rows, labels = rings(count)
    return Examples.gather(rows, np.eye(3)[labels], np.random.default_rng(1).uniform(0.5, 2, count))


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels_agree_with_scikit_learn(kernel):
    rows, _ = rings(30)
    assert_allclose(similarities(kernel, rows, rows[:7], 1.7), reference_kernel(kernel, rows, rows[:7], 1.7))


@pytest.mark.parametrize("kernel", KERNELS)
def test_with_every_row_a_centre_the_fixed_size_form_is_exact(kernel):
    examples = weighted_rings(120)
    scorer = solve(examples, Basis(kernel, examples.rows, 1.5), 5, silent)
    outputs = scorer.outputs(np.float64(examples.rows) * examples.scale + examples.mean)
    assert_allclose(outputs, exact_lssvm(kernel, examples, 5, 1.5), atol=2e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_on_a_tenth_as_many_learned_centres_it_is_close_to_exact(kernel):
    examples = weighted_rings(900)
    rows = examples.rows * examples.scale + examples.mean
    model = PSOLSSVMClassifier(kernel, C=1, sigma=2, centres=90, random_state=0)
    outputs = model.fit(rows, examples.targets.argmax(axis=1), examples.weights).scorer_.outputs(rows)
    assert np.sqrt(np.mean((outputs - exact_lssvm(kernel, examples, 1, 2)) ** 2)) < (
        0.05 if kernel == "sigmoid" else 0.02
    )


def test_the_svr_agrees_with_libsvm():
    examples = weighted_rings(150)
    target, features = examples.targets[:, 0], Basis("rbf", examples.rows, 1).features(examples.rows)
    exact = SVR(C=2, gamma=0.5, epsilon=0.1, tol=1e-6).fit(examples.rows, target, examples.weights)
    assert_allclose(
        features @ regress(features, target, examples.weights, 2, 0.1, 100), exact.predict(examples.rows), atol=0.01
    )


@given(st.integers(0, 1000), st.integers(4, 60), st.integers(1, 80))
def test_no_centre_is_a_training_row(seed, rows, count):
    random = np.random.default_rng(seed)
    values = np.tile(random.standard_cauchy((rows, 3)), (2, 1))  # far outliers, and each row twice
    targets = np.eye(2)[np.arange(2 * rows) % rows % 2]
    examples = Examples.gather(values, targets, random.random(2 * rows) ** 4, np.arange(2 * rows))
    centres = learn_centres(examples, count, random)
    assert 1 <= len(centres) <= count
    assert cdist(centres, examples.rows).min() > 1e-5


def test_the_swarm_does_as_well_as_a_grid():
    rows, labels = rings(300)

    def search(**settings):
        return PSOLSSVMClassifier(centres=24, random_state=0, **settings).fit(rows, labels)

    found = search()
    grid = [search(sigma=sigma, particles=5, max_steps=2).validation_error_ for sigma in np.logspace(-2, 3, 11)]
    assert found.validation_error_ < 1.02 * min(grid) < max(grid) / 2
    assert C_RANGE[0] <= found.C_ <= C_RANGE[1] and SIGMA_RANGE[0] <= found.sigma_ <= SIGMA_RANGE[1]


@pytest.mark.parametrize(
    "model", [PSOLSSVMClassifier(particles=8, max_steps=4), SVRPrewarningClassifier(C=4)], ids=repr
)
def test_validation_by_group_is_not_fooled_by_near_copies(model):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(24), 10)
    rows, labels = random.normal(size=(24, 6))[groups] + random.normal(0, 0.01, (240, 6)), groups % 2
    model.set_params(centres=24, random_state=0)
    assert model.fit(rows, labels).validation_error_ < 0.05
    assert model.fit(rows, labels, groups=groups).validation_error_ > 0.15
    with pytest.raises(ValueError, match="2 groups"):
        model.fit(rows, labels, groups=np.zeros(240))


def test_given_settings_skip_the_search():
    steps = set()
    model = PSOLSSVMClassifier(C=3, sigma=2, centres=9).fit(*rings(99), report=lambda step, *_: steps.add(step))
    assert (model.C_, model.sigma_, model.validation_error_, steps) == (3, 2, None, {"Least squares"})
