"""Finding a model's columns in a table, by name or by position."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from adastack.columns.table import InputTable, default_labels

_MAX_LISTED = 5


def match_names(wanted: Sequence[str], named: bool, table: InputTable) -> list[int] | None:
    """Return where each of a model's columns is in `table`, or None if positions must decide.

    `wanted` are the model's names if it is `named`, or else its labels. A label matches the name
    that spells it, as a round trip through a file makes "2019" of 2019.
    """
    present = table.names or table.labels
    if present is None:
        return None
    wraps_array = table.labels == default_labels(len(present))
    if wraps_array and not named and wanted == default_labels(len(wanted)):
        return None  # so that another width is an error
    may_lack_names = wraps_array or named != (table.names is not None)
    if may_lack_names and not set(wanted).issubset(present):
        return None
    return find(wanted, present)


def check_positions(n_columns: int, named: bool, table: InputTable, owner: str) -> None:
    """Check a table whose columns go by position, with scikit-learn's error and warnings."""
    if table.shape[1] != n_columns:
        raise ValueError(
            f"X has {table.shape[1]} features, but {owner} is expecting {n_columns} features "
            "as input."
        )
    if named:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, stacklevel=5)
    elif table.names is not None:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, stacklevel=5)


def find(
    wanted: Sequence[str], present: Sequence[str], source: str = "the model", owner: str = "X"
) -> list[int]:
    """Return the position in `present` of each wanted name. `source` says who wants them."""
    position_of = {name: position for position, name in enumerate(present)}
    needed = set(wanted)
    if absent := [name for name in wanted if name not in position_of]:
        spare = [name for name in present if name not in needed]
        listed = _listing((_with_suggestion(name, spare) for name in absent), len(absent))
        raise ValueError(f"{owner} lacks columns that {source} needs: {listed}.")
    if len(position_of) < len(present):
        require_unique([name for name in present if name in needed])
    return [position_of[name] for name in wanted]


def require_unique(names: list[str]) -> None:
    """Refuse names that occur twice."""
    if len(set(names)) < len(names):
        repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {_listing(repeated, len(repeated))}.")


def _with_suggestion(name: str, candidates: list[str]) -> str:
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f"{name!r} (X has {by_folded[close[0]]!r}: is that it?)" if close else repr(name)


def _listing(items: Iterable[str], count: int) -> str:
    shown = ", ".join(item for _, item in zip(range(_MAX_LISTED), items, strict=False))
    return shown if count <= _MAX_LISTED else f"{shown} and {count - _MAX_LISTED} more"


def with_column_name(error: Exception, name: str) -> Exception:
    """Return `error` with its column's name in front."""
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"Column {name!r}: {error}")
