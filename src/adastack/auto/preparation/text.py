"""Text columns: which they are, their vocabularies, and a ridge model's score of each text.

Trees do badly on thousands of sparse n-grams, and a linear model does well. So the trees get the
linear model's prediction, cross-fitted as a target encoding is.
"""

import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._utils.parameters import ParameterError
from adastack.auto.preparation.ridge import fit_ridge, predict_ridge
from adastack.auto.preparation.target_encoding import (
    CategoricalColumn,
    Encoder,
    EncodingTargets,
    InnerFolds,
)
from adastack.columns import Schema, TextScore
from adastack.columns.ngrams import (
    MOST_NGRAMS_TO_EXPORT,
    BagOfNgrams,
    Vocabulary,
    as_texts,
    character_ngrams,
    fold_case,
    split_words,
    word_ngrams,
)
from adastack.validation.data import Data
from adastack.validation.splitters.k_fold import N_FOLDS

_MOST_NGRAMS = 30_000
_SAMPLED_CHARACTERS = 1_500_000  # an n-gram that so much text has only once is too rare to matter
_FEWEST_SAMPLED = 100  # texts, however long
_SHORT_TEXT = 32  # characters, on average. In longer texts, words say as much as their parts
_PENALTIES = (8.0, 2.0, 0.5, 0.125)
_CHARACTERS_A_SECOND = 2_000_000  # about what is split and looked up
_LEAST_Z_SCORE = 3.5
_MOSTLY = 0.5
# Scripts that have no spaces, or that join a word's endings to it: Thai, Lao, Tibetan, Burmese,
# Khmer, Japanese, Chinese and Korean.
_UNSPACED = re.compile(
    r"[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\uff66-\uff9f]"
)
_LEAST_UNSPACED_SHARE = 0.2
_CODE = re.compile(r"(?<![a-z])[a-z]*\d[a-z\d]*")


@dataclass(frozen=True, eq=False)
class TextColumn(Encoder):
    """A text column of the training rows.

    Attributes
    ----------
    bag : the n-grams of each distinct text, and last those of a missing one: none.
    texts : each row's position in `bag`.
    alpha : the ridge penalty.
    tuned_on : the inner folds that chose the penalty, and their scores, which are needed again.
    """

    vocabulary: Vocabulary
    bag: BagOfNgrams
    texts: NDArray[np.intp]
    alpha: float = _PENALTIES[1]
    tuned_on: tuple[InnerFolds, NDArray[np.float32]] | None = None

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.vocabulary.source,)

    def derive(self, targets: EncodingTargets) -> list[TextScore]:
        y = _standardised(targets.values.T, targets.weights)
        coefficients = self._fit(self.texts, y, targets.weights).astype(np.float16)
        assert self.tuned_on is not None
        sizes = np.abs(self.tuned_on[1]).mean(axis=0, dtype=np.float64).tolist()
        return [
            TextScore(self.vocabulary, f"text score{suffix}", values.copy(), size)
            for suffix, values, size in zip(targets.suffixes, coefficients.T, sizes, strict=True)
        ]

    def out_of_fold(self, targets: EncodingTargets, inner: InnerFolds) -> NDArray[np.float32]:
        if self.tuned_on and all(map(np.array_equal, self.tuned_on[0], inner)):
            return self.tuned_on[1]
        # A fit for each inner fold, in which its rows have no weight, and one for all other rows.
        fit_ids = np.full(len(self.texts), N_FOLDS)
        fit_ids[inner.rows] = inner.fold_ids
        weights = targets.weights[inner.rows] * (inner.fold_ids != np.c_[: N_FOLDS + 1])
        scores = np.empty((len(self.texts), len(targets.values)), np.float32)
        for target, values in enumerate(targets.values[:, inner.rows]):
            y = np.hstack([_standardised(values[:, np.newaxis], own) for own in weights])
            coefficients = self._fit(self.texts[inner.rows], y, weights.T)
            by_fit = predict_ridge(self.bag, self.texts, coefficients)
            scores[:, target] = by_fit[np.arange(len(scores)), fit_ids]
        return scores

    def _fit(
        self, texts: NDArray[np.intp], y: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """`y` is in standard deviations, so that float16 holds the coefficients well."""
        return fit_ridge(self.bag, self.vocabulary.squared_idf, texts, y, weights, self.alpha)


def text_positions(text_features: Any, schema: Schema) -> list[int] | None:
    """Return the columns that `text_features` lists, or None for "auto"."""
    if isinstance(text_features, str):
        return None
    positions = []
    for entry in text_features:
        if isinstance(entry, str) and entry in schema.names:
            position = schema.names.index(entry)
        elif not isinstance(entry, str | bool) and entry in range(schema.n_features):
            position = int(entry)
        else:
            raise ParameterError(f"text_features has {entry!r}, which is no column of X.")
        if (column := schema.columns[position]).kind != "category":
            raise ParameterError(
                f"text_features has {column.name!r}, but that column holds {column.kind}s."
            )
        positions.append(position)
    return sorted(set(positions))


class TextFinder(NamedTuple):
    """Decides which columns are text: those `declared` or, for None, those that prove to be."""

    data: Data
    targets: EncodingTargets
    seed: int
    declared: list[int] | None
    deadline: float

    def read(self, column: CategoricalColumn) -> TextColumn | None:
        """Return a column as text, or None if it is not."""
        if self.declared is not None:
            return self.as_text(column) if column.position in self.declared else None
        n_characters = sum(len(level) for level in column.levels if isinstance(level, str))
        if not 0 < n_characters < _CHARACTERS_A_SECOND * (self.deadline - time.time()):
            return None
        found = self._learn(column)
        return found[0] if found and found[1] > _LEAST_Z_SCORE else None

    def as_text(self, column: CategoricalColumn) -> TextColumn | None:
        """Return a column as text, or None if no n-gram in it repeats."""
        found = self._learn(column)
        return found[0] if found else None

    def _learn(self, column: CategoricalColumn) -> tuple[TextColumn, float] | None:
        """The text, and how surely it predicts what the column's target encoding does not."""
        texts, targets = as_texts(column.levels), self.targets
        sample = _sample(texts, np.random.default_rng(self.seed))
        sample = sample if self.declared else _without_codes(sample)
        vocabulary = _learn_vocabulary(column.position, sample, _most_ngrams(column, sample))
        if not len(vocabulary):
            return None
        bag, rows = vocabulary.vectorize([*texts, ""]), column.codes % (len(texts) + 1)
        inner = InnerFolds.of(self.data, np.arange(self.data.n_rows), self.seed)
        text, scores = _tune(TextColumn(vocabulary, bag, rows), targets, inner)
        encodings = np.nan_to_num(column.out_of_fold(targets, inner))
        return text, _partial_z_score(scores, encodings, targets)


def _sample(texts: Sequence[str], random: np.random.Generator) -> list[str]:
    shuffled = [texts[at] for at in random.permutation(len(texts))]
    n_within = np.cumsum(list(map(len, shuffled))).searchsorted(_SAMPLED_CHARACTERS)
    return shuffled[: max(int(n_within), _FEWEST_SAMPLED)]


def _without_codes(texts: list[str]) -> list[str]:
    """Remove the numbers from a column of keys, such as "order 1041".

    Their digits give away a row's place in the file, which may predict the target of the training
    rows and of no others.
    """
    if np.mean([_CODE.search(fold_case(text)) is not None for text in texts[:1_000]]) <= _MOSTLY:
        return texts
    rests = [_CODE.sub(" ", fold_case(text)) for text in texts]
    is_key = _mean_length(rests) <= _SHORT_TEXT or len(set(rests)) < _MOSTLY * len(rests)
    return rests if is_key else texts


def _mean_length(texts: Sequence[str]) -> float:
    return sum(map(len, texts)) / max(len(texts), 1)


def _most_ngrams(column: CategoricalColumn, sample: Sequence[str]) -> int:
    """Categories, and the names in a small table, get few enough for their model to export."""
    if column.repeated_share > _MOSTLY:
        return MOST_NGRAMS_TO_EXPORT
    if _mean_length(sample) > _SHORT_TEXT:
        return _MOST_NGRAMS
    return int(np.clip(2 * len(column.levels), MOST_NGRAMS_TO_EXPORT, _MOST_NGRAMS))


def _character_sizes(texts: Sequence[str]) -> tuple[int, ...]:
    joined = "".join(texts[:1_000])
    if len(_UNSPACED.findall(joined)) > _LEAST_UNSPACED_SHARE * len(joined):
        return (1, 2, 3)
    return (3, 4) if _mean_length(texts) <= _SHORT_TEXT else ()


def _learn_vocabulary(source: int, texts: Sequence[str], most: int) -> Vocabulary:
    """Keep the commonest of the n-grams that are in two texts or more, and not in all."""
    sizes = _character_sizes(texts)
    counters: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for split in map(split_words, texts):
        counters[0].update(set(word_ngrams(split)))
        if sizes:
            counters[1].update(set(character_ngrams(split, sizes)))
    ranked = sorted(
        (-count, kind, ngram)
        for kind, counter in enumerate(counters)
        for ngram, count in counter.items()
        if 1 < count < len(texts) and ngram != " "
    )
    kept = sorted((kind, ngram, -negated) for negated, kind, ngram in ranked[:most])
    idf = 1 + np.log(len(texts) / np.array([count for _, _, count in kept]))
    words, fragments = (tuple(ngram for of, ngram, _ in kept if of == kind) for kind in (0, 1))
    return Vocabulary(source, words, fragments, idf.astype(np.float16))


def _tune(
    text: TextColumn, targets: EncodingTargets, inner: InnerFolds
) -> tuple[TextColumn, NDArray[np.float32]]:
    """Lower the penalty while the out-of-fold error falls. Return the best, and its scores."""
    y = _standardised(targets.values.T, targets.weights)
    trials: list[tuple[float, TextColumn, NDArray[np.float32]]] = []
    for alpha in _PENALTIES:
        scores = (candidate := replace(text, alpha=alpha)).out_of_fold(targets, inner)
        error = float(targets.weights @ ((scores - y) ** 2).sum(axis=1))
        if trials and error >= trials[-1][0]:
            break
        trials.append((error, candidate, scores))
    _, best, scores = trials[-1]
    return replace(best, tuned_on=(inner, scores)), scores


def _partial_z_score(
    scores: NDArray[np.float32], encodings: NDArray[np.float32], targets: EncodingTargets
) -> float:
    """How surely the scores rise with the targets, once the encodings are regressed out of both."""
    weights = targets.weights
    y, x, known = (_standardised(each, weights) for each in (targets.values.T, scores, encodings))
    y, x = (each - known * np.average(each * known, 0, weights) for each in (y, x))
    products = weights * (x * y).sum(axis=1)
    return float(products.sum() / (np.linalg.norm(products) or 1.0))


def _standardised(values: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the columns with mean 0 and variance 1, or as zeros if they are constant."""
    shares = weights / (weights.sum() or 1.0)
    centred = np.ascontiguousarray(values, np.float64)
    centred = centred - shares @ centred
    deviations = np.sqrt(shares @ centred**2)
    return centred / np.where(deviations > 1e-12, deviations, np.inf)
