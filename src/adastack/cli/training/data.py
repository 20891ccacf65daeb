"""Turn a table into what an estimator is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.cli.arguments.choices import TaskType
from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.messages import InputError, count, quote, some
from adastack.cli.tables import LINE, CellReader, Table
from adastack.cli.training.constraints import (
    Constraint,
    find_constraints,
    read_ordered,
    require_order,
)
from adastack.cli.training.features import (
    is_free_text,
    merge_spellings,
    reasons_to_leave_out,
    zeros_tell_apart,
)
from adastack.cli.training.target import (
    Target,
    are_class_codes,
    as_target,
    note_unlabelled,
    read_rates,
    read_target,
    read_weights,
)

MIN_ROWS = 6


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, as typed."""

    target: str
    drop: Sequence[str]
    categorical: Sequence[str]
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    exposure: str | None = None
    text: Sequence[str] = ()
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    constraints: dict[str, Constraint] = field(default_factory=dict)
    """What `found_in` makes of `increasing` and `decreasing`."""

    def found_in(self, table: Table) -> "Roles":
        """The same roles under the table's own names."""
        find = table.find
        drop, categorical, text = (
            list(map(find, names)) for names in (self.drop, self.categorical, self.text)
        )
        weight, group, time, exposure = (
            name and find(name) for name in (self.weight, self.group, self.time, self.exposure)
        )
        roles = Roles(find(self.target), drop, categorical, weight, group, time, exposure, text)
        for name in set(text) & {roles.target, *drop, *categorical, weight, group, time, exposure}:
            raise InputError(f"{quote(name)} is --text, and can have no other role.")
        if roles.target in (*roles.drop, roles.weight, roles.group, roles.time, roles.exposure):
            raise InputError(f"{quote(roles.target)} is the target, and can have no other role.")
        if roles.weight and roles.weight == roles.exposure:
            raise InputError("--exposure already weights the rows, so leave out --weight.")
        entries = [(each, 1) for each in self.increasing] + [(e, -1) for e in self.decreasing]
        constraints = find_constraints(table, entries)
        for name in constraints.keys() & {roles.target, *drop, *text, weight, group, exposure}:
            raise InputError(
                f"{quote(name)} is {constraints[str(name)].option}, and can have no other role."
            )
        return replace(roles, constraints=constraints)


@dataclass(frozen=True)
class TrainingData:
    source: str
    format: str
    profile: FileProfile
    n_rows_read: int
    left_out: dict[str, str]
    X: pl.DataFrame
    text: list[str]
    """The columns of `X` that were named as text, or else that look like it."""
    is_text_named: bool
    directions: dict[str, int]
    """By column of `X`: 1 if the prediction may only rise with it, and -1 if only fall."""
    target: Target
    weights: NDArray[np.float64] | None
    """With an exposure, that times any weight."""
    exposure: NDArray[np.float64] | None
    groups: NDArray[Any] | None
    times: NDArray[Any] | None
    """Each row's rank in time; rows of the same moment share one."""
    lines: NDArray[Any]
    """Where each row is in the file, which calls that a `row_word`."""
    row_word: str

    @property
    def class_totals(self) -> NDArray[Any]:
        return np.bincount(self.target.values, self.weights)


def prepare(
    table: Table, dialect: Dialect, roles: Roles, task: TaskType | None, reads_text: bool = False
) -> TrainingData:
    """Free text is kept only for a model that `reads_text`."""
    roles = roles.found_in(table)
    rows = table.read()
    n_rows_read = rows.height
    reader = CellReader(table, dialect)
    if roles.target not in table.names:
        raise InputError(f"The target {quote(roles.target)} is empty in every row.")
    if task is None and roles.target in (*roles.categorical, *table.categorical):
        task = TaskType.CLASSIFICATION
    values = read_target(reader, rows, roles.target, task)
    note_unlabelled(table, roles.target, rows[LINE].filter(values.is_null()), n_rows_read)
    if values.has_nulls():
        rows = rows.filter(values.is_not_null())
    if rows.height < MIN_ROWS:
        raise InputError(
            f"{table.source} has {count(rows.height, 'row')} to learn from; "
            f"training and scoring take at least {MIN_ROWS}."
        )
    y = values.drop_nulls()
    weights = read_weights(reader, rows, roles.weight) if roles.weight else None
    exposure = None
    if roles.exposure:
        rates, exposure = read_rates(reader, rows, y, roles.exposure)
        y, weights = pl.Series(y.name, rates), exposure if weights is None else exposure * weights
    if weights is not None and not weights.any():
        raise InputError(f"Every weight in {quote(roles.weight or roles.exposure)} is zero.")
    groups = _ranks(table, rows, reader.words(rows, roles.group)) if roles.group else None
    times = _ranks(table, rows, _read_times(reader, rows, roles.time)) if roles.time else None
    X, text, left_out = _read_features(reader, rows, roles, reads_text)
    if task is None and y.dtype == pl.Float64 and are_class_codes(y, rows[roles.target], X):
        y = read_target(reader, rows, roles.target, TaskType.CLASSIFICATION)
    return TrainingData(
        source=table.source,
        format=table.format,
        profile=reader.profile,
        n_rows_read=n_rows_read,
        left_out=left_out,
        X=X,
        text=text,
        is_text_named=bool(roles.text),
        directions={name: each.direction for name, each in roles.constraints.items() if name in X},
        target=replace(as_target(y), per=roles.exposure),
        weights=weights,
        exposure=exposure,
        groups=groups,
        times=times,
        lines=rows[LINE].to_numpy(),
        row_word=table.row_word,
    )


def _read_features(
    reader: CellReader, rows: pl.DataFrame, roles: Roles, reads_text: bool
) -> tuple[pl.DataFrame, list[str], dict[str, str]]:
    table = reader.table
    index = set(table.index) - {roles.target, roles.time, *roles.categorical, *roles.text}
    index -= roles.constraints.keys()
    options: dict[str | None, str] = dict.fromkeys(index, "the table's index")
    options |= dict.fromkeys(roles.drop, "--drop")
    options |= {roles.weight: "--weight", roles.group: "--group", roles.exposure: "--exposure"}
    columns, left_out = [], {}
    for name in table.names:
        if name in options:
            left_out[name] = options[name]
        elif name in roles.constraints and roles.constraints[name].levels:
            columns.append(read_ordered(reader, rows, name, roles.constraints[name]))
        elif name in roles.text:
            columns.append(reader.words(rows, name).cast(pl.Categorical))
        elif name in (*roles.categorical, *table.categorical) and name != roles.target:
            # As text, a model would take a column such as 1.1, 1.2 for numbers.
            columns.append(merge_spellings(reader.words(rows, name)).cast(pl.Categorical))
        elif name != roles.target:
            values = reader.infer(rows, name)
            if values.dtype == pl.Float64 and zeros_tell_apart(rows[name], values):
                values = reader.words(rows, name)
            if values.dtype == pl.Datetime:
                values = reader.in_own_zone(rows, values)
            columns.append(values)
    for values in columns:
        if values.name in roles.constraints:
            require_order(values, roles.constraints[values.name])
    text = list(roles.text) or [each.name for each in columns if reads_text and is_free_text(each)]
    others = [each for each in columns if each.name not in (*text, *roles.constraints)]
    left_out |= reasons_to_leave_out(others, table.has_header)
    left_out = {name: left_out[name] for name in table.names if name in left_out}
    columns = [
        merge_spellings(values) if values.dtype == pl.String and values.name not in text else values
        for values in columns
        if values.name not in left_out
    ]
    if not columns:
        reasons = some(f"{quote(name)}: {reason}" for name, reason in left_out.items())
        remedy = reasons or "if its cells run together, pass --sep"
        raise InputError(f"{table.source} has no column to learn from ({remedy}).")
    return pl.DataFrame(columns), text, left_out


def _read_times(reader: CellReader, rows: pl.DataFrame, name: str) -> pl.Series:
    times = reader.infer(rows, name)
    # Text sorts into time order only if it is all in one form, with the year first.
    if times.dtype == pl.String and not times.str.contains(r"^\d{4}(-\d\d|-?Q\d|-?W\d\d)$").all():
        return reader.dates(rows, name)
    return times


def _ranks(table: Table, rows: pl.DataFrame, values: pl.Series) -> NDArray[Any]:
    if values.has_nulls():
        place = table.place(rows[LINE].filter(values.is_null())[0])
        raise InputError(f"{place}: {quote(values.name)} is empty, but folds are made by it.")
    if values.n_unique() < 3:
        raise InputError(f"Making folds by {quote(values.name)} takes at least 3 different values.")
    return values.rank("dense").to_numpy().astype(np.intp) - 1
