import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import precision_score, recall_score

from adastack.explain.events import Event
from adastack.validation.metrics import Predictions


def draw(n_rows, seed, position=1, decimals=12):
    random = np.random.default_rng(seed)
    chance = random.beta(0.4, 6, n_rows).round(decimals)
    is_event = (random.random(n_rows) < chance) | (np.arange(n_rows) == 0)
    y_pred = np.column_stack([1 - chance, chance][:: 1 if position else -1])
    return Predictions(np.where(is_event, position, 1 - position), y_pred)


@settings(max_examples=12)
@given(st.integers(200, 3_000), st.integers(0, 99), st.integers(0, 1), st.sampled_from([1, 12]))
def test_the_rare_class_is_the_event_and_its_thresholds_can_be_applied(
    n_rows, seed, position, decimals
):
    predictions = draw(n_rows, seed, position, decimals)
    weights = np.random.default_rng(seed).integers(1, 3, n_rows) * 1.0
    event = Event.of(predictions._replace(weights=weights), [0, 1])
    assert (event.position, event.is_rare) == (position, True)
    y_true, decisions = predictions.y_true == position, event.decisions()
    assert np.all(np.diff([each.n_flagged for each in decisions]) > 0)
    for each in decisions[::3]:
        y_pred = predictions.y_pred[:, position] >= float(str(each.threshold))
        assert each.n_flagged == y_pred.sum()
        assert each.recall == pytest.approx(recall_score(y_true, y_pred, sample_weight=weights))
        precision = precision_score(y_true, y_pred, sample_weight=weights)
        assert each.precision == pytest.approx(precision)
        assert each.lift == pytest.approx(precision / np.average(y_true, weights=weights))


def test_ks_and_gains():
    event = Event.of(draw(2_000, 0), [0, 1])
    sides = event.probability[event.y_true], event.probability[~event.y_true]
    assert event.ks == pytest.approx(ks_2samp(*sides).statistic)
    top = np.argsort(-event.probability)[:200]
    assert event.recall_in_top(0.1) == pytest.approx(event.y_true[top].sum() / event.y_true.sum())


def test_a_constant_prediction_has_no_lift_in_sorted_rows():
    event = Event.of(Predictions((np.arange(100) < 5) * 1, np.tile([0.95, 0.05], (100, 1))), [0, 1])
    assert (event.recall_in_top(0.1), event.ks) == pytest.approx((0.1, 0))


def test_rows_of_one_class_have_no_event():
    assert Event.of(Predictions(np.zeros(4, int), np.full((4, 2), 0.5)), [0, 1]) is None
