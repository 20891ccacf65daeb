import pickle
from string import ascii_lowercase

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_sessions import assert_agrees
from scipy import sparse
from sklearn.linear_model import Ridge

from adastack import AutoBoostClassifier, AutoBoostRegressor, explain, load, save, to_onnx
from adastack.auto.preparation import text as preparation
from adastack.auto.preparation.features import Features
from adastack.auto.preparation.ridge import fit_ridge, predict_ridge
from adastack.columns import learn_schema
from adastack.columns.ngrams import MOST_NGRAMS_TO_EXPORT, Vocabulary
from adastack.onnx import text as onnx_text
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold

# The words for good and bad, some that say nothing, and what goes between words.
LANGUAGES = {
    "English": (
        "Superb",
        "awful",
        ["the", "a", "lamp", "was", "it", "my", "very", "came", "kettle", "box"],
        " ",
    ),
    "Japanese": ("最高", "残念", list("のはがをに商品届色家"), ""),
    "Korean": ("좋아요", "별로", list("이가는을제품배송색집"), ""),
}


def reviews(n_rows, seed=0, language="English"):
    good, bad, filler, space = LANGUAGES[language]
    random = np.random.default_rng(seed)
    is_good, words = random.random(n_rows) < 0.5, random.choice(filler, (n_rows, 8)).astype(object)
    words[np.arange(n_rows), random.integers(0, 8, n_rows)] = np.where(is_good, good, bad)
    X = pd.DataFrame({"review": list(map(space.join, words)), "age": random.normal(size=n_rows)})
    return X, is_good


def learn(X, y, text_features="auto", **rows):
    data = Data.checked(X, y, classify=False, **rows)
    return Features.learn(*learn_schema(X), data, 0, text_features=text_features)


@pytest.fixture(scope="module")
def model():
    X, is_good = reviews(150)
    return AutoBoostClassifier(cv=2, random_state=0).fit(X, np.where(is_good, "kept", "returned"))


@pytest.mark.parametrize("alpha", [8.0, 0.5])
def test_the_solver_is_close_to_scikit_learns_ridge(alpha):
    random, texts = np.random.default_rng(0), reviews(200)[0]["review"].tolist()
    words = tuple(sorted({*" ".join(texts).lower().split()}))
    vocabulary = Vocabulary(0, words, (), random.uniform(1, 4, len(words)).astype(np.float16))
    bag, rows, weights = vocabulary.vectorize(texts), np.arange(200), random.uniform(0, 2, 200)
    vectors = sparse.csr_array((vocabulary.idf[bag.indices].astype(float), bag.indices, bag.indptr))
    vectors = vectors.toarray() * bag.scales[:, np.newaxis]
    y = vectors @ random.normal(size=(len(words), 2))
    expected = Ridge(alpha, fit_intercept=False).fit(vectors, y, weights).predict(vectors)
    coefficients = fit_ridge(bag, vocabulary.squared_idf, rows, y, weights, alpha)
    assert_allclose(predict_ridge(bag, rows, coefficients), expected, atol=0.03 * y.std())


def test_fits_that_share_a_pass_do_not_affect_each_other():
    random, texts = np.random.default_rng(0), reviews(60)[0]["review"].tolist()
    words = tuple(sorted({*" ".join(texts).lower().split()}))
    vocabulary = Vocabulary(0, words, (), np.ones(len(words), np.float16))
    bag, rows = vocabulary.vectorize(texts), np.arange(60)
    y, weights = random.normal(size=(60, 11)), random.uniform(-1, 2, (60, 11)).clip(0)

    def scores(y, weights):
        return predict_ridge(bag, rows, fit_ridge(bag, vocabulary.squared_idf, rows, y, weights, 2))

    alone = np.hstack([scores(y[:, [fit]], weights[:, fit]) for fit in range(11)])
    assert alone.std(axis=0).all()
    assert (scores(np.where(weights > 0, y, 1e6), weights) == alone).all()


@pytest.mark.parametrize("language", LANGUAGES)
def test_text_predicts_new_rows_in_any_script(language):
    schema = learn(*reviews(150, 0, language)).schema
    X, is_good = reviews(100, 1, language)
    assert schema.features[-1].name == "review (text score)"
    assert np.mean((schema.encode(X, "")[:, -1] > 0) == is_good) > 0.95


def test_a_new_spelling_is_scored_like_those_it_resembles():
    random = np.random.default_rng(0)
    jobs, places = (
        random.choice(["engineer", "cleaner"], 300),
        random.choice(list("abcdef"), (300, 3)),
    )
    X = pd.DataFrame(
        {"job": [f"{job} {''.join(at)}" for job, at in zip(jobs, places, strict=True)]}
    )
    schema = learn(X, (jobs == "engineer") + random.normal(0, 0.3, 300)).schema
    scores = schema.encode(pd.DataFrame({"job": ["ENGINER", "claener"]}), "")[:, -1]
    assert scores[0] > 0 > scores[1]


@pytest.mark.parametrize("key", ["order {:04d}", "{:06x}", "注文{}", "{hashed}", "{words}"])
def test_keys_and_idle_words_give_nothing_even_in_a_sorted_file(key):
    random, y = np.random.default_rng(0), np.arange(400.0)
    keys = [
        key.format(row, hashed=random.bytes(16).hex(), words=words)
        for row, words in enumerate(reviews(400)[0]["review"])
    ]
    assert "key" in learn(pd.DataFrame({"key": keys, "x": y % 7}), y).left_out


def test_text_features_overrules_the_choice():
    X, is_good = reviews(100)
    assert not learn(X, is_good, []).schema.text_scores
    for listed in (["review"], [0], np.array([0])):
        assert list(learn(X, X["age"], listed).schema.text_scores) == [0]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("review", "text_features"),
        (["nope"], "no column"),
        ([2], "no column"),
        (["age"], "numbers"),
    ],
)
def test_a_wrong_list_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        AutoBoostRegressor(text_features=value).fit(*reviews(30))


def test_no_score_comes_from_a_test_rows_target_or_from_its_own_groups(monkeypatch):
    monkeypatch.setattr(preparation, "_PENALTIES", (2.0,))  # the one choice made on all rows
    (X, is_good), groups = reviews(160), np.arange(160) // 2
    y, fold = is_good.astype(float), Fold(np.arange(120), np.arange(120, 160))

    def scores(targets):
        features = learn(X[["review"]], targets, ["review"], groups=groups)
        return features.for_each([fold], lambda matrix: matrix[:, -1])[0]

    pairs = np.flatnonzero(y[::2] != y[1::2])[[0, -1]] * 2  # a training group, and a test group
    for first, unchanged in zip(pairs, (slice(pairs[0], pairs[0] + 2), slice(None)), strict=True):
        swapped = y.copy()
        swapped[[first, first + 1]] = y[[first + 1, first]]
        assert_array_equal(scores(swapped)[unchanged], scores(y)[unchanged])


def test_explanations_show_the_telling_words(model):
    words = explain.telling_words(model, top=1)
    assert words.drop("weight").rows() == [
        ("review", "returned", "awful"),
        ("review", "kept", "superb"),
    ]
    X = pl.DataFrame({"review": ["It was AWFUL.", "A superb box", None], "age": [0.0] * 3})
    reasons = explain.reasons(model, X, top=1)
    assert reasons["reason_1"][:2].to_list() == ["review"] * 2
    assert reasons["words_1"].str.split(", ").list.first().to_list() == ["awful", "superb", None]
    X, is_good = reviews(40, 1)
    assert "superb" in explain.report(model, X, np.where(is_good, "kept", "returned"), cv=None)


@pytest.mark.usefixtures("quick")
def test_each_of_several_classes_has_its_words():
    X, is_good = reviews(120)
    X["review"] += np.where(X["age"] > 0.5, " late", "")
    y = np.where(X["age"] > 0.5, "lost on the way", np.where(is_good, "kept", "returned"))
    model = AutoBoostClassifier(cv=2, random_state=0).fit(X[["review"]], y)
    words = dict(explain.telling_words(model, top=1).select("towards", "word").rows())
    assert words == {"kept": "superb", "lost on the way": "late", "returned": "awful"}


def test_a_text_model_is_saved_and_pickled(model, tmp_path):
    X = reviews(20, 1)[0]
    expected = model.predict_proba(X)
    save(model, tmp_path / "model.adastack")
    for copy in (load(tmp_path / "model.adastack"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), expected)
        assert_array_equal(copy.predict_proba(X[3:4]), expected[3:4])


@pytest.mark.usefixtures("quick")
def test_onnx_finds_the_same_ngrams():
    random = np.random.default_rng(0)
    pieces = [*"aAİiΣς\u03c3最.+\\ \n。", "ab", "😀"]
    X = pd.DataFrame({"text": ["".join(row) for row in random.choice(pieces, (150, 5))]})
    y = X["text"].str.count("[aİς最]")
    model = AutoBoostRegressor(text_features=["text"], cv=2, random_state=0).fit(X[:60], y[:60])
    assert_agrees(model, pd.concat([X, pd.DataFrame({"text": [None, "?", "zzz"]})]))


@pytest.mark.parametrize(
    ("n_words", "n_copies", "is_capped"), [(4, 1, True), (12, 2, True), (12, 1, False)]
)
def test_names_and_categories_get_a_vocabulary_that_exports(n_words, n_copies, is_capped):
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list(ascii_lowercase), (5_000, 6))]
    X = pd.DataFrame(
        {"name": [" ".join(row) for row in random.choice(words, (1_500, n_words))] * n_copies}
    )
    (score,) = learn(X, random.random(len(X)), ["name"]).schema.text_scores[0]
    assert (len(score.vocabulary) == MOST_NGRAMS_TO_EXPORT) == is_capped


def test_onnx_refuses_a_large_vocabulary_and_names_the_remedy(model, monkeypatch):
    monkeypatch.setattr(onnx_text, "MOST_NGRAMS_TO_EXPORT", 10)
    with pytest.raises(TypeError, match=r"'review' is free text.*text_features=\[\]"):
        to_onnx(model)
