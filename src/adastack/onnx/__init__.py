"""A booster or an AutoStack as an ONNX model, to predict without Python."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from adastack.boosting.estimators.prediction import EnsembleModel
from adastack.model.ensemble import Ensemble

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_onnx"]


def to_onnx(
    model: Any, *, dtype: DTypeLike | None = None, coverage: float | None = None
) -> "ModelProto":
    """Convert a fitted booster of built-in trees, or an AutoStack, to ONNX.

    A model fitted on an array of numbers has one input, `X`, of shape (rows, features). Any other
    has one input of shape (rows,) for each column, under its name: text as strings, and the rest as
    float64, with NaN for missing. A classifier's outputs are `label`, which follows its
    `threshold_`, and `probabilities`. A regressor's is `value`, which has a column for each of
    several quantiles.

    Parameters
    ----------
    model : AdaBoost, GradientBoosting, AutoBoost or AutoStack classifier or regressor
    dtype : {float32, float64}, optional
        The type of the one input `X`. By default it is float32, but float64 for an AutoStack,
        for a model with features of several columns, and for a booster whose levels or thresholds
        float32 cannot resolve. The graph computes in float64 either way.
    coverage : float, optional
        For an Auto regressor: add the output `interval`, which is `predict_interval(X, coverage)`.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    TypeError
        If the model holds estimators of your own, levels that ONNX inputs cannot tell apart, or
        free text with over 4,000 n-grams.
        Also for a `coverage`, if it has no intervals.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier, to_onnx
    >>> model = AdaBoostClassifier().fit([[1.0], [2.0], [3.0]], [0, 0, 1])
    >>> [output.name for output in to_onnx(model).graph.output]
    ['label', 'probabilities']
    """
    ensemble = _convertible_ensemble(model)
    if coverage is not None and getattr(model, "intervals_", None) is None:
        raise TypeError(
            f"This {type(model).__name__} has no prediction intervals to convert. Fit an "
            "AutoBoostRegressor or an AutoStackRegressor."
        )
    requested = None if dtype is None else np.dtype(dtype)
    if requested is not None and requested not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {requested}.")
    if find_spec("onnx") is None:
        raise ModuleNotFoundError(
            "Converting to ONNX needs the onnx package. In your clone of adastack, run: "
            'pip install ".[onnx]"',
            name="onnx",
        )
    from adastack.onnx.conversion import convert

    return convert(model, ensemble, requested, coverage)


def _convertible_ensemble(model: Any) -> Ensemble:
    """Return the model's boosted trees, or raise if any part of the model has no ONNX form."""
    name = type(model).__name__
    if hasattr(model, "final_estimator"):
        raise TypeError(
            f"{name} cannot be converted to ONNX, since its members are estimators of your own. "
            "Use AutoStack, or keep this stack with adastack.save and predict in Python."
        )
    if not isinstance(model, EnsembleModel):
        raise TypeError(
            f"{name} cannot be converted to ONNX: only adastack's boosters and AutoStack can."
        )
    check_is_fitted(model)
    if hasattr(model, "members_"):
        if extras := [repr(member.name) for member in model.members_ if member.is_extra]:
            raise TypeError(
                f"This {name} cannot be converted to ONNX, since its blend uses "
                f"{', '.join(extras)} from extra_estimators. Fit it without extra_estimators, or "
                "keep it with adastack.save."
            )
        return model.boosters_
    if getattr(model, "init_estimator_", None) is not None:
        raise TypeError(
            f"This {name} cannot be converted to ONNX, since it starts from your init estimator. "
            "Fit it without init, or keep it with adastack.save."
        )
    if not isinstance(model.ensemble_, Ensemble):
        raise TypeError(
            f"This {name} cannot be converted to ONNX, since its learners are not built-in trees. "
            "Fit it with max_depth in place of estimator, or keep it with adastack.save."
        )
    return model.ensemble_
