"""How much a model relies on each feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from adastack.columns import encode_weights
from adastack.explain.effects import CentredEffects
from adastack.explain.formatting import format_number, text_table
from adastack.explain.frames import RowSample, sample_rows
from adastack.explain.holdout import FEWEST_ROWS_TO_HOLD_OUT, fit_with_holdout
from adastack.explain.models import (
    NotExplainableError,
    has_log_link,
    has_only_trees,
    is_stack,
    is_tree_sum,
)
from adastack.explain.permutation import permutation_importance
from adastack.explain.predictions import encode_target
from adastack.explain.training_rows import is_training_set, sample_as_new_rows
from adastack.stacking.arguments.inputs import as_fitted_input

SAMPLE_ROWS = 2_000
_MOST_REPEATS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """Features from the most important to the least. It prints as a table.

    Attributes
    ----------
    features : list of str
    values : ndarray
    measure : str
        What the values are, in words.
    table : polars.DataFrame
        The columns `feature` and `importance`.
    """

    features: list[str]
    values: NDArray[np.float64]
    measure: str

    @classmethod
    def ranked(cls, names: list[str], values: NDArray[Any], measure: str) -> "Importances":
        order = np.argsort(-values, kind="stable")
        return cls([names[position] for position in order], values[order], measure)

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"feature": self.features, "importance": self.values})

    def __repr__(self) -> str:
        rows = zip(self.features, map(format_number, self.values), strict=True)
        return text_table(["feature", self.measure], rows)


class ExplainedSample:
    """A sample of X, with the effects of a sum of trees on it. Importances and plots share them."""

    def __init__(self, model: Any, X: Any) -> None:
        self.model, self.sample = model, sample_as_new_rows(model, X, SAMPLE_ROWS)

    @cached_property
    def effects(self) -> CentredEffects:
        return CentredEffects(self.model, self.sample.matrix)

    def importances(self) -> Importances:
        model, sizes = self.model, self.effects.mean_sizes.mean(axis=1)
        unit = ", on the log scale" * has_log_link(model)
        measure = f"mean size of effect{', in log-odds' if is_classifier(model) else unit}"
        return Importances.ranked(model.schema_.names, sizes, measure)


def importances(
    model: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, groups: Any = None
) -> Importances:
    """Return how much the model relies on each feature, by the best measure that applies.

    Parameters
    ----------
    model : fitted classifier or regressor
    X : array, sparse matrix or frame, optional
        For a sum of trees, the measure is then the mean absolute Shapley value, centred on these
        rows, in log-odds, the target's units or, on a log link, logarithms. Up to 2,000 rows are
        used, drawn with a fixed seed. If they are the training set, each row's own label is left
        out of its target encodings and text scores. Without X, the measure is the feature's share
        of the trees' total impurity decrease.
    y : array-like, optional
        A stack, or any other model, needs it too: the measure is permutation importance, the
        rise in the model's own loss when the feature is shuffled. That takes held-out rows, so
        given a stack's training set, a copy is fitted on some rows and measured on the others.
    sample_weight, groups : array-like of shape (n_rows,), optional
        For permutation importance: the rows' weights, and groups to keep whole in holding out.

    Returns
    -------
    importances : Importances

    Examples
    --------
    >>> from adastack import AdaBoostRegressor
    >>> X, y = [[1, 0], [2, 0], [1, 1], [2, 1]], [10, 12, 30, 32]
    >>> importances(AdaBoostRegressor(algorithm="gradient").fit(X, y), X)
    feature  mean size of effect
    x1                        10
    x0                         1
    """
    check_is_fitted(model)
    X = as_fitted_input(model, X)
    if X is not None and is_tree_sum(model):
        return ExplainedSample(model, X).importances()
    if X is not None and y is not None:
        return _by_permutation(model, X, y, sample_weight, groups)
    if has_only_trees(model):
        shares = model.schema_.by_column(model.ensemble_.impurity_decrease_shares())
        return Importances.ranked(model.schema_.names, shares, "share of the fall in impurity")
    raise NotExplainableError(
        f"{type(model).__name__} is not made of the built-in trees alone, so its importances "
        "come from shuffling each feature. Pass X and y."
    )


def _by_permutation(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Importances:
    sample = RowSample(model, X, SAMPLE_ROWS)
    n_rows = sample.n_rows_given
    y_true, weights = encode_target(model, y, n_rows), encode_weights(sample_weight, n_rows)
    if is_stack(model) and n_rows >= FEWEST_ROWS_TO_HOLD_OUT and is_training_set(model, sample):
        # Its members have memorised these rows, so even shuffled noise would raise their loss.
        model, held_out = fit_with_holdout(model, X, y_true, weights, groups)
        sample = RowSample(model, X, rows=held_out[sample_rows(len(held_out), SAMPLE_ROWS)])
    y_true = y_true[sample.rows]
    n_repeats = min(_MOST_REPEATS, SAMPLE_ROWS // len(sample.rows))
    weights = None if weights is None else weights[sample.rows]
    rises, loss_name = permutation_importance(model, sample, y_true, weights, n_repeats)
    return Importances.ranked(sample.schema.names, rises, f"rise in {loss_name} when shuffled")
