"""Explanations of fitted models, in the user's own column names, units and labels."""

from adastack.explain.attribution import contributions, reasons, to_shap
from adastack.explain.importance import Importances, importances
from adastack.explain.models import NotExplainableError
from adastack.explain.outliers import suspects
from adastack.explain.page import report
from adastack.explain.points import Scorecard, scorecard
from adastack.explain.shapes import Shape, Shapes, shape_functions
from adastack.explain.splits import Split
from adastack.explain.tracing import Round, Trace, trace

__all__ = [
    "Importances",
    "NotExplainableError",
    "Round",
    "Scorecard",
    "Shape",
    "Shapes",
    "Split",
    "Trace",
    "contributions",
    "importances",
    "reasons",
    "report",
    "scorecard",
    "shape_functions",
    "suspects",
    "to_shap",
    "trace",
]
