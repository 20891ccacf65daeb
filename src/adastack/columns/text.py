"""Whether a column of text holds categories, or numbers that were stored as text."""

import re
from collections.abc import Mapping
from statistics import median

from adastack.columns.cells import Level, parse_number

# A zero in front, or more digits than a float holds, marks a code or an identifier.
_CODE = re.compile(r"\s*(0\d+|\d{16,})\s*")
_FEW_VALUES = 20  # so few whole numbers lose little as categories, however small the table
_ROWS_PER_CATEGORY = 5
_NUMBERS_PER_STRAY = 20  # distinct ones, beyond which words are strays and not levels
_FEW_WORDS = 3  # more suggest codes of which some have letters


def holds_numbers(counts: Mapping[Level, int]) -> bool:
    """Tell from the rows at each value whether a column with text is numbers.

    Decimals are numbers. Whole numbers are too, unless they are written as codes or repeat as
    categories do. Only counts are used, so that a table and the sum of its partitions agree.
    Amounts with a stray word among them are refused, since as categories they would be lost.

    Examples
    --------
    >>> holds_numbers({str(price): 1 for price in range(90, 130)})
    True
    >>> holds_numbers({str(postcode): 8 for postcode in range(10_001, 10_040)})
    False
    """
    numbers, words = {}, []
    for value, count in counts.items():
        number = parse_number(value) if isinstance(value, str) else value
        if number is None:
            words.append(value)
            if len(words) * _NUMBERS_PER_STRAY >= len(counts):
                return False
        elif number == number:  # else a spelling of "missing"
            numbers[value] = count
    has_decimals = not all(isinstance(value, str) and "." not in value for value in numbers)
    if len(words) <= _FEW_WORDS:
        is_numeric = has_decimals or _are_amounts(numbers)
    else:
        is_numeric = has_decimals and _are_amounts(numbers)
    if is_numeric and words:
        raise ValueError(
            f"Expected numbers, but found the text {min(words)!r} among them. Make it a missing "
            "value, or name the column in categorical_features."
        )
    return is_numeric


def _are_amounts(counts: Mapping[Level, int]) -> bool:
    """Tell whether numbers are neither written as codes nor repeat as categories do."""
    texts = [value for value in counts if isinstance(value, str)]
    if len(counts) <= _FEW_VALUES or any(map(_CODE.fullmatch, texts)):
        return False
    if len(texts) == len(counts) and len(set(map(len, texts))) == 1:
        # One width, as postcodes have: categories, unless most rows would meet a new level.
        return 2 * list(counts.values()).count(1) > sum(counts.values())
    return median(counts.values()) < _ROWS_PER_CATEGORY
