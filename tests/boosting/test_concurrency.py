"""One model whatever the threads, also in other threads, after a fork, and after Ctrl-C."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

from adastack import AdaBoostClassifier
from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count, thread_limit

X, Y = make_classification(45_000, 12, n_informative=6, n_classes=3, random_state=0)


def probabilities(n_jobs=2, **settings):
    model = AdaBoostClassifier(n_estimators=8, n_jobs=n_jobs, random_state=0, **settings)
    return model.fit(X, Y).predict_proba(X)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 5},
        {"max_depth": 3, "sampling": "resample", "max_bins": 64},
        {"max_depth": 3, "algorithm": "logit", "max_features": 0.5, "subsample": 0.7},
        {"max_depth": 9, "algorithm": "logit", "max_bins": 255, "max_leaf_nodes": 40},
    ],
)
def test_the_thread_count_changes_no_bit(settings):
    assert_array_equal(probabilities(1, **settings), probabilities(3, **settings))


def test_fits_in_several_threads():
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(probabilities, [2, 2, 2]):
            assert_array_equal(result, probabilities(1))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_fit_after_fork():
    expected = probabilities()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(probabilities).get(120), expected)


def test_grid_search_in_processes():
    search = GridSearchCV(AdaBoostClassifier(n_estimators=5), {"max_depth": [1, 4]}, cv=2, n_jobs=2)
    assert search.fit(X[:2000], Y[:2000]).best_params_ == {"max_depth": 4}


def test_an_interrupted_fit_leaves_no_thread_behind():
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = AdaBoostClassifier(n_jobs=2, early_stopping=True, scoring=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert not hasattr(model, "classes_")
    assert "adastack" not in [thread.name for thread in threading.enumerate()]


def test_workers_return_results_in_order_and_raise_errors():
    with ThreadPool(3) as workers:
        assert workers.split(lambda start, stop: (start, stop), 10, 3) == [(0, 3), (3, 6), (6, 10)]
        with pytest.raises(ZeroDivisionError):
            workers.run(lambda part: 1 / (part - 1), 3)
        assert workers.run(np.square, 3) == [0, 1, 4]


def test_the_thread_budget(monkeypatch):
    with thread_limit(1):
        assert (thread_count(None), thread_count(8)) == (1, 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(-2), thread_count(3)) == (1, 1, 3)
