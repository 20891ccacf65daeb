"""scikit-learn's own tests of ensembles of named members, on our classes."""

from upstream import adopt

from adastack import StackingClassifier, StackingRegressor

adopt(
    globals(),
    "sklearn.ensemble.tests.test_common",
    StackingClassifier=StackingClassifier,
    StackingRegressor=StackingRegressor,
)
