"""Default Auto models on drawn tables whose truth is known.

Each case fits once, and is then held to what users rely on. For a long search, set
`ADASTACK_TRUTH_SEEDS` to a number of seeds: that adds the sizes at which Auto changes course, and
AutoStack.
"""

import os
from itertools import product
from typing import NamedTuple

import lightgbm
import numpy as np
import pytest
from truth_tables import KINDS, draw

import adastack

N_SEEDS = int(os.environ.get("ADASTACK_TRUTH_SEEDS", "0"))
# Around the changes to best-first trees, to trials, to three folds and to one held-out part.
SIZES = (300, 1_900, 2_100, 2_400, 2_600, 9_900, 10_100, 39_000, 41_000, 99_000, 101_000)
CASES = [("AutoBoost", kind, 1_200, 0) for kind in KINDS]
CASES += product(["AutoBoost"], KINDS, SIZES, range(1, N_SEEDS + 1))
CASES += product(["AutoStack"], KINDS, (300, 2_900, 3_100), range(1, N_SEEDS + 1))


class Outcome(NamedTuple):
    """Each model's loss on every new row: log loss, or squared error."""

    ours: np.ndarray
    constant: np.ndarray
    peer: np.ndarray
    printed: np.ndarray  # the same for the out-of-fold predictions behind `cv_score_`
    cv_score: float
    total_ratio: float
    lowest_ratio: float


def losses(y, predicted):
    if predicted.ndim == 1:
        return (y - predicted) ** 2
    return -np.log(np.maximum(predicted[np.arange(len(y)), y], 1e-15))


def outcome_of(case):
    family, kind, n_rows, seed = case
    X, y, X_new, y_new = draw(kind, n_rows, seed)
    has_classes = y.dtype.kind == "i"
    task, method = ("Classifier", "predict_proba") if has_classes else ("Regressor", "predict")
    model = getattr(adastack, family + task)(random_state=seed, n_jobs=1).fit(X, y)
    dates = dict.fromkeys(X.select_dtypes("datetime"), "int64")
    peer = getattr(lightgbm, "LGBM" + task)(verbose=-1, n_jobs=1).fit(X.astype(dates), y)
    constant = np.bincount(y) / len(y) if has_classes else y.mean()
    predicted, in_sample = getattr(model, method)(X_new), getattr(model, method)(X)
    tested = ~np.isnan(model.oof_predictions_.reshape(len(y), -1)[:, 0])
    return Outcome(
        losses(y_new, predicted),
        losses(y_new, np.broadcast_to(constant, predicted.shape)),
        losses(y_new, getattr(peer, method)(X_new.astype(dates))),
        losses(y[tested], model.oof_predictions_[tested]),
        -model.cv_score_ if has_classes else model.cv_score_**2,
        (in_sample[:, -1].mean() / constant[-1]) if has_classes else in_sample.mean() / constant,
        1.0 if has_classes or y.min() < 0 else predicted.min() / constant,
    )


def standard_error(values):
    return values.std() / np.sqrt(len(values))


def assert_no_worse(ours, other, factor):
    assert ours.mean() <= factor * other.mean() + 3 * standard_error(ours - other) + 1e-3


def assert_the_printed_score_is_close_to_that_on_new_rows(outcome, kind):
    assert outcome.cv_score == pytest.approx(outcome.printed.mean(), rel=1e-6, abs=1e-9)
    printed, actual = outcome.cv_score, outcome.ours.mean()
    # A few hundred rows may miss a long tail, and then understate their own spread.
    spread = max(outcome.printed.std(), outcome.ours.std())
    printed_error = spread / np.sqrt(len(outcome.printed))
    noise = 3 * np.hypot(printed_error, standard_error(outcome.ours)) + 0.01
    # How far a time series moves in one stretch varies several times over. And a fold's model
    # learns from fewer rows than the final one, so the score may err on the safe side.
    factor = 10 if kind.is_time_series else 1.15
    assert actual <= factor * printed + noise
    assert printed <= 1.5 * factor * actual + noise


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_defaults_are_right(case):
    outcome, kind = outcome_of(case), KINDS[case[1]]
    assert_the_printed_score_is_close_to_that_on_new_rows(outcome, kind)
    assert outcome.total_ratio == pytest.approx(1, abs=0.2 if kind.has_rare_class else 0.05)
    assert outcome.lowest_ratio >= 0
    if kind.can_beat_a_constant:
        assert_no_worse(outcome.ours, outcome.constant, 1.03)
    assert_no_worse(outcome.ours, outcome.peer, 2.0 if kind.is_time_series else 1.15)
