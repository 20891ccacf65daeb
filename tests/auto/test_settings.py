import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from adastack import AutoBoostClassifier, AutoBoostRegressor, AutoStackClassifier
from adastack.auto.preparation.features import Features
from adastack.columns import Schema

X, Y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3
NEIGHBOURS = ("near", KNeighborsClassifier())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AutoBoostClassifier(max_bins=4), "additive=True"),
        (AutoBoostClassifier(threshold=0.2), "one number for each"),
        (AutoBoostClassifier(scoring="f2"), "f2"),
        (AutoBoostClassifier(scoring="f1"), "multiclass"),
        (AutoBoostRegressor(scoring="roc_auc"), "predict_proba"),
        (AutoBoostRegressor(scoring="neg_mean_absolute_error", quantile=[0.1, 0.9]), "output"),
        (AutoBoostClassifier(cv=KFold(61)), "61"),
        (AutoBoostClassifier(cv=[(np.arange(40), np.arange(30, 60))]), "both sides"),
        (AutoStackClassifier(extra_estimators=[NEIGHBOURS] * 2), "another member"),
        (AutoStackClassifier(extra_estimators=[("svm", LinearSVC())]), "predict_proba"),
        (AutoStackClassifier(extra_estimators=[NEIGHBOURS], class_weight={0: 2}), "weight"),
    ],
)
def test_a_bad_setting_is_refused_before_any_feature_is_learned(model, message, monkeypatch):
    monkeypatch.delattr(Features, "learn")
    with pytest.raises((ValueError, AttributeError, TypeError), match=message):
        model.fit(X, Y)


def test_a_refit_checks_the_columns_without_encoding_them(quick, monkeypatch):
    model = AutoBoostClassifier(cv=2).fit(X, Y)
    monkeypatch.delattr(Schema, "encode")
    assert model.refit(X.tolist(), Y).n_features_in_ == 2
    with pytest.raises(ValueError, match="3 features"):
        model.refit(np.ones((60, 3)), Y)
    with pytest.raises(ValueError, match="infinity"):
        model.refit(np.where(X > 2, np.inf, X), Y)
