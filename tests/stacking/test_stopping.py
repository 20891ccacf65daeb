import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stacking.spies import FITS, numbered, numbers
from xgboost import XGBClassifier, XGBRegressor
from xgboost.callback import EarlyStopping

from adastack import AdaBoostRegressor, StackingClassifier, StackingRegressor, out_of_fold

X, y = numbered(30)
GROUPS = np.tile(np.arange(6), 5)


class WatchedXGB(XGBRegressor):
    def fit(self, X, y, sample_weight=None, eval_set=None, sample_weight_eval_set=None, verbose=1):
        FITS.append((numbers(X), numbers(eval_set[0][0]), sample_weight_eval_set))
        return super().fit(X, y, eval_set=eval_set, verbose=verbose)


class WatchedHistogram(HistGradientBoostingRegressor):
    def fit(self, X, y, X_val=None, y_val=None):
        FITS.append((numbers(X), numbers(X_val), None))
        return super().fit(X, y, X_val=X_val, y_val=y_val)


XGB = WatchedXGB(n_estimators=3, early_stopping_rounds=2, n_jobs=1)


def test_validation_rows_and_their_weights_come_from_the_folds_training_rows(capsys):
    cv = [(np.arange(20), np.arange(20, 30)), (np.arange(10, 30), np.arange(10))]
    out_of_fold(XGB, X, y, cv=cv, sample_weight=y + 1)
    for (train, _), (fitted, valid, weights) in zip(cv, FITS, strict=True):
        assert len(valid) == 2
        assert sorted(fitted + valid) == list(train)
        assert_array_equal(weights[0] - 1, valid)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("member", [XGB, WatchedHistogram(max_iter=2, early_stopping=True)])
def test_validation_rows_keep_groups_whole(member):
    StackingRegressor([("stops", member)], Ridge(), cv=3).fit(X, y, groups=GROUPS)
    assert [len(fitted + valid) for fitted, valid, _ in FITS] == [30, 20, 20, 20]
    for fitted, valid, _ in FITS:
        assert len(valid) == 5
        assert set(GROUPS[fitted]).isdisjoint(GROUPS[valid])


def test_a_pipeline_transforms_the_validation_rows():
    member = make_pipeline(FunctionTransformer(lambda rows: rows + 100), XGB)
    oof, _ = out_of_fold(member, X, y, cv=[(np.arange(20), np.arange(20, 30))])
    assert sorted(FITS[0][0] + FITS[0][1]) == list(range(100, 120))
    assert np.isfinite(oof[20:]).all()


def test_a_rare_class_is_never_held_out():
    member = XGBClassifier(n_estimators=2, early_stopping_rounds=1, n_jobs=1)
    labels = np.array([*range(10), *[10] * 5, *range(10), *[10] * 5])
    stack = StackingClassifier([("xgb", member)], cv=2).fit(X, labels)
    assert stack.oof_predictions_.shape == (30, 11)


@pytest.mark.parametrize(
    ("library", "name", "settings"),
    [
        ("lightgbm", "LGBMClassifier", {"verbose": -1, "n_jobs": 1}),
        ("catboost", "CatBoostClassifier", {"silent": True, "allow_writing_files": False}),
    ],
)
def test_other_boosters_stop_early(library, name, settings):
    booster = getattr(pytest.importorskip(library), name)
    member = booster(n_estimators=200, learning_rate=0.5, early_stopping_rounds=2, **settings)
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(150, 2)), rng.choice(["a", "b", "c"], 150)
    stack = StackingClassifier([("booster", member)], cv=2)
    stack.fit(rows, labels, sample_weight=np.ones(150))
    assert stack.estimators_[0].best_iteration_ < 100


def test_adaboost_is_given_the_groups_and_splits_by_itself():
    class WatchedAdaBoost(AdaBoostRegressor):
        def fit(self, X, y, groups=None, X_val=None, y_val=None):
            FITS.append((numbers(X), groups, X_val))
            return super().fit(X, y, groups=groups, X_val=X_val, y_val=y_val)

    out_of_fold(WatchedAdaBoost(early_stopping=True, random_state=0), X, y, cv=3, groups=GROUPS)
    assert len(FITS) == 3
    for rows, groups, X_val in FITS:
        assert_array_equal(groups, GROUPS[rows])
        assert X_val is None


NOISE = np.random.default_rng(0).normal(size=(150, 3))
FAST = {"n_estimators": 200, "learning_rate": 0.5, "n_jobs": 1}


def lightgbm(**settings):
    return pytest.importorskip("lightgbm").LGBMRegressor(verbose=-1, **FAST, **settings)


def stopping_callback():
    return pytest.importorskip("lightgbm").early_stopping(2, verbose=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda: lightgbm(early_stopping=2),
        lambda: lightgbm(early_stopping_round=2),
        lambda: lightgbm(n_iter_no_change=2),
        lambda: lightgbm(callbacks=[stopping_callback()]),
        lambda: XGBRegressor(callbacks=[EarlyStopping(rounds=2)], **FAST),
    ],
)
def test_each_way_to_ask_for_early_stopping_also_in_a_nested_stack(make):
    inner = StackingRegressor([("stops", make_pipeline("passthrough", make()))], cv=2)
    stack = StackingRegressor([("inner", inner)], make(), cv=2).fit(NOISE[:, 1:], NOISE[:, 0])
    for model in stack.estimators_[0].estimators_[0][-1], stack.final_estimator_:
        assert 0 < len(*model.evals_result_.popitem()[1].values()) < 100


def test_routed_metadata_follows_the_rows_through_a_pipeline():
    class Weighed(FunctionTransformer):
        def fit(self, X, y, sample_weight=None):
            self.weights_ = sample_weight
            return self

    with config_context(enable_metadata_routing=True):
        first = Weighed().set_fit_request(sample_weight=True)
        member = make_pipeline(first, clone(XGB).set_fit_request(sample_weight="w"))
        stack = StackingRegressor([("stops", member)], cv=2).fit(X, y, sample_weight=y + 1, w=y + 9)
    assert len(FITS) == 3
    for fitted, valid, weights in FITS:
        assert set(fitted).isdisjoint(valid)
        assert_array_equal(weights[0] - 9, valid)
    assert_array_equal(stack.estimators_[0][0].weights_ - 1, FITS[0][0])


def test_a_routed_callback_gets_validation_rows_and_routed_rows_are_kept():
    with config_context(enable_metadata_routing=True):
        member = lightgbm().set_fit_request(callbacks=True)
        stack = StackingRegressor([("stops", member)], cv=2)
        stack.fit(NOISE[:, 1:], NOISE[:, 0], callbacks=[stopping_callback()])
        assert 0 < stack.estimators_[0].best_iteration_ < 100
        stack = StackingRegressor([("stops", clone(XGB).set_fit_request(eval_set=True))], cv=2)
        stack.fit(X, y, eval_set=[(X[:2] + 100, y[:2])])
    assert FITS[0][:2] == (list(range(30)), [100, 101])


def test_lightgbms_class_weights_count_in_the_validation_rows():
    booster = pytest.importorskip("lightgbm").LGBMClassifier
    settings = {"early_stopping_rounds": 2, "verbose": -1, **FAST}
    rows, labels = NOISE[:, 1:], np.where(NOISE[:, 0] > 0, "yes", "no")
    by_class = booster(class_weight={"yes": 8}, **settings)
    stacks = [StackingClassifier([("m", each)], cv=2) for each in (by_class, booster(**settings))]
    stacks[0].fit(rows, labels)
    stacks[1].fit(rows, labels, sample_weight=np.where(labels == "yes", 8, 1))
    assert stacks[0].estimators_[0].evals_result_ == stacks[1].estimators_[0].evals_result_


@pytest.mark.parametrize("member", [XGB, WatchedHistogram(max_iter=2, early_stopping=True)])
def test_validation_rows_keep_copies_of_a_row_together(member):
    rows, target = (np.concatenate([each, each]) for each in numbered(100))
    out_of_fold(member, rows, target, cv=2)
    assert len(FITS) == 2
    for fitted, valid, _ in FITS:
        assert valid
        assert set(fitted).isdisjoint(valid)
