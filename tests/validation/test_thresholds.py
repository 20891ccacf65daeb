import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.metrics import make_scorer

from adastack.validation.data import Data
from adastack.validation.decisions import decide
from adastack.validation.thresholds import LabelScorer, is_one_sided, tune_threshold


def calibrated(n_rows, intercept=-3.0, seed=0):
    """Log-odds, and labels that were drawn from them."""
    random = np.random.default_rng(seed)
    raw = intercept + 1.5 * random.normal(size=(n_rows, 1))
    return raw, (random.random(n_rows) < expit(raw[:, 0])).astype(int)


def scorer_of(scoring, y, weights=None, X=None, classes=None):
    classes = np.arange(y.max() + 1) if classes is None else np.array(classes)
    X = np.zeros((len(y), 1)) if X is None else X
    return LabelScorer(scoring, Data(X, y, classes, weights), np.arange(len(y)))


def weighted_cost(y_true, y_pred, sample_weight=None):
    return np.average(9 * (y_true > y_pred) + (y_true < y_pred), weights=sample_weight)


def total_cost(y_true, y_pred):
    return len(y_true) * weighted_cost(y_true, y_pred)


def cost_that_ignores_weights(y_true, y_pred, sample_weight=None):
    return weighted_cost(y_true, y_pred)


@pytest.mark.parametrize("n_rows", [500, 20_000])
@pytest.mark.parametrize("cost", [weighted_cost, total_cost, cost_that_ignores_weights])
def test_costs_give_the_bayes_threshold(cost, n_rows):
    raw, y = calibrated(n_rows)
    found = tune_threshold(scorer_of(make_scorer(cost, greater_is_better=False), y), raw)
    assert found == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("seed", range(4))
def test_balanced_accuracy_gives_the_weighted_share_of_the_class(seed):
    raw, y = calibrated(1_000, intercept=seed - 3.0, seed=seed)
    weights = np.exp(raw[:, 0] / 3)
    found = tune_threshold(scorer_of("balanced_accuracy", y, weights), raw)
    assert found == pytest.approx(np.average(y, weights=weights), rel=0.15)


def test_either_class_may_be_the_positive_one():
    raw, y = calibrated(1_000)
    of_first = scorer_of(make_scorer(metrics.f1_score, pos_label="a"), 1 - y, classes=["a", "b"])
    of_second = tune_threshold(scorer_of("f1", y), raw)
    assert of_second < 0.3
    assert tune_threshold(of_first, -raw) == pytest.approx(1 - of_second)


@pytest.mark.parametrize(("shift", "slope"), [(3, 1), (0, 0.5)])
def test_many_labels_correct_bad_probabilities(shift, slope):
    raw, y = calibrated(60_000, intercept=-1.5)
    scorer, wrong = scorer_of("f1", y), shift + slope * raw
    precision, recall, _ = metrics.precision_recall_curve(y, raw[:, 0])
    best = np.max(2 * precision * recall / (precision + recall))
    assert metrics.f1_score(y, expit(wrong[:, 0]) >= tune_threshold(scorer, wrong)) > best - 0.003


def test_a_cost_that_depends_on_the_row():
    def profit(model, X, y):
        return -np.mean(np.where(model.predict(X), 1 - y, y * X[:, 0]))

    raw, y = calibrated(20_000)
    amounts = np.random.default_rng(1).uniform(0, 8, (len(y), 1))
    assert tune_threshold(scorer_of(profit, y, X=amounts), raw) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("n_classes", [3, 10, 11])
def test_balanced_accuracy_of_many_classes_nears_the_best(n_classes):
    random = np.random.default_rng(0)
    raw = random.normal(size=(6_000, n_classes)) - np.linspace(0, 3, n_classes)
    proba = softmax(raw, axis=1)
    y = (proba.cumsum(axis=1) < random.random((len(raw), 1))).sum(axis=1)

    def expected_score(threshold):
        is_predicted = decide(proba, threshold)[:, None] == np.arange(n_classes)
        return np.mean((proba * is_predicted).sum(axis=0) / proba.sum(axis=0))

    best, found = proba.mean(axis=0), tune_threshold(scorer_of("balanced_accuracy", y), raw)
    assert expected_score(0.5) + 0.05 < expected_score(found) > expected_score(best) - 0.004


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        *((name, True) for name in ("recall", "precision", "precision_macro")),
        ("positive_likelihood_ratio", True),
        (make_scorer(metrics.recall_score, pos_label=0), True),
        (lambda model, X, y: model.predict(X)[y == 1].mean(), True),
        *((name, False) for name in ("f1", "recall_macro", "matthews_corrcoef", "jaccard")),
        (make_scorer(total_cost, greater_is_better=False), False),
    ],
)
def test_scores_that_ignore_one_kind_of_error(scoring, expected):
    raw, y = calibrated(300)
    assert is_one_sided(scorer_of(scoring, y), raw) == expected


def test_rows_of_one_class_leave_the_default():
    raw, y = calibrated(50)
    assert tune_threshold(scorer_of("f1", 0 * y, classes=[0, 1]), raw) == 0.5


@pytest.mark.parametrize("classes", [["bad", "good"], ["yes", "no"], [7, 8]])
def test_f1_by_name_is_of_the_positive_class_where_no_label_is_1(classes):
    raw, y = calibrated(500)
    expected = 1 - tune_threshold(scorer_of("f1", y), raw)
    found = tune_threshold(scorer_of("f1", 1 - y, classes=classes), -raw)
    assert found == pytest.approx(expected)
