"""From an estimator's parameters to `BoostingParams`, refusing what makes no sense."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from adastack._utils.parameters import (
    NONE,
    Allowed,
    ParameterError,
    check_parameters,
    integer,
    real,
)
from adastack._utils.sample_weight import last_step, weight_keyword
from adastack.boosting.algorithms import Samme, algorithm_named
from adastack.boosting.params import BoostingParams
from adastack.boosting.traits import AlgorithmTraits
from adastack.columns import Schema, monotonic_directions
from adastack.engine import TreeParams

_UNLIMITED = 2**31 - 1

# The parameters of a scikit-learn tree that the engine follows. With any other away from its
# default, the tree is fitted by scikit-learn.
TREE_PARAMETERS = {
    "max_depth": NONE | integer(1),
    "min_samples_leaf": integer(1) | real(0, 1, "()"),
    "min_samples_split": integer(2)
    | Allowed(
        "a float in the range (0, 1]", lambda value: isinstance(value, float) and 0 < value <= 1
    ),
    "min_weight_fraction_leaf": real(0, 0.5, "[]"),
    "max_leaf_nodes": NONE | integer(2),
    "min_impurity_decrease": real(0, math.inf, "[)"),
    "ccp_alpha": real(0, math.inf, "[)"),
}
_TREE_DEFAULTS = {
    kind: {
        name: value
        for name, value in kind().get_params().items()
        if name not in (*TREE_PARAMETERS, "random_state")
    }
    for kind in (DecisionTreeClassifier, DecisionTreeRegressor)
}
_ENGINE_ONLY: dict[str, Any] = {
    "max_bins": None,
    "l2_regularization": 0.0,
    "max_features": 1.0,
    "splitter": "best",
    "monotonic_cst": None,
    "multi_strategy": "one_output_per_tree",
}


def is_built_in(estimator: Any) -> bool:
    """Whether the engine grows this learner's trees itself."""
    defaults = _TREE_DEFAULTS.get(type(estimator))
    return estimator is None or (
        defaults is not None
        and all(
            isinstance(given := getattr(estimator, name), type(value)) and given == value
            for name, value in defaults.items()
        )
    )


def template_of(model: Any) -> Any:
    """The estimator that stands for the model's learner: the user's own, or a default tree."""
    if model.estimator is not None:
        return model.estimator
    fits_classes = algorithm_named(model.algorithm).fits_classes
    kind = DecisionTreeClassifier if fits_classes else DecisionTreeRegressor
    return kind(
        max_depth=model.max_depth or (None if model.max_leaf_nodes else model._default_depth),
        max_leaf_nodes=model.max_leaf_nodes,
        min_samples_leaf=model.min_samples_leaf,
        min_weight_fraction_leaf=model.min_weight_fraction_leaf,
    )


def resolve_params(
    model: Any,
    template: Any,
    n_classes: int,
    n_rows: int,
    schema: Schema | None,
    sampling: str,
    loss_name: Any = "linear",
    **loss_options: Any,
) -> BoostingParams:
    """`sampling` and the rest are what the classifier and the regressor each resolve themselves."""
    asked = algorithm_named(model.algorithm)
    # With one class there is nothing to learn, which SAMME finds out in one round.
    algorithm = Samme if n_classes == 1 else asked
    tree = None
    if schema is not None and is_built_in(model.estimator):
        tree = _tree_params(model, template, algorithm, n_classes, n_rows, schema, sampling)
    params = BoostingParams(
        algorithm=algorithm,
        n_classes=n_classes,
        n_rounds=int(model.n_estimators),
        learning_rate=float(model.learning_rate),
        tree=tree,
        estimator=None if tree else template,
        max_bins=model.max_bins,
        sampling=sampling,
        subsample=float(model.subsample),
        max_weight=model.max_weight,
        loss=algorithm.make_loss(n_classes, loss_name, **loss_options),
        loss_name="" if callable(loss_name) else loss_name,
        has_callbacks=model.callbacks is not None,
    )
    _refuse_conflicts(model, asked, params)
    if tree is None:
        _check_foreign(model, asked, params)
    return params


def _refuse_conflicts(model: Any, algorithm: type[AlgorithmTraits], params: BoostingParams) -> None:
    n_classes, sampling = params.n_classes, params.sampling
    tree_limits = (
        model.max_depth,
        model.max_leaf_nodes,
        model.min_samples_leaf > 1,
        model.min_weight_fraction_leaf,
    )
    conflicts = (
        (
            not n_classes and type(model.estimator) is DecisionTreeClassifier,
            "A regressor needs a DecisionTreeRegressor as estimator, not a DecisionTreeClassifier.",
        ),
        (
            model.estimator is not None and any(tree_limits),
            "max_depth, max_leaf_nodes, min_samples_leaf and min_weight_fraction_leaf shape the "
            "default tree. With an estimator of your own, set them on that estimator.",
        ),
        (
            model.subsample < 1 and sampling != "reweight",
            "subsample needs sampling='reweight', since the other modes draw rows already.",
        ),
        (
            model.l2_regularization and algorithm.combination != "sum",
            "l2_regularization shrinks steps that are added up, so it needs algorithm='gentle', "
            "'logit' or 'gradient'. Use min_samples_leaf instead.",
        ),
        (
            model.max_weight is not None and not algorithm.has_row_weights,
            "max_weight caps boosted row weights, which algorithm='logit' and 'gradient' do not "
            "have.",
        ),
        (
            model.random_strength and model.splitter != "random",
            "random_strength limits how thresholds are drawn, so it needs splitter='random'.",
        ),
        (
            _wants_multi_output(model) and not algorithm.has_multi_output_trees,
            "multi_strategy='multi_output_tree' needs algorithm='logit'.",
        ),
    )
    for is_conflict, message in conflicts:
        if is_conflict:
            raise ParameterError(message)


def _wants_multi_output(model: Any) -> bool:
    return getattr(model, "multi_strategy", "") == "multi_output_tree"


def _check_foreign(model: Any, algorithm: type[AlgorithmTraits], params: BoostingParams) -> None:
    estimator = model.estimator
    step = last_step(estimator)[1]
    name = type(step).__name__
    for option, default in _ENGINE_ONLY.items():
        if not np.array_equal(getattr(model, option, default), default):
            raise ParameterError(f"{option} applies to the built-in trees, not to {name}.")
    if params.needs_leaf_update:
        raise ParameterError(
            f"loss={model.loss!r} sets the leaves of built-in trees, so not of {name}."
        )
    is_wrong_kind = is_regressor if algorithm.fits_classes else is_classifier
    if hasattr(step, "__sklearn_tags__") and is_wrong_kind(step):
        kind = "a classifier" if algorithm.fits_classes else "a regressor"
        raise ParameterError(
            f"algorithm={model.algorithm!r} needs {kind} as estimator, not {name}."
        )
    if algorithm.fits_classes and not algorithm.votes and not hasattr(estimator, "predict_proba"):
        raise ParameterError(
            f"algorithm={model.algorithm!r} needs predict_proba, which {name} lacks."
        )
    if params.sampling == "reweight" and weight_keyword(estimator) is None:
        raise ValueError(
            f"{name} doesn't support sample_weight. With sampling='resample', it needs none."
        )


def _tree_params(
    model: Any,
    tree: Any,
    algorithm: type[AlgorithmTraits],
    n_classes: int,
    n_rows: int,
    schema: Schema,
    sampling: str,
) -> TreeParams:
    if tree is model.estimator:  # the default tree's come from the model's, which are checked
        check_parameters(tree, TREE_PARAMETERS)
    return engine_params(
        model,
        tree,
        n_classes,
        n_rows,
        schema,
        n_drawn=math.ceil(model.max_features * schema.n_features),
        n_classes=n_classes if algorithm.fits_classes else 0,
        n_values=n_classes if _wants_multi_output(model) and n_classes > 2 else 1,
        random_thresholds=model.splitter == "random",
        random_strength=float(model.random_strength),
        needs_counts=sampling != "reweight",
    )


def engine_params(
    model: Any,
    tree: Any,
    n_classes: int,
    n_rows: int,
    schema: Schema,
    /,
    n_drawn: int,
    **others: Any,
) -> TreeParams:
    """`tree` has the `TREE_PARAMETERS`, and each split chooses among `n_drawn` columns."""
    if model.monotonic_cst is not None and n_classes > 2:
        raise ParameterError("monotonic_cst has no meaning with more than two classes.")

    def rows(limit: float) -> int:
        return min(
            n_rows + 1, int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)
        )

    # A column's level blocks are drawn as often as the columns are, and have no order.
    n_features, directions = len(schema.features), monotonic_directions(model.monotonic_cst, schema)
    n_drawn = -(-n_drawn * n_features // schema.n_features)
    return TreeParams(
        max_depth=int(min(tree.max_depth or _UNLIMITED, _UNLIMITED)),
        max_leaf_nodes=tree.max_leaf_nodes and int(min(tree.max_leaf_nodes, _UNLIMITED)),
        min_samples_leaf=rows(tree.min_samples_leaf),
        min_samples_split=max(2, rows(tree.min_samples_split)),
        min_weight_fraction_leaf=float(tree.min_weight_fraction_leaf),
        min_impurity_decrease=float(tree.min_impurity_decrease),
        ccp_alpha=float(tree.ccp_alpha),
        l2=float(model.l2_regularization),
        max_features=n_drawn if n_drawn < n_features else None,
        monotonic=directions and directions + (0,) * len(schema.derived),
        **others,
    )
