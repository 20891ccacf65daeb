import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from adastack import StackingClassifier


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_catboost_may_have_lists_and_dicts_as_parameters(in_pipeline):
    booster = pytest.importorskip("catboost").CatBoostClassifier(
        iterations=3,
        cat_features=["town"],
        class_weights={"no": 1, "yes": 2},
        silent=True,
        allow_writing_files=False,
    )
    member = make_pipeline("passthrough", booster) if in_pipeline else booster
    X, y = pd.DataFrame({"town": ["a", "b"] * 10}), ["no", "yes"] * 10
    assert StackingClassifier([("cat", member)], cv=2).fit(X, y).score(X, y) == 1
    assert not booster.is_fitted()
    assert booster.get_params()["class_weights"] == {"no": 1, "yes": 2}
