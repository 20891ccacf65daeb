"""The training rows: X as the user gave it, beside a checked and encoded target."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import is_multilabel

from adastack.columns import encode_groups, encode_labels, encode_values, encode_weights


@dataclass(frozen=True, eq=False)
class Data:
    """Rows to fit on. A classifier's `y` holds positions in `classes`; a regressor has none.

    Splitters keep each of `groups` whole, and likewise the rows that share an id in `copies`. Given
    `times`, they test only on later rows. `time_column` is where those were found, if they were.
    """

    X: Any
    y: np.ndarray
    classes: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    X_test: Any = None
    times: np.ndarray | None = None
    time_column: str | None = None
    copies: np.ndarray | None = None

    @classmethod
    def checked(
        cls,
        X: Any,
        y: ArrayLike,
        *,
        classify: bool,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_test: Any = None,
    ) -> Self:
        """Check the user's arguments. X is left for the members to judge."""
        (X,) = indexable(X)
        n_rows = _length(X)
        if not n_rows:
            raise ValueError(f"X has no rows: got {X!r:.80}.")
        if classify:
            classes, target = _encode_classes(y, n_rows)
        else:
            classes, target = None, encode_values(y, n_rows)
        weights = encode_weights(sample_weight, n_rows)
        encode_groups(groups, n_rows)  # to check them; splitters and members get the user's own
        groups = None if groups is None else np.asarray(groups)
        return cls(X, target, classes, weights, groups, X_test)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        """The number of exclusive classes: 0 for regression and for several labels a row."""
        return 0 if self.classes is None or self.y.ndim > 1 else len(self.classes)

    @property
    def has_weight(self) -> np.ndarray:
        """Whether each row counts at all."""
        return np.ones(self.n_rows, bool) if self.sample_weight is None else self.sample_weight > 0

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            copies=None if self.copies is None else self.copies[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )

    def take_params(self, params: dict[str, Any] | None, rows: np.ndarray) -> dict[str, Any] | None:
        """Cut those fit parameters that have one entry a row."""
        if params is None:
            return None
        return {
            name: take_rows(indexable(value)[0], rows) if _length(value) == self.n_rows else value
            for name, value in params.items()
        }


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """The given rows, in the same kind of container."""
    return _safe_indexing(X, rows)


def count_columns(X: Any) -> int | None:
    """The width of a table, or None for anything else, such as a list of texts."""
    if isinstance(X, list | tuple):
        return _length(X[0]) if X else None
    shape: Any = getattr(X, "shape", ())
    return int(shape[1]) if len(shape) > 1 else None


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return next(iter(value.shape), None)
    return len(value) if isinstance(value, Sized) and not isinstance(value, str | dict) else None


def _encode_classes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if count_columns(y) and is_multilabel(y):
        marks = y.toarray() if sparse.issparse(y) else np.asarray(y)
        classes, codes = encode_labels(marks.ravel(), n_rows * marks.shape[1])
        return classes, codes.reshape(marks.shape).astype(np.intp)
    classes, codes = encode_labels(y, n_rows)
    return classes, codes.astype(np.intp)
