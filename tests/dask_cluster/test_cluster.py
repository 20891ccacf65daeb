"""Tables beyond one worker's memory, and workers that are lost."""

import logging
import os
import signal
import time
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import wait

from adastack import AdaBoostClassifier
from adastack.dask import DaskAdaBoostClassifier, cluster, placement

random = np.random.default_rng(0)
X = random.normal(size=(2_000, 5))
y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=2_000), [-1, 1])


@pytest.fixture
def before_trips(monkeypatch):
    """A dict from the number of a round trip to what happens to its hosts just before it."""
    events, send = {}, cluster.ClusterRows._send

    def send_after_event(rows, links):
        events.pop(rows.traffic.n_trips, len)(links)
        return send(rows, links)

    monkeypatch.setattr(cluster.ClusterRows, "_send", send_after_event)
    yield events
    assert not events


def kill(client, address):
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)


def test_parquet_beyond_a_workers_memory_fits_with_a_flat_client(client, tmp_path):
    limit = max(each["memory_limit"] for each in client.scheduler_info()["workers"].values())
    values = np.random.default_rng(0).normal(size=(70_000, 100))
    frame = pd.DataFrame(values).add_prefix("x").assign(y=values[:, 7] > 0)
    frame.to_parquet(tmp_path / "first", compression=None, use_dictionary=False)
    files = [tmp_path / f"{number}.parquet" for number in range(int(limit) // values.nbytes + 1)]
    for file in files:
        file.hardlink_to(tmp_path / "first")
    assert sum(file.stat().st_size for file in files) > limit
    workers = set(client.nthreads())

    def fit_on(files):
        table = dd.read_parquet(files)
        model = DaskAdaBoostClassifier(n_estimators=3)
        return model.fit(table.drop(columns="y"), table["y"])

    fit_on(files[:1])  # loads the kernels
    tracemalloc.start()
    try:
        model = fit_on(files)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.02 * limit
    assert model.ensemble_.n_samples[0] == len(files) * len(frame)
    assert model.score(frame, frame["y"]) > 0.99
    assert set(client.nthreads()) == workers


def test_a_killed_worker_is_replaced(client, before_trips, caplog, assert_same_model):
    data = [da.from_array(each, chunks=300).persist() for each in (X, y)]
    wait(data)
    caplog.set_level(logging.WARNING)
    before_trips[100] = lambda links: kill(client, links[0].address)  # in the middle of a tree
    model = DaskAdaBoostClassifier(n_estimators=45, max_depth=3, random_state=0).fit(*data)
    assert "Lost the worker" in caplog.text
    assert_same_model(model, AdaBoostClassifier(**model.get_params()).fit(X, y), tolerance=0)


def test_a_survivor_takes_over_if_no_worker_comes(
    client, before_trips, monkeypatch, assert_same_model
):
    monkeypatch.setattr(placement, "REPLACEMENT_SECONDS", 0)
    data = [da.from_array(each, chunks=300) for each in (X, y)]
    parameters = {"algorithm": "logit", "subsample": 0.7, "early_stopping": True}
    model = DaskAdaBoostClassifier(n_estimators=4, max_depth=2, random_state=0, **parameters)
    expected = model.fit(*data).to_local()
    before_trips[20] = lambda links: kill(client, links[1].address)
    assert_same_model(model.fit(*data), expected, tolerance=0)


def test_losses_without_end_are_given_up_on(client, monkeypatch):
    monkeypatch.setattr(cluster.ClusterRows, "_await", lambda *arguments: None)
    with pytest.raises(RuntimeError, match="lost 6 times in a row"):
        DaskAdaBoostClassifier().fit(da.from_array(X), da.from_array(y))


def test_rows_that_cannot_be_computed_again_are_reported(client, before_trips):
    address = min(client.nthreads())
    scattered = client.scatter(X, workers=[address])
    before_trips[5] = lambda links: kill(client, address)
    with pytest.raises(RuntimeError, match="cannot compute"):
        DaskAdaBoostClassifier().fit(da.from_delayed(scattered, X.shape, float), da.from_array(y))


def test_an_adaptive_cluster_keeps_the_workers_that_hold_rows(client, before_trips):
    def closable(dask_scheduler):
        return dask_scheduler.workers_to_close(target=0)

    during = []
    before_trips[2] = lambda links: during.append(client.run_on_scheduler(closable))
    DaskAdaBoostClassifier(n_estimators=5).fit(da.from_array(X, (500, 5)), da.from_array(y, 500))
    assert during == [[]]
    # The client sends its messages in batches, so a question can overtake the hosts' release.
    give_up = time.monotonic() + 60
    while len(client.run_on_scheduler(closable)) != 2:
        assert time.monotonic() < give_up, "the workers are still kept after the fit"
        time.sleep(0.01)
