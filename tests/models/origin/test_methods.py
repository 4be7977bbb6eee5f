import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.learning.network import Network
from models.origin.bagging import fit_bag, stop_early
from models.origin.cases import locations
from models.origin.evaluation import scores, try_model
from models.origin.interface import interface_heights, log_normal_bound, nine_features
from models.origin.pattern import Examples, Fit
from models.origin.training import Training, calibrate
from models.origin.variations import stretched
from schemas.errors import InputError


@given(st.lists(st.integers(1, 15), min_size=20, max_size=20), st.floats(0, 1), st.floats(0.01, 5))
def test_the_interface_of_two_layers_is_their_edge(clear_rows, below, step):
    wall = below + step * (np.arange(16)[::-1, None] >= clear_rows)
    assert (interface_heights(wall) * 16).tolist() == clear_rows


def test_the_interfaces_match_those_measured_with_the_simulations(case):
    assert nine_features(case.deposits)[0, ::3] * 4 == pytest.approx([2.01, 1.82, 0.64], abs=0.006)


def test_slope_and_curvature_follow_the_interface():
    places = (np.arange(20) + 0.5) / 20
    interfaces = np.array([0.2 + 0.6 * places, 0.2 + 2 * (places - 0.5) ** 2, np.full(20, 0.5)])
    walls = (np.arange(2000)[::-1, None] / 2000 >= interfaces[:, None])[:, ::10].astype(float)
    assert nine_features(walls)[0] == pytest.approx([0.5, 0.6, 0, 0.366, 0, 2, 0.5, 0, 0], abs=0.03)


def test_the_log_normal_bound_holds_95_percent():
    errors = np.random.default_rng(0).lognormal(-1, 0.6, 20_000)
    assert (errors < log_normal_bound(errors)).mean() == pytest.approx(0.95, abs=0.005)


def test_the_bag_learns_a_smooth_relation():
    random = np.random.default_rng(0)
    features = random.normal(size=(160, 9))
    origins = 0.3 * np.tanh(features[:, :2] + features[:, 2:4])
    bag, _ = fit_bag(features[:120], origins[:120], 20, random)
    assert np.abs(bag.predict(features[120:]) - origins[120:]).mean() < 0.3 * np.abs(origins).mean()


def test_networks_stop_early_and_do_not_affect_each_other():
    random, shape = np.random.default_rng(0), Network(9, 11, 2)
    rows, noise, start = random.normal(size=(6, 2, 10, 9)), random.normal(size=(6, 2, 2, 10)), np.zeros((6, shape.size))
    start += random.normal(0, 0.3, start.shape)
    together = stop_early(start, rows, noise)

    def errors(weights, sample):
        return ((shape.layers(weights).outputs(rows[:, sample]) - noise[:, sample]) ** 2).mean(axis=(1, 2))

    assert (errors(together, 1) <= errors(start, 1)).all()
    assert errors(together, 0).mean() > 0.3  # left to run, they would learn the noise by heart
    assert together[4] == pytest.approx(stop_early(start[4:5], rows[4:5], noise[4:5])[0])


def test_a_location_that_is_left_out_leaves_no_trace():
    random = np.random.default_rng(0)
    views, origins, places = [random.normal(size=(60, 3, 4))], random.uniform(-0.4, 0.4, (60, 2)), np.arange(60) % 10
    moved = np.where(places[:, None] == 3, 0.5, origins)
    first, second = (Fit(Examples(views, these, places), 30, 1, 0.01) for these in (origins, moved))
    estimates, novelties = first.without(3).predict(views)
    assert estimates == pytest.approx(second.without(3).predict(views)[0], abs=1e-6)
    assert np.abs(first.whole().predict(views)[0] - second.whole().predict(views)[0]).max() > 0.1
    assert novelties[3] > 3 * novelties[4]  # its centre went with it


@given(st.integers(0, 999), st.integers(2, 17))
def test_a_stretch_moves_the_fire_with_its_marks(seed, column):
    walls = np.zeros((3, 16, 20))
    walls[0, :, column] = walls[1, :, column] = walls[2, :, 19 - column] = 1
    places = (np.arange(20) + 0.5) / 20 - 0.5
    bent, (x, y) = stretched(walls, np.array([places[column], -places[column]]), np.random.default_rng(seed))
    assert bent.sum(axis=1) @ places / bent.sum(axis=(1, 2)) == pytest.approx([x, -y, -x], abs=0.005)


def test_the_radius_holds_95_percent_of_new_errors():
    random = np.random.default_rng(0)
    novelties = random.uniform(0.1, 0.6, (2, 4000))
    errors = novelties * random.rayleigh(size=novelties.shape)
    calibration = calibrate(errors[:1], novelties[:1])
    inside = errors[1] < [calibration.radius_m(novelty) for novelty in novelties[1]]
    assert inside.mean() == pytest.approx(0.95, abs=0.012)


def test_trained_on_the_papers_design_it_finds_new_fires_of_every_size(cases):
    home = [case for case in cases.values() if case.placement != "random_room"]
    places = locations(home)
    design = np.array([case.placement in ("boundary", "random") for case in home])
    unseen = [case for case, place in zip(home, places, strict=True) if place not in places[design]]
    training = Training([case for case, chosen in zip(home, design, strict=True) if chosen], networks=30)
    results = scores(try_model(training.model(), unseen[::2], 0), training.room)
    found = {(score.medium, score.method): score for score in results if score.group == "all"}
    assert {case.size_kw_m2 for case in unseen[::2]} == {100, 200, 290, 400, 800}
    assert found["grids", "pattern"].p95_m < 0.5 * found["grids", "paper"].p95_m < 1
    assert found["pictures", "pattern"].p95_m < 0.79
    assert all(score.inside_radius > 0.9 and score.cannot_tell < 0.05 for score in found.values())


def test_too_few_locations_are_refused(cases):
    with pytest.raises(InputError, match="10 or more locations"):
        Training(list(cases.values())[:9])
