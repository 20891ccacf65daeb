import numpy as np
import reference_ensemble as reference
from hypothesis import given, settings
from hypothesis import strategies as st

from adastack.model.predict.median import bisect_medians, median_buffer, weighted_median


@settings(derandomize=True, deadline=None, database=None)
@given(weights=st.lists(st.integers(0, 3), min_size=1, max_size=9), n_rows=st.integers(1, 70))
def test_sorting_and_bisection_find_the_defined_median(weights, n_rows):
    weights = np.array(weights, float)
    predictions = np.random.default_rng(n_rows).integers(-3, 4, (n_rows, len(weights))) / 2
    expected = [reference.median(row, weights) for row in predictions]
    assert weighted_median(predictions, weights).tolist() == expected

    buffer, medians = median_buffer(len(weights), n_rows), np.empty(n_rows)
    buffer[:, :n_rows] = predictions.T
    bisect_medians(buffer, weights, np.arange(-9, 9) / 2, medians)
    assert medians.tolist() == expected
