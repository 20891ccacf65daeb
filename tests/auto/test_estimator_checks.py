import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from adastack import (
    AutoBoostClassifier,
    AutoBoostRegressor,
    AutoStackClassifier,
    AutoStackRegressor,
)

KINDS = AutoBoostClassifier, AutoBoostRegressor, AutoStackClassifier, AutoStackRegressor


def expected_failures(estimator):
    reason = "a weighted row falls in one fold, and its repeats in several"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [kind(cv=2, n_jobs=1) for kind in KINDS], expected_failed_checks=expected_failures
)
def test_scikit_learn_accepts(estimator, check, quick):
    check(estimator)
