"""The loop's `Dataset` on a cluster: sends steps to the hosts, and replaces hosts that are lost.

Steps that need no answer wait, and go with the next that does. Every message is kept in a log:
the trees so far, and a few numbers more. A shard's state follows from its rows and that log.
"""

import logging
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Self
from uuid import uuid4

from distributed import Future, LocalCluster, wait

from adastack.boosting.data.shard import ShardFunction
from adastack.dask.hosts import Host, Message, Sums, add_up, pack_step
from adastack.dask.loading import Loader
from adastack.dask.placement import HOST_KEY, KeepHosts, find_workers, require_room, share_out
from adastack.dask.source import ClusterSource
from adastack.engine import TreeParams

logger = logging.getLogger("adastack.dask")

MAX_LOSSES_IN_A_ROW = 5
_POLL_SECONDS = 0.5
_REPLAYED_AT_ONCE = 64  # a call to an actor cannot be interrupted, so each is kept short
_BYTES_PER_CELL, _BYTES_PER_ROW = 2, 50  # at the least


class LostWorkersError(RuntimeError):
    """The rows of a lost worker could not be rebuilt."""


@dataclass(eq=False)
class _Link:
    """The client's end of one host."""

    address: str
    numbers: list[int]  # of its partitions
    future: Future
    actor: Any = None
    n_done: int = 0  # messages of the log


@dataclass
class Traffic:
    """What has gone between the client and all hosts."""

    n_trips: int = 0
    bytes_out: int = 0
    bytes_in: int = 0


class ClusterRows:
    """The rows of one fit, on the workers for the length of a `with` block."""

    def __init__(self, loader: Loader, max_threads: int | None) -> None:
        self.n_rows, self.traffic = loader.n_rows, Traffic()
        self._loader, self._client, self._max_threads = loader, loader.client, max_threads
        self._links: list[_Link] = []
        self._log: list[Message] = []
        self._waiting: list[bytes] = []
        self._n_workers = 1

    def __enter__(self) -> Self:
        client = self._client
        client.register_plugin(KeepHosts())
        self._was_direct = client.direct_to_workers
        # By default Dask goes through the scheduler, as a client may not reach the workers.
        if client.direct_to_workers is None and isinstance(client.cluster, LocalCluster):
            client.direct_to_workers = True
        return self

    def __exit__(self, *exception: object) -> None:
        logger.info("The fit took %s.", self.traffic)
        self._client.direct_to_workers = self._was_direct
        with suppress(OSError, RuntimeError):  # the cluster has gone, and the hosts with it
            self._drop(list(self._links))

    def apply(self, function: ShardFunction, *arguments: Any) -> None:
        self._waiting.append(pack_step(function, arguments))

    def total(self, function: ShardFunction, *arguments: Any) -> Any:
        return reduce(add, self._by_partition(function, arguments))

    def largest(self, function: ShardFunction, *arguments: Any) -> float:
        return max(self._by_partition(function, arguments))

    def exact_total(self, function: ShardFunction, *arguments: Any) -> Sums:
        """`total` for arrays of integers, which each host adds up before it answers."""
        answers = self._ask(function, arguments, is_exact=True)
        return add_up(sums for (sums,) in answers.values())

    def open_source(self, tree_params: TreeParams) -> ClusterSource:
        return ClusterSource(self, self._loader.empty_table(), tree_params)

    def _by_partition(self, function: ShardFunction, arguments: tuple[Any, ...]) -> list[Any]:
        """Results in the partitions' order, so that rounding does not depend on where they are."""
        results: dict[int, Any] = {}
        for link, answer in self._ask(function, arguments, is_exact=False).items():
            results.update(zip(link.numbers, answer, strict=True))
        return [results[number] for number in self._loader.sizes]

    def _ask(
        self, function: ShardFunction, arguments: tuple[Any, ...], is_exact: bool
    ) -> dict[_Link, Any]:
        """Log a message, and bring every partition to the end of the log, wherever that takes."""
        self._log.append(Message((*self._waiting, pack_step(function, arguments)), is_exact))
        self._waiting.clear()
        answers: dict[_Link, Any] = {}
        for _ in range(MAX_LOSSES_IN_A_ROW + 1):
            self._place_missing()
            while behind := [link for link in self._links if link.n_done < len(self._log)]:
                answers |= self._send(behind)
            if not self._missing():
                return answers
        raise LostWorkersError(
            f"Workers were lost {MAX_LOSSES_IN_A_ROW + 1} times in a row with no progress. They "
            "may be running out of memory (see their logs), or be out of the client's reach."
        )

    def _send(self, links: Sequence[_Link]) -> dict[_Link, Any]:
        """One round trip. Return the answers of the hosts that have come to the end of the log."""
        calls, answers = {}, {}
        self.traffic.n_trips += 1
        for link in links:
            messages = self._log[link.n_done : link.n_done + _REPLAYED_AT_ONCE]
            packed = pickle.dumps(messages)
            self.traffic.bytes_out += len(packed)
            with suppress(RuntimeError):  # Dask knows already that the worker is lost
                calls[link] = link.actor.run(link.n_done, packed).result
            link.n_done += len(messages)
        for link in links:
            answer = self._await(link, calls[link]) if link in calls else None
            if answer is None:
                self._lose(link)
            elif link.n_done == len(self._log):
                self.traffic.bytes_in += len(answer)
                answers[link] = pickle.loads(answer)
        return answers

    def _await(self, link: _Link, result: Callable[..., Any]) -> Any:
        """The result, or None if the worker is lost. Dask would wait for it to come back."""
        while True:
            try:
                return result(timeout=_POLL_SECONDS)
            except TimeoutError:
                if link.address not in self._client.nthreads():
                    return None
            except OSError:
                return None

    def _missing(self) -> list[int]:
        if sum(len(link.numbers) for link in self._links) == len(self._loader.sizes):
            return []
        held = {number for link in self._links for number in link.numbers}
        return [number for number in self._loader.sizes if number not in held]

    def _place_missing(self) -> None:
        """Bin the partitions that no host has, and start hosts for them."""
        if not (numbers := self._missing()):
            return
        links = self._start_hosts(numbers)
        self._links += links
        for link in links:
            link.actor = self._await(link, link.future.result)
            if link.actor is None:
                self._lose(link)

    def _start_hosts(self, numbers: list[int]) -> list[_Link]:
        client, sizes = self._client, self._loader.sizes
        row_bytes = _BYTES_PER_CELL * len(self._loader.edges) + _BYTES_PER_ROW
        require_room(find_workers(client, self._n_workers), sum(sizes.values()) * row_bytes)
        blocks = dict(zip(numbers, self._loader.load(numbers), strict=True))
        _wait_for(list(blocks.values()))
        workers, where = find_workers(client, 1), client.who_has(list(blocks.values()))
        self._n_workers = len(workers)
        threads = {
            address: min(room.n_threads, self._max_threads or room.n_threads)
            for address, room in workers.items()
        }
        loads: Counter[str] = Counter()
        for link in self._links:
            loads[link.address] += sum(sizes[number] for number in link.numbers)
        holders = {number: where.get(block.key, ()) for number, block in blocks.items()}
        shares = share_out({number: sizes[number] for number in numbers}, holders, threads, loads)
        links = []
        for address, own in shares.items():
            arguments = [blocks[number] for number in own], threads[address]
            future = client.submit(
                Host, *arguments, actor=True, workers=[address], key=f"{HOST_KEY}-{uuid4().hex}"
            )
            links.append(_Link(address, own, future))
        return links

    def _lose(self, link: _Link) -> None:
        logger.warning(
            "Lost the worker at %s. Rebuilding its %d partition(s).",
            link.address,
            len(link.numbers),
        )
        self._drop([link])

    def _drop(self, links: list[_Link]) -> None:
        self._links = [link for link in self._links if link not in links]
        self._client.cancel([link.future for link in links])


def _wait_for(blocks: list[Future]) -> None:
    try:
        wait(blocks)
    except CancelledError as error:
        raise LostWorkersError(
            "Dask cannot compute the partitions of a lost worker again, as happens to scattered "
            "data. Read X and y from files."
        ) from error
    for block in blocks:
        if block.status == "error":
            block.result()
