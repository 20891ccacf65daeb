"""The checked training data of a fit in this process."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from adastack.boosting.data.shard import NO_ROWS


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Checked training data. `y`, `sample_weight` and `held_out` count on through `X_val`.

    X is the encoded matrix or, for a learner that wants it, the user's frame; `encoded` then holds
    the matrix. `groups` are codes for the rows of X. `training_order` lists the rows that are not
    held out, where their order matters.
    """

    X: Any
    y: NDArray[Any]
    sample_weight: NDArray[np.float64] | None
    classes: NDArray[Any] | None
    n_categories: NDArray[np.int64]
    held_out: NDArray[np.intp] = field(default_factory=NO_ROWS.copy)
    X_val: Any = None
    encoded: Any = None
    groups: NDArray[np.intp] | None = None
    training_order: NDArray[np.intp] | None = None

    @property
    def parts(self) -> list[Any]:
        return [self.X] if self.X_val is None else [self.X, self.X_val]

    def matrix(self) -> Any:
        if self.X_val is None:
            return self.X
        if any(map(sparse.issparse, self.parts)):
            return sparse.vstack(list(map(sparse.csr_matrix, self.parts)), format="csr")
        return np.concatenate(self.parts)

    def training_rows(self) -> NDArray[np.intp] | None:
        """The rows that learners see, or None if that is all of them."""
        if not len(self.held_out) and (self.sample_weight is None or self.sample_weight.all()):
            return None
        is_seen = (
            np.ones(len(self.y), bool) if self.sample_weight is None else self.sample_weight > 0
        )
        is_seen[self.held_out] = False
        return np.flatnonzero(is_seen)

    def rows_of_X(self, rows: NDArray[np.intp]) -> Any:
        if not isinstance(self.X, np.ndarray):
            return _safe_indexing(self.X, rows)
        return self.X.T.take(rows, axis=-1).T if self.X.flags.f_contiguous else self.X[rows]

    def as_numbers(self) -> Any:
        """X as a matrix, whatever the learner gets."""
        X = self.X if self.encoded is None else self.encoded
        return X.tocsr() if sparse.issparse(X) else np.reshape(X, (len(X), -1))

    def take(self, rows: NDArray[np.intp], weights: NDArray[np.float64]) -> "TrainingSet":
        encoded, groups = (
            None if own is None else own[rows] for own in (self.encoded, self.groups)
        )
        X, y = self.rows_of_X(rows), self.y[rows]
        return TrainingSet(
            X, y, weights, self.classes, self.n_categories, encoded=encoded, groups=groups
        )
