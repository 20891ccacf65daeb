import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from adastack.columns import Column, Schema, TextScore
from adastack.columns.ngrams import Vocabulary, character_ngrams, fold_case, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Didn't fit... 2_sizes\toff!", ["didn", "t", "fit", "2", "sizes", "off"]),
        ("İZMİR, ΟΔΟΣ", ["izmir", "οδοσ"]),
        ("बहुत अच्छा।", ["बहुत", "अच्छा"]),
        ("最高です。また買う", ["最高です", "また買う"]),
        (" ?! ", []),
    ],
)
def test_words_in_any_script(text, words):
    assert split_words(text) == words


def test_case_folds_one_character_at_a_time():
    everything = "".join(map(chr, range(min(sys.maxunicode, 0x1FFFF))))
    assert list(fold_case(everything)) == list(map(fold_case, everything))


def test_character_ngrams_mark_the_ends_of_words():
    assert character_ngrams(["ab", "c"], [3]) == [" ab", "ab ", "b c", " c "]
    assert character_ngrams([], [1, 2]) == []


def test_a_text_score_is_a_linear_model_of_scikit_learns_vectors():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["aa", "Bb", "cc", "dd"], size)) for size in [0, 1, 5, 9] * 5]
    counter = CountVectorizer(ngram_range=(1, 2), binary=True).fit(texts[:3])
    words = tuple(counter.get_feature_names_out())
    idf, slopes = random.uniform(1, 5, (2, len(words))).astype(np.float16)
    score = TextScore(Vocabulary(0, words, (), idf), "text score", slopes)
    schema = Schema((Column("text", "category"),), True, (score,))
    vectors = normalize(counter.transform(texts).toarray() * idf.astype(float))
    expected = [*vectors @ (slopes.astype(float) / idf), 0]
    assert_allclose(schema.encode(pd.DataFrame({"text": [*texts, None]}), "")[:, 1], expected, 1e-6)
