import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse, stats
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from adastack import AdaBoostRegressor, load, save
from adastack.explain import NotExplainableError
from adastack.explain.drift import DriftCounter, drift

WORDS = np.array([f"{a}{b}{c}s" for a in "bcdfgh" for b in "aeiou" for c in "klmnpr"])


def sentences(random, n_rows, words=WORDS[:90], length=6):
    return [" ".join(row) for row in random.choice(words, (n_rows, length))]


def draw(n_rows, seed):
    """A column of each kind that a model meets."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "amount": random.normal(size=n_rows),
            "gaps": np.where(random.random(n_rows) < 0.2, np.nan, random.random(n_rows)),
            "flag": random.random(n_rows) < 0.95,
            "claims": random.poisson(0.1, n_rows),
            "constant": np.full(n_rows, 0.1),
            "sold": np.datetime64("2024-01-01") + random.integers(0, 365, n_rows),
            "colour": random.choice(["red", "green", "blue"], n_rows, p=[0.7, 0.29, 0.01]),
            "state": random.integers(0, 50, n_rows).astype(str).astype(object) + "x",
            "shop": [f"s{shop}" for shop in random.integers(0, 1_500, n_rows)],
            "customer": [f"c{number}" for number in random.zipf(1.3, n_rows)],
            "review": sentences(random, n_rows),
        },
        schema_overrides={"state": pl.String},
    )


def fitted(X):
    y = np.arange(X.shape[0]) % 2
    return AdaBoostRegressor(n_estimators=2, algorithm="gradient", max_depth=1).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fitted(draw(4_000, seed=0))


@pytest.mark.parametrize("n_training_rows", [40, 500, 4_000])
def test_unchanged_rows_are_not_called_drift(n_training_rows):
    model = fitted(draw(n_training_rows, seed=1))
    sizes = [1, 3, 10, 30, 100, 300, 3_000] * 3
    tables = [drift(model, draw(size, seed)) for seed, size in enumerate(sizes, 2)]
    assert sum(table["drifted"].any() for table in tables) <= 1


def test_the_training_rows_are_not_called_drift(model):
    assert drift(model, draw(4_000, seed=0))["psi"].max() < 0.05


RANDOM = np.random.default_rng(5)
EVERY_THIRD = pl.int_range(pl.len()) % 3 == 0
CHANGES = [
    ("amount", pl.col("amount") + 0.7, "^over "),
    ("amount", pl.col("amount") / 3, "^over .* and up to "),
    ("amount", pl.when(~EVERY_THIRD).then("amount"), "^missing: 33% of rows, was 0%"),
    ("gaps", pl.col("gaps").fill_nan(0.5), "^missing: 0% of rows, was (19|20|21)%"),
    ("flag", pl.col("flag") & ~EVERY_THIRD, "^up to 0.5: "),
    ("claims", -pl.col("claims"), "^up to 0: "),
    ("constant", pl.lit(0.09), "^up to 0.1: 100% of rows, was 0%"),
    ("sold", pl.col("sold").dt.offset_by("6mo"), "^over 2024-"),
    ("colour", pl.col("colour").replace("green", "Green"), "^new levels, such as 'Green'"),
    ("colour", pl.when(EVERY_THIRD).then(pl.lit("blue")).otherwise("colour"), "^'blue': 3"),
    ("state", pl.when(EVERY_THIRD).then(pl.lit("7x")).otherwise("state"), "^'7x'"),
    ("shop", "new " + pl.col("shop"), None),
    ("review", pl.Series(sentences(RANDOM, 600, words=WORDS[90:])), "^other words"),
    ("review", pl.Series(sentences(RANDOM, 600, length=12)), "^longer texts"),
]


@pytest.mark.parametrize(("name", "changed", "words"), CHANGES)
def test_the_changed_column_comes_first_and_alone(model, name, changed, words):
    table = drift(model, draw(600, seed=9).with_columns(changed.alias(name)))
    assert table.filter("drifted")["feature"].to_list() == [name] == [table["feature"][0]]
    assert table["psi"].is_sorted(descending=True)
    assert table["change"].str.contains(words or ".")[0], table["change"][0]


def test_the_measures_are_those_of_the_populations():
    random = np.random.default_rng(0)
    model = fitted(
        pd.DataFrame({"x": random.normal(size=60_000), "kind": ["a", "b", None] * 20_000})
    )
    X = pd.DataFrame({"x": random.normal(0.5, size=20_000), "kind": ["a", "b", "c", None] * 5_000})
    rows = drift(model, X).rows_by_key("feature", named=True, unique=True)
    shares = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)), loc=0.5))
    assert rows["x"]["psi"] == pytest.approx((shares - 0.1) @ np.log(shares / 0.1), abs=0.03)
    assert rows["x"]["new_levels"] is None
    kind = [rows["kind"][name] for name in ("missing_in_fit", "missing", "new_levels")]
    assert kind == pytest.approx([1 / 3, 1 / 4, 1 / 4])


def test_periodic_rows_are_sampled_evenly():
    X = np.tile(np.arange(8.0), 1_024)[:, np.newaxis]
    assert drift(fitted(X), X)["psi"][0] < 0.01


def test_batches_add_up(model):
    X, counter = draw(300, seed=3).with_columns(pl.col("amount") + 1), DriftCounter(model)
    with pytest.raises(ValueError, match="no rows"):
        counter.table()
    for batch in X.iter_slices(70):
        counter.add(batch.to_pandas())
    assert_frame_equal(counter.table(), drift(model, X))


def test_a_file_keeps_the_summaries_but_no_text_and_no_value(model, tmp_path):
    save(model, tmp_path / "model")
    X = draw(4_000, seed=0)
    assert_frame_equal(drift(load(tmp_path / "model"), X[:50]), drift(model, X[:50]))
    assert not np.isin(model.schema_.summaries.numbers.edges, X["amount"]).any()
    stored = zipfile.ZipFile(tmp_path / "model").read("model.json") + pickle.dumps(model)
    assert not any(text.encode() in stored for text in X["review"][:200])


def test_an_auto_model_knows_the_levels_of_its_target_encodings(sales):
    model, X, _ = sales
    assert not drift(model, X[:300])["drifted"].any()
    table = drift(model, X.with_columns(shop="new" + pl.col("shop")))
    assert table.select("feature", "drifted", "new_levels").row(0) == ("shop", True, 1.0)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_rows_are_measured_as_dense_ones(kind):
    X = sparse.random_array((900, 6), density=0.3, rng=0).toarray()
    assert_frame_equal(drift(fitted(kind(X)), kind(2 * X)), drift(fitted(X), 2 * X))


def test_models_without_summaries_and_wrong_rows_are_refused(model):
    old = load(Path(__file__).parents[1] / "storage/fixtures/adaboost_r2.adastack")
    X = np.eye(3)
    for other, reason in [
        (old, "earlier version"),
        (make_pipeline(AdaBoostRegressor()).fit(X, X[0]), "pipeline"),
        (Ridge().fit(X, X[0]), "Ridge is not"),
    ]:
        with pytest.raises(NotExplainableError, match=reason):
            drift(other, X)
    with pytest.raises(ValueError, match="'amount': Expected numbers"):
        drift(model, draw(5, seed=0).with_columns(amount=pl.lit("much")))
