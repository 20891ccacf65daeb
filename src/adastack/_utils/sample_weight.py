"""How sample weights reach an estimator, also one at the end of a `Pipeline`."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the fit parameters of a pipeline's final estimator, and that estimator."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def weight_keyword(estimator: Any) -> str | None:
    """The keyword under which `estimator.fit` takes sample weights, if it does."""
    prefix, step = last_step(estimator)
    return f"{prefix}sample_weight" if has_fit_parameter(step, "sample_weight") else None
