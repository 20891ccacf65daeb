"""scikit-learn's own gradient boosting tests, on our classes."""

from unittest import mock

import pytest
from upstream import adopt

from adastack import GradientBoostingClassifier, GradientBoostingRegressor

LEFT_OUT = {
    "test_max_feature_regression",  # calls the private `_loss`
    "test_huber_overfit",  # reads the private `_loss`
    "test_feature_importance_regression",  # downloads its data
}

with mock.patch.dict(vars(pytest.mark), thread_unsafe=lambda test: test):  # upstream's own mark
    adopt(
        globals(),
        "sklearn.ensemble.tests.test_gradient_boosting",
        only=lambda name: name not in LEFT_OUT,
        GradientBoostingClassifier=GradientBoostingClassifier,
        GradientBoostingRegressor=GradientBoostingRegressor,
    )
