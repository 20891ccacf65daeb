"""The training rows of a stack: X as the user gave it, beside a checked and encoded target."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import _safe_indexing, assert_all_finite, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets, is_multilabel


@dataclass(frozen=True, eq=False)
class Data:
    """Rows to fit on. A classifier's `y` holds positions in `classes`; a regressor has none."""

    X: Any
    y: np.ndarray
    classes: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    X_test: Any = None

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
        if y is None:
            raise ValueError("Stacking requires y to be passed, but the target y is None.")
        classes, target = _encode_labels(y) if classify else (None, _numeric_target(y))
        X, target = indexable(X, target)
        if groups is not None:
            groups = _one_per_row("groups", np.asarray(groups), len(target))
        return cls(X, target, classes, check_weights(sample_weight, len(target)), groups, X_test)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        """The number of exclusive classes: 0 for regression and for several labels a row."""
        return 0 if self.classes is None or self.y.ndim > 1 else len(self.classes)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def take_params(self, params: dict[str, Any] | None, rows: np.ndarray) -> dict[str, Any] | None:
        """Cut those fit parameters that have one entry a row."""
        if params is None:
            return None
        return {
            name: take_rows(indexable(value)[0], rows) if _length(value) == self.n_rows else value
            for name, value in params.items()
        }

    def __sizeof__(self) -> int:
        # joblib's Dask back end sends an argument once, not once a task, if it is over a kilobyte.
        return 1024 + self.y.nbytes * (1 + (count_columns(self.X) or 0))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """The given rows, in the same kind of container."""
    return _safe_indexing(X, rows)


def count_columns(X: Any) -> int | None:
    """The width of a table, or None for anything else, such as a list of texts."""
    if isinstance(X, list | tuple):
        return _length(X[0]) if X else None
    shape = getattr(X, "shape", ())
    return int(shape[1]) if len(shape) > 1 else None


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    assert_all_finite(weights, input_name="sample_weight")
    if not _one_per_row("sample_weight", weights, n_rows).any():
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero.")
    return weights


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def _one_per_row(name: str, values: np.ndarray, n_rows: int) -> np.ndarray:
    if values.shape != (n_rows,):
        raise ValueError(f"{name} needs one value a row, shape ({n_rows},); got {values.shape}.")
    return values


def _encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if labels.dtype == object and not all(isinstance(label, str) for label in labels.flat):
        raise ValueError("Unknown label type: y has missing labels, or labels of mixed types.")
    assert_all_finite(labels, input_name="y")
    if not is_multilabel(labels):
        labels = column_or_1d(labels, warn=True)
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def _numeric_target(y: ArrayLike) -> np.ndarray:
    target = np.asarray(y)
    if target.ndim == 2 and target.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, but it has {target.shape[1]} columns. Stacking predicts one "
            "target: wrap the stack in sklearn.multioutput.MultiOutputRegressor for several."
        )
    target = column_or_1d(target, warn=True)
    if target.dtype.kind not in "iuf":
        target = target.astype(np.float64)
    assert_all_finite(target, input_name="y")
    return target
