"""The parameters that the two GradientBoosting classes share, with scikit-learn's defaults."""

import math
from numbers import Integral
from typing import Any

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import NONE, VERBOSE, Allowed, integer, one_of, real
from adastack.boosting.estimators.parameters import MAX_ROUNDS, BoosterParameters, estimator_with
from adastack.boosting.estimators.resolving import TREE_PARAMETERS


def init_with(method: str) -> Allowed:
    """The values of `init`, described in scikit-learn's words."""
    estimator = estimator_with(method)
    description = f"a str among {{'zero'}}, None or {estimator.description}"
    return Allowed(description, (one_of("zero") | NONE | estimator).accepts)


def columns_per_split(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, Integral):
        return int(max_features)
    named = {"sqrt": math.sqrt(n_features), "log2": math.log2(n_features)}
    return max(1, int(named[max_features] if max_features in named else max_features * n_features))


@declares_parameters
class GradientBoostingParameters(BoosterParameters):
    learning_rate: float = parameter(
        real(0, 1e9, "[]"), "Multiplies each tree. A lower rate needs more rounds.", default=0.1
    )
    n_estimators: int = parameter(integer(1, MAX_ROUNDS), "The most rounds.", default=100)
    subsample: float = parameter(
        real(0, 1, "(]"),
        "The share of rows in each round's bag. The others give the out-of-bag scores.",
        default=1.0,
    )
    max_depth: int | None = parameter(
        TREE_PARAMETERS["max_depth"], "The depth of a tree, or None for no limit.", default=3
    )
    max_leaf_nodes: int | None = parameter(
        TREE_PARAMETERS["max_leaf_nodes"],
        "Grow each tree best first, up to so many leaves. `max_depth` still applies.",
        default=None,
    )
    min_samples_split: float = parameter(
        TREE_PARAMETERS["min_samples_split"],
        "The fewest rows, or the least share of them, in a node that is split.",
        default=2,
    )
    min_samples_leaf: float = parameter(
        TREE_PARAMETERS["min_samples_leaf"], "The same for a leaf.", default=1
    )
    min_impurity_decrease: float = parameter(
        TREE_PARAMETERS["min_impurity_decrease"],
        "The least that a split must lower the variance of the gradients over all rows.",
        default=0.0,
    )
    ccp_alpha: float = parameter(
        TREE_PARAMETERS["ccp_alpha"],
        "The cost of a leaf in minimal cost-complexity pruning.",
        default=0.0,
    )
    max_features: Any = parameter(
        NONE | one_of("sqrt", "log2") | integer(1) | real(0, 1, "(]"),
        "The number or share of columns that each split chooses from: by default all.",
        default=None,
    )
    l2_regularization: float = parameter(
        real(0, math.inf, "[)"),
        "Added to each leaf's sum of hessians, which shrinks its value.",
        default=0.0,
    )
    n_iter_no_change: int | None = parameter(
        NONE | integer(1),
        """Turns early stopping on: stop when the validation loss is better than none of so many
        earlier ones. Every round that was fitted is kept.""",
        default=None,
    )
    tol: float = parameter(
        real(0, math.inf, "[)"), "The least fall in that loss that counts as better.", default=1e-4
    )
    verbose: int = parameter(
        VERBOSE, "Print the loss after some rounds (1), or after every round (2).", default=0
    )
    criterion: str = parameter(
        one_of("deprecated", "squared_error", "friedman_mse"),
        "Has no effect, and warns if it is set, as in scikit-learn.",
        default="deprecated",
    )

    _shared_attributes = """
        estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
            The trees as scikit-learn's, built on first use.
        n_estimators_ : int
            The rounds fitted.
        n_trees_per_iteration_ : int
            One, or one for each of over two classes, or for each of several quantiles.
        train_score_ : ndarray of shape (n_estimators_,)
            The mean loss after each round, on the rows of its bag.
        oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
            If `subsample < 1`: the same on the rows out of the bag, and how much it fell.
        oob_score_ : float
            The last of `oob_scores_`.
        validation_score_ : ndarray
            With validation rows, the negative of the validation loss after each round.
        stop_reason_ : str
            "n_estimators", "early_stopping", "callback", "monitor" or "weights_overflowed".
        history_ : dict of lists
            For each round: "round" and "training_loss"; "validation_loss" with validation rows; and
            "out_of_bag_loss" if `subsample < 1`.
        init_ : estimator or "zero"
            What gives the first predictions.
        init_estimator_ : estimator or None
            The same if it is your own estimator. Its predictions are no part of `ensemble_`.
        feature_importances_ : ndarray of shape (n_features_in_,)
        max_features_ : int
        n_features_in_ : int
        feature_names_in_ : ndarray of str
        ensemble_ : Ensemble
            The trees as flat arrays.
        schema_ : Schema
            The columns and their categories.
        """
