from types import SimpleNamespace

import numpy as np
import pytest

from adastack.columns import TextScore
from adastack.columns.ngrams import Vocabulary
from adastack.explain.words import TellingWords

WORDS = ("bad", "badly", "fine", "good", "not", "not bad", "odd", "very", "very good")


@pytest.mark.parametrize("fragments", [(), ("bad", "ood ")])
@pytest.mark.parametrize(("towards", "sign"), [("up", 1), ("up", -1), ("down", 1)])
def test_each_text_gets_its_strongest_words_that_do_not_overlap(
    fragments, towards, sign, monkeypatch
):
    random, ngrams = np.random.default_rng(1), WORDS + fragments
    vocabulary = Vocabulary(0, WORDS, fragments, np.ones(len(ngrams), np.float16))
    score = TextScore(vocabulary, "text score", random.normal(size=len(ngrams)).astype(np.float16))
    monkeypatch.setattr("adastack.explain.words.classes_of", lambda _: None)
    telling = TellingWords(SimpleNamespace(schema_=SimpleNamespace(text_scores={0: [score]})), 0)
    values = score.coefficients.astype(float) * sign * (1 if towards == "up" else -1)
    weight_of = {
        word: values[vocabulary.find(word) if fragments and " " not in word else [at]].sum()
        for at, word in enumerate(WORDS)
    }

    def slowly(text):
        found, kept = [WORDS[at] for at in vocabulary.find(text) if at < len(WORDS)], []
        for word in sorted(found, key=weight_of.get, reverse=True):
            if weight_of[word] > 0 and not any(word in each or each in word for each in kept):
                kept.append(word)
        return ", ".join(kept[:3]) or None

    texts = [" ".join(random.choice([*WORDS, "unknown"], size % 9)) for size in range(100)]
    assert telling.of_texts(texts, towards, sign) == list(map(slowly, texts))
    assert telling.of_texts(["unknown"], towards, sign) == [None]
