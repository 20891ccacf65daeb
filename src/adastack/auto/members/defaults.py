"""A stack's members other than boosters, and which of them suit a table."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from adastack.auto.members.estimators import ArrayClassifier, ArrayLearner, ArrayRegressor
from adastack.auto.members.forest import Forest
from adastack.auto.members.kernel import KernelRidge
from adastack.auto.members.network import Network
from adastack.auto.members.scaling import MOST_FLAGS, Scaler
from adastack.auto.preparation.dataset import CVDataset
from adastack.columns import MAX_LEVELS
from adastack.losses import TweedieLoss

LOG_SMOOTHING = 0.02
_TINY = 1e-300
_MOST_CELLS = 40_000_000  # of a scaled matrix
_MOST_LEAF_VALUES = 60_000  # in one tree of a forest, which is what its size grows with
_FEWEST_TREES, _MOST_TREES = 24, 40  # on a fold
_CELLS_OF_A_FOREST = 20_000_000  # trees times rows times the features that a split draws
_PIECES = 160  # of all numbers together


class MemberSpec(NamedTuple):
    """A member to try.

    Attributes
    ----------
    estimator : the model to fit on each fold.
    refit_estimator : the model to fit on all rows, or None to keep those of the folds.
    smoothing : the share of the class frequencies that is added to its probabilities, so that none
        is 0. Under a log link, the share of the mean that is added to its predictions.
    applies_link : whether it has a log link of its own, so that its arrays give raw predictions.
    """

    name: str
    estimator: Any
    refit_estimator: Any = None
    smoothing: float = 2e-4
    applies_link: bool = False


def default_members(dataset: CVDataset, is_sparse: bool, leeway: float = 1) -> list[MemberSpec]:
    """The members that suit the table, the most useful for their cost first.

    With `leeway`, a member may be given so many times its usual limit of rows.
    """
    n_rows = dataset.n_rows / leeway
    width = int(np.clip(dataset.n_categories, 1, MOST_FLAGS).sum())
    is_affordable = n_rows * width <= _MOST_CELLS
    suits_network = is_affordable and dataset.n_rows * leeway >= 100 and width <= 1_000
    choices = [
        (_linear(dataset, is_sparse), is_affordable or is_sparse),
        (_forest(dataset, width, is_extra=True), is_affordable and n_rows <= 200_000),
        (_kernel(dataset), is_affordable and n_rows <= 20_000 and width <= 2_000),
        (_network(dataset, is_smooth=False), suits_network),
        (_network(dataset, is_smooth=True), suits_network and n_rows <= 40_000),
        (_forest(dataset, width, is_extra=False), is_affordable and n_rows <= 3_000),
        (_neighbours(dataset), n_rows <= 5_000 and width <= 100 and not dataset.is_weighted),
    ]
    members = [member for member, suits in choices if suits]
    if dataset.loss.link != "log":
        return members
    return [m._replace(smoothing=_TINY if m.applies_link else LOG_SMOOTHING) for m in members]


def _scaled(dataset: CVDataset, model: Any, most_pieces: int = 0) -> Any:
    scaler = Scaler(dataset.n_categories > 0, rank_share=0.5, most_pieces=most_pieces)
    return make_pipeline(scaler, model)


def _estimator(dataset: CVDataset, learner: ArrayLearner, link: str = "identity") -> Any:
    return ArrayClassifier(learner) if dataset.n_classes else ArrayRegressor(learner, link)


def _linear(dataset: CVDataset, is_sparse: bool) -> MemberSpec:
    model = _logistic_regression(1.0 if is_sparse else 0.3) if dataset.n_classes else Ridge()
    is_glm = False
    if isinstance(dataset.loss, TweedieLoss):  # scikit-learn's needs a target above 0 in each fold
        is_glm = all(dataset.y[train] @ dataset.weights[train] for train, _ in dataset.plan.folds)
        glm = TweedieRegressor(power=dataset.loss.power, link="log", alpha=1 / dataset.n_rows)
        model = glm if is_glm else model
    # Rare levels cost a linear model little, and it weighs each one where trees lump them together.
    has_room = dataset.n_rows * np.maximum(dataset.n_categories, 1).sum() <= _MOST_CELLS
    scaler = Scaler(dataset.n_categories > 0, most_flags=MAX_LEVELS if has_room else MOST_FLAGS)
    model = make_pipeline(MaxAbsScaler() if is_sparse else scaler, model)
    return MemberSpec("linear", model, model, applies_link=is_glm)


def _logistic_regression(inverse_penalty: float) -> LogisticRegression:
    """scikit-learn 1.10 replaces `C` with its reciprocal, `alpha`."""
    if "alpha" in LogisticRegression().get_params():
        return LogisticRegression(alpha=1 / inverse_penalty)
    return LogisticRegression(C=inverse_penalty)


def _forest(dataset: CVDataset, width: int, is_extra: bool) -> MemberSpec:
    # A regression tree has a leaf for each row, and a tree of classes one for every few.
    n_values = dataset.n_rows * (dataset.n_classes + 8) / (4 if dataset.n_classes else 1)
    n_drawn = math.ceil(min(width / 2, (4 if is_extra else 1) * width**0.5))
    n_trees = int(
        np.clip(_CELLS_OF_A_FOREST // (dataset.n_rows * n_drawn), _FEWEST_TREES, _MOST_TREES)
    )
    forest = Forest(
        n_trees,
        max_features=n_drawn,
        min_samples_leaf=math.ceil(n_values / _MOST_LEAF_VALUES),
        is_extra=is_extra,
        random_state=dataset.seed,
    )
    return MemberSpec(
        "extra trees" if is_extra else "random forest",
        _scaled(dataset, _estimator(dataset, forest)),
        _scaled(dataset, _estimator(dataset, replace(forest, n_estimators=3 * n_trees))),
        smoothing=0.02,
    )


def _kernel(dataset: CVDataset) -> MemberSpec:
    model = _scaled(dataset, _estimator(dataset, KernelRidge(random_state=dataset.seed)))
    return MemberSpec("kernel ridge", model, model)


def _network(dataset: CVDataset, is_smooth: bool) -> MemberSpec:
    """The best weight decay for a table is hard to foresee, so a smooth one has five times more."""
    network = Network(
        n_epochs=int(np.clip(250_000 / dataset.n_rows, 4, 20 if is_smooth else 40)),
        weight_decay=min(0.4, 8_000 / dataset.n_rows) * (5 if is_smooth else 1),
        random_state=dataset.seed,
    )
    if is_log := isinstance(dataset.loss, TweedieLoss):
        network = replace(network, regression_loss=TweedieLoss(1.0))
    estimator = _estimator(dataset, network, "log" if is_log else "identity")
    # It has no refit, since the mean of the folds' networks is better.
    name = "smooth " * is_smooth + "neural network"
    return MemberSpec(name, _scaled(dataset, estimator, _PIECES), applies_link=is_log)


def _neighbours(dataset: CVDataset) -> MemberSpec:
    fewest_rows = min(len(fold.train) for fold in dataset.plan.folds)
    kind = KNeighborsClassifier if dataset.n_classes else KNeighborsRegressor
    model = _scaled(dataset, kind(min(15, math.ceil(fewest_rows / 4)), algorithm="brute"))
    return MemberSpec("neighbours", model, model, smoothing=0.05)
