import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stacking.spies import FITS, numbered, numbers
from xgboost import XGBClassifier, XGBRegressor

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
        ("lightgbm", "LGBMClassifier", {"verbose": -1}),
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
