"""A linear or logistic regression."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


@dataclass(frozen=True, eq=False)
class LinearModel:
    """`X @ coefficients + intercept`, in which a missing value counts as 0.

    Attributes
    ----------
    coefficients : shape (features, outputs).
    intercept : shape (outputs,).
    """

    coefficients: NDArray[np.float64]
    intercept: NDArray[np.float64]

    predicts_logits: ClassVar[bool] = True

    @classmethod
    def from_sklearn_arrays(
        cls, coef: ArrayLike, intercept: ArrayLike, feature_scale: ArrayLike = 1.0
    ) -> Self:
        """Build from `coef_` and `intercept_`, and the `scale_` of any `MaxAbsScaler` before."""
        coefficients = np.atleast_2d(np.asarray(coef, np.float64)) / np.asarray(feature_scale)
        return cls(np.ascontiguousarray(coefficients.T), np.array(intercept, np.float64, ndmin=1))

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """`X` may be sparse: of all members, this one alone can do without a scaler."""
        outputs = X @ self.coefficients
        if np.isnan(outputs).any():
            X = X.copy()
            np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False)
            outputs = X @ self.coefficients
        return outputs + self.intercept
