"""Turns the rounds of a fit into the ensemble that predicts."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.loop import Outcome
from adastack.boosting.params import BoostingParams
from adastack.boosting.scores import AVERAGED, learner_scores
from adastack.engine import NODE
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble


def learner_weights(algorithm: str, says: NDArray[np.float64]) -> NDArray[np.float64]:
    return says / says.sum() if algorithm in AVERAGED else says


def layout(outcome: Outcome) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
    """Each learner's round, its first output and its say."""
    per_round = len(outcome.rounds[0].members)
    rounds, outputs = np.divmod(
        np.arange(len(outcome.rounds) * per_round, dtype=np.int32), per_round
    )
    return rounds, outputs, np.array([played.say for played in outcome.rounds])[rounds]


def assemble(
    outcome: Outcome, recipe: BoostingParams, is_categorical: NDArray[np.bool_]
) -> Ensemble:
    """The ensemble of a fit with built-in trees."""
    trees = [tree for played in outcome.rounds for tree in played.members]
    nodes = np.frombuffer(b"".join([tree.node_bytes for tree in trees]), NODE)
    means = np.frombuffer(bytearray().join([tree.value_bytes for tree in trees]))
    means = means.reshape(len(nodes), -1)
    sizes = [len(tree.node_bytes) // NODE.itemsize for tree in trees]
    tree_start = np.array([0, *accumulate(sizes)], np.int64)
    tree_round, tree_output, says = layout(outcome)
    feature = nodes["feature"].copy()
    on_sets = (feature != LEAF) & is_categorical[feature]
    return Ensemble(
        n_features=len(is_categorical),
        combine="median" if recipe.algorithm == "R2" else "sum",
        baseline=outcome.baseline,
        tree_start=tree_start,
        tree_round=tree_round,
        tree_output=tree_output,
        tree_weight=learner_weights(recipe.algorithm, says),
        feature=feature,
        left=nodes["left"].copy(),
        threshold=nodes["threshold"].copy(),
        midpoint=nodes["midpoint"].copy(),
        missing_left=nodes["missing_left"].copy(),
        category_set=np.where(on_sets, on_sets.cumsum() - 1, NUMERIC).astype(np.int32),
        category_sets=nodes["categories"][on_sets],
        value=learner_scores(recipe.algorithm, recipe.n_classes, means),
        fitted=means,
        cover=nodes["weight"] / nodes["weight"][tree_start[:-1]].repeat(sizes),
        n_samples=nodes["n_samples"].copy(),
        impurity=nodes["impurity"].copy(),
    )
