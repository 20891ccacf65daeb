import joblib

from adastack._utils.threads import thread_count
from adastack.auto.queue import Queue


def test_the_default_is_every_core_unless_joblib_is_told_otherwise():
    assert Queue().n_workers == thread_count()
    with joblib.parallel_config(n_jobs=3):
        assert (Queue().n_workers, Queue(n_jobs=2).n_workers) == (3, 2)


def test_fits_share_one_thread_budget():
    assert Queue(n_jobs=2).run(thread_count, [(8,)] * 3) == [1, 1, 1]
    assert Queue(n_jobs=2).run(thread_count, [(8,)]) == [2]


def test_results_keep_their_order_and_each_is_counted():
    steps = []
    results = Queue(n_jobs=2, step=lambda: steps.append(1)).run(pow, [(n, 2) for n in range(9)])
    assert results == [n * n for n in range(9)]
    assert len(steps) == 9
