"""Explanations of fitted models, in the user's own column names, units and labels."""

from importlib import import_module
from typing import Any

from adastack.explain.attribution import contributions, reasons, to_shap
from adastack.explain.drift import drift
from adastack.explain.importance import Importances, importances
from adastack.explain.models import NotExplainableError
from adastack.explain.rating_tables import RatingTable
from adastack.explain.scorecards import Scorecard, scorecard
from adastack.explain.shapes import Shape, Shapes, shape_functions
from adastack.explain.splits import Split
from adastack.explain.suspect_rows import suspects
from adastack.explain.tracing import Round, Trace, trace
from adastack.explain.words import telling_words

__all__ = [
    "Importances",
    "NotExplainableError",
    "RatingTable",
    "Round",
    "Scorecard",
    "Shape",
    "Shapes",
    "Split",
    "Trace",
    "contributions",
    "drift",
    "importances",
    "reasons",
    "report",
    "scorecard",
    "shape_functions",
    "suspects",
    "telling_words",
    "to_shap",
    "trace",
]


def __getattr__(name: str) -> Any:
    """Load `report` on first use: it lives in `adastack.report`, which builds on this package."""
    if name != "report":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("adastack.report").report
