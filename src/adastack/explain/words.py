"""The telling words of a text column: those that move its text score most."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from adastack.columns.ngrams import Vocabulary
from adastack.explain.models import NotExplainableError, classes_of

_WORDS_IN_A_REASON, _WORDS_IN_A_TABLE = 3, 8


def telling_words(model: Any, *, top: int = 10) -> pl.DataFrame:
    """Return the words of each text column that point most to each class, or up and down.

    Parameters
    ----------
    model : fitted AutoBoost or AutoStack estimator
    top : int, default=10
        The most words for each column and direction.

    Returns
    -------
    table : polars.DataFrame
        The columns `feature`, `towards` (a class as text, or "up" or "down"), `word` and `weight`.
        A word may be a pair of words or, in a script without spaces, a few characters. Weights are
        those of the linear model behind the text score, so compare them only within a column.

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AutoBoostRegressor
    >>> X = pl.DataFrame({"review": [f"{w} at {n}" for n in range(30) for w in ("fine", "awful")]})
    >>> model = AutoBoostRegressor(text_features=["review"], cv=2).fit(X, [5, 1] * 30)
    >>> telling_words(model, top=1).select("towards", "word").rows()
    [('up', 'fine'), ('down', 'awful')]
    """
    check_is_fitted(model)
    check_scalar(top, "top", (int, np.integer), min_val=1)
    if not has_text(model):
        raise NotExplainableError(
            "There are no telling words for this model: it reads no column as text. The Auto "
            "estimators do, where that helps or where text_features says so."
        )
    rows = []
    for position in model.schema_.text_scores:
        words = TellingWords(model, position)
        slopes = words.weights / words.vocabulary.idf  # or else rare n-grams would lead
        for towards, weights in zip(words.directions, slopes, strict=True):
            best = np.argsort(-weights, kind="stable")[:top]
            rows += [
                (model.schema_.names[position], towards, words.word(at), weights[at])
                for at in best[weights[best] > 0].tolist()
            ]
    columns = dict.fromkeys(["feature", "towards", "word"], str) | {"weight": float}
    return pl.DataFrame(rows, columns, orient="row")


def words_by_direction(model: Any) -> list[tuple[Any, ...]]:
    """The rows of a short table: a column, a direction, and its words in one string."""
    groups = telling_words(model, top=_WORDS_IN_A_TABLE).group_by(
        "feature", "towards", maintain_order=True
    )
    return groups.agg(pl.col("word").str.join(", ")).rows()


def has_text(model: Any) -> bool:
    return hasattr(model, "schema_") and bool(model.schema_.text_scores)


class TellingWords:
    """How far each n-gram of one column points in each direction.

    Attributes
    ----------
    directions : "up" and "down", or classes as text.
    weights : shape (directions, n-grams). It is 0 for the parts of words, which their words hold.
    """

    def __init__(self, model: Any, position: int) -> None:
        scores, classes = model.schema_.text_scores[position], classes_of(model)
        self.vocabulary = vocabulary = scores[0].vocabulary
        self._ngrams = (*vocabulary.words, *vocabulary.fragments)
        coefficients = np.array([each.coefficients for each in scores], np.float64)
        self.weights = _by_word(vocabulary, coefficients)
        if classes is not None and len(classes) > 2:
            self.directions = [each.label.partition(" on ")[2] for each in scores]
        else:
            self.directions = ["up", "down"] if classes is None else list(map(str, classes[::-1]))
            self.weights = np.vstack([self.weights, -self.weights])

    def word(self, position: int) -> str:
        return self._ngrams[position].strip()

    def of_texts(self, texts: Sequence[str], towards: str, sign: int) -> list[str | None]:
        """Each text's words that point most in a direction or, with a `sign` of -1, against."""
        if towards not in self.directions:  # a class too rare to have a score
            return [None] * len(texts)
        weights = sign * self.weights[self.directions.index(towards)]
        bag = self.vocabulary.vectorize(texts)
        # Of the n-grams that are there and point that way, the strongest gets rank 0.
        is_there = np.bincount(bag.indices, minlength=len(weights)) > 0
        ngrams = np.flatnonzero(is_there & (weights > 0))
        ngrams = ngrams[np.argsort(-weights[ngrams], kind="stable")]
        ranks, n_ranks = np.full(len(weights), -1), max(1, len(ngrams))
        ranks[ngrams] = np.arange(len(ngrams))
        # One sort orders them by text, and by rank within each.
        firsts, found = np.arange(len(texts) + 1) * n_ranks, ranks[bag.indices]
        keys = np.sort((firsts[:-1].repeat(np.diff(bag.indptr)) + found)[found >= 0])
        words = np.array(list(map(self.word, ngrams.tolist())), object)[keys % n_ranks]
        ends = pairwise(keys.searchsorted(firsts).tolist())
        return [_first_distinct(words[start:stop]) for start, stop in ends]


def _first_distinct(candidates: Iterable[str]) -> str | None:
    """The first few of which none is a part of another, in one string."""
    words: list[str] = []
    for word in candidates:
        for other in words:
            if word in other or other in word:
                break
        else:
            words.append(word)
            if len(words) == _WORDS_IN_A_REASON:
                break
    return ", ".join(words) or None


def _by_word(vocabulary: Vocabulary, coefficients: NDArray[np.float64]) -> NDArray[np.float64]:
    """Credit character n-grams to their words, unless the script has no words to speak of."""
    if not (vocabulary.words and vocabulary.fragments) or min(map(len, vocabulary.fragments)) == 1:
        return coefficients
    weights, n_words = np.zeros_like(coefficients), len(vocabulary.words)
    bag, is_pair = (
        vocabulary.vectorize(vocabulary.words),
        [" " in each for each in vocabulary.words],
    )
    for own, values in zip(weights, coefficients, strict=True):
        own[:n_words] = np.where(is_pair, values[:n_words], bag.sums(values))
    return weights
