"""Inputs on which other boosters have been seen to go wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, export_text

from adastack import AdaBoostClassifier, AdaBoostRegressor, GradientBoostingRegressor
from adastack.model.predict import predict

ALGORITHMS = ["SAMME", "SAMME.R", "gentle", "logit"]
IRIS = datasets.load_iris(return_X_y=True)


def digits():
    return train_test_split(*datasets.load_digits(return_X_y=True), random_state=0)


@pytest.mark.parametrize("max_bins", [None, 16])
def test_being_missing_can_be_the_signal(max_bins):
    x = np.where(np.arange(40) % 2, np.nan, np.arange(40.0))[:, None]
    model = AdaBoostClassifier(max_bins=max_bins).fit(x, np.isnan(x[:, 0]))
    assert model.predict([[np.nan], [-5], [1e9]]).tolist() == [True, False, False]


@pytest.mark.parametrize(("weights", "heavier"), [([1, 1, 1], "a"), ([1, 1, 3], "b")])
def test_a_first_missing_value_goes_to_the_heavier_side(weights, heavier):
    model = AdaBoostClassifier().fit([[1], [2], [3]], list("aab"), weights)
    assert model.predict([[np.nan]]) == [heavier]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_strings_split_as_sets_and_a_new_level_counts_as_missing(make_frame):
    levels = ["a", "b", "c", "d", None] * 8
    model = AdaBoostClassifier().fit(make_frame({"x": levels}), [0, 1, 0, 1, 1] * 8)
    assert model.n_estimators_ == 1
    new = make_frame({"x": ["d", "c", "new", None]})
    assert model.predict(new).tolist() == model[0].predict(new).tolist() == [1, 0, 1, 1]


def test_categories_match_by_value():
    def frame(order):
        return pd.DataFrame({"x": pd.Categorical(list("abc") * 4, categories=list(order))})

    model = AdaBoostClassifier().fit(frame("abc"), [0, 1, 0] * 4)
    assert model.predict(frame("bca")).tolist() == [0, 1, 0] * 4


def test_timestamps_a_second_apart():
    X, y = 1.7e9 + np.arange(20.0)[:, None], np.arange(20) >= 7
    assert AdaBoostClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("algorithm", ["R2", "gradient"])
def test_the_unit_of_a_target_or_of_weights_does_not_matter(algorithm, scale):
    X, y = datasets.make_friedman1(200, random_state=0)
    model = AdaBoostRegressor(algorithm=algorithm, n_estimators=5, random_state=0, max_depth=2)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y * scale).predict(X) / scale, expected)
    assert_allclose(model.fit(X, y, np.full(200, scale)).predict(X), expected)
    assert_allclose(model.fit(X, y + 1e10).predict(X) - 1e10, expected, atol=1e-3)


def test_samme_r_on_hastie():
    X, y = datasets.make_hastie_10_2(6000, random_state=1)
    real, discrete = (
        AdaBoostClassifier(algorithm=name).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for name in ("SAMME.R", "SAMME")
    )
    assert (real, discrete) == pytest.approx((0.88, 0.77), abs=0.025)


def test_samme_r_does_not_collapse_with_many_classes():
    X, X_test, y, y_test = digits()
    assert AdaBoostClassifier(algorithm="SAMME.R").fit(X, y).score(X_test, y_test) > 0.78


@pytest.mark.parametrize("algorithm", ALGORITHMS[:3])
def test_probabilities_are_real_and_agree_with_predict(algorithm):
    X, X_test, y, y_test = digits()
    model = AdaBoostClassifier(algorithm=algorithm, max_depth=3).fit(X, y)
    probabilities = model.predict_proba(X_test)
    assert log_loss(y_test, probabilities) < 0.4
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X_test))
    assert_allclose(list(model.staged_predict_proba(X_test))[-1], probabilities, atol=1e-12)


@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_probabilities_claim_no_skill_on_noise(n_rows):
    random = np.random.default_rng(0)
    X = np.column_stack([random.random((2 * n_rows, 3)), random.integers(200, size=2 * n_rows)])
    y = random.integers(2, size=2 * n_rows)
    model = AdaBoostClassifier(max_depth=3, categorical_features=[3]).fit(X[::2], y[::2])
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < 0.71


def test_a_tally_with_counts_as_weights_gives_its_shares():
    for scale in (1, 0.001):
        counts = np.array([900, 100, 100, 900]) * scale
        model = AdaBoostClassifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts)
        assert model.predict_proba([[1]])[0, 1] == pytest.approx(
            0.9, abs=0.01 if scale == 1 else 0.1
        )


@pytest.mark.parametrize(("copies", "jitter"), [(5, 0), (20, 0), (400, 0), (10, 1e-6)])
def test_copies_and_groups_do_not_make_it_overconfident(copies, jitter):
    X, y = datasets.make_classification(2100, flip_y=0.5, random_state=0)
    rows = np.arange(100).repeat(copies)
    X_train = X[rows] + jitter * np.random.default_rng(0).normal(size=X[rows].shape)
    model = AdaBoostClassifier().fit(X_train, y[rows], groups=rows if jitter else None)
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.72


def test_rows_that_coincide_by_chance_are_not_taken_for_copies():
    X = np.random.default_rng(0).integers(8, size=(3000, 2))
    y = X.sum(axis=1) % 2
    assert log_loss(y, AdaBoostClassifier(max_depth=6).fit(X, y).predict_proba(X)) < 0.05


def test_a_large_model_gets_a_proxy_that_can_learn_what_it_did():
    random = np.random.default_rng(0)
    X = random.integers(250, size=(40_000, 6))
    y = random.normal(size=(6, 250))[np.arange(6), X].sum(axis=1) > 0
    model = AdaBoostClassifier(categorical_features=range(6)).fit(X[:30_000], y[:30_000])
    assert log_loss(y[30_000:], model.predict_proba(X[30_000:])) < 0.25


def test_a_proxy_that_fails_does_not_fail_the_fit():
    X, y = pd.DataFrame({"x": [*"ab" * 30, *"cdefghijkl"]}), [0, 1] * 35
    model = AdaBoostClassifier(make_pipeline(OneHotEncoder(), LogisticRegression()), n_estimators=2)
    assert 0.6 < model.fit(X, y).predict_proba(X)[1, 1] < 0.95
    with (
        pytest.raises(TypeError, match="must be a frame"),
        pytest.warns(UserWarning, match="names"),
    ):
        model.predict(X.to_numpy())


def test_numbers_that_an_array_holds_as_text_are_numbers():
    X, y = IRIS[0].astype(str), IRIS[1]
    expected = AdaBoostClassifier().fit(*IRIS).predict_proba(IRIS[0])
    assert_allclose(AdaBoostClassifier().fit(X, y).predict_proba(X.astype(object)), expected)
    X[3, 0] = "?"
    with pytest.raises(ValueError, match=r"'x0'.*found the text '\?' among them"):
        AdaBoostClassifier().fit(X, y)


def test_a_value_in_most_rows_leaves_the_bins_to_the_others():
    x = np.append(np.zeros(50_000), np.linspace(1, 2, 500))
    model = AdaBoostRegressor(algorithm="gradient", max_bins=255, max_depth=8, n_estimators=1)
    assert len(np.unique(model.fit(x[:, None], x).predict(x[:, None]))) > 100


def test_calibration_leaves_the_trees_alone():
    real, plain = (
        AdaBoostClassifier(sampling="resample", random_state=0, probability=kind).fit(*IRIS)
        for kind in ("calibrated", "sklearn")
    )
    assert_array_equal(real.decision_function(IRIS[0]), plain.decision_function(IRIS[0]))


class OnlyPredicts(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.tree_ = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y, sample_weight)

    def predict(self, X):
        return self.tree_.predict(X)


def test_a_learner_with_only_fit_and_predict():
    model = AdaBoostClassifier(OnlyPredicts(), n_estimators=10).fit(*IRIS)
    assert log_loss(IRIS[1], model.predict_proba(IRIS[0])) < 0.3


def test_a_learner_without_weights_needs_resampling():
    model = AdaBoostClassifier(KNeighborsClassifier(), n_estimators=4, random_state=0)
    with pytest.raises(ValueError, match=r"doesn't support sample_weight.*sampling='resample'"):
        model.fit(*IRIS)
    assert model.set_params(sampling="resample").fit(*IRIS).score(*IRIS) > 0.9


def test_one_round_of_a_pipeline_is_the_plain_fit():
    weights = np.random.default_rng(0).uniform(1, 3, 150)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    model = AdaBoostClassifier(pipeline, n_estimators=1).fit(*IRIS, weights)
    pipeline.fit(*IRIS, logisticregression__sample_weight=weights)
    assert_allclose(model[0][-1].coef_, pipeline[-1].coef_, rtol=1e-6)


def test_a_pipeline_gets_the_frame(titanic):
    X, y = titanic
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["sex"])), LogisticRegression()
    )
    model = AdaBoostClassifier(pipeline, n_estimators=2, early_stopping=True).fit(X, y)
    assert_array_equal(model.predict(X[X.columns[::-1]]), X["sex"] == "female")


@pytest.mark.filterwarnings("ignore:Sample weights have reached infinite")
@pytest.mark.parametrize("rate", [3, 25, 1000])
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "R2", "gradient"])
def test_wild_learning_rates_give_finite_outputs_and_a_reason(algorithm, rate):
    kind = AdaBoostClassifier if algorithm in ALGORITHMS else AdaBoostRegressor
    model = kind(algorithm=algorithm, learning_rate=rate, random_state=0).fit(*IRIS)
    assert np.isfinite(getattr(model, "predict_proba", model.predict)(IRIS[0])).all()
    assert np.isfinite(model.feature_importances_).all()
    assert model.n_estimators_ == 50 or model.stop_reason_ != "n_estimators"


def test_early_stopping_saves_r2_from_a_skewed_target():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1))
    y = np.exp(X[:, 0] + 0.8 * random.normal(size=3000))
    errors = []
    for stops in (False, True):
        model = AdaBoostRegressor(n_estimators=100, early_stopping=stops, random_state=0)
        errors.append(np.mean((model.fit(X[:750], y[:750]).predict(X[750:]) - y[750:]) ** 2))
    assert errors[1] < errors[0]
    assert model.n_estimators_ == model.validation_score_.argmax() + 1


def test_r2_says_why_it_stopped():
    X, y = datasets.load_diabetes(return_X_y=True)
    model = AdaBoostRegressor(LinearRegression(), n_estimators=200, random_state=0).fit(X, y)
    assert model.stop_reason_ == "no_better_than_chance"
    assert model.n_estimators_ == len(model) == np.count_nonzero(model.estimator_weights_) < 200


def test_r2_on_constant_columns():
    X, y = np.ones((20, 2)), np.arange(20.0) % 2
    model = AdaBoostRegressor(random_state=0).fit(X, y)
    assert np.isfinite(model.predict(X)).all()
    assert np.isfinite(model.feature_importances_).all()


def test_late_trees_that_fit_noise_do_not_outvote_in_importances():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(2, size=500), random.random(500)])
    model = AdaBoostRegressor(algorithm="gradient").fit(X, 9 * X[:, 0] + random.random(500))
    assert_allclose(model.feature_importances_, [1, 0], atol=0.01)


def test_one_class():
    model = AdaBoostClassifier().fit([[0], [1]], ["a", "a"])
    assert model.predict_proba([[2]]).tolist() == [[1.0]]
    assert [stage.tolist() for stage in model.staged_predict([[2]])] == [["a"]]


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "R2", "gradient"])
def test_integer_weights_are_repeated_rows(algorithm):
    X, y = datasets.make_classification(200, 5, flip_y=0.2, random_state=0)
    counts = np.random.default_rng(0).integers(4, size=200)
    kind = AdaBoostClassifier if algorithm in ALGORITHMS else AdaBoostRegressor
    y = y if algorithm in ALGORITHMS else y + X[:, 0]
    model = kind(algorithm=algorithm, sampling="reweight", max_depth=2, n_estimators=10)
    weighted = model.fit(X, y, counts).ensemble_
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).ensemble_
    assert_array_equal(weighted.threshold, repeated.threshold)
    assert_allclose(predict(weighted, X), predict(repeated, X), atol=1e-9)


def imbalanced(shares, seed):
    return datasets.make_classification(
        1500, 8, n_informative=4, n_classes=len(shares), weights=shares, random_state=seed
    )


def test_class_weight_is_the_matching_sample_weight():
    X, y = imbalanced([0.95, 0.05], 0)
    expected = AdaBoostClassifier().fit(X, y, len(y) / 2 / np.bincount(y)[y]).predict_proba(X)
    for class_weight in ("balanced", {1: (y == 0).sum() / y.sum()}):
        model = AdaBoostClassifier(class_weight=class_weight).fit(X, y)
        assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    assert expected[:, 1].mean() > 0.15


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.05, 0.15, 0.8]])
def test_balanced_sampling_uses_its_rounds_and_keeps_the_base_rate(shares, algorithm):
    for seed in range(10 if algorithm == "SAMME" else 2):
        X, y = imbalanced(shares, seed)
        model = AdaBoostClassifier(algorithm=algorithm, sampling="balanced", random_state=seed)
        assert model.fit(X, y).n_estimators_ >= 45
        assert_allclose(model.predict_proba(X).mean(axis=0), shares, atol=0.1)
        assert model[0].tree_.n_node_samples[0] == len(shares) * np.bincount(y).min()


def test_a_wide_sparse_matrix_is_never_made_dense():
    random = np.random.default_rng(0)
    X = sparse.random_array((200_000, 30_000), density=1e-5, rng=random, format="lil")  # 48 GB
    X[:500, 7] = 1.0
    model = AdaBoostClassifier(n_estimators=3).fit(X.tocsr(), np.arange(200_000) < 500)
    assert model.feature_importances_[7] == 1


def test_trees_are_built_only_when_asked_for(titanic):
    model = AdaBoostClassifier(max_depth=2).fit(*titanic)
    assert "estimators_" not in vars(model)
    assert "sex" in export_text(model.estimators_[0], feature_names=model.feature_names_in_)
    assert len(model.set_params(n_estimators=3).fit(*titanic).estimators_) == 3


@pytest.mark.parametrize("model", [AdaBoostRegressor(), GradientBoostingRegressor()], ids=str)
def test_an_ordered_category_takes_a_monotonic_constraint(model):
    levels, codes = ["low", "mid", "high", "top"], np.arange(200) % 4
    X = pl.DataFrame({"risk": pl.Series(np.take(levels, codes), dtype=pl.Enum(levels))})
    model.set_params(monotonic_cst={"risk": 1}, random_state=0)
    predicted = model.fit(X, np.take([0.0, 2.0, 1.0, 3.0], codes)).predict(X[:4])
    assert (np.diff(predicted) >= 0).all()
    assert predicted[0] < predicted[3]
    with pytest.raises(ValueError, match="states no order"):
        model.fit(X.cast(pl.String), codes)
