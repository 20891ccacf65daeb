"""A fit that is ready for its models to be tried, and the checks on its rows and columns."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import indexable

from adastack.auto.boosters.candidates import SearchSpace
from adastack.auto.preparation.dataset import CVDataset, Vector
from adastack.auto.preparation.features import Features
from adastack.columns import encode_labels, encode_values
from adastack.columns.uninformative import CONSTANT, EMPTY
from adastack.validation.data import Data

MAX_CLASSES = 1_000
_MOST_NAMED = 10


class LeftOutColumnsWarning(UserWarning):
    """Some columns vary, but the model cannot use them. Its `left_out_` has the reasons."""


class Setup(NamedTuple):
    """The rows, their features and the boosters to try.

    Attributes
    ----------
    data : X as the user gave it, and what models learn: a target whose outliers are capped, and
        weights that include the class weights.
    y, sample_weight : the user's own, by which models are scored.
    alternative : the same search on another link, if that is worth trying.
    """

    data: Data
    y: NDArray[Any]
    sample_weight: Vector | None
    features: Features
    search_space: SearchSpace
    alternative: SearchSpace | None

    @property
    def dataset(self) -> CVDataset:
        return self.search_space.dataset

    @property
    def scored_data(self) -> Data:
        return replace(self.data, y=self.y, sample_weight=self.sample_weight)

    @property
    def scored_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.dataset.plan.is_tested & self.scored_data.has_weight)


def checked_rows(
    X: Any, n_rows: int, y: Any, sample_weight: Any, groups: Any, classify: bool
) -> Data:
    classes = None
    if classify:
        classes, y = encode_labels(y, n_rows)
        _check_classes(classes)
    else:
        y = encode_values(y, n_rows)
    data = Data.checked(y, y, classify=False, sample_weight=sample_weight, groups=groups)
    weights = None if data.sample_weight is None else with_mean_one(data.sample_weight)
    return replace(data, X=indexable(X)[0], y=y, classes=classes, sample_weight=weights)


def with_mean_one(weights: Vector) -> Vector:
    """Penalties are counted in rows, whatever the unit of the weights. Zeros do not count."""
    weights = weights / weights.max()
    return weights / weights[weights > 0].mean()


def check_left_out(features: Features) -> None:
    """Warn of the columns that vary but are left out, or refuse a table that has no others."""
    varying = [(n, why) for n, why in features.left_out.items() if why not in (CONSTANT, EMPTY)]
    if not varying:
        return
    reasons = "; ".join(f"{name!r}: {why}" for name, why in varying[:_MOST_NAMED])
    reasons += f"; and {len(varying) - _MOST_NAMED:,} more" * (len(varying) > _MOST_NAMED)
    if len(features.left_out) == features.schema.n_features:
        raise ValueError(f"No column is left to learn from. {reasons}.")
    warnings.warn(f"Some columns are left out. {reasons}.", LeftOutColumnsWarning, stacklevel=5)


def _check_classes(classes: Any) -> None:
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}, so there is nothing to learn.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If it holds "
            "amounts, use a regressor."
        )
