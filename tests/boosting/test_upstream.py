"""scikit-learn's own AdaBoost tests, on our classes."""

from upstream import adopt

from adastack import AdaBoostClassifier, AdaBoostRegressor

adopt(
    globals(),
    "sklearn.ensemble.tests.test_weight_boosting",
    AdaBoostClassifier=AdaBoostClassifier,
    AdaBoostRegressor=AdaBoostRegressor,
)
