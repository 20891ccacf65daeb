"""Turns the rounds of a fit into the ensemble that predicts."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.foreign_ensemble import ForeignEnsemble
from adastack.boosting.loop import BoostingResult
from adastack.boosting.params import BoostingParams
from adastack.engine import NODE
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble


def assemble(
    result: BoostingResult, params: BoostingParams, is_categorical: NDArray[np.bool_]
) -> Ensemble:
    """Return the ensemble of a fit with built-in trees."""
    trees = [tree for iteration in result.iterations for tree in iteration.learners]
    nodes = np.frombuffer(b"".join([tree.node_bytes for tree in trees]), NODE)
    values = np.frombuffer(bytearray().join([tree.value_bytes for tree in trees]))
    values = values.reshape(len(nodes), -1)
    sizes = [len(tree.node_bytes) // NODE.itemsize for tree in trees]
    tree_start = np.array([0, *accumulate(sizes)], np.int64)
    feature = nodes["feature"].copy()
    on_sets = (feature != LEAF) & is_categorical[feature]
    cover = nodes["weight"].copy()
    if not params.algorithm.weighs_by_hessians:
        cover /= cover[tree_start[:-1]].repeat(sizes)
    return Ensemble(
        n_features=len(is_categorical),
        combine="median" if params.algorithm.combination == "median" else "sum",
        tree_start=tree_start,
        **_layout(result, params),
        feature=feature,
        left=nodes["left"].copy(),
        threshold=nodes["threshold"].copy(),
        midpoint=nodes["midpoint"].copy(),
        missing_left=nodes["missing_left"].copy(),
        category_set=np.where(on_sets, on_sets.cumsum() - 1, NUMERIC).astype(np.int32),
        category_sets=nodes["categories"][on_sets],
        value=params.algorithm.raw_outputs(values, params.n_classes),
        fitted=values,
        cover=cover,
        n_samples=nodes["n_samples"].copy(),
        impurity=nodes["impurity"].copy(),
    )


def assemble_foreign(
    result: BoostingResult, params: BoostingParams, classes: NDArray[Any] | None
) -> ForeignEnsemble:
    """Return the ensemble of a fit with any other learner."""
    estimators = [each.estimator for iteration in result.iterations for each in iteration.learners]
    return ForeignEnsemble(estimators, params.algorithm_name, classes, **_layout(result, params))


def _layout(result: BoostingResult, params: BoostingParams) -> dict[str, Any]:
    """The fields that both kinds of ensemble have: where each learner adds, and by how much."""
    per_round = len(result.iterations[0].learners)
    numbers = np.arange(len(result.iterations) * per_round, dtype=np.int32)
    rounds, outputs = np.divmod(numbers, per_round)
    weights = np.array([iteration.estimator_weight for iteration in result.iterations])[rounds]
    return {
        "baseline": result.baseline + result.intercept_step,
        "tree_round": rounds,
        "tree_output": outputs,
        "tree_weight": weights / weights.sum()
        if params.algorithm.combination == "mean"
        else weights,
    }
