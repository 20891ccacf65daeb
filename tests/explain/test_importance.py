import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from adastack import AdaBoostClassifier, AdaBoostRegressor, StackingClassifier
from adastack.explain import NotExplainableError, contributions, importances


def test_a_sum_of_trees_is_measured_by_its_contributions(titanic):
    X, y = titanic
    model = AdaBoostClassifier(max_depth=2).fit(X, y)
    values = contributions(model, X, scale="log_odds")[:, :-1]
    sizes = pd.Series(np.abs(values - values.mean(axis=0)).mean(axis=0), X.columns)
    ranking = importances(model, X)
    assert ranking.features[0] == "sex"
    assert_allclose(ranking.values, sizes[ranking.features])


def test_without_rows_a_feature_has_its_share_of_the_total_fall():
    X = np.random.default_rng(0).random((500, 2))
    y = 10 * (X[:, 0] > 0.5) + np.random.default_rng(1).normal(size=500)
    model = AdaBoostRegressor(algorithm="gradient", learning_rate=0.3).fit(X, y)
    falls = sum(tree.tree_.compute_feature_importances(False) for tree in model.estimators_)
    ranking = importances(model)
    assert ranking.features == ["x0", "x1"]
    assert_allclose(ranking.values, falls / falls.sum())


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.set_axis(np.arange(len(X))[::-1] // 2),
        lambda X: X.set_axis(range(3), axis=1),
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.to_numpy().tolist(),
    ],
)
def test_a_stack_is_measured_by_shuffling(convert):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"flat": 1, "size": random.random(300), "kind": random.choice(["a", "b"], 300)}
    )
    y = (X["kind"] == "a") & (X["size"] > 0.2)
    stack = StackingClassifier([("boost", AdaBoostClassifier(n_estimators=5))], cv=2)
    ranking = importances(stack.fit(convert(X), y), convert(X), y)
    assert ranking.features in (["kind", "size", "flat"], ["x2", "x1", "x0"])
    assert ranking.values[1] > ranking.values[2] == 0
    assert "log loss" in ranking.measure
    with pytest.raises(NotExplainableError, match="Pass X and y"):
        importances(stack, convert(X))


def test_shuffling_a_sample_of_sparse_rows():
    X = np.random.default_rng(0).integers(0, 2, (3_000, 2)).astype(float)
    model = AdaBoostRegressor().fit(X, X[:, 1])
    ranking = importances(model, sparse.csc_array(X), X[:, 1])
    assert ranking.features == ["x1", "x0"]
    assert_allclose(ranking.values, [0.5**0.5, 0], atol=0.03)  # half the rows are off by 1


def test_integer_labels_in_another_order():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[2019, 2020, 2021])
    model, y = AdaBoostRegressor(random_state=0).fit(X, X[2019]), X[2019]
    assert repr(importances(model, X.iloc[:, ::-1], y)) == repr(importances(model, X, y))


def test_rows_that_get_their_own_value_back_count_as_if_predicted_again():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"flag": random.random(2_000) < 0.1, "size": random.integers(0, 3, 2_000)})
    X["gappy"] = np.where(random.random(2_000) < 0.5, np.nan, X["size"])
    X["shop"] = [f"shop {each}" for each in random.integers(0, 400, 2_000)]  # some have no code
    y = X["flag"] + X["size"] + X["gappy"].isna() + X["shop"].str[-1].astype(int)
    encoder = make_column_transformer((TargetEncoder(target_type="continuous"), list(X)))
    model = make_pipeline(encoder, LinearRegression()).fit(X, y)
    shuffled = np.random.default_rng(0).permutation(2_000)

    def rmse(rows):
        return root_mean_squared_error(y, model.predict(rows))

    rises = {name: rmse(X.assign(**{name: X[name].array[shuffled]})) - rmse(X) for name in X}
    assert dict(importances(model, X, y).table.rows()) == pytest.approx(rises)
