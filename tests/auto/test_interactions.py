import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_sessions import assert_agrees
from scipy import sparse
from storage.editing import editing

from adastack import AutoBoostRegressor, AutoStackRegressor, explain, load, save
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.target_encoding import (
    CategoricalColumn,
    CrossedColumns,
    EncodingTargets,
    InnerFolds,
)
from adastack.columns import Schema, learn_schema
from adastack.storage import ModelFileError
from adastack.validation.data import Data

pytestmark = pytest.mark.usefixtures("quick")


def sales(n_rows, seed=0):
    """The target depends on each shop's aisle, on a ratio, and on a word."""
    appeal, random = np.random.default_rng(0).normal(size=(13, 12)), np.random.default_rng(seed)
    shops, aisles = random.integers(0, appeal.shape, (n_rows, 2)).T
    debt, income, idle = random.lognormal(size=(3, n_rows))
    words = random.choice(["new", "old"], n_rows)
    X = pd.DataFrame(
        {
            "shop": [f"s{shop}" if shop else None for shop in shops],
            "aisle": pd.Categorical(np.where(aisles > 0, aisles, np.nan)),
            "debt": debt,
            "income": income,
            "idle": idle,
            "label": [f"{word} {row}" for row, word in enumerate(words)],
        }
    )
    return X, appeal[shops, aisles] + 2.0 * (debt > income) + (words == "new")


def interactions(X, y, **options):
    data = Data.checked(X, y, classify=False)
    schema = Features.learn(*learn_schema(X), data, 0, **options).schema
    return {schema.features[feature].name for feature in schema.interactions}


@pytest.fixture(scope="module")
def model():
    model = AutoBoostRegressor(cv=2, random_state=0).fit(*sales(1_000))
    assert {(0, 1), (2, 3)} <= {tuple(sorted(each)) for each in model.schema_.interactions.values()}
    return model


def test_the_true_interactions_are_found():
    found = interactions(*sales(1_000))
    assert {"shop & aisle (effect)", "shop & aisle (count)"} <= found
    assert found & {"debt / income", "income / debt", "debt - income", "income - debt"}


@pytest.mark.parametrize("is_category", [False, True])
def test_columns_that_matter_only_together_are_found(is_category):
    codes = np.random.default_rng(0).integers(-10, 10, (1_500, 4))
    X = pd.DataFrame(codes, columns=list("abcd"))
    found = interactions(X.astype("category" if is_category else int), X["c"] * X["d"])
    assert ("c & d (effect)" in found) if is_category else found & {"c * d", "d * c"}


def test_the_time_between_two_dates_is_found():
    start, days = np.random.default_rng(0).integers(0, [3_000, 30], (400, 2)).T
    X = pd.DataFrame({"in": start, "out": start + days}).apply(pd.to_datetime, unit="D")
    assert interactions(X, days) in ({"out - in"}, {"in - out"})


def test_none_is_kept_without_a_gain():
    X, _ = sales(600)
    assert not interactions(X, np.random.default_rng(1).normal(size=600))
    assert not interactions(X, X["debt"] > 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_luckiest_columns_of_wide_noise_are_not_combined(seed):
    noise = np.random.default_rng(seed).normal(size=(200, 301))
    assert not interactions(noise[:, 1:], noise[:, 0])


@pytest.mark.parametrize(
    ("n_rows", "options", "is_found"),
    [
        (200, {}, True),
        (199, {}, False),
        (400, {"additive": True}, False),
        (400, {"ordered": [0]}, False),
        (400, {"time_limit": 1e-9}, False),
    ],
)
def test_when_they_are_tried(n_rows, options, is_found):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    assert bool(interactions(X, X[:, 0] > X[:, 1], **options)) == is_found


def test_a_cross_is_counted_and_encoded_from_other_rows_alone():
    X, y = sales(300)
    data = Data.checked(X, y, classify=False, groups=np.arange(300) // 3)
    targets, inner = EncodingTargets.of(data), InnerFolds.of(data, np.arange(240), 0)
    crossed = CrossedColumns.of([CategoricalColumn.read(X, at) for at in (0, 1)])
    cells = X["shop"].fillna("") + X["aisle"].cat.codes.astype(str)

    def expected(row, known):
        gaps = (y[known] - y[known].mean())[cells[known] == cells[row]] / np.abs(y).max()
        return [len(gaps) * 300 / len(known), gaps.sum() / (len(gaps) + 5)]

    fold_ids, values = np.append(inner.fold_ids, [-1] * 60), crossed.out_of_fold(targets, inner)
    assert np.ptp(inner.fold_ids.reshape(-1, 3), axis=1).max() == 0
    for row in range(0, 300, 23):
        known = inner.rows[inner.fold_ids != fold_ids[row]]
        assert_allclose(values[row], expected(row, known), rtol=1e-6, atol=1e-7)
    schema = Schema(learn_schema(X)[0].columns, True, tuple(crossed.derive(targets)))
    everyone = [expected(row, np.arange(300)) for row in range(20)]
    assert_allclose(schema.encode(X[:20], "")[:, -2:], everyone, rtol=1e-3)
    assert not schema.encode(X[:20].assign(shop="unheard of"), "")[:, -2:].any()


def test_rows_with_times_are_cross_fitted_by_period():
    times = np.random.default_rng(0).integers(0, 20, 100)
    fold_ids = InnerFolds.of(Data(None, times * 1.0, times=times), np.arange(100), 0).fold_ids
    by_time = pd.Series(fold_ids).groupby(times)
    assert (by_time.nunique().max(), len(set(fold_ids))) == (1, 5)
    assert by_time.max().is_monotonic_increasing


def test_columns_share_the_credit(model):
    X = sales(100, 1)[0]
    values = explain.contributions(model, X)
    assert values.shape == (100, 7)
    assert_allclose(values.sum(axis=1), model.predict(X))
    reasons = explain.reasons(model, X, top=1)["effect_1"]
    assert_allclose(reasons.abs(), np.abs(values[:, :-1]).max(axis=1))
    for shares in (model.feature_importances_, np.abs(values[:, :-1]).mean(axis=0)):
        assert_allclose(shares[[0, 2]], shares[[1, 3]], rtol=0.35)
        assert shares.argmin() == 4
    assert model.feature_importances_.sum() == pytest.approx(1)


def odd_rows():
    X = sales(200, 1)[0]
    X.loc[:9, "shop"], X.loc[5:15, "income"], X.loc[12:20, "debt"] = "new", 0.0, np.nan
    X.loc[20:25, "debt"] = 1e300
    return X


def test_they_are_saved_and_exported(model, tmp_path):
    save(model, tmp_path / "model.adastack")
    assert_array_equal(
        load(tmp_path / "model.adastack").predict(odd_rows()), model.predict(odd_rows())
    )
    assert_agrees(model, odd_rows())


def test_a_stack_of_an_array_exports_and_takes_sparse_rows():
    X = np.random.default_rng(0).normal(size=(200, 2))
    stack = AutoStackRegressor(cv=2, random_state=0).fit(X, X[:, 0] > X[:, 1])
    assert stack.schema_.interactions
    assert_agrees(stack, X)
    assert_allclose(stack.predict(sparse.csr_array(X)), stack.predict(X))


@pytest.mark.parametrize(
    ("kind", "field", "change"),
    [
        ("Arithmetic", "left", 0),
        ("Arithmetic", "right", 99),
        ("Arithmetic", "operator", "**"),
        ("ColumnLevels", "source", 2),
        ("Vocabulary", "source", 3),
        ("Vocabulary", "words", {"tuple": []}),
        ("Vocabulary", "idf", np.zeros_like),
        ("TextScore", "coefficients", lambda array: array[1:]),
        ("Cross", "keys", np.flip),
        ("CrossEncoding", "encodings", lambda array: array[1:]),
    ],
)
def test_a_damaged_feature_is_refused(model, tmp_path, kind, field, change):
    save(model, path := tmp_path / "model.adastack")
    kind = f"columns.{kind}"
    with editing(path) as insides:
        if callable(change):
            insides.set_array(kind, field, change(insides.array(kind, field)))
        else:
            insides.fields(kind)[field] = change
    with pytest.raises(ModelFileError, match=r"malformed|operator"):
        load(path)
