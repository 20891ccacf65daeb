import numpy as np
import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer

from adastack.validation.confusion import formula_of
from adastack.validation.scorers import PrecomputedClassifier

ANY_CLASSES = [
    *("f1_macro", "f1_weighted", "balanced_accuracy", "matthews_corrcoef"),
    make_scorer(metrics.fbeta_score, beta=0.5, average="macro"),
]
TWO_CLASSES = ["f1", make_scorer(metrics.fbeta_score, beta=2, pos_label=4)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("scoring", "labels"),
    [
        *((each, [1, 4]) for each in ANY_CLASSES + TWO_CLASSES),
        *((each, list("abcd")) for each in ANY_CLASSES),
    ],
)
def test_a_formula_agrees_with_its_scorer_also_where_classes_are_empty(scoring, labels):
    random, classes = np.random.default_rng(0), np.array(labels)
    for n_rows in [2, 3, 5, 8, 100] * 3:
        y_true, y_pred = random.integers(0, len(classes), (2, n_rows))
        weights, matrix = random.uniform(0.1, 2, n_rows), np.zeros((len(classes),) * 2)
        np.add.at(matrix, (y_true, y_pred), weights)
        model = PrecomputedClassifier(np.empty((0, 0)), classes, y_pred)
        expected = get_scorer(scoring)(model, None, classes[y_true], sample_weight=weights)
        assert formula_of(scoring, classes)(matrix) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "scoring",
    [
        "jaccard",
        "f1_micro",
        make_scorer(metrics.f1_score, average="macro", labels=[0]),
        make_scorer(metrics.f1_score, greater_is_better=False),
        make_scorer(metrics.balanced_accuracy_score, adjusted=True),
    ],
)
def test_other_metrics_and_options_are_left_to_the_scorer(scoring):
    assert formula_of(scoring, np.arange(2)) is None
