"""Whole fits on seeded, awkward tables under random settings."""

import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference_trees import best_gain, gain, random_column, random_weights
from scipy import sparse

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.boosting.loop import NoBetterThanChanceError
from adastack.model.predict import apply

N_TABLES = int(os.environ.get("ADASTACK_TEST_TABLES", "150"))


def random_table(random):
    n_rows = random.choice([2, 5, 40, 200])
    X = np.column_stack([random_column(random, n_rows) for _ in range(random.integers(1, 5))])
    signal = np.argsort(np.argsort(X[:, 0])) / n_rows * random.choice([0, 3])
    y = signal + random.normal(size=n_rows) * random.choice([0, 0.1, 1])
    return X, y, random_weights(random, n_rows)


def random_model(random):
    def pick(*options):
        return options[random.integers(len(options))]

    algorithm = pick("SAMME", "SAMME.R", "gentle", "logit", "R2", "gradient")
    is_classifier = algorithm not in ("R2", "gradient")
    sampling = pick("reweight", "reweight", "resample", "balanced" if is_classifier else "reweight")
    model = (AdaBoostClassifier if is_classifier else AdaBoostRegressor)(
        algorithm=algorithm,
        sampling=sampling,
        n_estimators=pick(1, 7, 40),
        learning_rate=pick(0.01, 1.0, 1.0, 4.0, 300.0),
        max_depth=pick(1, 1, 3, 40),
        max_bins=pick(None, None, 2, 3, 255),
        min_samples_leaf=pick(1, 1, 4),
        subsample=pick(1.0, 0.3) if sampling == "reweight" else 1.0,
        max_features=pick(1.0, 0.5),
        splitter=pick("best", "best", "random"),
        random_state=0,
    )
    if algorithm == "gradient":
        model.set_params(loss=pick("squared_error", "absolute_error", "huber", "quantile"))
    if algorithm == "logit":
        model.set_params(multi_strategy=pick("one_output_per_tree", "multi_output_tree"))
    if algorithm in ("logit", "gradient"):
        return model.set_params(l2_regularization=pick(0.0, 1.0))
    return model.set_params(max_weight=pick(None, None, 3.0))


def fits(model, *data):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sample weights have reached infinite")
        try:
            return model.fit(*data)
        except NoBetterThanChanceError:
            return None


@pytest.mark.parametrize("seed", range(N_TABLES))
def test_any_settings_give_a_sound_model(seed):
    random = np.random.default_rng(seed)
    (X, y, weights), model = random_table(random), random_model(random)
    is_classifier = isinstance(model, AdaBoostClassifier)
    y = (
        y.astype(int) % random.choice([2, 5])
        if is_classifier
        else y * random.choice([1, 1e-90, 1e90])
    )
    data = sparse.csr_matrix(X) if seed % 4 == 0 else X
    if not fits(model, data, y, weights * random.choice([1, 1e-200, 1e200])):
        return
    predicted = model.predict_proba(X) if is_classifier else model.predict(X)
    assert np.isfinite(predicted).all()
    assert np.isfinite(model.feature_importances_).all()
    if is_classifier:
        assert_allclose(predicted.sum(axis=1), 1)
    ensemble = model.ensemble_
    if model.sampling == "reweight" and model.subsample == 1:
        # Prediction sends the training rows where the grower did.
        leaves = apply(ensemble, X[weights > 0]) + ensemble.tree_start[:-1]
        reached = np.bincount(leaves.ravel(), minlength=len(ensemble.feature))
        assert (reached == ensemble.n_samples)[ensemble.feature < 0].all()


@pytest.mark.parametrize("seed", range(N_TABLES // 3))
def test_every_round_of_samme_takes_the_best_stump(seed):
    random = np.random.default_rng(seed)
    X, y, weights = random_table(random)
    y, rate = np.unique(y.astype(int) % 3, return_inverse=True)[1], random.choice([0.5, 1, 2.5])
    model = AdaBoostClassifier(n_estimators=25, learning_rate=rate)
    if not fits(model, X, y, weights):
        return
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    targets, ensemble = np.eye(model.n_classes_)[y], model.ensemble_
    for number, leaves in enumerate(apply(ensemble, X).T):
        weights = np.maximum(weights / weights.sum(), np.finfo(float).eps)
        if leaves.any():
            best = best_gain(X, targets, weights, np.zeros(X.shape[1], bool))
            assert gain(leaves == 1, targets, weights) == pytest.approx(best, rel=1e-8, abs=1e-12)
        wrong = ensemble.fitted[ensemble.tree_start[number] + leaves].argmax(axis=1) != y
        error = weights[wrong].sum() / weights.sum()
        assert model.estimator_errors_[number] == pytest.approx(error, rel=1e-7)
        weights = weights * np.exp(model.estimator_weights_[number] * wrong)


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "gentle", "logit"])
def test_ten_thousand_rounds(algorithm):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X.sum(axis=1) > 0
    model = AdaBoostClassifier(algorithm=algorithm, n_estimators=10_000).fit(X, y)
    assert (model.n_estimators_, model.score(X, y)) == (10_000, 1.0)
    assert np.isfinite(model.predict_log_proba(X)).all()
