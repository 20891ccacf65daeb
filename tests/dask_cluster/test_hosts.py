import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adastack._jit.thread_pool import ThreadPool
from adastack.boosting.data.shard import NO_ROWS
from adastack.dask.hosts import Block, Host, Message, OutOfStepError, pack_step
from adastack.engine import bin_matrix


def block(n_rows):
    X = np.arange(n_rows, dtype=float)[:, None]
    return Block(bin_matrix(X, np.zeros(1, int), 4, ThreadPool(1)), X[:, 0], None, NO_ROWS, 0)


def ask(host, number, step, *arguments, is_exact=False):
    message = Message((pack_step(step, arguments),), is_exact)
    return pickle.loads(host.run(number, pickle.dumps([message])))


@pytest.mark.parametrize("n_threads", [1, 2, 4])
def test_a_host_answers_in_order_or_with_the_sum(n_threads):
    host = Host([block(2), block(3), block(4)], n_threads)
    assert ask(host, 0, getattr, "n_rows") == [2, 3, 4]
    ask(host, 1, setattr, "sums", [np.array([1, 5])])
    for number in 2, 3:  # the shards' own arrays stay as they were
        assert_array_equal(ask(host, number, getattr, "sums", is_exact=True), [[[3, 15]]])


def test_a_message_out_of_turn_is_refused():
    host = Host([block(2)], 1)
    ask(host, 0, getattr, "n_rows")
    for number in 0, 2:
        with pytest.raises(OutOfStepError):
            ask(host, number, getattr, "n_rows")


def test_a_block_keeps_its_arrays_flags_when_it_moves():
    before = block(5)
    buffers = []
    packed = pickle.dumps(before, protocol=5, buffer_callback=buffers.append)
    after = pickle.loads(packed, buffers=map(bytes, buffers))
    assert_array_equal(after.data.binned, before.data.binned)
    assert after.data.binned.flags.writeable
    assert not after.data.matrix.double.flags.writeable
