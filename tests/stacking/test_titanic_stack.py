import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stacking.spies import plain_loop

from adastack import out_of_fold


@pytest.fixture(scope="module")
def recipe():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "titanic_stack.py"))


def test_the_matrices_equal_those_of_a_plain_fold_loop(recipe):
    X, X_test, y, _ = recipe["read_passengers"]()
    stack, cv = recipe["make_stack"](n_trees=5).fit(X, y), recipe["FOLDS"]
    loops = [plain_loop(member, X, y, X_test, cv.split(X)) for _, member in stack.estimators]
    train, test = (np.hstack(blocks) for blocks in zip(*loops, strict=True))
    assert_array_equal(stack.oof_predictions_, train)
    assert_allclose(stack.transform(X_test), test)
    assert_array_equal(stack.predict(X_test), stack.final_estimator.fit(train, y).predict(test))

    by_hand = out_of_fold(stack.named_estimators.adaboost, X, y, X_test, cv=cv, method="predict")
    assert_allclose(np.vstack(by_hand), np.vstack([train, test])[:, 2:3])


def test_it_runs_and_beats_the_majority_class(recipe, capsys):
    recipe["main"](n_trees=5)
    printed = capsys.readouterr().out
    assert "gradient_boosting" in printed
    assert float(printed.split()[-1]) > 0.75
