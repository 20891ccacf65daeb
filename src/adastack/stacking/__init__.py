"""Out-of-fold stacking: every feature of a row comes from a model that never saw that row.

`base` runs the stages of a fit. It checks the `arguments`, has `adastack.validation` cross-validate
the `members`, and fits the final model, such as one of the `combiners`, on their predictions and
any `passthrough` columns. `features` gives one estimator's predictions, for stacking by hand.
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
