"""Tables as people save them.

`open_table` finds the rows and the names in a file, and leaves the cells as they were written.
`CellReader` then parses the cells as numbers, dates or text.
"""

from adastack.cli.tables.formats import open_table
from adastack.cli.tables.reader import KINDS, CellReader
from adastack.cli.tables.table import LINE, Table

__all__ = ["KINDS", "LINE", "CellReader", "Table", "open_table"]
