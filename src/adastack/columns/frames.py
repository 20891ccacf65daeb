"""Rebuilding a frame from dicts, for the estimators of other libraries that were fitted on one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from adastack.columns.cells import Level
from adastack.columns.column import Column
from adastack.columns.levels import as_levels, factorize
from adastack.columns.readers import Values
from adastack.columns.records import RecordsTable
from adastack.columns.table import as_table

LIBRARIES = "pandas", "polars", "pyarrow"


@dataclass(frozen=True)
class FrameType:
    """The kind of frame that a model was fitted on.

    Attributes
    ----------
    library : one of `LIBRARIES`.
    categories : by position, the levels that the type of each categorical column lists. LightGBM
        and XGBoost require that type, and other estimators may read its codes.
    ordered : the positions of those whose type orders them.
    """

    library: str = "polars"
    categories: dict[int, tuple[Level, ...]] = field(default_factory=dict)
    ordered: tuple[int, ...] = ()

    @classmethod
    def of(cls, X: Any) -> "FrameType | None":
        """Return the type of a frame, or None for anything else."""
        if not nw.dependencies.is_into_dataframe(X):
            return None
        library = nw.from_native(X, eager_only=True).implementation.value
        table, categories, ordered = as_table(X), {}, []
        for position in range(table.shape[1]):
            values = table.read(position, exact=False)
            if getattr(values, "is_categorical", False):
                order = table.stated_order(position)
                categories[position] = as_levels(order or factorize(values).values)
                ordered += [position] * bool(order)
        return cls(library if library in LIBRARIES else "pandas", categories, tuple(ordered))

    def build(self, records: RecordsTable, columns: Sequence[Column]) -> Any:
        """Return the records as such a frame."""
        series = {}
        for position, column in enumerate(columns):
            name, values = column.name, column.read(records, position)
            encoded = column.encode(values)
            cell_types = set(map(type, cells := records.cells(position)))
            if column.kind == "category" or (column.kind == "number" and str in cell_types):
                series[name] = self._levels(position, column, values)
            elif column.kind == "date":
                series[name] = self._times(encoded, column.time_zone)
            elif cell_types in ({int}, {bool}):
                series[name] = np.array(cells)  # CatBoost refuses floats as codes of categories
            else:
                series[name] = self._numbers(encoded)
        library = import_module(self.library)
        return library.table(series) if self.library == "pyarrow" else library.DataFrame(series)

    def _numbers(self, numbers: Any) -> Any:
        if self.library == "pandas":
            return numbers
        series = nw.new_series("", numbers, backend=self.library)  # type: ignore[arg-type]
        return series.fill_nan(None).to_native()

    def _levels(self, position: int, column: Column, values: Values) -> Any:
        factorized = factorize(values)
        distinct = [*column.as_fitted(factorized), None]
        cells = [distinct[code] for code in factorized.codes.tolist()]
        library, listed = import_module(self.library), self.categories.get(position)
        levels, is_ordered = as_levels([*(listed or ()), *distinct]), position in self.ordered
        if self.library == "pandas":
            if listed is not None:
                return library.Categorical(cells, levels, ordered=is_ordered)
            is_text = isinstance(next(iter((*column.categories, *levels)), ""), str)
            cells = [np.nan if cell is None else cell for cell in cells]  # as `read_csv` has it
            return library.Series(cells, dtype=object if is_text else None)
        if self.library == "polars":
            kind = library.Enum(levels) if is_ordered else library.Categorical
            return library.Series(cells, dtype=None if listed is None else kind, strict=False)
        if listed is None:
            return library.array(cells)
        code_of: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
        codes = library.array(map(code_of.get, cells), library.int32())
        return library.DictionaryArray.from_arrays(codes, levels, ordered=is_ordered)

    def _times(self, seconds: Any, zone: str | None) -> Any:
        microseconds = np.round(np.nan_to_num(seconds) * 1e6).astype("datetime64[us]")
        microseconds[np.isnan(seconds)] = np.datetime64("NaT", "us")
        times = nw.new_series("", microseconds, backend=self.library)  # type: ignore[arg-type]
        if zone:
            times = times.dt.replace_time_zone("UTC")
            # Only pandas takes an offset such as "UTC+05:30" for a zone.
            if self.library == "pandas" or "/" in zone:
                times = times.dt.convert_time_zone(zone)
        return times.to_native()
