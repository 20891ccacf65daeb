"""The share of a whole `fit` that one thread must do, when its work is cut for many threads.

    python benchmarks/serial_share.py [--threads 64] [--case logit]

It needs no such machine. The fit cuts its work for that many threads, but none is started, so the
caller runs every task. Meanwhile a sampler notes how many tasks the current parallel loop has.
"Serial" is the time outside such loops, as a share of that of a plain fit on one thread. "Work" is
the whole time over that plain fit's, since cutting has its costs. "Limit" is the speed-up that
Amdahl's law then allows, as a loop keeps no more threads busy than it has tasks. It leaves out the
costs of real threads: waking them, memory bandwidth, and Python's lock while sorting and binning.
"""

import argparse
import ctypes
import time
from functools import partial
from threading import Thread
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
from common import classification, regression, show
from sklearn.base import is_classifier

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from adastack._jit.parallel import N_TASKS, N_UNFINISHED, new_team
from adastack._jit.thread_pool import ThreadPool

BINNED = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 6, "max_bins": 255}
LARGE, NARROW = (1_000_000, 28), (3_000_000, 5)
CASES = {
    "logit": (AdaBoostClassifier(algorithm="logit", **BINNED), LARGE),
    "squared": (AdaBoostRegressor(algorithm="gradient", **BINNED), LARGE),
    "leaves": (
        AdaBoostClassifier(algorithm="logit", **BINNED | {"max_depth": 99, "max_leaf_nodes": 255}),
        LARGE,
    ),
    "stopping": (AdaBoostClassifier(algorithm="logit", early_stopping=True, **BINNED), LARGE),
    "gradient-stopping": (GradientBoostingRegressor(n_iter_no_change=10, **BINNED), LARGE),
    "subsample": (GradientBoostingRegressor(subsample=0.8, **BINNED), LARGE),
    "huber": (GradientBoostingRegressor(loss="huber", **BINNED), LARGE),
    "gradient": (GradientBoostingClassifier(), LARGE),
    "poisson": (GradientBoostingRegressor(loss="poisson", **BINNED), LARGE),
    "quantile": (GradientBoostingRegressor(loss="quantile", **BINNED), LARGE),
    "classes": (GradientBoostingClassifier(**BINNED | {"n_estimators": 20}), (*LARGE, 5)),
    "real": (AdaBoostClassifier(algorithm="SAMME.R", n_estimators=100), LARGE),
    "gentle": (AdaBoostClassifier(algorithm="gentle"), LARGE),
    "R2": (AdaBoostRegressor(), LARGE),
    "stumps": (AdaBoostClassifier(n_estimators=200), LARGE),
    "narrow-logit": (AdaBoostClassifier(algorithm="logit", **BINNED), NARROW),
    "narrow-stumps": (AdaBoostClassifier(n_estimators=200), NARROW),
}
usleep = ctypes.CDLL(None).usleep
usleep.argtypes, usleep.restype = [ctypes.c_uint], ctypes.c_int


@numba.njit(nogil=True)
def sample(team, is_running, counts):
    """Count the samples by the number of tasks in the loop that is going on."""
    while is_running[0]:
        usleep(200)
        counts[min(team[N_TASKS], counts.size - 1) if team[N_UNFINISHED] else 1] += 1


def samples_by_tasks(fit, n_threads):
    team, counts = new_team(is_shared=True), np.zeros(n_threads + 1, np.int64)
    is_running, awake = np.ones(1, bool), [SimpleNamespace(is_asleep=False)] * n_threads

    def run(pool, task, n_parts):
        team[N_TASKS] = team[N_UNFINISHED] = n_parts
        results = [task(part) for part in range(n_parts)]
        team[N_UNFINISHED] = 0
        return results

    sample(team, ~is_running, counts)  # compiles it
    sampler = Thread(target=sample, args=(team, is_running, counts))
    with (
        patch("adastack._jit.thread_pool.new_team", return_value=team),
        patch.object(ThreadPool, "_started", lambda pool, n_workers: awake[:n_workers]),
        patch.object(ThreadPool, "run", run),
    ):
        sampler.start()
        try:
            fit()
        finally:
            is_running[0] = False
            sampler.join()
    return counts[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", action="append", choices=list(CASES))
    parser.add_argument("--threads", type=int, default=64)
    arguments = parser.parse_args()
    show("Case", "Table", "Seconds", "Serial, %", "Work", f"Limit on {arguments.threads} threads")
    for name in arguments.case or CASES:
        model, size = CASES[name]
        X, y = (classification if is_classifier(model) else regression)(*size)
        y = np.abs(y)  # for the log link
        model.set_params(n_jobs=1).fit(X[:5000], y[:5000])  # loads the kernels
        fit, start = partial(model.fit, X, y), time.thread_time()
        fit()
        seconds, start = time.thread_time() - start, time.thread_time()
        model.set_params(n_jobs=arguments.threads)
        counts = samples_by_tasks(fit, arguments.threads)
        shares = counts / counts.sum() * (time.thread_time() - start) / seconds
        limit = 1 / (shares / np.arange(1, len(shares) + 1)).sum()
        show(name, f"{size[0]:,} x {size[1]}", seconds, 100 * shares[0], shares.sum(), limit)


if __name__ == "__main__":
    main()
