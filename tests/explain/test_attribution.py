import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import load_iris

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.explain import contributions, reasons, to_shap
from adastack.losses import probabilities


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "gentle", "logit"])
def test_rows_add_up_to_the_score_and_to_the_log_odds(titanic, algorithm):
    X, y = titanic
    model = AdaBoostClassifier(algorithm=algorithm, max_depth=3, n_estimators=8).fit(X, y)
    assert contributions(model, X).shape == (len(X), 8)
    assert_allclose(contributions(model, X).sum(axis=1), model.decision_function(X), atol=1e-10)
    log_odds = contributions(model, X, scale="log_odds").sum(axis=1)
    assert_allclose(expit(log_odds), model.predict_proba(X)[:, 1])

    X, y = load_iris(return_X_y=True)
    values = contributions(model.fit(X, y), X, scale="log_odds")
    assert values.shape == (150, 5, 3)
    assert_allclose(softmax(values.sum(axis=1), axis=1), model.predict_proba(X), atol=1e-12)


def test_columns_come_in_the_order_of_fit(titanic):
    X, y = titanic
    model = AdaBoostClassifier().fit(X, y)
    assert_array_equal(contributions(model, X[X.columns[::-1]]), contributions(model, X))


def test_derived_features_count_for_their_column(sales):
    model, X, _ = sales
    values = contributions(model, X)
    assert values.shape == (len(X), 4)
    assert_allclose(values.sum(axis=1), model.predict(X))


def test_wrong_scales():
    model = AdaBoostRegressor(algorithm="gradient").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="regressor has no log-odds"):
        contributions(model, [[0]], scale="log_odds")
    with pytest.raises(ValueError, match="scale must be"):
        contributions(model, [[0]], scale="probability")


def test_reasons_are_the_largest_effects_on_the_predicted_class(titanic, monkeypatch):
    monkeypatch.setattr("adastack.explain.effects._CELLS_AT_ONCE", 3_000)
    X, y = titanic
    model = AdaBoostClassifier(max_depth=2).fit(X, y)
    values = contributions(model, X, scale="log_odds")[:, :-1]
    values[model.predict(X) == 0] *= -1
    table = reasons(model, X, top=2)
    for rank, features in enumerate(np.argsort(-np.abs(values), axis=1).T[:2], start=1):
        assert table[f"reason_{rank}"].to_list() == list(X.columns[features])
        assert_allclose(table[f"effect_{rank}"], values[np.arange(len(X)), features])
    assert table.row(0)[:2] == ("sex", "female")


def test_many_reasons_start_as_few_do():
    X = np.random.default_rng(0).normal(size=(300, 12))
    model = AdaBoostClassifier(algorithm="logit").fit(X, X.sum(axis=1) // 3 % 3)
    few, many = reasons(model, X, top=8), reasons(model, X, top=12)
    assert few.equals(many.select(few.columns))


def test_reasons_above_two_classes():
    X, y = load_iris(return_X_y=True)
    model = AdaBoostClassifier(algorithm="logit").fit(X, y)
    own = contributions(model, X, scale="log_odds")[np.arange(150), :-1, model.predict(X)]
    assert_allclose(reasons(model, X)["effect_1"].abs(), np.abs(own).max(axis=1))


def assert_lists_only(table, pushes, names, size="effect"):
    """`table` has the largest of the positive `pushes` of each row, and then nulls."""
    for rank, features in enumerate(np.argsort(-pushes, axis=1, kind="stable").T[:3], start=1):
        largest = pushes[np.arange(len(pushes)), features]
        expected = np.where(largest > 1e-9, np.array(names)[features], None)
        assert table[f"reason_{rank}"].to_list() == expected.tolist()
        for column in f"value_{rank}", f"{size}_{rank}":
            assert_array_equal(table[column].is_null(), largest <= 1e-9)


@pytest.mark.parametrize("towards", ["died", "lived"])
def test_reasons_towards_a_class_push_that_way_whatever_is_predicted(titanic, towards):
    X, y = titanic
    model = AdaBoostClassifier(max_depth=2).fit(X, np.where(y, "lived", "died"))
    pushes = contributions(model, X, scale="log_odds")[:, :-1] * (1 if towards == "lived" else -1)
    table = reasons(model, X, towards=towards)
    assert_lists_only(table, pushes, X.columns)
    assert table["reason_3"].null_count() > 0
    assert_allclose(table["effect_1"].fill_null(0), pushes.max(axis=1).clip(0))


def test_reasons_towards_one_of_several_classes():
    X, y = load_iris(return_X_y=True)
    model = AdaBoostClassifier(algorithm="logit").fit(X, y)
    for label in 0, np.int64(2):  # 0 is a class, and not the default
        pushes = contributions(model, X, scale="log_odds")[:, :-1, label]
        assert_lists_only(reasons(model, X, towards=label), pushes, model.schema_.names)


@pytest.mark.parametrize(("towards", "sign"), [("up", 1), ("down", -1)])
def test_reasons_up_and_down(titanic, towards, sign):
    X, _ = titanic
    y = X.pop("sibsp")
    model = AdaBoostRegressor(algorithm="gradient", n_estimators=10).fit(X, y)
    table = reasons(model, X, towards=towards)
    assert_lists_only(table, sign * contributions(model, X)[:, :-1], X.columns)
    assert (sign * table["effect_1"] > 0).all()

    table = reasons(model.set_params(loss="poisson").fit(X, y), X, towards=towards)
    logs = contributions(model, X, scale="log")[:, :-1]
    assert_lists_only(table, sign * logs, X.columns, "factor")
    assert (sign * (table["factor_1"] - 1) > 0).all()


def test_towards_must_be_an_outcome():
    X = [[0], [1]]
    with pytest.raises(ValueError, match=r"one of the classes \[0, 1\]. Got 'up'"):
        reasons(AdaBoostClassifier().fit(X, [0, 1]), X, towards="up")
    with pytest.raises(ValueError, match="'up' or 'down' for a regressor"):
        reasons(AdaBoostRegressor(algorithm="gradient").fit(X, [0, 1]), X, towards=1)


def test_reasons_explain_the_class_that_the_model_predicts(titanic):
    class Cautious(AdaBoostClassifier):
        def predict(self, X):
            return (self.predict_proba(X)[:, 1] >= 0.1).astype(int)

    X, y = titanic
    model = Cautious().fit(X, y)
    flagged = X[(model.predict(X) == 1) & (model.decision_function(X) < 0)]
    log_odds = contributions(model, flagged, scale="log_odds")[:, :-1]
    largest = log_odds[np.arange(len(flagged)), np.abs(log_odds).argmax(axis=1)]
    assert_allclose(reasons(model, flagged)["effect_1"], largest)


def test_a_feature_without_effect_is_no_reason():
    model = AdaBoostClassifier().fit([[0, 7], [1, 7]], [0, 1])
    row = reasons(model, [[None, 7]], top=5).row(0)
    assert row[:2] == ("x0", "missing")
    assert row[3:] == (None, None, None)


def test_reasons_quote_dates_and_levels_that_have_no_code(sales):
    model, X, _ = sales
    table = reasons(model, X).with_row_index()
    cells = pl.concat(table.select("index", a=f"reason_{k}", b=f"value_{k}") for k in (1, 2, 3))
    for name in "shop", "sold":
        assert cells.filter(a=name).sort("index")["b"].equals(X[name].cast(pl.String))


# shap warns of its own use of other libraries.
@pytest.mark.filterwarnings("ignore")
def test_shap_plots_take_the_explanation(titanic):
    shap = pytest.importorskip("shap")
    from matplotlib import pyplot

    X, y = titanic
    model = AdaBoostClassifier(max_depth=2).fit(X, y)
    explanation = to_shap(model, X[:50])
    assert_array_equal(explanation.values, contributions(model, X[:50])[:, :-1])
    ax = shap.plots.waterfall(explanation[0], show=False)
    assert "female = sex" in [text.get_text() for text in ax.get_yticklabels()]
    pyplot.close("all")


def test_effects_that_cancel_are_no_reason(monkeypatch):
    X = np.arange(8.0).reshape(4, 2)
    model = AdaBoostClassifier().fit(X, [0, 0, 1, 1])
    values = np.array([[0.1 + 0.2 - 0.3, 2.0]])
    monkeypatch.setattr("adastack.explain.attribution.effects_on", lambda *_: values)
    assert reasons(model, X[3:], top=2).select("reason_1", "reason_2").row(0) == ("x1", None)


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.07, 0.85, 0.08]])
def test_log_odds_hold_the_probability_offset(shares):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 4)), random.choice(len(shares), 600, p=shares)
    model = AdaBoostClassifier(algorithm="gentle", max_depth=2).fit(X, y)
    assert model.probability_offset_.all()
    logits = contributions(model, X, scale="log_odds").sum(axis=1).reshape(len(X), -1)
    assert_allclose(probabilities(logits, len(shares)), model.predict_proba(X))
