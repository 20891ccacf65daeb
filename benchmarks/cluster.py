"""The Dask estimators on a local cluster of single-thread workers, beside `xgboost.dask`.

python benchmarks/cluster.py speed [--rows 5000000]    200 stumps on one worker and on two
python benchmarks/cluster.py rounds                    latency and bytes a round, by rule
python benchmarks/cluster.py memory [--rows 5000000]   Parquet beyond a worker's memory limit
"""

import argparse
import logging
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import psutil
from common import classification, seconds, show
from distributed import Client, wait

from adastack.dask import DaskAdaBoostClassifier

N_COLUMNS, N_ROUNDS, N_PARTITIONS = 28, 200, 8


def cluster(n_workers=2, **settings):
    return Client(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
        **settings,
    )


def spread(client, array):
    """A Dask array whose partitions are in the workers' memory, in even shares."""
    workers, parts = sorted(client.nthreads()), []
    for number, part in enumerate(np.array_split(array, N_PARTITIONS)):
        future = client.scatter(part, workers=[workers[number % len(workers)]], hash=False)
        parts.append(da.from_delayed(future, part.shape, part.dtype))
    return da.concatenate(parts)


def fit_ours(X, y, n_rounds=N_ROUNDS, **parameters):
    return DaskAdaBoostClassifier(n_estimators=n_rounds, **parameters).fit(X, y)


def fit_xgboost(X, y, n_rounds=N_ROUNDS):
    from xgboost.collective import Config
    from xgboost.dask import DaskXGBClassifier

    on_loopback = Config(tracker_host_ip="127.0.0.1")
    model = DaskXGBClassifier(n_estimators=n_rounds, max_depth=1, coll_cfg=on_loopback, verbosity=0)
    return model.fit(X, y)


def speed(n_rows):
    """Whole calls of `fit`, after a small one that imports and loads the kernels."""
    X, y = classification(n_rows, N_COLUMNS)
    times = {}
    for n_workers, fits in {2: (fit_ours, fit_xgboost), 1: (fit_ours,)}.items():
        with cluster(n_workers) as client:
            small = spread(client, X[:8_000]), spread(client, y[:8_000])
            large = spread(client, X), spread(client, y)
            for fit in fits:
                fit(*small, n_rounds=5)
                repeats = 2 if fit is fit_ours else 1
                times[fit, n_workers] = seconds(lambda f=fit, data=large: f(*data), repeats)
    ours, alone, theirs = times[fit_ours, 2], times[fit_ours, 1], times[fit_xgboost, 2]
    show("rows", "ours, s", "xgboost.dask, s", "ratio", "ours on one worker, s", "two against one")
    show(f"{n_rows:,}", ours, theirs, theirs / ours, alone, alone / ours)


@contextmanager
def traffic():
    """Yield a list that gains the `Traffic` of each fit."""
    logger, handler, seen = logging.getLogger("adastack.dask"), logging.Handler(), []
    handler.emit = lambda record: seen.extend(record.args)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    yield seen
    logger.removeHandler(handler)


def per_round(X, y, **parameters):
    """Seconds, round trips and bytes for each of two workers: a long fit less a short one."""
    costs, lengths = [], (10, 110)
    for n_rounds in lengths:
        with traffic() as seen:
            took = seconds(
                lambda n=n_rounds: fit_ours(X, y, n, probability="sklearn", **parameters)
            )
        costs.append([took, seen[-1].n_trips, seen[-1].bytes_out / 2, seen[-1].bytes_in / 2])
    return (np.diff(costs, axis=0)[0] / np.diff(lengths)).tolist()


def rounds():
    """On 4,000 rows, where the rows' own work is next to nothing."""
    X, y = classification(4_000, N_COLUMNS)
    show("route", "rule", "depth", "ms a round", "round trips", "bytes to a worker", "bytes back")
    with cluster() as client:
        data = [da.from_array(each, chunks=2_000).persist() for each in (X, y)]
        for route, algorithm, depth in [
            ("direct", "SAMME", 1),
            ("direct", "SAMME", 3),
            ("direct", "logit", 6),
            ("through the scheduler", "SAMME", 1),
        ]:
            client.direct_to_workers = route == "direct"
            took, *counts = per_round(
                *data, algorithm=algorithm, max_depth=depth, learning_rate=0.1
            )
            show(route, algorithm, depth, 1000 * took, *(f"{count:,.0f}" for count in counts))


@contextmanager
def peaks(processes):
    """Yield a list that holds the largest resident size of each process so far, in MB."""
    largest, is_over = [0.0] * len(processes), threading.Event()

    def watch():
        while not is_over.wait(0.02):
            largest[:] = np.maximum(largest, [each.memory_info().rss / 1e6 for each in processes])

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield largest
    finally:
        is_over.set()
        thread.join()


def memory(n_rows, n_workers=4, limit=1e9):
    """Fit on a tenth of the files and on all of them: the client's peak should not move."""
    show("rows", "Parquet, MB", "a worker's limit", "its peak", "the client's peak", "seconds")
    with tempfile.TemporaryDirectory() as folder, cluster(n_workers, memory_limit=limit) as client:
        values = da.random.default_rng(0).normal(size=(n_rows, N_COLUMNS), chunks=(50_000, -1))
        frame = dd.from_dask_array(values, [f"x{number}" for number in range(N_COLUMNS)])
        wait(client.compute(frame.to_parquet(folder, write_index=False, compute=False)))
        files = sorted(Path(folder).iterdir())
        ids = client.run(lambda: psutil.Process().pid).values()
        for some in files[: len(files) // 10], files:
            X = dd.read_parquet(some)
            with peaks([psutil.Process(), *map(psutil.Process, ids)]) as largest:
                started = time.perf_counter()
                model = fit_ours(X, X["x0"] * X["x0"] + X["x1"] > 1, 50)
            size = sum(file.stat().st_size for file in some) / 1e6
            figures = size, limit / 1e6, max(largest[1:]), largest[0], time.perf_counter() - started
            show(f"{model.ensemble_.n_samples[0]:,}", *figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["speed", "rounds", "memory"])
    parser.add_argument("--rows", type=int, default=5_000_000)
    arguments = parser.parse_args()
    if arguments.part == "rounds":
        rounds()
    else:
        {"speed": speed, "memory": memory}[arguments.part](arguments.rows)
