"""One self-contained HTML page about a model."""

from adastack.explain.page.evidence import Evidence
from adastack.explain.page.writing import report, write_page

__all__ = ["Evidence", "report", "write_page"]
