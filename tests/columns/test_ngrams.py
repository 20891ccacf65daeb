import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from adastack.columns import Column, Schema, TextScore
from adastack.columns.ngrams import (
    Vocabulary,
    character_ngrams,
    fold_case,
    split_words,
    word_ngrams,
)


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


LETTERS = "abAB ,\n\0İΣς字\U0001f600\U00020000\ud800"


@settings(max_examples=150)
@given(st.lists(st.text(st.sampled_from(LETTERS), max_size=12), min_size=2, max_size=8), st.data())
def test_the_search_finds_what_splitting_each_text_finds(texts, data):
    sizes = data.draw(st.sampled_from([(), (3, 4), (1, 2, 3)]))
    known = split_words(" ".join(texts[::2]))
    words = tuple(dict.fromkeys(word_ngrams(known))) if data.draw(st.booleans()) else ()
    fragments = tuple(dict.fromkeys(character_ngrams(known, sizes)))
    vocabulary = Vocabulary(0, words, fragments, np.ones(len(words + fragments), np.float16))
    bag = vocabulary.vectorize(texts)
    for text, found in zip(texts, np.split(bag.indices, bag.indptr[1:-1]), strict=True):
        split = split_words(text)
        present = [word in word_ngrams(split) for word in words]
        present += [fragment in character_ngrams(split, sizes) for fragment in fragments]
        assert sorted(found) == vocabulary.find(text) == np.flatnonzero(present).tolist()
