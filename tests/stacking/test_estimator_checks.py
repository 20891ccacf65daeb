import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from adastack.stacking import NonNegativeRegressor, StackingClassifier, StackingRegressor

OUT_OF_FOLD = "fit_transform is out of fold, so it differs from fit followed by transform"


def two_trees(tree):
    return [(f"tree{seed}", tree(max_depth=3, random_state=seed)) for seed in range(2)]


def expected_failures(estimator):
    if not hasattr(estimator, "transform"):
        return {}
    return dict.fromkeys(
        ["check_transformer_general", "check_transformer_data_not_an_array"], OUT_OF_FOLD
    )


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        StackingClassifier(two_trees(DecisionTreeClassifier), cv=3),
        StackingRegressor(two_trees(DecisionTreeRegressor), cv=3),
        NonNegativeRegressor(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)
