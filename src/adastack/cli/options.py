"""Arguments and options that several commands share."""

import functools
import inspect
import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from adastack.cli.dialect import DateOrder, Dialect
from adastack.cli.messages import InputError

FORMATS = "CSV or TSV (gzipped or not), Parquet or Excel; - is standard input."
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model from `adastack fit`.")]
DataPath = Annotated[Path, Argument(metavar="DATA", help=f"The table: {FORMATS}")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Weight = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that says how much each row counts.")
]
Trust = Annotated[
    list[str] | None,
    Option(metavar="TYPE", help="Allow this Python type in a stack's model file. Repeatable."),
]


def _dialect(
    sep: Annotated[
        str | None,
        Option(metavar="CHARACTER", help="What separates the cells: , ; | tab, space and so on."),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, for numbers such as 1,234.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as utf-8, cp932, cp949 or cp1250.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The workbook's sheet, by name or position.")
    ] = None,
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row holds the column names."),
    ] = None,
    dates: Annotated[DateOrder | None, Option(help="How to read 01/02/2024.")] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="One more way to write a missing value. Repeatable."),
    ] = None,
) -> Dialect:
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep.lower(), sep)
        if len(sep.encode()) != 1 or sep in '"\r\n':
            raise typer.BadParameter("give one ASCII character, tab or space.", param_hint="--sep")
    if decimal not in (None, ".", ","):
        raise typer.BadParameter("give a point or a comma.", param_hint="--decimal")
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise typer.BadParameter(f"{encoding!r} is unknown.", param_hint="--encoding") from None
    return Dialect(sep, decimal, encoding, sheet, header, dates, tuple(missing or ()))


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a file, gathered into its `dialect` parameter."""
    shared = inspect.signature(_dialect).parameters

    @functools.wraps(command)
    def with_dialect(**values: Any) -> None:
        dialect = _dialect(**{name: values.pop(name) for name in shared})
        command(**values, dialect=dialect)

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "dialect"
    ]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    with_dialect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_dialect.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_dialect


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that is an input or that cannot be written."""
    if output is not None and str(output) != "-":
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file for the output.")
        if not output.parent.is_dir():
            raise InputError(f"{output} cannot be written: there is no folder {output.parent}.")
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise InputError(f"{output} cannot be written: permission denied.")
    written = _identity(output or Path("-"), sys.stdout)
    for path in inputs:
        if written is not None and written == _identity(path, sys.stdin):
            raise InputError(f"The output would overwrite {output or path}, which is an input.")


def _identity(path: Path, stream: Any) -> tuple[int, int] | None:
    """What is the same for all the names of one regular file. `stream` is what `-` stands for."""
    try:
        status = os.fstat(stream.fileno()) if str(path) == "-" else path.stat()
    except (OSError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
