"""Each algorithm as its paper states it, on scikit-learn's trees. Slow and obvious.

Every function returns the training rows' final raw predictions and each round's weight.
"""

import numpy as np
from scipy.special import expit, softmax
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

EPS = np.finfo(float).eps


def samme(X, y, weights, rounds, rate, depth, cap=None):
    K, first = y.max() + 1, weights / weights.sum()
    w, votes, estimator_weights = first, 0, []
    for _ in range(rounds):
        predicted = DecisionTreeClassifier(max_depth=depth).fit(X, y, w).predict(X)
        error = w[predicted != y].sum()
        estimator_weights.append(rate * (np.log((1 - error) / error) + np.log(K - 1)))
        votes = votes + estimator_weights[-1] * np.where(np.eye(K)[predicted] > 0, 1, -1 / (K - 1))
        w = w * np.exp(estimator_weights[-1] * (predicted != y))
        w = w / w.sum()
        for _ in range(500 if cap else 0):
            w = np.minimum(w, cap * first)
            w = w / w.sum()
    return lead(votes / sum(estimator_weights)), estimator_weights


def samme_real(X, y, weights, rounds, rate, depth):
    K = y.max() + 1
    w, total, coded = weights / weights.sum(), 0, np.where(np.eye(K)[y] > 0, 1, -1 / (K - 1))
    for _ in range(rounds):
        shares = DecisionTreeClassifier(max_depth=depth).fit(X, y, w).predict_proba(X)
        logs = np.log(np.maximum(shares + (K > 2) * 0.05 / K, EPS))
        total = total + (K - 1) * (logs - logs.mean(axis=1, keepdims=True))
        w = w * np.exp(-rate * (K - 1) / K * (coded * logs).sum(axis=1))
        w = np.maximum(w / w.sum(), EPS) * (weights > 0)
    return lead(total / rounds), [1] * rounds


def gentle(X, y, weights, rounds, rate, depth):
    columns = []
    for label in range(y.max() + 1):
        signs, F = np.where(y == label, 1.0, -1.0), np.zeros(len(y))
        for _ in range(rounds):
            tree = DecisionTreeRegressor(max_depth=depth).fit(
                X, signs, weights * np.exp(-signs * F)
            )
            F += rate * tree.predict(X)
        columns.append(F)
    return columns[1] if len(columns) == 2 else np.column_stack(columns), [rate] * rounds


def logit(X, y, weights, rounds, rate, depth):
    K = y.max() + 1
    prior = np.log(np.bincount(y, weights))
    F = np.tile(prior[1:] - prior[0] if K == 2 else prior - prior.mean(), (len(y), 1))
    is_class = np.eye(K)[y][:, -F.shape[1] :]
    for _ in range(rounds):
        p = expit(F) if K == 2 else softmax(F, axis=1)
        for k, (target, share) in enumerate(zip(is_class.T, p.T, strict=True)):
            hessian = share * (1 - share)
            tree = DecisionTreeRegressor(max_depth=depth)
            step = tree.fit(X, (target - share) / hessian, weights * hessian).predict(X)
            F[:, k] += rate * step.clip(-4, 4) * (1 if K == 2 else (K - 1) / K)
    return F.squeeze(), [rate] * rounds


def r2(X, y, weights, rounds, rate, depth, loss):
    w, predictions, estimator_weights = weights / weights.sum(), [], []
    for _ in range(rounds):
        predicted = DecisionTreeRegressor(max_depth=depth).fit(X, y, w).predict(X)
        L = np.abs(predicted - y) / np.abs(predicted - y)[weights > 0].max()
        L = {"linear": L, "square": L**2, "exponential": 1 - np.exp(-L)}[loss]
        beta = (w @ L) / (1 - w @ L)
        predictions.append(predicted)
        estimator_weights.append(rate * np.log(1 / beta))
        w = w * beta ** ((1 - L) * rate)
        w = w / w.sum()
    return np.array(
        [quantile(row, np.array(estimator_weights), 0.5) for row in np.transpose(predictions)]
    ), estimator_weights


def gradient(X, y, weights, rounds, rate, depth, loss, q):
    leaf_q = q if loss == "quantile" else 0.5
    start = (
        np.average(y, weights=weights) if loss == "squared_error" else quantile(y, weights, leaf_q)
    )
    F = np.full(len(y), start)
    for _ in range(rounds):
        r = y - F
        delta = quantile(np.abs(r), weights, q)
        signs = leaf_q * (r > 0) - (1 - leaf_q) * (r < 0)
        slopes = {"squared_error": r, "huber": r.clip(-delta, delta)}.get(loss, signs)
        leaves = DecisionTreeRegressor(max_depth=depth).fit(X, slopes, weights).apply(X)
        for leaf in np.unique(leaves):
            own, w = r[leaves == leaf], weights[leaves == leaf]
            step = quantile(own, w, leaf_q)
            if loss in ("squared_error", "huber"):
                limit = delta if loss == "huber" else np.inf
                step += np.average((own - step).clip(-limit, limit), weights=w)
            F[leaves == leaf] += rate * step
    return F, [rate] * rounds


def tweedie(X, y, weights, rounds, rate, depth, power):
    """Newton steps of at most 2 on a log link, and then a factor that restores the total."""
    mean = np.full(len(y), np.average(y, weights=weights))
    for _ in range(rounds):
        observed, expected = y * mean ** (1 - power), mean ** (2 - power)
        hessians = (power - 1) * observed + (2 - power) * expected
        tree = DecisionTreeRegressor(max_depth=depth)
        tree.fit(X, (observed - expected) / hessians, weights * hessians)
        mean *= np.exp(rate * tree.predict(X).clip(-2, 2))
    return mean * (weights @ y) / (weights @ mean)


def quantile(values, weights, q):
    return np.quantile(values, q, weights=weights, method="inverted_cdf")


def lead(scores):
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
