"""The passes after the survey: samples for the bin edges and for calibration, then the bins.

Both samples are those that one machine takes. They go by a row's place among all the training
rows, which each partition can work out from the counts of those before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from adastack._jit.thread_pool import ONE_THREAD
from adastack._utils.arrays import starts_of
from adastack.boosting.calibration import Calibrator
from adastack.boosting.data.shard import NO_ROWS
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.perfect_fit import is_perfect_on
from adastack.columns import Schema
from adastack.dask.dependence import DatedTargets, with_dependent_rows_marked
from adastack.dask.hosts import Block
from adastack.dask.partitions import Partitions
from adastack.dask.survey import Targets
from adastack.engine import BinnedData, Edges, bin_by_edges, find_edges, sample_edge_rows
from adastack.validation.splitters.calibration_sample import SAMPLE_ROWS, stratified_sample
from adastack.validation.splitters.hashed import hold_out_by_hash

_COLUMNS_PER_TASK = 16
_MAX_CALIBRATION_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Encoding:
    """How every partition is to read its rows, so that together they are one table."""

    schema: Schema
    classes: NDArray[Any] | None
    class_factors: NDArray[np.float64] | None
    held_out_share: float
    seed: int


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """One partition's place in the whole. Its methods run on the workers."""

    encoding: Encoding
    first_row: int
    is_validation: bool

    def training_set(self, targets: Targets, X: Any = None) -> TrainingSet:
        schema, classes = self.encoding.schema, self.encoding.classes
        y, weights = targets.y, targets.sample_weight
        if classes is not None:
            own: Any = targets.summary.classes
            y = classes.searchsorted(own).astype(np.int32)[y]
        if (factors := self.encoding.class_factors) is not None:
            weights = factors[y] if weights is None else factors[y] * weights
        if X is not None and X.shape[0] != len(y):
            raise ValueError(
                f"It had {len(y)} rows, and has {X.shape[0]} when computed again. Persist X, or "
                "write it to files, so that it stays the same."
            )
        X = None if X is None else schema.encode(X, "The model")
        return TrainingSet(X, y, weights, classes, schema.n_categories, self._held_out(targets))

    def _held_out(self, targets: Targets) -> NDArray[np.intp]:
        n_rows, encoding = len(targets.y), self.encoding
        if self.is_validation:
            return np.arange(n_rows)
        if not encoding.held_out_share:
            return NO_ROWS
        if isinstance(targets, DatedTargets):
            return targets.latest_rows
        keys = self.first_row + np.arange(n_rows) if targets.groups is None else targets.groups
        return hold_out_by_hash(keys, encoding.held_out_share, encoding.seed)

    def count(self, targets: Targets) -> tuple[NDArray[np.int64], int]:
        """The training rows of each class (a regressor has one), and the rows held out."""
        data = self.training_set(targets)
        n_classes = 1 if data.classes is None else len(data.classes)
        return np.bincount(_training(data)[1], minlength=n_classes), len(data.held_out)

    def sample(
        self, for_edges: NDArray[np.intp], drawn: NDArray[np.intp], X: Any, targets: Targets
    ) -> "Samples":
        """Take `for_edges` among the training rows, and `drawn` among those sorted by class."""
        data = self.training_set(targets, X)
        rows, labels = _training(data)
        picked = rows[np.argsort(labels.astype(np.uint16), kind="stable")[drawn]]
        weights = data.sample_weight
        for_calibration = data.take(
            picked, np.ones(len(picked)) if weights is None else weights[picked]
        )
        return Samples(data.X[rows[for_edges]], for_calibration)

    def is_perfect(self, ensemble: Any, X: Any, targets: Targets) -> bool:
        return is_perfect_on(self.training_set(targets, X), ensemble)

    def bin(self, edges: Edges, X: Any, targets: Targets) -> Block:
        data = self.training_set(targets, X)
        table = bin_by_edges(data.X, edges, data.n_categories, ONE_THREAD)
        return Block(table, data.y, data.sample_weight, data.held_out, self.first_row)


@dataclass(frozen=True, eq=False)
class Samples:
    for_edges: NDArray[np.floating]
    for_calibration: TrainingSet

    def __sizeof__(self) -> int:
        return self.for_edges.nbytes + self.for_calibration.X.nbytes


class Loader:
    """Bins the partitions that have rows, and can do so again for any that are lost."""

    edges: Edges

    def __init__(
        self,
        partitions: Partitions,
        targets: list[Future],
        sizes: Sequence[int],
        encoding: Encoding,
    ) -> None:
        self.client, self.encoding = partitions.client, encoding
        self._partitions, self._targets = partitions, targets
        self.sizes = {number: size for number, size in enumerate(sizes) if size}
        first_rows = starts_of(np.array(sizes)).tolist()
        self._parts = {
            number: PartitionReader(encoding, first_rows[number], number >= partitions.counts[0])
            for number in self.sizes
        }
        if share := encoding.held_out_share:
            readers = {number: part.training_set for number, part in self._parts.items()}
            self._targets = with_dependent_rows_marked(
                partitions, targets, readers, encoding.schema, sum(sizes), share
            )
        own_targets = [self._targets[number] for number in self._parts]
        counting = self.client.map(
            PartitionReader.count, list(self._parts.values()), own_targets, pure=False
        )
        counts, held_out = zip(*self.client.gather(counting), strict=True)
        self._counts = np.array(counts)  # (partitions, classes)
        self.n_held_out = sum(held_out)
        self.n_rows = sum(sizes) - self.n_held_out

    def take_samples(self, max_bins: int) -> Calibrator | None:
        """Find the `edges`, on the workers. For a classifier, fetch the rows that calibrate it."""
        if not self._counts.any():
            raise ValueError("No training row has a weight above zero.")
        samples, calibrator = self._sample(SAMPLE_ROWS)
        self.edges = self._find_edges(samples, max_bins)
        return calibrator

    def larger_calibrator(self, n_wanted: int) -> Calibrator:
        """Read X once more for a larger sample, as far as that is small beside a client."""
        most = max(SAMPLE_ROWS, _MAX_CALIBRATION_CELLS // len(self.encoding.schema.features))
        calibrator = self._sample(min(n_wanted, most))[1]
        assert calibrator is not None
        return calibrator

    def _sample(self, n_for_calibration: int) -> tuple[list[Future], Calibrator | None]:
        sample = stratified_sample(self._counts.sum(axis=0), n_for_calibration)
        places = NO_ROWS if self.encoding.classes is None else sample.positions
        owners, own_places = _locate(places, self._counts)
        tasks = {}
        for index, (number, before) in enumerate(
            zip(self._parts, starts_of(self._counts.sum(axis=1)).tolist(), strict=True)
        ):
            if size := self._counts[index].sum().item():
                for_edges = sample_edge_rows(sample.n_rows, before, before + size)
                drawn = own_places[owners == index]
                tasks[number] = partial(self._parts[number].sample, for_edges, drawn)
        samples = self._partitions.visit("sample", tasks, self._targets)
        if not len(places):
            return samples, None
        parts = self.client.gather(self.client.map(_for_calibration, samples))
        arrived = np.argsort(owners, kind="stable")
        return samples, Calibrator(_concatenate(parts), np.argsort(arrived), sample)

    def _find_edges(self, samples: list[Future], max_bins: int) -> Edges:
        """A few columns a task, so that no worker holds the whole sample of a wide table."""
        is_categorical, found = self.encoding.schema.n_categories > 0, []
        n_rows = self._counts.sum().item()
        for first in range(0, len(is_categorical), _COLUMNS_PER_TASK):
            columns = slice(first, first + _COLUMNS_PER_TASK)
            pieces = self.client.map(partial(_for_edges, columns), samples, pure=False)
            found.append(
                self.client.submit(_edges_of, pieces, is_categorical[columns], max_bins, n_rows)
            )
        return [edges for block in self.client.gather(found) for edges in block]

    def empty_table(self) -> BinnedData:
        """The bins, with no rows in them."""
        schema = self.encoding.schema
        X = np.empty((0, len(schema.features)))
        return bin_by_edges(X, self.edges, schema.n_categories, ONE_THREAD)

    def is_perfect(self, ensemble: Any) -> bool:
        """Whether an ensemble is right on every training row. This reads X once more."""
        tasks = {number: partial(part.is_perfect, ensemble) for number, part in self._parts.items()}
        return all(self.client.gather(self._partitions.visit("check", tasks, self._targets)))

    def load(self, numbers: Sequence[int]) -> list[Future]:
        """Start to make the `Block` of each of these partitions."""
        tasks = {number: partial(self._parts[number].bin, self.edges) for number in numbers}
        return self._partitions.visit("bin", tasks, self._targets)


def _training(data: TrainingSet) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The rows that learners see, and their classes."""
    rows = data.training_rows()
    rows = np.arange(len(data.y)) if rows is None else rows
    return rows, np.zeros(len(rows), np.int32) if data.classes is None else data.y[rows]


def _locate(
    places: NDArray[np.intp], counts: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For places among all rows sorted by class: each one's partition, and like place there."""
    runs = counts.T.ravel()  # in that order the rows form one run for each class and partition
    run = runs.cumsum().searchsorted(places, "right")
    labels, owners = np.divmod(run, len(counts))
    own_starts = counts.cumsum(axis=1) - counts
    return owners, places - starts_of(runs)[run] + own_starts[owners, labels]


def _for_calibration(samples: Samples) -> TrainingSet:
    return samples.for_calibration


def _for_edges(columns: slice, samples: Samples) -> NDArray[np.floating]:
    return samples.for_edges[:, columns].copy()


def _edges_of(
    pieces: list[NDArray[np.floating]],
    is_categorical: NDArray[np.bool_],
    max_bins: int,
    n_rows: int,
) -> Edges:
    X = np.concatenate(pieces)
    return find_edges(X, is_categorical, max_bins, ONE_THREAD, has_other_rows=len(X) < n_rows)


def _concatenate(parts: list[TrainingSet]) -> TrainingSet:
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(data, name) for data in parts])
        for name in ("X", "y", "sample_weight")
    }
    return replace(parts[0], **joined)
