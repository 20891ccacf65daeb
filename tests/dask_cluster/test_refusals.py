"""What cannot work is refused before a cluster is so much as looked for."""

import dask.array as da
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostRegressor
from adastack.dask import DaskAdaBoostClassifier, DaskAdaBoostRegressor

X, y = da.ones((10, 2)), da.ones(10)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DaskAdaBoostClassifier(LogisticRegression()), "LogisticRegression.* no built-in tree"),
        (DaskAdaBoostClassifier(DecisionTreeClassifier()), "max_depth of at most 16"),
        (DaskAdaBoostClassifier(max_depth=17), "max_depth of at most 16"),
        (DaskAdaBoostClassifier(max_bins=None), "exact splits"),
        (DaskAdaBoostClassifier(sampling="balanced"), "Use sampling='reweight'"),
        (DaskAdaBoostRegressor(sampling="resample"), "Use sampling='reweight'"),
        (DaskAdaBoostRegressor(algorithm="gradient", loss="huber"), "quantile of all its rows"),
        (DaskAdaBoostClassifier(early_stopping=True, scoring="f1"), "Use scoring='loss'"),
        (DaskAdaBoostClassifier(warm_start=True), "warm_start"),
        (DaskAdaBoostClassifier(n_estimators=0), "'n_estimators' parameter of DaskAdaBoost"),
        (DaskAdaBoostClassifier(), "no Dask cluster"),
    ],
)
def test_refusals_name_the_cause(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_the_parameters_are_the_local_ones_with_defaults_that_work():
    parameters = clone(DaskAdaBoostRegressor(max_depth=2)).get_params()
    local = AdaBoostRegressor(max_depth=2, max_bins=255, sampling="reweight")
    assert parameters == local.get_params()
