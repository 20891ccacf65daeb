"""Dask arrays and frames as matching runs of rows, and tasks that visit those."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future


class Collections(NamedTuple):
    """What goes with each row: as Dask collections, or as one partition of each."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None


class Partitions:
    """The partitions of a table and then, numbered on, those of any validation table.

    Nothing is kept: each visit computes its partitions afresh, unless the user has persisted them.
    """

    def __init__(self, client: Client, *tables: Collections) -> None:
        self.client = client
        self._keys: list[tuple[Any, ...]] = []
        self.counts: list[int] = []  # of each table's partitions
        graphs = []
        for table, suffix in zip(tables, ("", "_val"), strict=False):
            columns = _split(table, suffix)
            graphs += [parts[0].dask for parts in columns if parts[0] is not None]
            self._keys += [tuple(map(_key, parts)) for parts in zip(*columns, strict=True)]
            self.counts.append(len(columns[0]))
        self._graph = HighLevelGraph.merge(*graphs)

    def __len__(self) -> int:
        return len(self._keys)

    def visit(
        self, name: str, tasks: Mapping[int, Callable[..., Any]], earlier: Sequence[Future] = ()
    ) -> list[Future]:
        """Start `task(inputs)` on the partition of each number.

        Given the results of an `earlier` visit, start `task(X, result)`, and read X alone.
        """
        name = f"adastack-{name}-{uuid4().hex}"
        layer: dict[Any, Any] = {
            (name, number): (
                (partial(_call, number, task), self._keys[number][0], earlier[number])
                if earlier
                else (partial(_call_with_inputs, number, task), *self._keys[number])
            )
            for number, task in tasks.items()
        }
        graph = HighLevelGraph(
            {**self._graph.layers, name: layer},
            {**self._graph.dependencies, name: set(self._graph.layers)},
        )
        return self.client.get(graph, list(layer), sync=False)


def by_rows(X: Any, name: str = "X") -> Any:
    """A Dask table whose partitions hold whole rows."""
    if not dask.is_dask_collection(X) or not hasattr(X, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask array or frame, not {type(X).__name__}. Split it with "
            "dask.array.from_array or dask.dataframe.from_pandas, or use the plain classes."
        )
    is_cut_across = isinstance(X, da.Array) and any(n > 1 for n in X.numblocks[1:])
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if is_cut_across else X


def require_same_length(inputs: Collections) -> int:
    """The rows in one partition, which must be as many in X as in all that goes with it."""
    n_rows = inputs.X.shape[0]
    for name, values in inputs._asdict().items():
        if values is not None and values.shape[0] != n_rows:
            raise ValueError(
                f"X has {n_rows} rows and {name} has {values.shape[0]}. {_SAME_PARTITIONS}"
            )
    return n_rows


_SAME_PARTITIONS = (
    "They must be partitioned alike: take both from one frame, after any persist or repartition."
)


def _split(table: Collections, suffix: str) -> list[Sequence[Delayed | None]]:
    if table.y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    X = by_rows(table.X, f"X{suffix}")
    columns: list[Sequence[Delayed | None]] = [_delayed(X)]
    for field, values in zip(table._fields[1:], table[1:], strict=True):
        name = field + suffix
        if values is None:
            columns.append([None] * len(columns[0]))
            continue
        columns.append(_delayed(_chunked_like(X, by_rows(values, name), name)))
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"X{suffix} has {len(columns[0])} partitions and {name} has {len(columns[-1])}. "
                f"{_SAME_PARTITIONS}"
            )
    return columns


def _chunked_like(X: Any, values: Any, name: str) -> Any:
    """Arrays of known sizes can be lined up. Anything else has to match already."""
    if not all(isinstance(each, da.Array) and np.isfinite(each.shape[0]) for each in (X, values)):
        return values
    if len(X) != len(values):
        raise ValueError(f"{name} has {len(values)} rows, but should have {len(X)}.")
    return values.rechunk({0: X.chunks[0]})


def _delayed(collection: Any) -> list[Delayed]:
    # The optimiser merges the files of a narrow selection, and so would part y from X.
    parts: Iterable[Delayed] = collection.to_delayed(optimize_graph=False)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _key(part: Delayed | None) -> Any:
    return None if part is None else part.key


def _call_with_inputs(number: int, task: Callable[[Collections], Any], *inputs: Any) -> Any:
    return _call(number, task, Collections(*inputs))


def _call(number: int, task: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return task(*arguments)
    except ValueError as error:  # its row numbers are the partition's own
        raise ValueError(f"Partition {number}: {error}") from error
