import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from models.learning.bpnn import GABPNNClassifier
from models.learning.examples import Examples
from models.learning.kernels import KERNELS
from models.learning.lssvm import PSOLSSVMClassifier
from models.learning.psobp import PSOBPRegressor
from models.learning.scorers import Scorer
from models.learning.svr import SVRPrewarningClassifier
from schemas.packing import pack, unpack
from tests.models.learning.problems import rings

QUICK = [
    GABPNNClassifier(6, population=6, generations=3, steps=100, batch_size=64, learning_rate=0.1),
    *(PSOLSSVMClassifier(kernel, centres=12, particles=6, max_steps=2, folds=2) for kernel in KERNELS),
    SVRPrewarningClassifier(C=1, centres=12, folds=2),
    PSOBPRegressor(4, particles=4, swarm_steps=2, tol=1e-2),
]
CLASSIFIERS = [
    GABPNNClassifier(generations=10, steps=1500, random_state=0),
    PSOLSSVMClassifier(centres=48, particles=8, max_steps=5, random_state=0),
    SVRPrewarningClassifier(C=4, centres=48, search_rows=500, random_state=0),
]


def name(estimator):
    return f"{type(estimator).__name__} {getattr(estimator, 'kernel', '')}".strip()


@pytest.fixture(scope="module", params=CLASSIFIERS, ids=name)
def fitted(request):
    return clone(request.param).fit(*rings(1500))


@pytest.mark.parametrize("estimator", QUICK, ids=name)
def test_scikit_learns_estimator_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert sum(result["status"] == "passed" for result in results) > 50


def test_a_curved_boundary_is_learned(fitted):
    assert fitted.score(*rings(1000, seed=1)) > 0.9


def test_the_packed_scorer_is_the_model(fitted):
    rows = np.float32(rings(1300, seed=1)[0])
    scorer = unpack(pack(fitted.scorer_), Scorer)
    outputs = scorer.outputs(rows)
    assert outputs.dtype == np.float32 and outputs.flags.c_contiguous
    assert_allclose(outputs, fitted.scorer_.outputs(np.float64(rows)), atol=2e-3)
    assert_allclose(outputs.sum(axis=1), 1, atol=2e-3)
    assert_allclose(outputs[1200:1201], scorer.outputs(rows[1200:1201]), atol=2e-3)
    assert scorer.outputs(rows[:0]).shape == (0, 3)


def test_a_broken_row_spoils_only_itself(fitted):
    outputs = fitted.scorer_.outputs(np.float32([[np.nan, 0, 0], [0, 2, -1], [1e6, -1e6, 1e6]]))
    assert np.isnan(outputs[0]).all() and np.isfinite(outputs[1:]).all()


def test_the_seed_decides_the_model_and_progress_is_reported_to_the_end(fitted):
    progress = {}
    again = clone(fitted).fit(*rings(1500), report=lambda step, done, total: progress.update({step: done / total}))
    assert pack(again.scorer_) == pack(fitted.scorer_)
    assert pack(clone(fitted).set_params(random_state=1).fit(*rings(1500)).scorer_) != pack(fitted.scorer_)
    assert len(progress) == 2 and set(progress.values()) == {1}


@pytest.mark.parametrize("model", CLASSIFIERS, ids=name)
def test_weights_settle_a_contradiction(model):
    rows = np.tile(rings(100)[0], (2, 1))
    labels = np.repeat([0, 1], 100)
    assert (clone(model).fit(rows, labels, np.where(labels, 4, 1)).predict(rows) == 1).all()


def test_the_genetic_search_gives_a_better_start_than_chance():
    rows, labels = rings(500)
    models = [GABPNNClassifier(8, generations=count, steps=0, random_state=0) for count in (0, 100)]
    by_chance, evolved = (log_loss(labels, model.fit(rows, labels).predict_proba(rows)) for model in models)
    assert evolved < 0.8 * by_chance


def test_pso_bp_fits_clean_data_closely_and_does_not_chase_noise():
    random = np.random.default_rng(0)
    rows, fresh = random.uniform(-1, 1, (2, 400, 5))
    clean = PSOBPRegressor(random_state=0).fit(rows, rows[:, 0] * rows[:, 1])
    noisy = PSOBPRegressor(random_state=0).fit(rows, rows[:, 0] + random.normal(0, 2, 400))
    assert clean.score(fresh, fresh[:, 0] * fresh[:, 1]) > 0.99
    assert noisy.score(fresh, fresh[:, 0]) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_pso_bp_claims_no_skill_on_more_noise_than_it_validates_on(seed):
    random = np.random.default_rng(seed)
    model = PSOBPRegressor(2, swarm_steps=0, random_state=0).fit(random.random((9000, 2)), random.lognormal(size=9000))
    assert abs(model.validation_score_) < 0.005


def test_pso_bp_warns_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning):
        PSOBPRegressor(weight_decay=0, max_iter=2).fit(*rings(50))


def test_a_sample_keeps_each_class_and_the_whole_at_their_weight():
    rows, labels = rings(20_000)
    examples = Examples.gather(rows, np.eye(3)[labels], np.where(labels == 0, 10.0, 1.0))
    sample = examples.sample(2000, np.random.default_rng(0))
    assert len(sample) <= 2000 and sample.weights.sum() == pytest.approx(examples.weights.sum())
    assert_allclose(sample.shares @ sample.targets, examples.shares @ examples.targets, atol=0.03)


def test_scoring_needs_no_heavy_library():
    modules = "models.learning.scorers, models.evidence.dempster, streams.stages.risk, emberwatch.reports.risk"
    script = f"import sys, {modules}; print(*{{'sklearn', 'scipy', 'matplotlib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
