"""One boosting loop, a class for each algorithm, and the estimators on top.

`estimators` turn the user's arguments into `data` and `params`. The `loop` asks one of the
`algorithms` for each round, which asks one of the `learners` to fit. `assembly` makes the model.
"""

from adastack.boosting.estimators.classifier import AdaBoostClassifier
from adastack.boosting.estimators.gradient.classifier import GradientBoostingClassifier
from adastack.boosting.estimators.gradient.regressor import GradientBoostingRegressor
from adastack.boosting.estimators.regressor import AdaBoostRegressor
from adastack.boosting.foreign_ensemble import ForeignEnsemble

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "ForeignEnsemble",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
]
