"""Monotonic constraints, and the order of a category's levels, which a table does not state."""

import csv
import shlex
from typing import NamedTuple

import polars as pl

from adastack.cli.cells.categories import level_positions
from adastack.cli.cells.text import word_key
from adastack.cli.messages import InputError, quote, some
from adastack.cli.tables import LINE, CellReader, Table

_MOST_SUGGESTED = 50


class Constraint(NamedTuple):
    """`direction` is 1 for --increasing and -1 for --decreasing. `levels` run from the lowest."""

    direction: int
    levels: tuple[str, ...] = ()

    @property
    def option(self) -> str:
        return "--increasing" if self.direction > 0 else "--decreasing"


def find_constraints(table: Table, entries: list[tuple[str, int]]) -> dict[str, Constraint]:
    """By column, from pairs of `COLUMN` or `COLUMN=LEVEL,LEVEL` and a direction."""
    constraints = {}
    for entry, direction in entries:
        typed, _, listed = (entry, "", "") if table.match(entry) else entry.partition("=")
        if (name := table.find(typed)) in constraints:
            raise InputError(f"{quote(name)} has more than one --increasing or --decreasing.")
        levels = tuple(map(str.strip, next(csv.reader([listed], skipinitialspace=True))))
        if "" in levels or len(set(map(word_key, levels))) < len(levels):
            raise InputError(f"The order of {quote(name)} must list each level once.")
        constraints[name] = Constraint(direction, levels)
    return constraints


def read_ordered(
    reader: CellReader, rows: pl.DataFrame, name: str, constraint: Constraint
) -> pl.Series:
    """The column as an Enum of the constraint's levels."""
    words = reader.words(rows, name, constraint.levels)
    positions = level_positions(words, constraint.levels)
    if len(unlisted := (positions.is_null() & words.is_not_null()).arg_true()):
        missed = some(map(quote, words[unlisted].unique(maintain_order=True)))
        raise InputError(
            f"{reader.table.place(rows[LINE][unlisted[0]])}: the order of {quote(name)} lacks "
            f"{missed}. Add each to {constraint.option}, or pass it as --missing."
        )
    return pl.Series(name, constraint.levels, pl.Enum(constraint.levels)).gather(positions)


def require_order(values: pl.Series, constraint: Constraint) -> None:
    """Refuse a constraint on categories whose order was not given."""
    if values.dtype in (pl.String, pl.Categorical):
        levels = values.cast(pl.String).drop_nulls().unique().sort()
        listed = "LOWEST,...,HIGHEST"
        if len(levels) <= _MOST_SUGGESTED:
            listed = levels.to_frame().transpose().write_csv(include_header=False).strip()
        raise InputError(
            f"{quote(values.name)} holds categories, so list them from lowest to highest. If that "
            f"is their alphabetical order: {constraint.option} "
            + shlex.quote(f"{values.name}={listed}")
        )
