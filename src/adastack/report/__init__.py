"""One self-contained HTML page about a model."""

from adastack.report.evidence import Evidence
from adastack.report.writing import report, write_page

__all__ = ["Evidence", "report", "write_page"]
