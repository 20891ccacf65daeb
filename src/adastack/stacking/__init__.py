"""Out-of-fold stacking: every feature of a row comes from a model that never saw that row.

`data` and `folds` prepare the input, `runner` makes all the fits through `fitting`, `outputs` turns
models into columns, and the estimators fit a final model on those columns.
"""

from adastack.stacking.classifier import StackingClassifier
from adastack.stacking.combiners import NonNegativeClassifier, NonNegativeRegressor
from adastack.stacking.features import out_of_fold
from adastack.stacking.regressor import StackingRegressor
from adastack.validation.leaderboard import Leaderboard

__all__ = [
    "Leaderboard",
    "NonNegativeClassifier",
    "NonNegativeRegressor",
    "StackingClassifier",
    "StackingRegressor",
    "out_of_fold",
]
