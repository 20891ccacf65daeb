"""Probabilities and votes of the plain classifier, on data whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor, load, save
from adastack.boosting.calibration import calibrator
from adastack.boosting.calibration.logits import calibrated_logits
from adastack.boosting.calibration.stumps import sample_raw_predict
from adastack.losses import probabilities
from adastack.losses.platt import PlattLoss
from adastack.model.predict import predict
from adastack.validation.duplicates import find_duplicates


def fit_and_test(n_rows, intercept, slope, weights=None, **settings):
    """The probabilities for new rows, and the true ones."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + 50_000, 4))
    truth = expit(intercept + slope * X[:, 0])
    model = AdaBoostClassifier(**settings)
    model.fit(X[:n_rows], random.random(n_rows) < truth[:n_rows], weights)
    predicted = model.predict_proba(X[n_rows:])[:, 1]
    assert_array_equal(model.predict(X[n_rows:]), predicted > 0.5)
    return predicted, truth[n_rows:]


def expected_loss(predicted, truth):
    return -np.mean(truth * np.log(predicted) + (1 - truth) * np.log1p(-predicted))


@pytest.mark.parametrize(("n_rows", "intercept"), [(10_000, -4.5), (60_000, -7), (400_000, -9.5)])
def test_a_rare_class_keeps_its_rate(n_rows, intercept):
    predicted, truth = fit_and_test(n_rows, intercept, 1.5)
    assert predicted.mean() == pytest.approx(truth.mean(), rel=0.4)


@pytest.mark.parametrize(("n_rows", "depth"), [(200, 1), (1000, 3), (8000, 3), (20_000, 1)])
@pytest.mark.parametrize(("intercept", "slope", "most"), [(0, 1.5, 0.95), (-2.2, 0, 1.03)])
def test_logit_at_its_defaults_is_no_worse_than_a_constant(n_rows, depth, intercept, slope, most):
    predicted, truth = fit_and_test(n_rows, intercept, slope, algorithm="logit", max_depth=depth)
    assert expected_loss(predicted, truth) < most * expected_loss(truth.mean(), truth)


# On both sides of each size at which calibration changes course.
@pytest.mark.parametrize(
    ("algorithm", "depth", "n_rows"),
    [
        *(("SAMME", 1, n_rows) for n_rows in (99, 100, 1150, 1250, 2200, 2300)),
        *(("SAMME", 3, n_rows) for n_rows in (950, 1050, 3000, 5000)),
        *(("gentle", 1, n_rows) for n_rows in (1250, 11_500, 12_500)),
        *(("gentle", 3, n_rows) for n_rows in (950, 1050, 4400, 6000, 40_000, 50_000)),
    ],
)
def test_a_weak_model_of_imbalanced_classes_is_near_a_constant(algorithm, depth, n_rows):
    predicted, truth = fit_and_test(n_rows, -2.2, 0.3, algorithm=algorithm, max_depth=depth)
    # The rows that are predicted as rare keep a probability of a half, which costs this much.
    best = np.where(predicted > 0.5, 0.5, truth.mean())
    assert expected_loss(predicted, truth) < 1.04 * expected_loss(best, truth)


# On both sides of the rows for each leaf from which a strong model is calibrated in sample.
@pytest.mark.parametrize("slope", [0, 0.4])
@pytest.mark.parametrize(
    ("algorithm", "depth", "n_rows"),
    [
        *(("SAMME", 1, n_rows) for n_rows in (1150, 1250, 8000)),
        *(("SAMME", 3, n_rows) for n_rows in (4000, 5000, 30_000)),
        *(("SAMME.R", 1, n_rows) for n_rows in (11_500, 12_500, 60_000)),
        *(("SAMME.R", 3, n_rows) for n_rows in (40_000, 50_000)),
    ],
)
def test_training_rows_do_not_make_noise_look_like_signal(algorithm, depth, n_rows, slope):
    predicted, truth = fit_and_test(n_rows, -2.8, slope, algorithm=algorithm, max_depth=depth)
    assert expected_loss(predicted, truth) < 1.02 * expected_loss(truth.mean(), truth)


@pytest.mark.parametrize(("algorithm", "most"), [("SAMME", 1.15), ("SAMME.R", 1.3)])
@pytest.mark.parametrize("n_rows", [900, 1100, 5000])
@pytest.mark.parametrize("slope", [0, 1.5])
def test_deep_trees_do_not_inflate_a_rare_class(algorithm, most, n_rows, slope):
    rates = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n_rows + 5000, 6))
        risk = slope * X[:n_rows, 0] + random.logistic(size=n_rows)
        model = AdaBoostClassifier(algorithm=algorithm, max_depth=3)
        model.fit(X[:n_rows], risk >= np.sort(risk)[-25])
        rates.append(model.predict_proba(X[n_rows:])[:, 1].mean())
    assert 0.85 < np.mean(rates) * n_rows / 25 < most


@pytest.mark.parametrize("algorithm", ["SAMME", "gentle"])
@pytest.mark.parametrize("n_rows", [500, 2000, 10_000])
def test_two_dozen_positives_keep_their_rate(algorithm, n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + 20_000, 4))
    risk = X[:n_rows, 0] + random.logistic(size=n_rows)
    model = AdaBoostClassifier(algorithm=algorithm).fit(X[:n_rows], risk > np.sort(risk)[-25])
    assert model.predict_proba(X[n_rows:])[:, 1].mean() == pytest.approx(24 / n_rows, rel=0.25)


@pytest.mark.parametrize(("n_rows", "n_copies"), [(100, 1), (200, 3), (400, 1), (1000, 1)])
@pytest.mark.parametrize(("n_classes", "strength"), [(2, 0), (2, 1), (2, 4), (4, 0), (4, 2)])
def test_stumps_are_calibrated_without_a_second_fit(
    n_rows, n_copies, n_classes, strength, monkeypatch
):
    monkeypatch.delattr(calibrator, "boost")
    ratios = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n_rows + 2000, 12))
        logits = strength * X[:, :n_classes]
        y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        rows, truth = np.arange(n_rows).repeat(n_copies), softmax(logits[n_rows:], axis=1)
        model = AdaBoostClassifier().fit(X[rows], y[rows])
        raw = model.decision_function(X[n_rows:])
        raw = raw if n_classes > 2 else np.column_stack([0 * raw, raw])
        scales = model.probability_scale_ * np.geomspace(0.1, 10, 15)
        best = max(np.vdot(truth, log_softmax(scale * raw, axis=1)) for scale in scales)
        ratios.append(np.vdot(truth, model.predict_log_proba(X[n_rows:])) / best)
    assert np.mean(ratios) < 1.07


@pytest.mark.parametrize("n_classes", [2, 4])
def test_platt_scaling_finds_what_a_general_optimiser_does(n_classes):
    random, rows = np.random.default_rng(0), np.arange(500)
    raw, base = random.normal(size=(500, n_classes)), -np.arange(n_classes, dtype=float)
    raw[:, 0], weights, smoothing = 0, random.random(500), random.random(500) / 10
    y = (raw + 2 * base + random.gumbel(size=raw.shape)).argmax(axis=1)
    targets = smoothing[:, None] * softmax(0.5 * raw, axis=1)
    targets[rows, y] += 1 - smoothing

    def reference(point):
        return -weights @ (targets * log_softmax(point[0] * raw + point[1] * base, axis=1)).sum(1)

    first = int(n_classes == 2)
    loss = PlattLoss(raw[:, first:], base[first:], y, weights, smoothing, (0.5, 0.0))
    scale, least = loss.fit_scale(3.0, 1e-3)
    assert least == pytest.approx(reference([scale, 0]), rel=1e-5)
    assert_allclose(loss.fit_both(1e-3, 1e-6), minimize(reference, [1, 1]).x, rtol=1e-3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 5), st.floats(1e-3, 50), st.integers(0, 1000))
def test_an_offset_never_changes_the_likeliest_class(n_classes, scale, seed):
    random, n_outputs = np.random.default_rng(seed), n_classes if n_classes > 2 else 1
    raw, offset = random.integers(-3, 4, (50, n_outputs)) / 4, 3 * random.normal(size=n_outputs)
    predicted = raw.argmax(axis=1) if n_classes > 2 else raw[:, 0] > 0
    shares = probabilities(calibrated_logits(raw.copy(), scale, offset), n_classes)
    assert_array_equal(shares.argmax(axis=1), predicted)


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.1, 0.9], [0.07, 0.85, 0.08]])
def test_the_offset_holds_wherever_probabilities_are_given(shares, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 4)), random.choice(len(shares), 600, p=shares)
    model = AdaBoostClassifier(algorithm="gentle", max_depth=2).fit(X, y)
    expected = model.predict_proba(X)
    assert model.probability_offset_.all()
    assert_array_equal(expected.argmax(axis=1), model.predict(X))
    assert len(np.unique(model.predict(X))) == len(shares)
    assert_allclose(np.exp(model.predict_log_proba(X)), expected)
    assert_allclose(list(model.staged_predict_proba(X))[-1], expected)
    save(model, tmp_path / "model.adastack")
    assert_array_equal(load(tmp_path / "model.adastack").predict_proba(X), expected)
    assert not model.set_params(probability="sklearn").fit(X, y).probability_offset_.any()


def test_equal_weights_of_any_size_give_the_same_probabilities():
    assert_allclose(fit_and_test(300, -2, 1, np.full(300, 1e200)), fit_and_test(300, -2, 1))


def test_logit_in_small_steps_is_left_alone():
    settings = {"algorithm": "logit", "learning_rate": 0.1, "max_depth": 3}
    plain = fit_and_test(2000, -1, 1.5, probability="sklearn", **settings)
    assert_array_equal(fit_and_test(2000, -1, 1.5, **settings), plain)


@pytest.mark.parametrize("seed", range(3))
def test_very_uneven_weights_do_not_flatten_probabilities(seed):
    weights = np.exp(3 * np.random.default_rng(seed + 1).normal(size=5000))
    predicted, truth = fit_and_test(5000, 0, 3, weights)
    assert predicted.std() == pytest.approx(truth.std(), rel=0.2)


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "R2"])
def test_a_perfect_fit_is_perfect(algorithm):
    kind, n_late = AdaBoostRegressor if algorithm == "R2" else AdaBoostClassifier, 0
    for seed in range(30):
        y = np.random.default_rng(seed).integers(0, 6, 300) ** 2
        model = kind(algorithm=algorithm, max_depth=3, random_state=0).fit(y[:, None], y)
        if model.stop_reason_ == "perfect_fit":
            assert_allclose(model.predict(y[:, None]), y, atol=1e-12)
            n_late += model.n_estimators_ > 1
    assert n_late


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "gentle", "logit"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_stumps_by_column_give_the_raw_predictions(algorithm, n_classes):
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(300, 4)).astype(float), random.integers(n_classes, size=300)
    X[random.random(X.shape) < 0.1] = np.nan
    for limits in ({}, {"min_samples_leaf": 200, "n_estimators": 1}):  # the second cannot split
        model = AdaBoostClassifier(algorithm=algorithm, categorical_features=[0, 1], **limits)
        trees, matrix = model.fit(X, y).ensemble_, model.schema_.encode(X, "")
        assert_allclose(sample_raw_predict(trees, matrix), predict(trees, matrix), atol=1e-12)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(749, 3), (750, 3), (5000, 16), (5000, 17)])
def test_rows_are_grouped_by_class_as_a_stable_sort_does(n_rows, n_classes):
    labels = np.random.default_rng(0).integers(1, n_classes, n_rows, np.int32)  # one is absent
    order, sizes = calibrator._sort_by_class(labels)
    assert_array_equal(order, np.argsort(labels, kind="stable"))
    assert_array_equal(sizes, np.bincount(labels))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 20), min_size=1, max_size=40))
def test_each_row_is_paired_with_its_first_equal(cells):
    found = find_duplicates(np.array(cells, float)[:, None], None, len(cells))
    assert found.first_equal.tolist() == [cells.index(cell) for cell in cells]


def test_a_perfect_learner_that_is_not_outvoted_keeps_scikit_learns_weight():
    n_compared = 0
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(40, 1))
        y, tree = np.sin(3 * X[:, 0]) > 0, DecisionTreeClassifier(max_depth=3)
        theirs = ensemble.AdaBoostClassifier(tree, learning_rate=0.2).fit(X, y)
        if 1 < len(theirs) < 50 and theirs.score(X, y) == 1:
            ours = AdaBoostClassifier(tree, learning_rate=0.2).fit(X, y)
            assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
            n_compared += 1
    assert n_compared
