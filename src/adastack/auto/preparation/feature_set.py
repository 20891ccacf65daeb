"""A choice of features, with what it takes to compute them for the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.auto.preparation.target_encoding import Encoder, EncodingTargets, InnerFolds
from adastack.columns import Matrix
from adastack.columns.derived import Derived


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Some features, which a matrix holds in the order of these attributes.

    Attributes
    ----------
    columns : the positions of the columns that are features as they are.
    values : those columns.
    fixed : the derived features that are the same in all folds, with their values.
    encoders : the makers of those that are fitted in each fold.
    """

    columns: NDArray[np.intp]
    values: Matrix
    fixed: dict[Derived, NDArray[np.float32]] = field(default_factory=dict)
    encoders: tuple[Encoder, ...] = ()

    def sources(self, targets: EncodingTargets) -> list[tuple[int, ...]]:
        """For each feature, the columns that it comes from."""
        return [
            *((column,) for column in self.columns.tolist()),
            *(each.sources for each in self.fixed),
            *(each.sources for each in self.encoders for _ in range(each.n_features(targets))),
        ]

    def with_more(
        self, fixed: dict[Derived, NDArray[np.float32]], encoders: Sequence[Encoder]
    ) -> "FeatureSet":
        return replace(self, fixed=self.fixed | fixed, encoders=(*self.encoders, *encoders))

    def derive(self, targets: EncodingTargets) -> tuple[Derived, ...]:
        """The derived features for new rows, fitted on all the training rows."""
        return (*self.fixed, *(part for each in self.encoders for part in each.derive(targets)))

    def encode(self, targets: EncodingTargets, inner: InnerFolds) -> list[NDArray[np.float32]]:
        return [each.out_of_fold(targets, inner) for each in self.encoders]

    def matrix(self, encoded: Sequence[NDArray[Any]] = ()) -> Matrix:
        """All the features, given what `encode` returned."""
        if not (self.fixed or encoded):
            return self.values
        return np.column_stack([self.values, *self.fixed.values(), *encoded])
