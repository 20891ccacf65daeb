"""How much a model relies on each feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from adastack.explain.answers import read_truth
from adastack.explain.attribution import centred_effects
from adastack.explain.frames import Sample, column_of, with_columns
from adastack.explain.models import NotExplainableError, is_tree_sum
from adastack.explain.wording import figure, text_table
from adastack.model.ensemble import Ensemble
from adastack.validation.metrics import METRICS, Predictions, predict_response

SAMPLE_ROWS = 2_000
_MOST_SHUFFLES = 5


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
        rows = zip(self.features, map(figure, self.values), strict=True)
        return text_table(["feature", self.measure], rows)


def importances(model: Any, X: Any = None, y: Any = None) -> Importances:
    """Return how much the model relies on each feature, by the best measure that applies.

    Parameters
    ----------
    model : fitted classifier or regressor
    X : array, sparse matrix or frame, optional
        For a sum of trees, the measure is then the mean distance of a feature's contribution from
        its average, in log-odds or the target's units. Up to 2,000 rows are used, drawn with a
        fixed seed. Without X, it is the feature's share of the trees' total fall in impurity.
    y : array-like, optional
        A stack, or any other model, needs it too: the measure is the rise in log loss or RMSE when
        the feature is shuffled. Rows that the model was not fitted on are best for that.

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
    if X is not None and is_tree_sum(model):
        sample = Sample(model, X, SAMPLE_ROWS)
        return _from_effects(model, centred_effects(model, sample.matrix))
    if X is not None and y is not None:
        return _by_permutation(model, Sample(model, X, SAMPLE_ROWS), y)
    if isinstance(getattr(model, "ensemble_", None), Ensemble):
        shares = np.bincount(model.schema_.sources, model.ensemble_.impurity_decrease_shares())
        return Importances.ranked(model.schema_.names, shares, "share of the fall in impurity")
    raise NotExplainableError(
        f"{type(model).__name__} is not made of the built-in trees, so its importances come from "
        "shuffling each feature. Pass X and y."
    )


def _from_effects(model: Any, values: NDArray[np.float64]) -> Importances:
    sizes = np.abs(values).mean(axis=(0, 2))
    measure = "mean size of effect" + (", in log-odds" if is_classifier(model) else "")
    return Importances.ranked(model.schema_.names, sizes, measure)


def _by_permutation(model: Any, sample: Sample, y: Any) -> Importances:
    truth, n_rows = read_truth(model, y, sample.n_given)[sample.rows], len(sample.rows)
    metric = "log_loss" if hasattr(model, "predict_proba") else "accuracy"
    metric = metric if is_classifier(model) else "rmse"
    n_shuffles = min(_MOST_SHUFFLES, SAMPLE_ROWS // n_rows)
    random = np.random.default_rng(0)
    shuffled = np.concatenate([random.permutation(n_rows) for _ in range(n_shuffles)])
    repeated = np.tile(np.arange(n_rows), n_shuffles)
    X = sample.take(repeated)  # all shuffles in one call, since a stack is slow to call

    def loss(rows: Any) -> float:
        value = Predictions(truth[repeated], predict_response(model, rows)).measure(metric)
        return 1 - value if metric == "accuracy" else value

    losses = [
        loss(with_columns(X, {position: column_of(sample.X, position)[shuffled]}))
        for position in range(sample.schema.n_features)
    ]
    rises = np.array(losses) - loss(X)
    title = "error rate" if metric == "accuracy" else METRICS[metric].title
    return Importances.ranked(sample.schema.names, rises, f"rise in {title} when shuffled")
