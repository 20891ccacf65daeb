import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)

ESTIMATORS = [
    AdaBoostClassifier(n_estimators=5),
    AdaBoostClassifier(n_estimators=5, probability="sklearn", max_depth=2),
    AdaBoostClassifier(n_estimators=5, algorithm="SAMME.R"),
    AdaBoostClassifier(n_estimators=5, algorithm="gentle"),
    AdaBoostClassifier(n_estimators=5, algorithm="logit"),
    AdaBoostClassifier(n_estimators=5, algorithm="logit", probability="sklearn"),
    AdaBoostClassifier(n_estimators=10, sampling="balanced", max_bins=64),
    AdaBoostRegressor(n_estimators=5),
    AdaBoostRegressor(n_estimators=5, sampling="reweight"),
    AdaBoostRegressor(n_estimators=5, algorithm="gradient"),
    AdaBoostRegressor(Ridge(), n_estimators=3),
    GradientBoostingClassifier(n_estimators=5),
    GradientBoostingRegressor(n_estimators=20),
]


def expected_failures(estimator):
    if not hasattr(estimator, "sampling"):
        return {}
    is_calibrated = getattr(estimator, "probability", "") == "calibrated"
    draws_rows = estimator.sampling != "reweight" and estimator.algorithm != "gradient"
    if not (draws_rows or is_calibrated):
        return {}
    reason = "rows are drawn, for learners or for calibration, and a weight is one row, not several"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_accepts(estimator, check):
    check(estimator)
