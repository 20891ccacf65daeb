"""A credit-style scorecard: a two-class model of stumps as a table of points to add up."""

import math
import textwrap
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit
from sklearn.utils import check_scalar

from adastack.boosting.calibration.logits import calibrated_logits
from adastack.explain.evidence import StepTotals, with_evidence
from adastack.explain.formatting import one_line
from adastack.explain.frames import feature_cells
from adastack.explain.models import (
    NotExplainableError,
    classes_of,
    encode,
    has_log_link,
    position_of_positive,
    require_stump_sum,
    threshold_of,
)
from adastack.explain.rating_tables import RatingTable, rating_table
from adastack.explain.shapes import UNLISTED_LEVELS, Shape, Shapes, shape_functions


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """Points for each step of each feature. It prints as the card, with how to read it.

    Attributes
    ----------
    positive, negative
        The class that a high total stands for, and the other.
    start : float
        The points that every row starts with.
    cutoff : float
        The model predicts `positive` above this total, which follows its `threshold_`.
    rounding_error : float
        The most by which rounding the points can move a total.
    table : polars.DataFrame
        The `feature`, `condition` and `points` of each line. Given y, also its number of `rows`,
        their `weight` if they have one, and the `rate` of `positive` among them.
    """

    model: Any
    shapes: Shapes
    positive: Any
    negative: Any
    base_points: float
    base_odds: float
    points_to_double: float
    decimals: int
    rounding_error: float

    @property
    def start(self) -> float:
        return float(self.shapes.baseline[0])

    @property
    def cutoff(self) -> float:
        log_odds = self._sign * logit(threshold_of(self.model))
        # Calibration keeps the trees' own class the likelier, so its offset moves the even point.
        offset = float(self._offset[0])
        if log_odds * (offset - log_odds) >= 0:
            log_odds = offset
        return float(self._even_odds + self.points_to_double * log_odds / math.log(2))

    @property
    def _sign(self) -> int:
        return 1 if self.positive == self.model.classes_[1] else -1

    @property
    def _offset(self) -> NDArray[np.float64]:
        return self._sign * self.model.probability_offset_

    @property
    def _even_odds(self) -> float:
        return self.base_points - self.points_to_double * math.log2(self.base_odds)

    @property
    def table(self) -> pl.DataFrame:
        return self.shapes.table

    def points(self, X: Any) -> NDArray[np.float64]:
        """Return each row's total, from the rounded points on the card."""
        matrix = encode(self.model, X)
        totals = np.full(matrix.shape[0], self.start)
        for shape in self.shapes.values():
            totals += shape.at(feature_cells(self.model.schema_, matrix, shape.position))[:, 0]
        return totals.round(self.decimals)

    def probability(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return the probability of `positive` at each total."""
        log_odds = (np.asarray(points) - self._even_odds) * math.log(2) / self.points_to_double
        logits = calibrated_logits(np.reshape(log_odds, (-1, 1)) - self._offset, 1.0, self._offset)
        return expit(logits.reshape(np.shape(log_odds)))

    def with_evidence(self, totals: StepTotals) -> "Scorecard":
        """Return the card with the rows on each line, and their rate of `positive`."""
        position = int(self._sign > 0)
        return replace(self, shapes=with_evidence(self.shapes, self.model, totals, position))

    def __repr__(self) -> str:
        show = f"{{:.{self.decimals}f}}".format
        guide = (
            f"Add one line of each feature to the start. Above {self.cutoff:.{self.decimals + 1}f} "
            f"points the prediction is {self.positive!r}, and otherwise {self.negative!r}. At "
            f"{self.base_points:g} points the odds of {self.positive!r} are {self.base_odds:g} to "
            f"1, and every {self.points_to_double:g} more double them. Rounding moves a total by "
            f"at most {self.rounding_error:.2g}. {UNLISTED_LEVELS}"
        )
        if self.shapes.evidence is not None:
            guide += f" The rate is the share of a line's rows that are {self.positive!r}."
        return f"{self.shapes.text(show, 'start')}\n\n{textwrap.fill(one_line(guide), 88)}"


def scorecard(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    base_points: float = 600,
    base_odds: float = 50,
    points_to_double: float = 20,
    positive: Any = None,
    decimals: int = 1,
) -> Scorecard | RatingTable:
    """Return a two-class model of stumps as a table of points, or one on a log link as factors.

    Parameters
    ----------
    model : fitted booster whose trees have one split
        A classifier of two classes, or a regressor on a log link, for which the scaling is ignored.
    X : array, sparse matrix or frame, optional
        Dates that have no time of day in these rows are shown without one, and ordered categories
        keep their order, as constrained ones always do.
    y, sample_weight : array-like of shape (n_rows,), optional
        Each line then gets its evidence: the rows of X that fall on it, and their rate of
        `positive` or their mean target. For rates, the weights are the exposures.
    base_points, base_odds, points_to_double : float, default=600, 50 and 20
        A total of `base_points` stands for odds of `base_odds` to 1, and every `points_to_double`
        more double the odds.
    positive : label, optional
        The class whose odds those are: by default the second of `classes_`.
    decimals : int, default=1
        To how many decimals the points are rounded.

    Returns
    -------
    card : Scorecard or RatingTable
        The lowest line of each feature has 0 points, or a factor of 1.

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AdaBoostClassifier
    >>> X = pl.DataFrame({"income": [10, 20, 30, 40]})
    >>> model = AdaBoostClassifier(probability="sklearn").fit(X, ["bad", "bad", "good", "good"])
    >>> card = scorecard(model, base_odds=1, decimals=0)
    >>> card.start, card.table.rows()
    (542.0, [('income', '<= 25', 0.0), ('income', '> 25', 115.0), ('income', 'missing', 115.0)])
    >>> scorecard(model, X, ["bad", "good", "good", "good"]).table.select("rows", "rate").rows()
    [(2, 0.5), (2, 1.0), (0, None)]
    >>> card.probability(card.points(X)).round(2)
    array([0.12, 0.12, 0.88, 0.88])
    """
    require_stump_sum(model, "points")
    card = (
        rating_table(model, X)
        if has_log_link(model)
        else _points(model, X, positive, base_points, base_odds, points_to_double, decimals)
    )
    if y is None and sample_weight is None:
        return card
    return card.with_evidence(StepTotals.of(model, X, y, sample_weight))


def _points(
    model: Any,
    X: Any,
    positive: Any,
    base_points: float,
    base_odds: float,
    points_to_double: float,
    decimals: int,
) -> Scorecard:
    negative, positive = _negative_and_positive(model, positive)
    _check_scaling(base_points, base_odds, points_to_double)
    check_scalar(decimals, "decimals", Integral, min_val=0, max_val=12)
    factor = points_to_double / math.log(2) * (1 if positive == model.classes_[1] else -1)
    log_odds = shape_functions(model, X, scale="log_odds")
    start = base_points - points_to_double * math.log2(base_odds) + factor * log_odds.baseline
    lines, error = {}, 0.0
    for name, shape in log_odds.items():
        points = np.vstack([shape.values, shape.missing]) * factor
        start, points = start + points.min(), points - points.min()
        error += np.abs(points - points.round(decimals)).max()
        if points.round(decimals).any():
            lines[name] = _with_points(shape, points.round(decimals))
    error += np.abs(start - start.round(decimals)).max()
    shapes = Shapes(start.round(decimals), ["points"], lines)
    scaling = base_points, base_odds, points_to_double
    return Scorecard(model, shapes, positive, negative, *scaling, decimals, float(error))


def _negative_and_positive(model: Any, positive: Any) -> list[Any]:
    """The two classes, with the positive one last."""
    classes = classes_of(model)
    if classes is None or len(classes) != 2:
        raise NotExplainableError(
            "There are no points for this model: they stand for the odds of one class against "
            "another, so it must have two classes. shape_functions(model) gives the same table in "
            "the model's own units."
        )
    return classes[::-1] if position_of_positive(model, positive) == 0 else classes


def _check_scaling(base_points: float, base_odds: float, points_to_double: float) -> None:
    if not math.isfinite(base_points):
        raise ValueError(f"base_points must be finite. Got {base_points!r}.")
    for name, value in ("base_odds", base_odds), ("points_to_double", points_to_double):
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be finite and above 0. Got {value!r}.")


def _with_points(shape: Shape, points: NDArray[np.float64]) -> Shape:
    return replace(shape, values=points[:-1], missing=points[-1])
