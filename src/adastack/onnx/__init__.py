"""A booster as an ONNX model, to predict without Python."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from adastack.boosting.predicting import EnsembleModel
from adastack.model.ensemble import Ensemble

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_onnx"]


def to_onnx(model: Any, *, dtype: DTypeLike = np.float32) -> "ModelProto":
    """Convert a fitted booster of built-in trees to ONNX.

    A model fitted on an array of numbers has one input, `X`, of shape (rows, features). Any other
    has one input of shape (rows,) for each column, under its name: text as strings, and the rest as
    float64, with NaN for missing. A classifier's outputs are `label` and `probabilities`, and a
    regressor's is `value`.

    Parameters
    ----------
    model : AdaBoostClassifier, AdaBoostRegressor, AutoBoostClassifier or AutoBoostRegressor
    dtype : {float32, float64}, default=float32
        The type of the one input `X`. The graph computes in float64 either way.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    TypeError
        For a stack, or a booster of other learners.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier, to_onnx
    >>> model = AdaBoostClassifier().fit([[1.0], [2.0], [3.0]], [0, 0, 1])
    >>> [output.name for output in to_onnx(model).graph.output]
    ['label', 'probabilities']
    """
    _require_built_in_trees(model)
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    if find_spec("onnx") is None:
        raise ModuleNotFoundError(
            "Converting to ONNX needs the onnx package: pip install 'adastack[onnx]'", name="onnx"
        )
    from adastack.onnx.outputs import convert

    return convert(model, np.dtype(dtype))


def _require_built_in_trees(model: Any) -> None:
    name = type(model).__name__
    if isinstance(model, EnsembleModel):
        check_is_fitted(model)
    if not isinstance(model, EnsembleModel) or not hasattr(model, "ensemble_"):
        raise TypeError(
            f"{name} cannot be converted to ONNX: only adastack's boosters of built-in trees can. "
            "Use AutoBoost or AdaBoost, or keep a stack with adastack.save and predict in Python."
        )
    if not isinstance(model.ensemble_, Ensemble):
        raise TypeError(
            f"This {name} cannot be converted to ONNX, since its learners are not built-in trees. "
            "Fit it with max_depth in place of estimator, or keep it with adastack.save."
        )
