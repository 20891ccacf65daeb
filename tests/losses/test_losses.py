from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn import metrics

from adastack._jit.thread_pool import ThreadPool
from adastack.losses import (
    AbsoluteError,
    CustomLoss,
    ExponentialLoss,
    HuberLoss,
    LogLoss,
    MultiQuantileLoss,
    PlattLoss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
    probabilities,
)

LOSSES = [
    LogLoss(2),
    LogLoss(4),
    ExponentialLoss(),
    SquaredError(),
    QuantileLoss(0.8),
    AbsoluteError(zero_is_positive=True),
    *map(TweedieLoss, [1, 1.3, 2]),
    HuberLoss(delta=0.7),
]


def rows_for(loss, n_rows=200):
    random = np.random.default_rng(0)
    raw, weights = random.normal(size=(n_rows, loss.n_outputs)), random.random(n_rows)
    y = random.gamma(2.0, size=n_rows)
    if loss.link == "logit":
        y = random.integers(max(2, loss.n_outputs), size=n_rows, dtype=np.int32)
    return y, raw, weights / weights.sum()


def central_difference(function, raw, output, step=1e-6):
    shift = step * np.eye(raw.shape[1])[output]
    return (function(raw + shift) - function(raw - shift)) / (2 * step)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_derivatives_equal_finite_differences(loss):
    y, raw, weights = rows_for(loss)
    fast = loss.derivatives(y, raw, weights, np.empty((2, *raw.T.shape)))
    assert loss.total(y, raw, weights) == pytest.approx(weights @ loss.pointwise(y, raw))
    for output in range(loss.n_outputs):
        gradient = central_difference(lambda at: loss.pointwise(y, at), raw, output)
        assert_allclose(loss.gradient(y, raw)[:, output], gradient, atol=1e-7)
        assert_allclose(fast.negative_gradients[output], -weights * gradient, atol=1e-9)
        hessian = central_difference(lambda at: loss.gradient(y, at), raw, output)[:, output]
        expected = weights if loss.needs_leaf_update else weights * hessian
        assert_allclose(fast.hessians[output], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        (LogLoss(2), lambda y, raw: metrics.log_loss(y, probabilities(raw, 2))),
        (LogLoss(4), lambda y, raw: metrics.log_loss(y, probabilities(raw, 4))),
        (SquaredError(), metrics.mean_squared_error),
        (QuantileLoss(0.8), lambda y, raw: metrics.mean_pinball_loss(y, raw, alpha=0.8)),
        *(
            (
                TweedieLoss(p),
                lambda y, raw, p=p: metrics.mean_tweedie_deviance(y, np.exp(raw[:, 0]), power=p),
            )
            for p in (1, 1.3, 2)
        ),
        (
            MultiQuantileLoss((0.2, 0.7)),
            lambda y, raw: (
                (
                    metrics.mean_pinball_loss(y, raw[:, 0], alpha=0.2)
                    + metrics.mean_pinball_loss(y, raw[:, 1], alpha=0.7)
                )
                / 2
            ),
        ),
    ],
)
def test_validation_loss_is_scikit_learns_metric(loss, metric):
    y, raw, _ = rows_for(loss)
    assert loss.validation_loss(y, raw).mean() == pytest.approx(metric(y, raw.copy()))


@pytest.mark.parametrize("loss", LOSSES[:-1], ids=repr)
def test_no_constant_beats_the_baseline(loss):
    y, _, weights = rows_for(loss)
    baseline = np.tile(loss.baseline(loss.target_summary(y, weights)), (len(y), 1))
    least = weights @ loss.pointwise(y, baseline)
    for shift in np.random.default_rng(1).normal(scale=0.05, size=(20, loss.n_outputs)):
        assert weights @ loss.pointwise(y, baseline + shift) >= least


def test_a_functions_loss_is_the_integral_of_its_gradient():
    loss, named = CustomLoss(lambda y, raw: (np.exp(raw) - y, np.exp(raw))), TweedieLoss(1)
    y, raw, weights = rows_for(named)
    baseline = loss.fit_baseline(partial(loss.target_summary, y, weights))
    assert_allclose(baseline, named.prior(y, weights))
    expected = named.pointwise(y, raw) - named.pointwise(y, np.tile(baseline, (len(y), 1)))
    assert_allclose(loss.starting_at(baseline).pointwise(y, raw), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_total_of_many_rows_has_the_same_digits_on_any_threads(loss):
    y, raw, weights = (np.concatenate([each] * (100_000 // len(each))) for each in rows_for(loss))
    with ThreadPool(3) as pool:
        assert loss.total(y, raw, weights, pool) == loss.total(y, raw, weights)
    assert loss.total(y, raw, weights) == pytest.approx(weights @ loss.pointwise(y, raw))


def test_a_leaf_update_is_the_quantile_of_each_leafs_residuals():
    loss = QuantileLoss(0.8)
    y, raw, weights = rows_for(loss)
    leaves = np.arange(len(y), dtype=np.int32) % 3
    expected = [
        np.quantile((y - raw[:, 0])[rows], 0.8, weights=weights[rows], method="inverted_cdf")
        for rows in leaves == np.arange(3)[:, None]
    ]
    assert_allclose(loss.leaf_values(y, raw, weights, leaves, 3), expected)


@pytest.mark.parametrize("loss", LOSSES[:2], ids=repr)
def test_the_fitted_scale_minimises_the_log_loss(loss):
    y, raw, weights = rows_for(loss)
    raw += np.eye(loss.n_classes)[y][:, -loss.n_outputs :]
    best = minimize_scalar(lambda scale: weights @ loss.pointwise(y, scale * raw))
    scale, least = PlattLoss.of_scale(raw, y, weights, 0.0).fit_scale(5.0, 1e-6)
    assert_allclose([scale, least], [best.x, best.fun], rtol=1e-3)
