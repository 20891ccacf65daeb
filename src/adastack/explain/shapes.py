"""Shape functions: a sum of stumps as an additive model, with one step function per feature."""

import calendar
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import count, groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.columns import Column, DatePart, Schema, TargetEncoding
from adastack.explain.formatting import (
    MISSING,
    ColumnFormatter,
    format_number,
    format_share,
    text_table,
    wrap_list,
)
from adastack.explain.frames import feature_cells, stated_order
from adastack.explain.models import (
    NotExplainableError,
    bounds_of,
    classes_of,
    encode,
    has_log_link,
    output_names,
    require_stump_sum,
)
from adastack.explain.scales import additive_scale, scale_factor
from adastack.explain.treeshap import shapley_values
from adastack.model.predict import StepFunction, step_functions

NEW_LEVEL = "any other"
UNLISTED_LEVELS = (
    f"An unlisted category counts as {NEW_LEVEL!r} where there is such a line, and else as missing."
)
_CALENDAR = {"weekday": tuple(calendar.day_abbr), "month": tuple(calendar.month_abbr[1:])}
_WIDEST_LIST = 50  # characters; a longer list of categories is wrapped in print


class Line(NamedTuple):
    """Steps of a shape that have the same values. `words` is their range, or their levels."""

    steps: list[int]
    words: list[str]
    values: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Shape:
    """What one feature adds to the score or, as factors, multiplies the prediction by.

    Attributes
    ----------
    position : int
        The feature's place in the model's `schema_.features`. A column of categories has one shape
        for all its levels, however many features they take.
    edges : ndarray or None
        The exact thresholds, ascending; dates are in seconds since 1970. None for categories.
    values : ndarray of shape (n_steps, n_outputs)
        Step `i` is for numbers above `edges[i - 1]` and at most `edges[i]`, or for category `i`.
    missing : ndarray of shape (n_outputs,)
        What a missing value adds. A category that was not seen in training counts as missing.
    keys : ndarray or None
        The number that each category is encoded as, such as its target encoding. None if that is
        its position.
    order : list of int or None
        The categories from lowest to highest, if they have an order, as grades and weekdays do.
    """

    position: int
    formatter: ColumnFormatter
    edges: NDArray[np.float64] | None
    values: NDArray[np.float64]
    missing: NDArray[np.float64]
    keys: NDArray[np.float32] | None = None
    order: list[int] | None = None

    @property
    def name(self) -> str:
        return self.formatter.column.name

    def at(self, cells: NDArray[Any]) -> NDArray[np.float64]:
        """Return the values at encoded cells, of shape (n_cells, n_outputs)."""
        return np.vstack([self.values, self.missing])[self.step_of(cells)]

    def step_of(self, cells: NDArray[Any]) -> NDArray[np.intp]:
        """Return the step of each encoded cell, or the number of steps for a missing one."""
        steps = cells
        if self.edges is not None:
            steps = self.edges.searchsorted(cells.astype(np.float64))
        elif self.keys is not None:
            order = self.keys.argsort()
            steps = order.take(self.keys[order].searchsorted(cells), mode="clip")
        return np.where(np.isnan(cells), len(self.values), steps).astype(np.intp)

    def lines(self) -> list[Line]:
        """Join the steps that have equal values: if they have an order, only neighbours.

        Missing values have the last line.
        """
        return list(self._lines)

    @cached_property
    def _lines(self) -> list[Line]:
        values = list(map(tuple, self.values.tolist()))
        order = self.order or list(range(len(values)))
        if self.edges is None and self.order is None:
            order.sort(key=values.__getitem__)
        runs = [(value, list(steps)) for value, steps in groupby(order, values.__getitem__)]
        lines = [Line(steps, self._in_words(steps), value) for value, steps in runs]
        return [*lines, Line([len(values)], [MISSING], tuple(self.missing.tolist()))]

    def steps(self) -> list[tuple[str, tuple[float, ...]]]:
        """Return each of `lines` in words, with its values."""
        return [(", ".join(line.words), line.values) for line in self.lines()]

    def in_brief(self, line: Line) -> list[str]:
        """Return a line's words, without the levels that "any other" would cover unlisted."""
        is_target_encoded = self.keys is not None and self.order is None
        has_new_levels = is_target_encoded and len(self.values) - 1 in line.steps
        return [NEW_LEVEL] if has_new_levels else line.words

    def _in_words(self, steps: list[int]) -> list[str]:
        if self.edges is None:
            return [self.formatter.among([step]) for step in steps]
        lower = self.edges[steps[0] - 1] if steps[0] else -np.inf
        upper = self.edges[steps[-1]] if steps[-1] < len(self.edges) else np.inf
        return [self.formatter.between(lower, upper)]

    def shifted(self, amount: NDArray[np.float64]) -> "Shape":
        return replace(self, values=self.values + amount, missing=self.missing + amount)

    def as_factors(self) -> "Shape":
        return replace(self, values=np.exp(self.values), missing=np.exp(self.missing))


@dataclass(frozen=True, eq=False, repr=False)
class Shapes(Mapping[str, Shape]):
    """The `Shape` of each feature in use, by name. It prints as a table.

    Attributes
    ----------
    baseline : ndarray of shape (n_outputs,)
        A row's score is this plus the value of each shape or, for factors, times it.
    outputs : list of str
        "effect", "factor", or the name of each quantile, or of each of over two classes.
    note : str
        What else `predict` does with that score, if anything: sort the quantiles, or clip it.
    evidence : polars.DataFrame or None
        The number and the mean target of all the rows, and then of those on each step.
    """

    baseline: NDArray[np.float64]
    outputs: list[str]
    by_name: dict[str, Shape]
    note: str = ""
    evidence: pl.DataFrame | None = None

    def __getitem__(self, name: str) -> Shape:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)

    def steps(self) -> list[tuple[str, str, tuple[float, ...]]]:
        """Return the feature, the condition and the values of every step."""
        return [(name, *step) for name, shape in self.items() for step in shape.steps()]

    @property
    def table(self) -> pl.DataFrame:
        """The steps as a frame: `feature`, `condition`, each output, and any `evidence`."""
        names = self.outputs if len(self.outputs) == 1 else [f"effect_{c}" for c in self.outputs]
        schema = dict.fromkeys(["feature", "condition"], str) | dict.fromkeys(names, float)
        rows = [(name, condition, *values) for name, condition, values in self.steps()]
        table = pl.DataFrame(rows, schema, orient="row")
        return table if self.evidence is None else table.hstack(self.evidence[1:])

    def text(self, show: Any = format_number, start: str = "baseline") -> str:
        """Return the table as text, with `show` for the numbers and `start` for the baseline."""
        lines = [(start, [""], tuple(self.baseline.tolist()))]
        for name, shape in self.items():
            lines += [
                ("" if number else name, shape.in_brief(line), line.values)
                for number, line in enumerate(shape.lines())
            ]
        header, evidence = ["feature", "condition", *self.outputs], [list[str]()] * len(lines)
        if self.evidence is not None:
            header, evidence = header + self.evidence.columns, _evidence_as_text(self.evidence)
        rows = []
        for (name, words, values), counted in zip(lines, evidence, strict=True):
            first, *others = wrap_list(words, _WIDEST_LIST)
            rows.append([name, first, *map(show, values), *counted])
            rows += [["", f"  {other}", *[""] * (len(header) - 2)] for other in others]
        text = text_table(header, rows, n_left=2)
        return f"{text}\n\n{self.note}" if self.note else text

    def __repr__(self) -> str:
        return self.text()


def shape_functions(model: Any, X: Any = None, *, scale: str | None = None) -> Shapes:
    """Return a model of stumps as a baseline and one step function for each feature in use.

    Parameters
    ----------
    model : fitted AdaBoost, GradientBoosting or AutoBoost estimator whose trees have one split
    X : array, sparse matrix or frame, optional
        Each shape then averages zero over these rows, dates that have no time of day are shown
        without one, and ordered categories keep their order, as constrained ones always do. Without
        X, a shape's value is the feature's part of `contributions`.
    scale : {"score", "log_odds", "factor", "log"}, optional
        As in `contributions`. By default log-odds, a regressor's own units or, on a log link,
        factors. Their logarithms then average zero over X.

    Returns
    -------
    shapes : Shapes

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AdaBoostRegressor
    >>> X = pl.DataFrame({"rooms": [1, 2, 3, 4]})
    >>> model = AdaBoostRegressor(algorithm="gradient", max_depth=1).fit(X, [10, 10, 10, 30])
    >>> shape_functions(model)
    feature   condition  effect
    baseline                 15
    rooms     <= 3.5         -5
              > 3.5          15
              missing        -5
    """
    ensemble = require_stump_sum(model, "shape functions")
    if scale == "score" and has_log_link(model):
        raise NotExplainableError(
            "On a log link, what a feature adds in the target's units depends on the others. Use "
            "scale='factor' or 'log'."
        )
    scale = scale or ("factor" if has_log_link(model) else additive_scale(model))
    factor = scale_factor(model, scale)
    matrix = None if X is None else encode(model, X)
    constant, functions = step_functions(ensemble)
    if X is None:
        # Here a Shapley value is the shape less a constant, which any one row reveals.
        if_missing = shapley_values(ensemble, np.full((1, ensemble.n_features), np.nan))[0]
    schema, baseline, shapes = model.schema_, constant * factor, {}
    if scale == "log_odds":
        baseline = baseline + model.probability_offset_
    for position, own in _by_position(functions, schema).items():
        cells = None if matrix is None else feature_cells(schema, matrix, position)
        column = (schema.columns if position < schema.n_features else schema.features)[position]
        shape = _shape(position, own, schema, ColumnFormatter.of(column, cells), factor)
        shape = _by_level(shape, schema)
        if position < schema.n_features:
            shape = _in_order(shape, stated_order(schema, X, position))
        if cells is None:
            centre = shape.missing - sum(if_missing[each.feature] for each in own) * factor
        else:
            centre = shape.at(cells).mean(axis=0)
        baseline, shapes[shape.name] = baseline + centre, shape.shifted(-centre)
    outputs = ["effect"] if ensemble.n_outputs == 1 else output_names(model)
    if scale == "factor":
        baseline, outputs = np.exp(baseline), ["factor"]
        shapes = {name: shape.as_factors() for name, shape in shapes.items()}
    return Shapes(baseline, outputs, shapes, _last_steps(model))


def _evidence_as_text(evidence: pl.DataFrame) -> list[list[str]]:
    formats: dict[str, Any] = {"rows": "{:,}".format, "rate": format_share}
    columns = [
        ["" if cell is None else formats.get(column.name, format_number)(cell) for cell in column]
        for column in evidence
    ]
    return list(map(list, zip(*columns, strict=True)))


def _last_steps(model: Any) -> str:
    """What a regressor's `predict` does after it has combined the shapes, in words."""
    low, high = bounds_of(model)
    steps = ["sorted, where quantiles cross"] * (model.ensemble_.n_outputs > 1)
    steps += [f"raised to {low:g}, if below it"] * (low > (0 if has_log_link(model) else -np.inf))
    steps += [f"lowered to {high:g}, if above it"] * (high < np.inf)
    is_needed = steps and classes_of(model) is None
    return f"The result is then {', and '.join(steps)}." if is_needed else ""


def _by_position(functions: list[StepFunction], schema: Schema) -> dict[int, list[StepFunction]]:
    """The functions that make up each shape: a feature's own, or those of a column's blocks."""
    groups = defaultdict(list)
    for function in functions:
        block = schema.level_blocks.get(function.feature)
        groups[block.source if block else function.feature].append(function)
    return dict(sorted(groups.items()))


def _shape(
    position: int,
    functions: list[StepFunction],
    schema: Schema,
    formatter: ColumnFormatter,
    factor: float,
) -> Shape:
    """Add up the functions, without the steps that no value reaches: unused codes and infinity."""
    edges, values = functions[0].edges, functions[0].values
    if edges is None:
        values = reduce(
            np.add, (schema.by_level(f.feature, f.values, f.missing) for f in functions)
        )
    else:
        edges = edges[np.isfinite(edges)]
        values = values[: len(edges) + 1]
    missing = reduce(np.add, (function.missing for function in functions))
    return Shape(position, formatter, edges, values * factor, missing * factor)


def _by_level(shape: Shape, schema: Schema) -> Shape:
    """Restate a function of a weekday, a month or a target encoding by the names of its levels."""
    derived = (*schema.columns, *schema.derived)[shape.position]
    name = shape.name
    if isinstance(derived, DatePart) and derived.label in _CALENDAR:
        levels: tuple[Any, ...] = _CALENDAR[derived.label]
        keys = np.arange(1, len(levels) + 1, dtype=np.float32)
    elif isinstance(derived, TargetEncoding):
        name = schema.columns[derived.source].name if derived.label == "effect" else name
        levels, keys = (*derived.levels, NEW_LEVEL), np.append(derived.encodings, np.float32(0))
    else:
        return shape
    formatter = ColumnFormatter(Column(name, "category", levels))
    order = list(range(len(levels))) if isinstance(derived, DatePart) else None
    return Shape(shape.position, formatter, None, shape.at(keys), shape.missing, keys, order)


def _in_order(shape: Shape, levels: tuple[Any, ...] | None) -> Shape:
    """List a column's categories in the order of `levels`, and any others after them."""
    if levels is None:
        return shape
    categories, place = shape.formatter.column.categories, dict(zip(levels, count()))
    if shape.edges is not None:  # trees split a constrained column's codes at thresholds
        shape = replace(shape, edges=None, values=shape.at(np.arange(len(categories))))
    places = [place.get(level, len(levels)) for level in categories]
    return replace(shape, order=np.argsort(places, kind="stable").tolist())
