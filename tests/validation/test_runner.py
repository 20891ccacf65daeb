import joblib
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from adastack._utils.threads import thread_count
from adastack.validation.data import Data
from adastack.validation.fitting.job import EstimatorSpec
from adastack.validation.running.cross_validation import cross_validate
from adastack.validation.running.runner import FoldRunner
from adastack.validation.splitters.folds import Fold


def on_threads(**settings):
    return FoldRunner(prefer_threads=True, **settings)


def test_the_default_is_every_core_unless_joblib_is_told_otherwise():
    assert (on_threads().n_workers, FoldRunner().n_workers) == (thread_count(), 1)
    with joblib.parallel_config(n_jobs=3):
        assert (on_threads().n_workers, on_threads(n_jobs=2).n_workers) == (3, 2)


def test_fits_share_one_thread_budget():
    def allowed(n_threads):
        return thread_count(8)

    assert on_threads(n_jobs=2).run(allowed, [()] * 3) == [1, 1, 1]
    assert on_threads(n_jobs=2).run(allowed, [()]) == [2]


@pytest.mark.parametrize(("n_jobs", "prefer_threads"), [(2, True), (1, True), (None, False)])
def test_results_keep_their_order_and_each_is_counted(n_jobs, prefer_threads):
    steps = []
    runner = FoldRunner(n_jobs, prefer_threads, on_result=lambda: steps.append(1))
    results = runner.run(lambda n, n_threads: n * n, [(n,) for n in range(9)])
    assert results == [n * n for n in range(9)]
    assert len(steps) == 9


def test_a_refit_has_its_own_estimator_and_rows_and_none_starts_after_the_deadline():
    data = Data(np.zeros((4, 1)), np.array([1.0, 2.0, 6.0, 50.0]))
    folds = [Fold(np.array([0, 1]), np.array([2]))]
    median = DummyRegressor(strategy="median")
    spec = EstimatorSpec("mean", DummyRegressor(), "predict", refit_estimator=median)
    (result,) = cross_validate([spec], data, folds, FoldRunner(), refit_rows=np.arange(3))
    np.testing.assert_array_equal(result.out_of_fold(folds, 4)[:, 0], [np.nan, np.nan, 1.5, np.nan])
    assert [fit.model.constant_.item() for fit in result.final_fits] == [2.0]
    assert result.fold_fits[0].model is None
    assert cross_validate([spec], data, folds, FoldRunner(deadline=0)) == []
