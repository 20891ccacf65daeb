"""Tables as people save them.

`open_table` finds the rows and the names in a file, and leaves the cells as they were written.
`CellReader` then turns cells into numbers, dates and categories. `open_output` writes results.
"""

from adastack.cli.tables.cells import KINDS, CellReader
from adastack.cli.tables.formats import open_table
from adastack.cli.tables.output import open_output
from adastack.cli.tables.table import LINE, Table

__all__ = ["KINDS", "LINE", "CellReader", "Table", "open_output", "open_table"]
