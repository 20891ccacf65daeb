"""A fit on rows in this process: sets up the shard and the learner for the loop."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from adastack._jit.thread_pool import ThreadPool
from adastack.boosting.assembly import assemble
from adastack.boosting.foreign import ForeignEnsemble, ForeignLearner
from adastack.boosting.learners import TreeLearner
from adastack.boosting.loop import LearnerFactory, Outcome
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import NO_ROWS, Shard
from adastack.engine import BinnedData, bin_matrix


@dataclass(frozen=True, eq=False)
class Problem:
    """Checked training data. `y`, `sample_weight` and `held_out` count on through `X_val`.

    X is the encoded matrix or, for a learner that wants it, the user's frame; `encoded` then holds
    the matrix. `groups` are codes for the rows of X.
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
        return self.X[rows] if isinstance(self.X, np.ndarray) else _safe_indexing(self.X, rows)

    def numbers(self) -> Any:
        """X as a matrix, whatever the learner gets."""
        X = self.X if self.encoded is None else self.encoded
        return X.tocsr() if sparse.issparse(X) else np.reshape(X, (len(X), -1))

    def part(self, rows: NDArray[np.intp], weights: NDArray[np.float64]) -> "Problem":
        encoded, groups = (
            None if own is None else own[rows] for own in (self.encoded, self.groups)
        )
        X, y = self.rows_of_X(rows), self.y[rows]
        return Problem(
            X, y, weights, self.classes, self.n_categories, encoded=encoded, groups=groups
        )

    def prepare(
        self, recipe: BoostingParams, workers: ThreadPool, table: BinnedData | None = None
    ) -> tuple[Shard, LearnerFactory]:
        learner = partial(ForeignLearner, self.parts, self.classes)
        if recipe.shape is not None and table is None:
            edge_rows = self.training_rows() if recipe.max_bins else None
            table = bin_matrix(
                self.matrix(), self.n_categories, recipe.max_bins, workers, edge_rows
            )
        shard = Shard(table, self.y, self.sample_weight, workers, self.held_out)
        return shard, learner if table is None else TreeLearner

    def ensemble(self, outcome: Outcome, recipe: BoostingParams) -> Any:
        if recipe.shape is None:
            return ForeignEnsemble.of(outcome, recipe, self.classes)
        return assemble(outcome, recipe, self.n_categories > 0)
