import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_sessions import assert_agrees

from adastack import AutoBoostRegressor, AutoStackRegressor, explain, load, save
from adastack.auto.preparation.features import Features
from adastack.columns import learn_schema
from adastack.validation.data import Data

pytestmark = pytest.mark.usefixtures("quick")

N_SHOPS, N_ROWS = 300, 3_600
random = np.random.default_rng(0)
SHOP, (PRICE, NOISE) = random.integers(N_SHOPS, size=N_ROWS), random.normal(size=(2, N_ROWS))
X = pd.DataFrame({"shop": [f"s{code}" if code else None for code in SHOP], "price": PRICE})
y = random.choice([-2, 2], N_SHOPS)[SHOP] * PRICE + 0.3 * NOISE  # no shop's mean tells anything
TRAIN, NEW = slice(3_000), slice(3_000, None)


def features_for(target):
    return Features.learn(*learn_schema(X), Data.checked(X, target, classify=False), 0)


def test_levels_are_left_out_where_they_do_not_validate():
    assert not features_for(PRICE + NOISE).schema.level_blocks


def test_training_rows_get_the_codes_that_new_rows_would():
    features = features_for(y)
    is_block = np.isin(features.used, list(features.schema.level_blocks))
    assert features.n_categories[is_block].tolist() == [255, N_SHOPS - 256]
    encoded = features.schema.encode(X, "Example")[:, features.used]
    assert_array_equal(features.cross_fitted()[:, is_block], encoded[:, is_block])


@pytest.mark.parametrize("kind", [AutoBoostRegressor, AutoStackRegressor])
def test_a_slope_for_each_shop_is_learned_saved_and_exported(kind, tmp_path):
    save(kind(cv=2, random_state=0).fit(X[TRAIN], y[TRAIN]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(X[NEW], y[NEW]) > 0.15  # in a quick fit; an encoding alone scores 0
    assert_agrees(model, X[NEW])
    if kind is AutoBoostRegressor:
        values = explain.contributions(model, X[:20])
        assert values.shape == (20, 3)
        assert_allclose(values.sum(axis=1), model.predict(X[:20]), atol=1e-5)
