import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from adastack.columns.summaries import summarise_numbers

VALUES = st.sampled_from([np.nan, 0.0, -0.0, 1.0, -3.5, 1e30]) | st.floats(-9, 9, width=16)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 150), st.integers(1, 3)),
        elements=VALUES.map(np.float32),
    ),
    st.sampled_from("CF"),
)
def test_the_counts_are_those_of_the_edges(matrix, order):
    summaries = summarise_numbers(np.asarray(matrix, order=order), np.arange(matrix.shape[1]))
    for column, edges, counts in zip(matrix.T, summaries.edges, summaries.counts, strict=True):
        known = column[~np.isnan(column)]
        assert (np.diff(edges) >= 0).all()
        assert not np.isin(edges, known).any()
        assert_array_equal(
            np.bincount(edges.searchsorted(known), minlength=len(edges) + 1), counts[:-1]
        )
    assert_array_equal(summaries.missing, np.isnan(matrix).mean(axis=0))


def test_summarising_leaves_the_matrix_as_it_was():
    for matrix in np.array([[2.0], [1.0]]), np.asfortranarray([[2.0, 4.0], [1.0, 3.0]]):
        before = matrix.copy()
        summarise_numbers(matrix, np.arange(matrix.shape[1]))
        assert_array_equal(matrix, before)
