"""scikit-learn's own stacking tests, on our classes."""

from upstream import adopt

from adastack import StackingClassifier, StackingRegressor

adopt(
    globals(),
    "sklearn.ensemble.tests.test_stacking",
    StackingClassifier=StackingClassifier,
    StackingRegressor=StackingRegressor,
)
