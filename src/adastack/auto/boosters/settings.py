"""A booster's settings as the parameters of a public class, and back.

They are what the leaderboard shows, and what `refit` repeats.
"""

import math
from typing import Any

from adastack.auto.boosters.candidates import Candidate, SearchSpace
from adastack.auto.preparation.dataset import CVDataset, bins_for
from adastack.engine import TreeParams
from adastack.losses import (
    HuberLoss,
    Loss,
    SquaredLogError,
    TweedieLoss,
    WithoutLineSearch,
    quantiles_of,
)

_SHARE_STEPS = 100_000  # finer than one feature's share


def public_class(dataset: CVDataset) -> str | None:
    """The name of the class that takes the parameters. No plain one has the squared log error."""
    if dataset.n_classes:
        return "AdaBoostClassifier"
    return None if isinstance(dataset.loss, SquaredLogError) else "AdaBoostRegressor"


def public_parameters(dataset: CVDataset, candidate: Candidate) -> dict[str, Any]:
    params, tree = candidate.params, candidate.params.tree
    assert tree is not None
    n_drawn = tree.max_features or dataset.n_features
    return {
        "algorithm": params.algorithm_name,
        **_loss_parameters(dataset, params.loss),
        "n_estimators": params.n_rounds,
        "learning_rate": params.learning_rate,
        "max_depth": tree.max_depth,
        "max_leaf_nodes": tree.max_leaf_nodes,
        "min_samples_leaf": tree.min_samples_leaf,
        "l2_regularization": float(tree.l2 * _hessian_unit(dataset)),
        "max_features": n_drawn * _SHARE_STEPS // dataset.n_features / _SHARE_STEPS,
        "splitter": "random" if tree.random_thresholds else "best",
        "random_strength": tree.random_strength,
        "max_bins": params.max_bins or bins_for(dataset.n_features),
    }


def is_of_booster(parameters: dict[str, Any]) -> bool:
    return parameters.keys() >= {"algorithm", "random_strength", "max_bins"}


def candidate_with(space: SearchSpace, name: str, parameters: dict[str, Any]) -> Candidate:
    """The inverse of `public_parameters`, for any rows."""
    dataset = space.dataset
    tree = TreeParams(
        max_depth=parameters["max_depth"],
        max_leaf_nodes=parameters["max_leaf_nodes"],
        min_samples_leaf=parameters["min_samples_leaf"],
        l2=parameters["l2_regularization"] / _hessian_unit(dataset),
        max_features=math.ceil(parameters["max_features"] * dataset.n_features),
        random_thresholds=parameters["splitter"] == "random",
        random_strength=parameters["random_strength"],
    )
    is_robust = parameters.get("loss") == "huber" != dataset.objective.name
    n_rounds, rate = parameters["n_estimators"], parameters["learning_rate"]
    # A table that has outgrown so few bins has no matrices to make them from.
    has_fewer_bins = bool(dataset.matrices) and parameters["max_bins"] < bins_for(
        dataset.n_features
    )
    max_bins = parameters["max_bins"] if has_fewer_bins else None
    return space.candidate(name, tree, n_rounds, rate, is_robust, max_bins)


def _loss_parameters(dataset: CVDataset, loss: Loss | None) -> dict[str, Any]:
    if dataset.n_classes:
        return {"multi_strategy": "multi_output_tree"} if dataset.n_classes > 2 else {}
    loss, name = loss.inner if isinstance(loss, WithoutLineSearch) else loss, dataset.objective.name
    if isinstance(loss, HuberLoss):
        return {"loss": "huber", "quantile": loss.quantile}
    if name == "quantile":
        quantiles = list(quantiles_of(loss))
        return {"loss": name, "quantile": quantiles if len(quantiles) > 1 else quantiles[0]}
    if isinstance(loss, TweedieLoss) and name == "tweedie":
        return {"loss": name, "power": loss.power}
    return {"loss": name}


def _hessian_unit(dataset: CVDataset) -> float:
    """On a log link, hessians depend on the target's unit, which the dataset has taken out."""
    return dataset.loss_unit if dataset.loss.link == "log" else 1.0
