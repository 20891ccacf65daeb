"""One self-contained HTML page about a model."""

from adastack.report.evaluation import Evaluation
from adastack.report.page import report, write_page

__all__ = ["Evaluation", "report", "write_page"]
