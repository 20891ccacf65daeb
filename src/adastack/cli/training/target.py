"""The column to predict, and the weight of each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.cli.arguments.choices import TaskType
from adastack.cli.messages import InputError, count, note, quote, some
from adastack.cli.tables import LINE, CellReader, Table
from adastack.cli.training.features import merge_spellings
from adastack.validation.task import infer_task

MAX_CLASSES = 1_000
_FEW_CLASSES = 20
_MAX_FEATURES_CONSULTED = 100


@dataclass(frozen=True)
class Target:
    name: str
    values: NDArray[Any]
    """A number for each row, or the position of its class."""
    classes: NDArray[Any] | None
    per: str | None = None
    """The exposure's column, if the file holds totals. `values` are then rates."""

    @property
    def title(self) -> str:
        return self.name if self.per is None else f"{self.name} per {self.per}"

    @property
    def task(self) -> TaskType:
        return TaskType.REGRESSION if self.classes is None else TaskType.CLASSIFICATION

    @property
    def y(self) -> NDArray[Any]:
        return self.values if self.classes is None else self.classes[self.values]


def read_target(
    reader: CellReader, rows: pl.DataFrame, name: str, task: TaskType | None
) -> pl.Series:
    """Numbers for regression, labels as written for classification; null where there is none.

    With no `task`, numbers stay numbers until `are_class_codes` has seen the features.
    """
    if task == TaskType.REGRESSION:
        return reader.numbers(rows, name)
    if task == TaskType.CLASSIFICATION:
        return merge_spellings(reader.words(rows, name))
    values = reader.infer(rows, name)
    if values.dtype == pl.Datetime:
        raise InputError(f"The target {quote(name)} holds dates, not numbers or labels.")
    return values if values.dtype == pl.Float64 else merge_spellings(values)


def are_class_codes(numbers: pl.Series, cells: pl.Series, X: pl.DataFrame) -> bool:
    """Whether a numeric target, written as `cells`, names classes."""
    is_padded = cells.dtype == pl.String and cells.str.contains(r"^\s*0\d+\s*$").any()
    if is_padded and (numbers == numbers.round()).all():
        return True
    numeric = X.select(pl.col(pl.Float64))[:, :_MAX_FEATURES_CONSULTED]
    return (
        infer_task(numbers.to_numpy(), numeric if numeric.width else None)
        == TaskType.CLASSIFICATION
    )


def as_target(values: pl.Series) -> Target:
    """Check a column from `read_target`, less its nulls."""
    name, n_different = values.name, values.n_unique()
    if n_different == 1:
        raise InputError(
            f"The target {quote(name)} is always {quote(values[0])}: nothing to learn."
        )
    if values.dtype == pl.Float64:
        return Target(name, values.to_numpy(), None)
    if n_different > min(MAX_CLASSES, max(_FEW_CLASSES, len(values) // 2)):
        raise InputError(
            f"The target {quote(name)} has {n_different:,} different labels in "
            f"{count(len(values), 'row')}; the limit is {MAX_CLASSES:,}, and half the rows. "
            "Choose another --target, or --task regression if it is a quantity."
        )
    # Whole numbers stay numbers for whoever loads the model in Python, if that loses nothing.
    classes = values.unique()
    numbers = classes.cast(pl.Int64, strict=False)
    classes = (numbers if numbers.cast(pl.String).equals(classes) else classes).sort()
    positions = values.cast(pl.Enum(classes.cast(pl.String))).to_physical().cast(pl.Int64)
    return Target(name, positions.to_numpy(), classes.to_numpy())


def note_unlabelled(table: Table, target: str, lines: pl.Series, n_rows: int) -> None:
    if len(lines) == n_rows:
        raise InputError(f"The target {quote(target)} is empty in every row of {table.source}.")
    if len(lines):
        note(
            f"{table.source}: left out {count(len(lines), 'row')} with no {quote(target)} "
            f"({table.row_word} {some(lines, 3)})."
        )


def read_weights(
    reader: CellReader, rows: pl.DataFrame, name: str, noun: str = "weight"
) -> NDArray[np.float64]:
    weights = reader.numbers(rows, name)
    if len(wrong := (weights < 0).fill_null(True).arg_true()):
        fault = "missing" if weights[wrong[0]] is None else "negative"
        place = reader.table.place(rows[LINE][wrong[0]])
        raise InputError(f"{place}: the {noun} in {quote(name)} is {fault}.")
    return weights.to_numpy()


def read_rates(
    reader: CellReader, rows: pl.DataFrame, totals: pl.Series, name: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's total over its exposure in the column `name`, and that exposure."""
    exposure, values = read_weights(reader, rows, name, "exposure"), totals.to_numpy()
    if (is_impossible := (exposure == 0) & (values != 0)).any():
        row = int(is_impossible.argmax())
        raise InputError(
            f"{reader.table.place(rows[LINE][row])}: the exposure in {quote(name)} is 0, but the "
            f"total is {values[row]:g}."
        )
    return np.divide(values, exposure, out=np.zeros(len(values)), where=exposure > 0), exposure
