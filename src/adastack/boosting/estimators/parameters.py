"""The parameters that all plain boosters share, and those of the two AdaBoost classes."""

import math
from typing import Any

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Allowed,
    instance,
    integer,
    one_of,
    real,
)
from adastack.boosting.algorithms import ALGORITHMS
from adastack.engine import MAX_BINS

MAX_ROUNDS = 10_000_000
_FUNCTIONS = Allowed(
    "a list of callables",
    lambda value: isinstance(value, list | tuple) and all(map(callable, value)),
)


def estimator_with(method: str) -> Allowed:
    return Allowed(
        f"an object implementing 'fit' and {method!r}",
        lambda value: hasattr(value, "fit") and hasattr(value, method),
    )


def algorithm_among(trait: str) -> Allowed:
    """The names under `trait` of `ALGORITHMS`, which may grow after this is called."""

    def names() -> list[str]:
        return [name for each in ALGORITHMS if (name := getattr(each, trait))]

    return Allowed(
        one_of(*names()).description, lambda value: isinstance(value, str) and value in names()
    )


def _checked_with_X(description: str) -> Allowed:
    return Allowed(description, lambda value: True)


@declares_parameters
class BoosterParameters:
    max_bins: int | None = parameter(
        NONE | integer(2, MAX_BINS),
        "Split only at the edges of so many bins a column. By default splits are exact.",
        default=None,
    )
    min_weight_fraction_leaf: float = parameter(
        real(0, 0.5, "[]"), "The least share of the weight in a leaf.", default=0.0
    )
    categorical_features: Any = parameter(
        _checked_with_X("'from_dtype', None, or names, positions or a mask"),
        "Which columns of numbers, or of numbers stored as text, are categories.",
        default="from_dtype",
    )
    monotonic_cst: Any = parameter(
        _checked_with_X("an array-like of -1, 0 and 1, or a dict from column name to those"),
        "The columns in which the prediction may only fall (-1) or only rise (1).",
        default=None,
    )
    validation_fraction: float = parameter(
        real(0, 1, "()"), "The share of rows held out, unless `fit` gets `X_val`.", default=0.1
    )
    warm_start: bool = parameter(
        BOOLEAN, "Let `fit` add rounds to the fitted ones, up to `n_estimators`.", default=False
    )
    callbacks: Any = parameter(
        NONE | _FUNCTIONS,
        """Each is called after every round as `callback(number, scores)`, with the round's number
        from 1 and a dict of its entries in `history_`. One that returns True stops the fit.""",
        default=None,
    )
    n_jobs: int | None = parameter(
        N_JOBS,
        """Threads for built-in trees: by default every allowed core. The model does not depend on
        it.""",
        default=None,
    )
    random_state: Any = parameter(RANDOM_STATE, "", default=None)


@declares_parameters
class AdaBoostParameters(BoosterParameters):
    estimator: Any = parameter(
        NONE | estimator_with("predict"),
        """The learner, by default a tree. The built-in engine grows a scikit-learn decision tree
        that sets only its depth, size limits and pruning. Any other estimator or `Pipeline` is
        cloned and fitted.""",
        default=None,
        kw_only=False,
    )
    n_estimators: int = parameter(integer(1, MAX_ROUNDS), "The most rounds.", default=50)
    learning_rate: float = parameter(
        real(0, 1e9, "(]"),
        "Multiplies each learner's weight. A lower rate needs more rounds.",
        default=1.0,
    )
    max_depth: int | None = parameter(
        NONE | integer(1),
        """The depth of the default tree, which is otherwise 1 in a classifier and 3 in a regressor.
        Not together with `estimator`.""",
        default=None,
    )
    max_leaf_nodes: int | None = parameter(
        NONE | integer(2),
        """Grow the default tree best first, up to so many leaves. Its depth then has no limit but
        `max_depth`.""",
        default=None,
    )
    min_samples_leaf: int = parameter(
        integer(1), "The fewest rows in a leaf of the default tree.", default=1
    )
    l2_regularization: float = parameter(
        real(0, math.inf, "[)"),
        """Added to each leaf's sum of hessians, which shrinks its value. For the algorithms that
        add their trees up: "gentle", "logit" and "gradient".""",
        default=0.0,
    )
    subsample: float = parameter(
        real(0, 1, "(]"),
        "The share of rows that each learner sees, drawn without replacement.",
        default=1.0,
    )
    max_features: float = parameter(
        real(0, 1, "(]"), "The share of columns that each split chooses from.", default=1.0
    )
    splitter: str = parameter(
        one_of("best", "random"),
        'With "random", each column has one random threshold to choose, as in extra trees.',
        default="best",
    )
    random_strength: float = parameter(
        real(0, 64, "[]"),
        """With `splitter="random"`, draw each threshold among nearly the best: those with a random
        share of the column's best gain, at least `2 ** -random_strength`. 0 allows any.""",
        default=0.0,
    )
    max_weight: float | None = parameter(
        NONE | real(1, math.inf, "()"),
        "No row's weight grows beyond this many times its first, so outliers cannot take over.",
        default=None,
    )
    early_stopping: bool = parameter(
        BOOLEAN,
        """Score validation rows after each round, stop when that no longer improves, and keep the
        rounds up to the best.""",
        default=False,
    )
    scoring: Any = parameter(
        NONE | instance("a str", str) | CALLABLE,
        "That score: the algorithm's own loss, a scikit-learn scorer, or for None that of `score`.",
        default="loss",
    )
    n_iter_no_change: int = parameter(
        integer(1), "Stop after this many rounds without improvement.", default=10
    )
    tol: float = parameter(
        real(0, math.inf, "[)"),
        "The least relative change that counts as improvement.",
        default=1e-7,
    )
    verbose: int = parameter(VERBOSE, "Show a progress bar on stderr.", default=0)

    _shared_attributes = """
        estimators_ : list
            The fitted learners, round by round. Built-in trees become scikit-learn's on first use.
        estimator_ : estimator
            The unfitted learner that those stand for.
        estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
            Each round's weight and weighted error, padded with 0 and 1 after an early stop.
        n_estimators_ : int
            The rounds kept.
        stop_reason_ : str
            "n_estimators", "perfect_fit", "no_better_than_chance", "weights_overflowed",
            "early_stopping" or "callback".
        history_ : dict of lists
            For each round fitted: "round" and "estimator_error"; with validation rows
            "validation_loss", or "validation_score" under another `scoring`; and with `callbacks`,
            even an empty list, "training_loss".
        validation_score_ : ndarray
            The validation score after each round fitted, with validation rows. Higher is better.
        feature_importances_ : ndarray of shape (n_features_in_,)
        n_features_in_ : int
        feature_names_in_ : ndarray of str
        ensemble_ : Ensemble
            The trees as flat arrays.
        schema_ : Schema
            The columns and their categories.
        """
