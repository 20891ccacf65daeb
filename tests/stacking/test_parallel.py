import os
import threading

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from stacking.spies import Spy, numbered, numbers
from threadpoolctl import threadpool_info

from adastack import StackingRegressor
from adastack._utils.threads import thread_count, thread_limit
from adastack.validation.data import Data

X, y = numbered(12)


class Fails(Spy):
    def fit(self, X, y):
        if 5 not in numbers(X):
            raise self.tag
        return super().fit(X, y)


class Measures(DummyRegressor):
    def __init__(self, n_jobs=None):
        super().__init__()
        self.n_jobs = n_jobs

    def fit(self, X, y):
        native = [library["num_threads"] for library in threadpool_info()]
        self.threads_ = [self.n_jobs, thread_count(), *native]
        self.place_ = os.getpid(), threading.get_ident()
        return super().fit(X, y)


@pytest.mark.parametrize("error", [ValueError("no five"), KeyError("no five")], ids=repr)
def test_an_error_keeps_its_type_and_names_the_member_and_fold(error):
    stack = StackingRegressor([("fine", Spy()), ("broken", Fails(error))], cv=3)
    with pytest.raises(type(error), match="Member 'broken' failed on fold 2") as caught:
        stack.fit(X, y)
    assert "no five" in str(caught.value)


def test_a_member_that_predicts_nan_is_named():
    class Blank(Spy):
        def predict(self, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match="'blank' failed on fold 1: predict returned NaN"):
        StackingRegressor([("blank", Blank())]).fit(X, y)


def test_all_fits_are_one_queue():
    together = threading.Barrier(6, timeout=30)  # passed only if no fit waits for another's end

    class Meets(DummyRegressor):
        def fit(self, X, y):
            together.wait()
            return super().fit(X, y)

    with joblib.parallel_config(backend="threading"):
        stack = StackingRegressor([("a", Meets()), ("b", Meets())], cv=2, n_jobs=6).fit(X, y)
    assert_array_equal(*stack.oof_predictions_.T)


def test_fits_side_by_side_share_the_threads_and_give_them_back():
    before = threadpool_info()
    stack = StackingRegressor([("greedy", Measures(n_jobs=-1))], cv=3, n_jobs=2, refit=False)
    with joblib.parallel_config(backend="threading"), thread_limit(2):
        stack.fit(X, y)
    for model in stack.estimators_[0]:
        assert set(model.threads_) == {1}
        assert model.n_jobs == -1
    assert threadpool_info() == before


def test_without_n_jobs_members_run_inline_and_uncapped():
    (model,) = StackingRegressor([("greedy", Measures(n_jobs=-1))]).fit(X, y).estimators_
    assert model.place_ == (os.getpid(), threading.get_ident())
    assert model.threads_[:2] == [-1, thread_count()]


def test_processes_give_the_same_result_and_the_same_errors():
    stack = StackingRegressor([("ridge", Ridge()), ("mean", DummyRegressor())], cv=3)
    expected = stack.fit(X, y).predict(X)
    assert_array_equal(stack.set_params(n_jobs=2).fit(X, y).predict(X), expected)
    with pytest.raises(ValueError, match="Member 'ridge' failed on"):
        stack.set_params(ridge__alpha=-1).fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_dask_is_used_when_chosen_and_gets_the_data_once():
    from distributed import Client

    stack = StackingRegressor([("ridge", Ridge()), ("mean", DummyRegressor())], cv=3)
    expected = stack.fit(X, y).predict(X)
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # else it wants port 8787
    with Client(processes=False, protocol="tcp", host="127.0.0.1", **settings) as client:
        sent, scatter = [], client.scatter
        client.scatter = lambda data, **options: sent.append(data) or scatter(data, **options)
        with joblib.parallel_config(backend="dask"):
            stack.fit(X, y)
    assert sum(isinstance(each, Data) for each in sent) == 1
    assert_array_equal(stack.predict(X), expected)


@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_shows_a_bar_over_all_fits(verbose, capsys):
    StackingRegressor([("a", Ridge()), ("b", Ridge())], cv=3, verbose=verbose).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "8/8" in err if verbose else not err
