"""One self-contained HTML page about a model."""

from adastack.report.evaluation import Evaluation
from adastack.report.page import report, write_page

Evidence = Evaluation  # as the command imports it

__all__ = ["Evaluation", "Evidence", "report", "write_page"]
