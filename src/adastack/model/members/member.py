"""A member of a blend, and how its predictions become a part of the blend's raw predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.losses import logits_of, probabilities
from adastack.model.ensemble import PicklesFields
from adastack.model.members.forest import ForestModel
from adastack.model.members.kernel import KernelModel
from adastack.model.members.linear import LinearModel
from adastack.model.members.neighbours import NeighboursModel
from adastack.model.members.network import NetworkModel
from adastack.model.members.scaling import FeatureScaler, ScalerTables

ArrayModel: TypeAlias = ForestModel | KernelModel | LinearModel | NeighboursModel | NetworkModel

_FOREST_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 16_384, 128
_BLOCK_CELLS = 1 << 17  # of scaled features, which then stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class FoldModel:
    """One fit of a member, on the training rows of a fold or on all rows.

    Attributes
    ----------
    estimator : an `ArrayModel`, or a user's own fitted estimator.
    scaler : applied first. None for a linear model of sparse features, and a user's estimator.
    seen_classes : the codes of the classes in its training rows, in its order. The others get
        probability 0. None in a regression, or where the estimator has a column for every class.
    baseline : shape (outputs,). The raw prediction without features, from its training rows, in
        the units that the estimator predicts in.
    """

    estimator: Any
    scaler: FeatureScaler | None
    seen_classes: NDArray[np.int64] | None
    baseline: NDArray[np.float64]

    @classmethod
    def of_one_class(cls, seen_classes: NDArray[np.int64], baseline: NDArray[np.float64]) -> Self:
        """The model of training rows that are all of one class: a softmax over a single logit."""
        constant = LinearModel(np.zeros((1, 1)), np.zeros(1))
        return cls(constant, FeatureScaler.from_curves([]), seen_classes, baseline)

    def predict(self, X: Any, n_classes: int, n_threads: int = 1) -> NDArray[Any]:
        """Return a column of values if `n_classes` is 0, or else each class's probability."""
        if isinstance(self.estimator, ArrayModel):
            outputs = self._predict_from_arrays(X, n_classes, n_threads)
        else:
            method = self.estimator.predict_proba if n_classes else self.estimator.predict
            outputs = np.asarray(method(X))
            outputs = outputs.reshape(len(outputs), -1)
        if self.has_every_class(n_classes):
            return outputs
        aligned = np.zeros((len(outputs), n_classes), outputs.dtype)
        aligned[:, self.seen_classes] = outputs
        return aligned

    def has_every_class(self, n_classes: int) -> bool:
        """Whether the estimator's columns are all the classes, in order, or it is a regressor."""
        return self.seen_classes is None or self.seen_classes.tolist() == list(range(n_classes))

    def _predict_from_arrays(self, X: Any, n_classes: int, n_threads: int) -> NDArray[np.float64]:
        X = X if self.scaler is None else self.scaler.transform(X)
        outputs = self.estimator.predict(X, n_threads)
        n_seen = n_classes if self.seen_classes is None else len(self.seen_classes)
        if n_classes and self.estimator.predicts_logits:
            return probabilities(outputs, n_seen)
        return _with_first_class(outputs) if n_seen == 2 else outputs


@dataclass(frozen=True, eq=False)
class Member(PicklesFields):
    """A member of an AutoStack. It adds `weight` times the sum of its models' margins.

    A margin is a raw prediction less the baseline; see `margins_of`.

    Attributes
    ----------
    name : as on the leaderboard.
    weight : its weight in the blend, divided by the number of `models` and, if they predict a
        standardised target, times the target's standard deviation.
    models : one that was fitted on all rows, or one for each fold.
    n_classes : 0 in a regression.
    smoothing : see `margins_of`.
    is_extra : whether it is one of the user's `extra_estimators`, which read X as the user gives
        it. The others read the features in the stack's `used_features_`.
    link : "log" if its models predict values, and the stack adds up their logarithms.
    """

    name: str
    weight: float
    models: tuple[FoldModel, ...]
    n_classes: int
    smoothing: float
    is_extra: bool
    link: str = "identity"

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """Return what the member adds to the stack's raw predictions: (rows, outputs)."""
        if self.is_extra or X.shape[0] <= self._block_rows:
            return self._predict_block(X, n_threads)
        starts = range(0, X.shape[0], self._block_rows)
        X = X.tocsr() if sparse.issparse(X) else X
        return np.concatenate(
            [self._predict_block(X[at : at + self._block_rows], n_threads) for at in starts]
        )

    @cached_property
    def _block_rows(self) -> int:
        """A scaled row is far wider than its features. Only a forest gains from large batches."""
        if isinstance(self.models[0].estimator, ForestModel):
            return _FOREST_BLOCK_ROWS
        width = sum(model.scaler.n_outputs if model.scaler else 1 for model in self.models)
        return max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // width)

    @cached_property
    def _margins(self) -> Callable[[NDArray[Any]], NDArray[np.float64]]:
        baselines = np.array([model.baseline for model in self.models])[:, np.newaxis]
        return _margin_function(baselines, self.n_classes, self.smoothing, self.link)

    @cached_property
    def _networks(self) -> tuple[ScalerTables, NetworkModel] | None:
        """All the models as one, if they are networks of one shape: it saves a call for each."""
        scalers = [model.scaler for model in self.models if model.scaler]
        networks = [
            model.estimator
            for model in self.models
            if isinstance(model.estimator, NetworkModel) and model.has_every_class(self.n_classes)
        ]
        shapes = {tuple(map(len, network.biases)) for network in networks}
        if len(shapes) == 1 and len(networks) == len(scalers) == len(self.models):
            return ScalerTables(scalers), NetworkModel.stacked(networks)
        return None

    def _predict_block(self, X: Any, n_threads: int) -> NDArray[np.float64]:
        if self._networks:
            scalers, networks = self._networks
            outputs = networks.predict(scalers.transform(X))
            predictions = probabilities(outputs, self.n_classes) if self.n_classes else outputs
        else:
            predictions = np.array(
                [one.predict(X, self.n_classes, n_threads) for one in self.models]
            )
        margins = self._margins(predictions)
        return self.weight * (margins.sum(axis=0) if len(margins) > 1 else margins[0])


def margins_of(
    predictions: NDArray[Any],
    baseline: NDArray[np.float64],
    n_classes: int,
    smoothing: float,
    link: str = "identity",
) -> NDArray[np.float64]:
    """Return the raw predictions that values or probabilities stand for, less `baseline`.

    `smoothing` times the baseline's probabilities is first added to probabilities, so that none is
    0 and every logit is finite. So it is to values under a log link. Of two classes, only the last
    column is read. One column of values serves for each of several quantiles. Leading axes, as
    for several models, are broadcast.
    """
    return _margin_function(baseline, n_classes, smoothing, link)(predictions)


def _margin_function(
    baseline: NDArray[np.float64], n_classes: int, smoothing: float, link: str
) -> Callable[[NDArray[Any]], NDArray[np.float64]]:
    """`margins_of` as a function of the predictions alone, with all else computed once."""
    if link == "log":
        return partial(_log_margins, np.exp(-baseline), smoothing)
    if not n_classes:
        return partial(np.add, -baseline)
    floor = smoothing * probabilities(np.array(baseline, np.float64), n_classes)
    return partial(_logit_margins, baseline, floor)


def _log_margins(scale: NDArray[np.float64], floor: float, values: NDArray[Any]) -> NDArray[Any]:
    return np.log(np.maximum(values, 0) * scale + floor)


def _logit_margins(
    baseline: NDArray[np.float64], floor: NDArray[np.float64], shares: NDArray[Any]
) -> NDArray[Any]:
    if floor.shape[-1] == 2:
        shares = _with_first_class(shares[..., -1:])
    return logits_of(np.maximum(shares, 0) + floor) - baseline


def _with_first_class(second: NDArray[Any]) -> NDArray[Any]:
    """The probabilities of both classes, given a last axis with that of the second."""
    return np.concatenate([1 - second, second], axis=-1)
