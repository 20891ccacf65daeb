"""The user's `init` estimator, from whose predictions boosting starts."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from adastack.losses import logits_of

_EPSILON = float(np.finfo(np.float64).eps)


def fit_init(init: Any, X: Any, y: NDArray[Any], weights: NDArray[np.float64] | None) -> Any:
    """Return a fitted copy of `init`. A classifier gets class codes."""
    fitted = clone(init, safe=False)
    if weights is None:
        fitted.fit(X, y)
        return fitted
    takes_any = inspect.getfullargspec(fitted.fit).varkw and not isinstance(fitted, Pipeline)
    if not (takes_any or has_fit_parameter(fitted, "sample_weight")):
        raise ValueError(
            f"The initial estimator {type(init).__name__} does not support sample weights."
        )
    fitted.fit(X, y, sample_weight=weights)
    return fitted


def init_logits(init: Any, X: Any) -> NDArray[np.float64]:
    """Return a fitted classifier's probabilities as logits, of shape (rows, outputs)."""
    shares = _finite(init.predict_proba(X), init)
    if shares.shape[1] == 2:
        shares = np.column_stack([1 - shares[:, 1], shares[:, 1]])
    return logits_of(shares.clip(_EPSILON, 1 - _EPSILON))


def init_values(init: Any, X: Any, link: str) -> NDArray[np.float64]:
    """Return a fitted regressor's predictions as raw ones, of shape (rows, 1 or outputs)."""
    values = _finite(init.predict(X), init).reshape(X.shape[0], -1)
    if link == "log" and (values <= 0).any():
        raise ValueError(
            "This loss has a log link, so init must predict values above 0, but "
            f"{type(init).__name__} predicted {values.min():g}."
        )
    return np.log(values) if link == "log" else values


def _finite(predictions: Any, init: Any) -> NDArray[np.float64]:
    values = np.asarray(predictions, np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"The initial estimator {type(init).__name__} predicted NaN or infinity.")
    return values
