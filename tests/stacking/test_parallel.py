import json
import os
import threading
from contextlib import suppress

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from stacking.spies import FITS, Spy, numbered, numbers
from threadpoolctl import threadpool_info
from xgboost import XGBRegressor
from xgboost.callback import TrainingCallback

from adastack import StackingRegressor
from adastack._utils.threads import thread_count, thread_limit
from adastack.validation.data import Data
from adastack.validation.fitting.thread_budget import within_budget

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


def fit_side_by_side(member):
    with joblib.parallel_config(backend="threading"), thread_limit(2):
        return StackingRegressor([("m", member)], cv=2, n_jobs=2).fit(X, y).estimators_[0]


@pytest.mark.parametrize("alias", ["n_jobs", "nthread", "nthreads", "num_thread", "num_threads"])
def test_lightgbms_aliases_are_capped_in_fit_and_predict(alias, monkeypatch):
    lightgbm, used = pytest.importorskip("lightgbm"), []
    predict = lightgbm.Booster.predict

    def watched(booster, *rows, **options):
        used.extend([booster.params["num_threads"], options["num_threads"]])
        return predict(booster, *rows, **options)

    monkeypatch.setattr(lightgbm.Booster, "predict", watched)
    member = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).set_params(**{alias: 7})
    before = member.get_params()
    assert fit_side_by_side(member).get_params() == member.get_params() == before
    assert used == [1] * 4


@pytest.mark.parametrize("alias", ["n_jobs", "nthread"])
def test_xgboosts_aliases_are_capped_and_given_back_to_its_booster(alias):
    def threads_of(booster):
        return int(json.loads(booster.save_config())["learner"]["generic_param"]["nthread"])

    class Watches(TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            FITS.append(threads_of(model))

    fitted = fit_side_by_side(XGBRegressor(n_estimators=1, callbacks=[Watches()], **{alias: 7}))
    assert FITS == [1] * 3
    assert fitted.get_params()[alias] == threads_of(fitted.get_booster()) == 7


def test_the_copies_that_a_wrapper_fits_get_their_threads_back():
    inner = StackingRegressor([("greedy", Measures(n_jobs=-1))], cv=2)
    (model,) = fit_side_by_side(inner).estimators_
    assert (model.threads_[0], model.n_jobs) == (1, -1)


def test_a_fitted_stack_is_capped_and_an_error_does_not_leave_it_so():
    stack = StackingRegressor([("greedy", Measures(n_jobs=-1))], cv=2).fit(X, y)
    with suppress(KeyError), within_budget(stack, 1):
        assert stack.estimators_[0].n_jobs == 1
        raise KeyError
    assert stack.estimators_[0].n_jobs == stack.estimators[0][1].n_jobs == -1
