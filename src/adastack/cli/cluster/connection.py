"""Reaching a cluster, and handing it a table's ranges of rows."""

import logging
import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
from distributed import Client, Future, KilledWorker, get_client

from adastack.cli.arguments.paths import matching_files
from adastack.cli.messages import InputError
from adastack.cli.tables.parquet import ParquetFiles, RowRange
from adastack.dask.cluster import LostWorkersError

_CONNECT_SECONDS = 10
_MOST_CELLS, _FEWEST_CELLS = 16_000_000, 100_000  # in a range of rows


@contextmanager
def connect(scheduler: str) -> Iterator[None]:
    """Make this the cluster of the Dask estimators and of joblib. "local" starts one."""
    try:
        with _client(scheduler), joblib.parallel_config(backend="dask"):
            yield
    except (KilledWorker, LostWorkersError, MemoryError) as error:
        raise InputError(str(error) or "There is not enough memory for this table.") from None


def _client(scheduler: str) -> Client:
    if scheduler == "local":
        return Client(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # else it wants port 8787
            silence_logs=logging.CRITICAL,
        )
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler at {scheduler} ({error}).") from None


def open_files(pattern: Path) -> tuple[ParquetFiles, list[RowRange]]:
    """The files, cut small enough to fit in a task, and to give every thread some."""
    files = ParquetFiles(str(pattern), matching_files(pattern))
    if not files.n_rows:
        raise InputError(f"{pattern} has column names but no rows.")
    even_share = math.ceil(files.n_rows / _n_threads()) * len(files.names)
    return files, files.row_ranges(min(_MOST_CELLS, max(_FEWEST_CELLS, even_share)))


def map_row_ranges(
    task: Callable[..., Any], row_ranges: list[RowRange], *arguments: Any
) -> Iterator[Any]:
    """Yield `task(row_range, *arguments)` in order, with the workers a little ahead."""
    client, n_ahead = get_client(), 2 * _n_threads()
    with warnings.catch_warnings():  # a model may be large, and is already sent only once
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_Bound(task, arguments).itself, pure=False)
    running: deque[Future] = deque()
    for row_range in row_ranges:
        running.append(client.submit(_Bound.call, shared, row_range, pure=False))
        if len(running) > n_ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


class _Bound:
    """Arguments that go to each worker once. Unlike scattered data, they survive its loss."""

    def __init__(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.task, self.arguments = task, arguments

    def itself(self) -> "_Bound":
        return self

    def call(self, row_range: RowRange) -> Any:
        return self.task(row_range, *self.arguments)


def _n_threads() -> int:
    return max(1, sum(get_client().nthreads().values()))
