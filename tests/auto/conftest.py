import numpy as np
import pandas as pd
import pytest

from adastack.auto.boosters import candidates
from adastack.auto.members import defaults


@pytest.fixture
def quick(monkeypatch):
    """Small models, for tests that are not about accuracy."""
    monkeypatch.setattr(candidates, "_MOST_ROUNDS", 12)
    monkeypatch.setattr(defaults, "_MOST_TREES", 2)


@pytest.fixture
def shop():
    """Make sales that depend on the price, the weekday and which of many shops made them."""
    appeal = np.random.default_rng(0).normal(size=300)

    def make(n_rows, seed):
        random = np.random.default_rng(seed)
        shops = random.integers(0, len(appeal), n_rows)
        days = pd.to_datetime(random.integers(18_000, 20_000, n_rows), unit="D")
        X = pd.DataFrame(
            {
                "receipt": [f"r{seed}-{row}" for row in range(n_rows)],
                "country": "NZ",
                "shop": [f"shop {number}" for number in shops],
                "sold": days,
                "price": random.normal(size=n_rows),
                "colour": random.choice(["red", "blue", None], n_rows),
                "note": np.nan,
            }
        )
        y = appeal[shops] + 2 * (days.day_of_week >= 5) - X["price"] + random.normal(0, 0.2, n_rows)
        return X, y.to_numpy()

    return make
