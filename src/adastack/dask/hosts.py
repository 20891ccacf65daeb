"""What a worker keeps during a fit: its partitions as shards, inside one Dask actor."""

import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD, ThreadPool
from adastack.boosting.data.shard import Shard, ShardFunction
from adastack.engine import BinnedData

Sums = Sequence[NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class Block:
    """A binned partition, on its way to a host."""

    data: BinnedData
    y: NDArray[Any]
    sample_weight: NDArray[np.float64] | None
    held_out: NDArray[np.intp]
    first_row: int

    def __sizeof__(self) -> int:
        fields = (*self.data, self.y, self.sample_weight, self.held_out)
        return sum(field.nbytes for field in fields if isinstance(field, np.ndarray))

    def __reduce__(self) -> tuple[Any, ...]:
        # Kernels are compiled for aligned arrays with these very flags. Dask's own buffers, after a
        # move or a spill, promise neither.
        return _unpack, (pickle.dumps(vars(self), protocol=5),)


def _unpack(packed: bytes) -> Block:
    return Block(**pickle.loads(packed))


class Message(NamedTuple):
    """Steps for every shard to run: functions of a shard, with their arguments.

    Only the last one's results are wanted.
    """

    steps: tuple[bytes, ...]
    is_exact: bool  # whether those are `Sums`, which a host can add up in any order


def pack_step(step: ShardFunction, arguments: tuple[Any, ...]) -> bytes:
    """A step with its arguments as they are now: the caller may change them before it is sent."""
    return pickle.dumps((step, arguments), protocol=5)


class OutOfStepError(OSError):
    """A host has missed a message, or got one twice, so its rows' state is not to be trusted."""


class Host:
    """Runs the client's messages on some shards."""

    def __init__(self, blocks: Sequence[Block], n_threads: int) -> None:
        self._pool = ThreadPool(n_threads)
        # Threads take whole shards if there are enough, and otherwise share each one's columns.
        self._n_batches = n_threads if len(blocks) >= n_threads else 1
        own = self._pool if self._n_batches == 1 else ONE_THREAD
        self._shards = [
            Shard(block.data, block.y, block.sample_weight, own, block.held_out, block.first_row)
            for block in blocks
        ]
        self._n_done = 0

    def run(self, first: int, packed: bytes) -> bytes:
        """Run messages, numbered on from `first`. Return the last one's results, shard by shard."""
        if first != self._n_done:
            raise OutOfStepError(f"Expected message {self._n_done}, but got {first}.")
        messages: list[Message] = pickle.loads(packed)
        self._n_done += len(messages)
        steps = [pickle.loads(step) for message in messages for step in message.steps]
        shards, n_batches, is_exact = self._shards, self._n_batches, messages[-1].is_exact

        def run_batch(batch: int) -> list[Any]:
            own = shards[len(shards) * batch // n_batches : len(shards) * (batch + 1) // n_batches]
            results = (_run_steps(shard, steps) for shard in own)
            return [add_up(results)] if is_exact else list(results)

        with self._pool:
            results = [result for batch in self._pool.run(run_batch, n_batches) for result in batch]
        return pickle.dumps(
            [add_up(results)] if is_exact and n_batches > 1 else results, protocol=5
        )


def add_up(parts: Iterable[Sums]) -> Sums:
    """The sum, array by array. A part may be a shard's own state, and is not changed."""
    rest = iter(parts)
    totals = [array.copy() for array in next(rest)]
    for part in rest:
        for total, array in zip(totals, part, strict=True):
            total += array
    return totals


def _run_steps(shard: Shard, steps: Sequence[tuple[ShardFunction, tuple[Any, ...]]]) -> Any:
    for step, arguments in steps:
        result = step(shard, *arguments)
    return result
