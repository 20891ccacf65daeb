"""Seeded tables of the kinds on which defaults go wrong, with new rows from the same source."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

N_NEW = 8_000


class Kind(NamedTuple):
    """`make(X, random, n_training_rows)` may add columns to X, and returns the target."""

    make: Callable
    n_copies: int = 1
    is_time_series: bool = False
    has_rare_class: bool = False
    can_beat_a_constant: bool = True


def labels(logits, random):
    return (random.random(len(logits)) < expit(logits)).astype(int)


def categories(X, name, n_levels, random, skew=0.0):
    shares = 1 / np.arange(1, n_levels + 1) ** skew
    codes = random.choice(n_levels, len(X), p=shares / shares.sum())
    X[name] = pd.Categorical([f"{name}{code}" for code in codes])
    return codes


def noise(X, random, n_rows):
    categories(X, "name", n_rows // 4, random)
    return labels(np.full(len(X), -1.0), random)


def weak_signal(X, random, n_rows):
    return labels(0.7 * X.a, random)


def cycle(X, random, n_rows):
    X["phase"] = np.arange(len(X)) % 3
    return 3.0 * X.phase + X.a + random.normal(size=len(X))


def dated(X, n_rows):
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(np.arange(len(X)) * 1000 // n_rows, "D")


def trend(X, random, n_rows):
    dated(X, n_rows)
    return 20 + 6 * np.minimum(np.arange(len(X)) / n_rows, 0.85) + X.a + random.normal(size=len(X))


def walk(X, random, n_rows):
    dated(X, n_rows)
    return 100 + random.normal(size=len(X)).cumsum() * 20 / n_rows**0.5 + X.a


def tail(X, random, n_rows):
    share = max(0.001, 30 / n_rows)
    return labels(np.where(X.a > X.a.quantile(1 - share), 3.0, -5.0), random)


def skew(X, random, n_rows):
    amounts = np.exp(4 + 0.6 * X.a + 0.3 * X.b + 1.2 * random.normal(size=len(X)))
    return amounts * (random.random(len(X)) < 0.7)


def counts(X, random, n_rows):
    return random.poisson(np.exp(X.a - 2 + (X.b > 0))).astype(float)


def rare_levels(X, random, n_rows):
    codes = categories(X, "shop", n_rows // 8, random, skew=0.7)
    return 10 + 2 * random.normal(size=n_rows)[codes] + X.a + random.normal(size=len(X))


def slopes(X, random, n_rows):
    codes = categories(X, "shop", min(200, n_rows // 40), random)
    return 10 + np.where(codes % 2, 2, -2) * X.a + random.normal(size=len(X))


def rare_classes(X, random, n_rows):
    logits = np.column_stack([X.a, X.b, np.log(max(0.002, 15 / n_rows)) + X.c])
    return (random.random((len(X), 1)) > softmax(logits, axis=1).cumsum(axis=1)).sum(axis=1)


def natural_repeats(X, random, n_rows):
    X[:] = random.integers(2, size=X.shape)
    return labels(np.where(X.a == X.b, 2.0, -2.0), random)


KINDS = {
    "noise": Kind(noise),
    "copies": Kind(weak_signal, n_copies=3),
    "natural_repeats": Kind(natural_repeats),
    "cycle": Kind(cycle),
    "trend": Kind(trend, is_time_series=True),
    # A walk may well return to its mean.
    "walk": Kind(walk, is_time_series=True, can_beat_a_constant=False),
    "tail": Kind(tail, has_rare_class=True),
    "skew": Kind(skew),
    "counts": Kind(counts),
    "rare_levels": Kind(rare_levels),
    "slopes": Kind(slopes),
    "rare_classes": Kind(rare_classes, has_rare_class=True),
}


def draw(name, n_rows, seed):
    """Return X and y, then new rows of each: for a time series, the next sixth of its length."""
    kind, random = KINDS[name], np.random.default_rng([seed, n_rows, *name.encode()])
    n_distinct = n_rows // kind.n_copies
    n_new = n_rows // 6 if kind.is_time_series else N_NEW
    X = pd.DataFrame(random.normal(size=(n_distinct + n_new, 4)), columns=list("abcd"))
    y = np.asarray(kind.make(X, random, n_distinct))
    rows = np.tile(np.arange(n_distinct), kind.n_copies)
    return X.iloc[rows], y[rows], X.iloc[n_distinct:], y[n_distinct:]
