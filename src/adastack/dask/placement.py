"""Which worker holds which partitions."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from distributed import Client, SchedulerPlugin

HOST_KEY = "adastack-host"
REPLACEMENT_SECONDS = 10.0  # a nanny restarts its worker in a few
FIRST_WORKER_SECONDS = 300.0
_USABLE_SHARE = 0.8  # of its memory limit: there a worker pauses, and hosts cannot spill


class Room(NamedTuple):
    n_threads: int
    n_bytes: float


class KeepHosts(SchedulerPlugin):
    """Keeps an adaptive cluster from retiring a worker that holds rows.

    Calls to an actor bypass the scheduler, so to it such a worker looks idle.
    """

    name = "adastack-keep-hosts"
    idempotent = True

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [
            worker
            for worker in workers
            if not any(str(actor.key).startswith(HOST_KEY) for actor in worker.actors)
        ]


def find_workers(client: Client, n_hoped_for: int) -> dict[str, Room]:
    """The workers by address, after a short wait if there are fewer than hoped for."""
    started = time.monotonic()
    while True:
        workers = client.scheduler_info(n_workers=-1)["workers"]
        waited = time.monotonic() - started
        if workers and (len(workers) >= n_hoped_for or waited > REPLACEMENT_SECONDS):
            return {
                address: Room(each["nthreads"], _USABLE_SHARE * (each["memory_limit"] or 2**63))
                for address, each in workers.items()
            }
        if waited > FIRST_WORKER_SECONDS:
            raise TimeoutError(f"The cluster has had no worker for {waited:.0f} seconds.")
        time.sleep(0.1)


def require_room(workers: Mapping[str, Room], n_bytes: int) -> None:
    room = sum(worker.n_bytes for worker in workers.values())
    if n_bytes > room:
        raise MemoryError(
            f"The binned rows take at least {n_bytes / 2**30:.3g} GiB, and the cluster's "
            f"{len(workers)} worker(s) have room for {room / 2**30:.3g} GiB. Add workers."
        )


def share_out(
    sizes: Mapping[int, int],
    holders: Mapping[int, Sequence[str]],
    speeds: Mapping[str, int],
    loads: Mapping[str, int],
) -> dict[str, list[int]]:
    """Give workers partitions, in proportion to their speeds and on top of their `loads`.

    Every round waits for the slowest worker, so an even share matters more than a move. Short of
    that, a partition stays with one of its `holders`.

    Examples
    --------
    >>> share_out({0: 5, 1: 5, 2: 10}, {0: ["a"], 1: ["a"], 2: ["a"]}, {"a": 1, "b": 1}, {})
    {'a': [2], 'b': [0, 1]}
    """
    load = {address: loads.get(address, 0) for address in speeds}
    per_speed = (sum(load.values()) + sum(sizes.values())) / sum(speeds.values())
    shares: dict[str, list[int]] = {}
    for number in sorted(sizes, key=lambda number: -sizes[number]):
        size = sizes[number]
        near = [
            address
            for address in holders[number]
            if address in load and load[address] + size / 2 <= per_speed * speeds[address]
        ]
        chosen = min(near or load, key=lambda address: (load[address] + size) / speeds[address])
        load[chosen] += size
        shares.setdefault(chosen, []).append(number)
    return {address: sorted(numbers) for address, numbers in shares.items()}
