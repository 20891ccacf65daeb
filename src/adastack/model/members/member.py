"""A member of a blend, and how its predictions become a part of the blend's raw predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, softmax

from adastack.losses import probabilities
from adastack.model.members.forest import ForestModel
from adastack.model.members.kernel import KernelModel
from adastack.model.members.linear import LinearModel
from adastack.model.members.neighbours import NeighboursModel
from adastack.model.members.network import NetworkModel
from adastack.model.members.scaling import FeatureScaler

ArrayModel: TypeAlias = ForestModel | KernelModel | LinearModel | NeighboursModel | NetworkModel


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
        if self.seen_classes is None or np.array_equal(self.seen_classes, np.arange(n_classes)):
            return outputs
        aligned = np.zeros((len(outputs), n_classes), outputs.dtype)
        aligned[:, self.seen_classes] = outputs
        return aligned

    def _predict_from_arrays(self, X: Any, n_classes: int, n_threads: int) -> NDArray[np.float64]:
        X = X if self.scaler is None else self.scaler.transform(X)
        outputs = self.estimator.predict(X, n_threads)
        n_seen = n_classes if self.seen_classes is None else len(self.seen_classes)
        if n_classes and self.estimator.predicts_logits:
            return probabilities(outputs, n_seen)
        return np.hstack([1 - outputs, outputs]) if n_seen == 2 else outputs


@dataclass(frozen=True, eq=False)
class Member:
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
        return 16_384 if isinstance(self.models[0].estimator, ForestModel) else 512

    @cached_property
    def _baselines(self) -> NDArray[np.float64]:
        return np.array([model.baseline for model in self.models])[:, np.newaxis]

    def _predict_block(self, X: Any, n_threads: int) -> NDArray[np.float64]:
        predictions = np.array([each.predict(X, self.n_classes, n_threads) for each in self.models])
        margins = margins_of(
            predictions, self._baselines, self.n_classes, self.smoothing, self.link
        )
        return self.weight * margins.sum(axis=0)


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
    if link == "log":
        return np.log(np.maximum(predictions, 0) * np.exp(-baseline) + smoothing)
    if not n_classes:
        return predictions - baseline
    if n_classes == 2:
        second, prior = predictions[..., -1:], expit(baseline)
        odds = np.maximum(second, 0) + smoothing * prior
        return np.log(odds / (np.maximum(1 - second, 0) + smoothing * expit(-baseline))) - baseline
    logs = np.log(np.maximum(predictions, 0) + smoothing * softmax(baseline, axis=-1))
    return logs - logs.mean(axis=-1, keepdims=True) - baseline
