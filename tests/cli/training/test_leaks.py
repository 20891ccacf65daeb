import numpy as np
import polars as pl

from adastack.cli.training.leaks import find_leaks
from adastack.cli.training.target import Target

random = np.random.default_rng(0)


def test_columns_filled_in_after_the_event():
    survived = random.integers(2, size=600)
    X = pl.DataFrame(
        {
            "boat": [str(random.integers(15)) if alive else None for alive in survived],
            "body": [
                None if alive or random.random() > 0.2 else random.random() for alive in survived
            ],
            "fare": survived + random.normal(size=600),
            "name": [f"n{n}" for n in range(600)],
        }
    )
    leaks = find_leaks(X, Target("survived", survived, np.array(["no", "yes"])))
    assert list(leaks) == ["boat", "body"]
    assert "the target is 'no'" in leaks["body"]


def test_a_target_in_other_units():
    price = np.exp(3 * random.normal(size=500))
    X = pl.DataFrame({"tax": price / 5, "size": np.log(price) + random.normal(size=500)})
    assert list(find_leaks(X, Target("price", price, None))) == ["tax"]
