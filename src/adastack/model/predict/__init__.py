"""Prediction from an `Ensemble`.

`interface` holds the functions to call, and `predictor` chooses among three evaluators:

- `steps`: a sum of stumps as one table lookup per feature, on the bins from `binning`;
- `bitvector`: blocks of rows through deeper trees without branches, by way of `bitsets`, and
  `paths` or `leaf_index`; `float32_search` speeds up its binning;
- `traversal`: ordinary descent from node to node, for a few rows; `choice` says how few.

`matrix` reads their input and `lookup` sums their output. `quantized` regroups the trees of the
Auto estimators, and `median` serves AdaBoost.R2.
"""

from adastack.model.predict.interface import apply, predict, staged_predict, step_functions
from adastack.model.predict.median import weighted_median
from adastack.model.predict.predictor import predict_once
from adastack.model.predict.steps import StepFunction
from adastack.model.predict.traversal import Forest, goes_right

__all__ = [
    "Forest",
    "StepFunction",
    "apply",
    "goes_right",
    "predict",
    "predict_once",
    "staged_predict",
    "step_functions",
    "weighted_median",
]
