"""A stack's members other than boosters, and which of them suit a table."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from adastack.auto.kernel import KernelClassifier, KernelRegressor
from adastack.auto.scaling import MOST_FLAGS, Scaler
from adastack.auto.study import Study

_MOST_CELLS = 40_000_000  # of a scaled matrix
_MOST_LEAF_VALUES = 60_000  # in one tree of a forest, which is what its size grows with
_TREES_ON_A_FOLD, _TREES = 40, 120


class MemberSpec(NamedTuple):
    """A model for the folds and, unless the folds' own models are to be kept, one for all rows.

    `doubt` is the share of the prior that is mixed into its probabilities, so that none is 0.
    """

    name: str
    on_folds: Any
    on_all_rows: Any = None
    doubt: float = 2e-4


def default_members(study: Study, is_sparse: bool) -> list[MemberSpec]:
    """The members that suit the table, the most useful for their cost first."""
    n_rows = study.n_rows
    width = int(np.clip(study.n_categories, 1, MOST_FLAGS).sum())
    is_affordable = n_rows * width <= _MOST_CELLS
    choices = [
        (_linear(study, is_sparse), is_affordable or is_sparse),
        (_forest(study, width, is_extra=True), is_affordable and n_rows <= 200_000),
        (_kernel(study), is_affordable and n_rows <= 50_000 and width <= 2_000),
        (_network(study), is_affordable and n_rows >= 100 and width <= 1_000),
        (_forest(study, width, is_extra=False), is_affordable and n_rows <= 3_000),
        (_neighbours(study), n_rows <= 5_000 and width <= 100 and not study.is_weighted),
    ]
    return [member for member, suits in choices if suits]


def _scaled(study: Study, model: Any, rank_share: float = 0.5) -> Any:
    return make_pipeline(Scaler(study.n_categories > 0, rank_share), model)


def _linear(study: Study, is_sparse: bool) -> MemberSpec:
    model = LogisticRegression(C=1.0 if is_sparse else 0.3) if study.n_classes else Ridge()
    model = make_pipeline(MaxAbsScaler(), model) if is_sparse else _scaled(study, model, 0.0)
    return MemberSpec("linear", model, model)


def _forest(study: Study, width: int, is_extra: bool) -> MemberSpec:
    if is_extra:
        kind = ExtraTreesClassifier if study.n_classes else ExtraTreesRegressor
    else:
        kind = RandomForestClassifier if study.n_classes else RandomForestRegressor
    # A regression tree has a leaf for each row, and a tree of classes one for every few.
    n_values = study.n_rows * (study.n_classes + 8) / (4 if study.n_classes else 1)
    forest = kind(
        _TREES_ON_A_FOLD,
        max_features=math.ceil(min(width / 2, (4 if is_extra else 1) * width**0.5)),
        min_samples_leaf=math.ceil(n_values / _MOST_LEAF_VALUES),
        random_state=study.seed,
    )
    larger = clone(forest).set_params(n_estimators=_TREES)
    name = "extra trees" if is_extra else "random forest"
    return MemberSpec(name, _scaled(study, forest), _scaled(study, larger), doubt=0.02)


def _kernel(study: Study) -> MemberSpec:
    kind = KernelClassifier if study.n_classes else KernelRegressor
    model = _scaled(study, kind(random_state=study.seed))
    return MemberSpec("kernel ridge", model, model)


def _network(study: Study) -> MemberSpec:
    network = (MLPClassifier if study.n_classes else MLPRegressor)(
        hidden_layer_sizes=(96, 48),
        alpha=min(1.0, 400 / study.n_rows),
        learning_rate_init=4e-3 if study.n_rows < 50_000 else 1e-3,
        max_iter=int(np.clip(300_000 / study.n_rows, 8, 60)),
        random_state=study.seed,
    )
    return MemberSpec("neural network", _scaled(study, network))  # the folds' mean beats a refit


def _neighbours(study: Study) -> MemberSpec:
    fewest_rows = min(len(fold.train) for fold in study.plan.folds)
    kind = KNeighborsClassifier if study.n_classes else KNeighborsRegressor
    model = _scaled(study, kind(min(15, math.ceil(fewest_rows / 4)), algorithm="brute"))
    return MemberSpec("neighbours", model, model, doubt=0.05)
