"""Keeps early stopping on a cluster from leaking through copied rows, or through time.

Rows are sampled by a hash of their content, so a row's copies are sampled with it wherever they
are. The client then asks of that sample what one machine asks of all the rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from adastack.boosting.data.training_set import TrainingSet
from adastack.columns import Schema
from adastack.dask.partitions import Partitions
from adastack.dask.survey import Targets
from adastack.validation.data import Data
from adastack.validation.duplicates import fingerprints
from adastack.validation.splitters.dependence import with_dependence
from adastack.validation.splitters.hashed import hold_out_by_hash

_SAMPLE_CELLS = 1_000_000
_MOST_EXCESS = 10  # times a partition's share of the sample: one row may be most of a table

Reader = Callable[[Targets, Any], TrainingSet]


@dataclass(frozen=True, eq=False, kw_only=True)
class DatedTargets(Targets):
    """Those of a time series, with the rows that are held out."""

    latest_rows: NDArray[np.intp]


def with_dependent_rows_marked(
    partitions: Partitions,
    targets: list[Future],
    readers: Mapping[int, Reader],
    schema: Schema,
    n_rows: int,
    held_out_share: float,
) -> list[Future]:
    """Return `targets` with copies as groups, or as `DatedTargets`, or else as they are."""
    share = min(1.0, _SAMPLE_CELLS / len(schema.features) / n_rows)
    tasks = {number: partial(_sample, read, share) for number, read in readers.items()}
    samples = partitions.client.gather(partitions.visit("dependence", tasks, targets))
    if any(sample is None for sample in samples):
        return targets
    X, y = (np.concatenate([getattr(each, name) for each in samples]) for name in ("X", "y"))
    if not len(y):
        return targets
    rows = with_dependence(Data(X, y, samples[0].classes), schema, schema.column_values(X))
    if rows.times is not None and rows.time_column is not None:
        last_trained = np.quantile(rows.times, 1 - held_out_share, method="lower")
        last_trained = min(last_trained, rows.times[rows.times < rows.times.max()].max())
        mark: Any = partial(_mark_latest, schema.names.index(rows.time_column), last_trained)
    elif rows.copies is not None:
        mark = _group_copies
    else:
        return targets
    tasks = {number: partial(mark, read) for number, read in readers.items()}
    marked = dict(zip(tasks, partitions.visit("mark", tasks, targets), strict=True))
    return [marked.get(number, each) for number, each in enumerate(targets)]


def _content_hashes(data: TrainingSet) -> NDArray[np.uint64]:
    """In float64, since partitions may be encoded in different precisions."""
    return fingerprints(data.X.astype(np.float64, copy=False))


def _sample(read: Reader, share: float, X: Any, targets: Targets) -> TrainingSet | None:
    if targets.groups is not None:  # the user has said how the rows depend on each other
        return None
    data = read(targets, X)
    rows = hold_out_by_hash(_content_hashes(data), share, seed=0)
    rows = rows[: int(_MOST_EXCESS * (1 + share * len(data.y)))]
    return data.take(rows, np.ones(len(rows)))


def _group_copies(read: Reader, X: Any, targets: Targets) -> Targets:
    return replace(targets, groups=_content_hashes(read(targets, X)))


def _mark_latest(
    column: int, last_trained: float, read: Reader, X: Any, targets: Targets
) -> Targets:
    latest_rows = np.flatnonzero(read(targets, X).X[:, column] > last_trained)
    return DatedTargets(**vars(targets), latest_rows=latest_rows)
