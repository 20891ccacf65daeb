"""One boosting loop, a small rule for each algorithm, and the AdaBoost estimators on top."""

from adastack.boosting.classifier import AdaBoostClassifier
from adastack.boosting.foreign import ForeignEnsemble
from adastack.boosting.regressor import AdaBoostRegressor

__all__ = ["AdaBoostClassifier", "AdaBoostRegressor", "ForeignEnsemble"]
