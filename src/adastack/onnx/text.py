"""Text scores in ONNX, which has no tokenizer: a regular expression finds each n-gram."""

from collections import defaultdict
from functools import cache

import numpy as np

from adastack.columns.ngrams import (
    CASED_LIMIT,
    MOST_NGRAMS_TO_EXPORT,
    SEPARATORS,
    Vocabulary,
    fold_case,
)
from adastack.onnx.graph import GraphBuilder

_SEPARATOR = "[" + "".join(rf"\x{{{low:x}}}-\x{{{high:x}}}" for low, high in SEPARATORS) + "]+"


def ngram_vectors(graph: GraphBuilder, texts: str, vocabulary: Vocabulary, name: str) -> str:
    """A (rows, n-grams) matrix whose product with a `TextScore`'s coefficients is that score.

    `texts` is the input of the column `name`.
    """
    if len(vocabulary) > MOST_NGRAMS_TO_EXPORT:
        raise TypeError(
            f"Column {name!r} is free text with {len(vocabulary):,} n-grams, and ONNX's standard "
            f"operators can search for {MOST_NGRAMS_TO_EXPORT:,} at most. Fit with "
            "text_features=[] (in the command, --drop the column), or keep the model with "
            "adastack.save."
        )
    space = np.array(" ", object)
    padded = graph.op("StringConcat", graph.op("StringConcat", space, texts), space)
    column = graph.op("Unsqueeze", padded, [1])
    matches = [
        graph.op("RegexFullMatch", column, pattern=_pattern(substring))
        for substring in (*(f" {word} " for word in vocabulary.words), *vocabulary.fragments)
    ]
    present = graph.cast(graph.op("Concat", *matches, axis=1), np.float64)
    squares = graph.op("MatMul", present, vocabulary.squared_idf[:, np.newaxis])
    return graph.op(
        "Div", present, graph.op("Max", graph.op("Sqrt", squares), np.finfo(float).tiny)
    )


def _pattern(substring: str) -> str:
    """Match any text that has `substring` once its case and punctuation are set aside."""
    parts = (_SEPARATOR if each == " " else _any_case(each) for each in substring)
    return f"(?s).*{''.join(parts)}.*"


def _any_case(character: str) -> str:
    spellings = (character, *_other_cases().get(character, ()))
    return "[" + "".join(rf"\x{{{ord(each):x}}}" for each in spellings) + "]"


@cache
def _other_cases() -> dict[str, list[str]]:
    """The characters that fold to each one. A runtime's own table of cases may differ."""
    others = defaultdict(list)
    for character in map(chr, range(CASED_LIMIT)):
        if (folded := fold_case(character)) != character:
            others[folded].append(character)
    return dict(others)
