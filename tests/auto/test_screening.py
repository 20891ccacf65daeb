import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from adastack import AutoBoostClassifier, AutoBoostRegressor, AutoStackRegressor
from adastack.auto.preparation import screening
from adastack.auto.preparation.target_encoding import EncodingTargets
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold

pytestmark = pytest.mark.filterwarnings("ignore::adastack.auto.LeftOutColumnsWarning")


@pytest.fixture
def hurried(monkeypatch, quick):
    """Any time limit leaves room for ten features, so that the tests need not be timed."""
    monkeypatch.setattr(screening, "_FEWEST_FEATURES", 10)
    monkeypatch.setattr(screening, "CELLS_A_SECOND", 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_correlations_are_those_of_each_folds_training_rows(form):
    X, y = np.split(np.random.default_rng(0).normal(3, size=(40, 6)), [5], axis=1)
    folds = [Fold.from_mask(np.arange(40) % 2 == number) for number in range(2)]
    targets = EncodingTargets.of(Data(X, y[:, 0]))
    expected = [abs(np.corrcoef(X[train].T, y[train].T)[-1, :-1]) for train, _ in folds]
    assert_allclose(screening._correlations(form(X), targets, folds), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", [AutoBoostRegressor, AutoStackRegressor])
def test_the_column_that_matters_is_kept(kind, form, hurried):
    X = np.random.default_rng(0).normal(size=(300, 200))
    model = kind(time_limit=1e6, cv=2, random_state=0).fit(form(X[:90]), X[:90, 77])
    assert model.score(form(X[90:]), X[90:, 77]) > 0.6
    assert len(model.left_out_) >= 170
    assert model.left_out_.get("x77") is None
    assert model.predict_interval(form(X)).shape == (300, 2)


def test_screening_fakes_no_skill(hurried):
    model = AutoBoostClassifier(time_limit=1e6, scoring="roc_auc", cv=3, random_state=0)
    tables = np.random.default_rng(0).normal(size=(6, 80, 1_000))
    assert np.mean([model.fit(X, np.arange(80) % 2).cv_score_ for X in tables]) < 0.56
