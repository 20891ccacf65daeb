"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import Any

import click

from adastack.cli.arguments.dialect import (
    RUNS_OF_TABS,
    DateOrder,
    Dialect,
    is_encoding,
    is_separator,
)

FILE = click.Path(path_type=Path, readable=False)  # opening it gives the better message
_SEPARATOR_NAMES = {
    "tab": "\t",
    "tabs": RUNS_OF_TABS,
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
}


class OneOf(click.Choice):
    """A member of an enum, typed as its value."""

    def __init__(self, members: type[StrEnum]) -> None:
        super().__init__(list(members))

    def normalize_choice(self, choice: Any, ctx: click.Context | None) -> str:
        return str(choice).lower()


def column_option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, metavar="COLUMN", **settings)


model_argument = click.argument("model", type=FILE)
data_argument = click.argument("data", type=FILE)
json_option = click.option("--json", is_flag=True, help="Print the result as JSON.")
weight_option = column_option("--weight", help="The column that says how much each row counts.")
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address. local starts one on this machine.",
)
trust_option = click.option(
    "--trust",
    metavar="TYPE",
    multiple=True,
    help="Allow this Python type in a stack's model file. Repeatable.",
)
any_version_option = click.option(
    "--any-version",
    is_flag=True,
    help="Open a stack even if a library has changed since, and may predict otherwise.",
)
output_option = click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    help="A .csv, .tsv or .csv.gz file to write, instead of stdout.",
)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
interval_option = click.option(
    "--interval",
    type=SHARE,
    is_flag=False,
    flag_value=0.9,
    metavar="[COVERAGE]",
    help="Add a range that holds this share of the true values; by default 0.9.",
)
id_option = column_option("--id", "ids", multiple=True, help="Copy it into the output. Repeatable.")


def _separator(_context: Any, _option: Any, text: str | None) -> str | None:
    if text is None:
        return None
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if not is_separator(separator):
        raise click.BadParameter("give one ASCII character, tab, tabs or space.")
    return separator


def _encoding(_context: Any, _option: Any, name: str | None) -> str | None:
    if name and not is_encoding(name):
        raise click.BadParameter(f"there is no encoding called {name!r}.")
    return name


_DIALECT_OPTIONS = [
    click.option(
        "--sep",
        metavar="CHARACTER",
        callback=_separator,
        help="The separator: , ; | tab and so on. tabs and space allow several in a row.",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where 1,234 is unclear."
    ),
    click.option(
        "--encoding", metavar="NAME", callback=_encoding, help="Such as utf-8, cp932 or cp1250."
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, by name or position."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row holds the column names."
    ),
    click.option(
        "--header-row",
        type=click.IntRange(1),
        metavar="N",
        help="The row of column names, if there are several.",
    ),
    click.option("--dates", type=OneOf(DateOrder), help="How to read 01/02/2024."),
    click.option(
        "--missing",
        metavar="TEXT",
        multiple=True,
        help="One more way to write a missing value. Repeatable.",
    ),
]
TABLE_EPILOG = (
    "A table is CSV, TSV or ARFF (gzipped or not), Parquet or Excel. A folder or 'data/*.parquet' "
    "is several Parquet files, and - is standard input. How a table is written is inferred: the "
    "options from --sep on are for when a message asks for them. A COLUMN is a name, or a "
    "position: 1 is the first and -1 the last."
)


def dialect_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a file, gathered into its `dialect` parameter."""

    @functools.wraps(command)
    def with_dialect(**values: Any) -> None:
        dialect = Dialect(**{field.name: values.pop(field.name) for field in fields(Dialect)})
        if dialect.header_row and dialect.header is False:
            raise click.UsageError("Choose either --header-row or --no-header.")
        command(**values, dialect=dialect)

    return functools.reduce(lambda inner, add: add(inner), _DIALECT_OPTIONS[::-1], with_dialect)


def on_cluster(scheduler: str | None) -> AbstractContextManager[None]:
    """A block in which the cluster that `--scheduler` names, if any, is the current one."""
    if scheduler is None:
        return nullcontext()
    from adastack.cli.cluster import connect

    return connect(scheduler)
