import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit

from models.learning.adam import descend
from models.learning.genetic import evolve
from models.learning.network import Network, cross_entropy, squared_error
from models.learning.swarm import fly

LOW, HIGH = np.full(2, -5.0), np.full(2, 5.0)


def rastrigin(points):
    """A hundred valleys, of which the deepest is at (1, 1)."""
    return ((points - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * points)).sum(axis=1)


def by_swarm(errors_of, random):
    return fly(errors_of, LOW, HIGH, random, patience=50).position


def by_genes(errors_of, random):
    return evolve(errors_of, LOW, HIGH, random, mutation=0.1)


@pytest.mark.parametrize("loss", [cross_entropy, squared_error])
def test_the_gradient_is_the_numerical_one_for_each_member_of_a_population(loss):
    random, network = np.random.default_rng(0), Network(4, 5, 3)
    members, shares = random.normal(size=(3, network.size)), random.random((3, 1, 20))
    rows, targets = random.normal(size=(20, 4)), np.eye(3)[random.integers(3, size=20)].T
    _, gradients = network.gradient(members, rows, targets, loss, shares, 0.3)
    for weights, own, gradient in zip(members, shares, gradients, strict=True):
        numerical = approx_fprime(weights, lambda at, own=own: network.gradient(at, rows, targets, loss, own, 0.3)[0])
        assert_allclose(gradient, numerical, atol=1e-4)


def test_the_hidden_layer_is_a_sigmoid_that_does_not_overflow():
    network = Network(1, 4, 1)
    layers, rows = network.layers(np.linspace(-1, 1, network.size)), np.array([[-1e6], [0.3], [1e6]])
    assert_allclose(layers.activations(rows), expit(layers.hidden @ rows.T + layers.hidden_bias))


@pytest.mark.parametrize("search", [by_swarm, by_genes])
def test_a_search_finds_the_deepest_of_many_valleys(search):
    found = [search(rastrigin, np.random.default_rng(seed)) for seed in range(10)]
    assert np.isclose(found, 1, atol=0.05).all(axis=1).sum() >= 8


@pytest.mark.parametrize("search", [by_swarm, by_genes])
def test_a_search_stays_in_bounds_and_returns_the_best_it_saw(search):
    seen = []

    def slope(points):
        seen.extend(points.tolist())
        return points.sum(axis=1)

    assert search(slope, np.random.default_rng(0)).sum() == min(map(sum, seen))
    assert np.abs(seen).max() <= 5


def test_the_swarm_avoids_nan_and_stops_when_it_gains_no_more():
    found = fly(lambda at: np.where(at[:, 0] < 0, np.nan, 1 + at[:, 0]), LOW, HIGH, np.random.default_rng(0))
    assert found.error == pytest.approx(1, abs=0.01) and found.steps < 100


def test_adam_settles_through_noise_whatever_the_scale_of_each_slope():
    random, scales = np.random.default_rng(0), np.array([1e-3, 1e3])
    end = descend(lambda at: scales * (at - 2 + random.normal(size=2)), np.zeros(2), 4000, 0.02)
    assert_allclose(end, 2, atol=0.1)
