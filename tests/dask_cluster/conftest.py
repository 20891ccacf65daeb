import logging

import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

WORKER_MEMORY = 1_100_000_000


@pytest.fixture(scope="module")
def cluster_client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # else it wants port 8787
    with Client(
        n_workers=2, threads_per_worker=1, memory_limit=WORKER_MEMORY, **settings
    ) as client:
        yield client


@pytest.fixture
def client(cluster_client):
    """The module's cluster of two worker processes, with both alive."""
    cluster_client.wait_for_workers(2, timeout=120)
    return cluster_client


@pytest.fixture
def assert_same_model():
    """Check that two models have the same splits, and the same numbers up to rounding."""

    def check(model, expected, tolerance=1e-9):
        ours, theirs = model.ensemble_, expected.ensemble_
        for name in ("feature", "left", "threshold", "missing_left", "category_sets", "n_samples"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
        for name in ("baseline", "tree_weight", "value", "cover"):
            assert_allclose(
                getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name
            )
        calibration = "probability_scale_", "probability_offset_"
        for name in ("estimator_errors_", "validation_score_", *calibration):
            assert_allclose(
                getattr(model, name, 0), getattr(expected, name, 0), tolerance, err_msg=name
            )
        assert model.schema_ == expected.schema_
        assert model.stop_reason_ == expected.stop_reason_
        assert_array_equal(
            getattr(model, "classes_", 0), getattr(expected, "classes_", 0), strict=True
        )

    return check
