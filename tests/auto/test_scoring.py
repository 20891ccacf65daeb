import numpy as np
import pytest
from sklearn.metrics import get_scorer, get_scorer_names, mean_poisson_deviance

from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.boosters import candidates
from adastack.validation.scorers import metric_of

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(60, 2)), RANDOM.integers(0, 3, 60)
VALUES = np.exp(X[:, 0] + RANDOM.normal(size=60))
SINGLE_LABEL = [name for name in get_scorer_names() if not name.endswith("_samples")]


@pytest.mark.filterwarnings("ignore")  # some metrics are undefined for a constant
@pytest.mark.parametrize("name", SINGLE_LABEL)
def test_every_scorer_works_with_weights(name, monkeypatch):
    monkeypatch.setattr(candidates, "_MOST_ROUNDS", 3)
    is_regression = metric_of(name)[0].__module__.endswith("regression")
    model = (AutoBoostRegressor if is_regression else AutoBoostClassifier)(
        scoring=name, cv=[(np.arange(30), np.arange(30, 60))] * 3, n_jobs=1, random_state=0
    )
    y = VALUES if is_regression else (VALUES > 1).astype(int)
    assert np.isfinite(model.fit(X, y, WEIGHTS).cv_score_)
    assert np.isfinite(get_scorer(name)(model, X, y))


def test_a_function_that_takes_no_weights_and_no_zeros(quick):
    def scoring(model, X, y):
        return -mean_poisson_deviance(y, model.predict(X))

    y = np.floor(VALUES**2)
    model = AutoBoostRegressor(loss="squared_error", scoring=scoring, cv=2).fit(X, y, WEIGHTS)
    counted = WEIGHTS > 0
    assert -model.cv_score_ == mean_poisson_deviance(y[counted], model.oof_predictions_[counted])
    assert model.predict(5 * X).min() > 0
