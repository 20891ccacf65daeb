"""Columns of numbers that only name the rows.

They give away a row's place in the file, which may predict the target of the training rows and of
no others.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_ROWS = 20  # among fewer, values may all differ by chance
_LAST_WORDS = {"id", "index", "idx", "no", "nr", "row", "key", "unnamed"}
_WORD, _CAMEL_HUMP = re.compile(r"[^\W\d_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")


def is_identifier(name: str, numbers: NDArray[Any]) -> bool:
    """Both the name and the values must say so, since years and prices can all differ too.

    Examples
    --------
    >>> is_identifier("PassengerId", np.arange(50.0)), is_identifier("year", np.arange(50.0))
    (True, False)
    >>> is_identifier("userid", np.arange(50.0)), is_identifier("paid", 3 * np.arange(50.0))
    (True, False)
    """
    if not _LAST_WORDS.isdisjoint(_WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())[-1:]):
        return are_distinct_integers(numbers)
    return name.lower().endswith("id") and are_distinct_integers(numbers, consecutive=True)


def are_distinct_integers(numbers: NDArray[Any], consecutive: bool = False) -> bool:
    """Whether there are enough numbers to tell, all whole and different, and none is missing."""
    if len(numbers) < _FEWEST_ROWS or not (numbers == numbers.round()).all():
        return False
    gaps = np.diff(np.sort(numbers))
    return bool((gaps == 1).all() if consecutive else gaps.all())
