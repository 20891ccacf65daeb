"""How the lines of a text table split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from adastack.cli.arguments.dialect import RUNS_OF_TABS, FileProfile

# In order of preference: a file that splits evenly at commas too has decimal commas.
_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ALIGNED = {RUNS_OF_TABS: "runs of tabs", " ": "spaces"}
_ALIGNED_NUMBERS = re.compile(r"(^|\s)-?[\d.]+ {2,}-?[\d.]+\s")


class Splitter(NamedTuple):
    separator: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None

    @property
    def name(self) -> str:
        return (_NAMES | _ALIGNED).get(self.separator, repr(self.separator))

    @property
    def is_standard(self) -> bool:
        """Whether this is CSV as in RFC 4180, give or take the separator."""
        return self == Splitter(self.separator) and self.separator not in _ALIGNED

    def records(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """A `csv.reader` of the lines."""
        if self.comment:
            lines = ("" if line.lstrip().startswith(self.comment) else line for line in lines)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        elif self.separator == RUNS_OF_TABS:
            lines = (re.sub("\t+", "\t", line.strip()) for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator[0],
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def detect_splitter(lines: list[str], separator: str | None, training: FileProfile) -> Splitter:
    """The way to split these first lines of a file, at `separator` if the user named one."""
    splitter = Splitter(separator or "", _quote_character(lines))
    if separator:
        return splitter
    trained = training.dialect.sep
    if trained and lines and lines[0].strip().strip('"') in training.names:  # a single column
        return splitter._replace(separator=trained)
    lines = [line for line in lines if not line.startswith("#")] or lines

    def evenness(separator: str) -> float:
        """The share of the lines that split into the commonest number of cells."""
        rows = [row for row in splitter._replace(separator=separator).records(lines) if row]
        if separator == " " and len(rows) > 2 and len(rows[0]) == len(rows[1]) - 1 > 1:
            del rows[0]  # R writes no heading above its row names
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0) / max(1, len(rows))

    unusual = [trained] if trained and trained not in (",", *_ALIGNED) else []
    runs = [RUNS_OF_TABS] if any(RUNS_OF_TABS in line.strip() for line in lines) else []
    best = max([*unusual, *_NAMES, *runs], key=evenness)
    has_aligned_numbers = len(lines) > 1 and all(map(_ALIGNED_NUMBERS.search, lines[1:3]))
    is_doubtful = evenness(best) < 0.5 or (best[0] == "\t" and has_aligned_numbers)
    if is_doubtful and evenness(" ") == 1:  # words have spaces too, so every line must agree
        best = " "
    return splitter._replace(separator=best if evenness(best) else ",")


def _quote_character(lines: list[str]) -> str:
    """A single quote, as Weka and SQL tools write, if it wraps more cells than a double one."""

    def n_wrapped(mark: str) -> int:
        cell = rf"(?:^|[\s,;|]){mark}[^{mark}\n]*{mark}(?=[\t,;|]|$| {mark}| +[-\d])"
        return sum(re.search(cell, line.rstrip()) is not None for line in lines)

    n_single = n_wrapped("'")
    return "'" if n_single > n_wrapped('"') and n_single >= len(lines) / 2 else '"'
