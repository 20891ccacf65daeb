"""The header of an ARFF file, as Weka and OpenML write it. Its rows are comma-separated."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from adastack.cli.messages import InputError, quote

_ATTRIBUTE = re.compile(r"""@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""", re.IGNORECASE)


class ArffHeader(NamedTuple):
    names: list[str]
    nominal: list[str]
    n_lines: int


def is_arff(lines: Iterable[str]) -> bool:
    statements = (line.strip().lower() for line in lines)
    first = next((line for line in statements if line and not line.startswith("%")), "")
    return first.startswith("@relation")


def read_arff_header(lines: Iterable[str], source: str) -> ArffHeader:
    """Consume the lines up to `@data`."""
    names: list[str] = []
    nominal: list[str] = []
    for n_lines, line in enumerate(lines, 1):
        if line.strip().lower().startswith("@data") and names:
            return ArffHeader(names, nominal, n_lines)
        if attribute := _ATTRIBUTE.match(line.strip()):
            name = attribute[1].strip("'\"")
            if name in names:
                raise InputError(f"{source} has two attributes called {quote(name)}.")
            names.append(name)
            if attribute[2].startswith("{"):
                nominal.append(name)
    raise InputError(f"{source} begins as an ARFF file, but lacks @attribute or @data lines.")
