"""Builds the report's page from its template."""

import math
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from adastack import __version__
from adastack._utils.atomic import atomic_write
from adastack.columns.table import as_table
from adastack.explain.actual_expected import by_prediction
from adastack.explain.events import Event
from adastack.explain.formatting import format_number, format_share, one_line
from adastack.explain.frames import RowSample
from adastack.explain.importance import ExplainedSample, importances
from adastack.explain.models import (
    classes_of,
    has_log_link,
    has_scorecard,
    is_stack,
    is_stump_sum,
    is_tree_sum,
    position_of_positive,
)
from adastack.explain.scorecards import scorecard
from adastack.explain.suspect_rows import is_atypical, rank_rows
from adastack.explain.words import has_text, words_by_direction
from adastack.losses import TweedieLoss
from adastack.report.audit import Audit
from adastack.report.evaluation import Evaluation, evaluate
from adastack.report.scores import TOP_SHARE, by_class, confusion, own_decision, scores
from adastack.stacking.arguments.inputs import as_fitted_input

_N_SUSPECTS = 20
_N_SUSPECT_COLUMNS = 4
_N_SHAPES = 12
_MOST_FEATURES = 500


def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    cv: Any = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    target: str | None = None,
    positive: Any = None,
) -> str:
    """Describe a fitted model on one HTML page, which loads nothing and runs no script.

    It has a summary, the scores, importances, shapes, suspect rows, and how the model was built.
    Classes get confusion and calibration, and two classes a table of thresholds; a mean, actual
    against expected and residuals; quantiles, their coverage. It quotes cells of X.

    Parameters
    ----------
    model : fitted classifier or regressor
    X, y : array-like
        Test rows, or the training rows.
    path : str or path, optional
        Where to write the page.
    cv : "auto", None, int or splitter, default="auto"
        With None the model itself is scored, so the rows must be held out. Otherwise copies of it
        are cross-validated on the rows. "auto" cross-validates unless the number of rows shows
        that they are not the training set.
    sample_weight, groups : array-like of shape (n_rows,), optional
        Weights or exposures for the scores and the copies, and groups for the folds to keep whole.
    target : str, optional
        What to call y: by default its own name.
    positive : label, optional
        The one of two classes that is the event, whose precision and recall are shown. By default
        a class that has under a fifth of the rows; or else 1, "yes" or True; or else the rarer.

    Returns
    -------
    page : str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from adastack import AdaBoostClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> "cross-validated" in report(AdaBoostClassifier().fit(X, y), X, y)
    True
    """
    check_is_fitted(model)
    X, position = as_fitted_input(model, X), position_of_positive(model, positive)
    evaluation = evaluate(model, X, y, cv, sample_weight, groups)._replace(positive=position)
    name = target or getattr(y, "name", None) or "y"
    return write_page(
        model, X, y, evaluation, str(name), path, sample_weight=sample_weight, groups=groups
    )


def write_page(
    model: Any,
    X: Any,
    y: Any,
    evaluation: Evaluation,
    target: str,
    path: str | os.PathLike[str] | None,
    row_word: str = "row",
    row_numbers: NDArray[Any] | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> str:
    """As `report`, for a given evaluation. Suspects are named by `row_numbers`, or by position."""
    from adastack.report.figures import draw_figures  # Matplotlib is slow to import

    classes, predictions = classes_of(model), evaluation.predictions
    event = Event.of(predictions, classes, evaluation.positive)
    predicts_mean = classes is None and not predictions.quantiles
    deciles = by_prediction(predictions) if predicts_mean else None
    explained = ExplainedSample(model, X) if is_tree_sum(model) else None
    ranking = (
        explained.importances()
        if explained
        else importances(model, X, y, sample_weight=sample_weight, groups=groups)
    )
    leading = [
        name for name, value in zip(ranking.features, ranking.values, strict=True) if value > 0
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(
        number=format_number, share=format_share, line=one_line, count="{:,}".format
    )
    environment.tests.update(finite=math.isfinite)
    template = files(__package__).joinpath("template.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        version=__version__,
        model=type(model).__name__,
        target=target,
        classes=classes,
        n_rows=as_table(X).shape[0],
        method=evaluation.method,
        scores=scores(evaluation, event, hasattr(model, "predict_proba")),
        event=event,
        **_decisions(model, evaluation, event),
        audit=Audit.of(model),
        naive_prediction=predictions.naive_prediction,
        coverage=predictions.coverage(),
        deciles=deciles,
        is_weighted=predictions.weights is not None,
        has_factors=has_log_link(model),
        is_deviance=isinstance(predictions.loss, TweedieLoss),
        ranking=ranking,
        most_features=_MOST_FEATURES,
        is_additive=is_stump_sum(model),
        card=scorecard(model, X, y, sample_weight=sample_weight) if has_scorecard(model) else None,
        is_tree_sum=is_tree_sum(model),
        is_stack=is_stack(model),
        telling_words=words_by_direction(model) if has_text(model) else [],
        figures=draw_figures(model, X, evaluation, deciles, target, leading[:_N_SHAPES], explained),
        suspects=_suspects(model, X, evaluation, leading[:_N_SUSPECT_COLUMNS], row_numbers),
        row_word=row_word,
        counts_from_zero=row_numbers is None,
    )
    if path is not None:
        with atomic_write(path) as file:
            file.write(page.encode())
    return page


def _decisions(model: Any, evaluation: Evaluation, event: Event | None) -> dict[str, Any]:
    """The template's values about predicted classes."""
    classes, labels = classes_of(model), evaluation.predicted_labels()
    if classes is None or labels is None:
        return {}
    predictions = evaluation.predictions
    values = {
        "confusion": confusion(predictions.y_true, labels, classes),
        "by_class": by_class(predictions, labels, classes),
    }
    if event is None:
        return values
    thresholds = event.decisions() if hasattr(model, "predict_proba") else []
    own = own_decision(model, event, labels)
    # One near the model's own adds nothing, and may seem out of order, as folds' thresholds vary.
    others = [
        each for each in thresholds if abs(each.n_flagged - own.n_flagged) > own.n_flagged / 10
    ]
    thresholds = sorted([own, *others], key=lambda each: each.n_flagged)
    return values | {"own": own, "thresholds": thresholds, "top_share": TOP_SHARE}


def _suspects(
    model: Any,
    X: Any,
    evaluation: Evaluation,
    names: Sequence[str],
    row_numbers: NDArray[Any] | None,
) -> dict[str, Any]:
    """The worst predicted rows, with their cells in the columns `names`."""
    labels = evaluation.predicted_labels()
    table = rank_rows(evaluation.rows, evaluation.predictions, labels, classes_of(model))
    if labels is not None:
        table = table.head(int(is_atypical(evaluation.predictions).sum()))  # those come first
    table = table.head(_N_SUSPECTS).select("row", "given", "predicted", "suspicion")
    if table.is_empty():
        return {"names": names, "rows": []}
    if labels is not None:
        table = table.sort("given", maintain_order=True)
    rows = table["row"].to_numpy()
    sample = RowSample(model, X, rows=rows)
    columns = [sample.texts(sample.schema.names.index(name)) for name in names]
    numbers = rows if row_numbers is None else row_numbers[rows]
    return {
        "names": names,
        "rows": list(zip(numbers, *table.drop("row").get_columns(), *columns, strict=True)),
    }
