"""Estimators that make the choices for the user.

`study` prepares the rows, their `folds` and their `features`. `search` boosts the candidates of
`portfolio` on every fold, `members` adds a stack's other models, and `blend` weighs them all.
"""

from adastack.auto.boost import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto.stack import AutoStackClassifier, AutoStackRegressor

__all__ = ["AutoBoostClassifier", "AutoBoostRegressor", "AutoStackClassifier", "AutoStackRegressor"]
