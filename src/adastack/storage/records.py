"""Turns a model into records, and records back into a checked model."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import joblib
import numpy as np
from narwhals.dependencies import is_pandas_index

from adastack.storage import library_types
from adastack.storage.container import Record, SizeBudget, map_values
from adastack.storage.container.arrays import PLAIN_KINDS
from adastack.storage.container.scalars import scalar_tag
from adastack.storage.errors import ModelFileError, one_line
from adastack.storage.table import name_of, type_named


class Describer:
    """Turns objects into values that a file can hold. What is shared stays shared.

    Attributes
    ----------
    needs_trust : the names that loading those values will need in `trusted`.
    """

    def __init__(self) -> None:
        self.needs_trust: set[str] = set()
        self._described: dict[int, tuple[Record, Any]] = {}  # holding an object keeps its id unique

    def describe(self, value: Any, where: str) -> Any:
        """`where` is the value's path in the model, for messages."""
        return map_values(value, self._describe_one, where)

    def _describe_one(self, value: Any, where: str) -> Any:
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in PLAIN_KINDS:
            return np.asarray(value)
        if isinstance(value, np.str_ | PurePath):
            return str(value)
        if scalar_tag(value):
            return value
        if isinstance(value, joblib.Memory):  # making one on loading would create its folder
            return self.describe(value.location, where)
        if is_pandas_index(value):  # a choice of columns
            return self.describe(value.tolist(), where)
        if id(value) not in self._described:
            record = self._take_apart(value, where)
            fields = {
                name: self._describe_field(name, item, where)
                for name, item in record.fields.items()
            }
            self._described[id(value)] = (Record(record.type, fields), value)
        return self._described[id(value)][0]

    def _describe_field(self, name: str, value: Any, where: str) -> Any:
        if name == "parameters":  # users know each as an attribute
            return {key: self.describe(item, f"{where}.{key}") for key, item in value.items()}
        return self.describe(value, f"{where}.{name}")

    def _take_apart(self, value: Any, where: str) -> Record:
        if isinstance(value, Record):
            return value
        if is_on_dask(value):
            value = value.to_local()
        if name := name_of(value.__class__):
            return Record(name, type_named(name).take_apart(value))
        if record := library_types.take_apart(value):
            return record
        from adastack.storage import foreign  # skops is slow to import

        try:
            fields, needs_trust = foreign.dump(value, is_ours)
        except Exception as error:
            raise ModelFileError(f"{where} cannot be stored ({one_line(error)})") from error
        self.needs_trust.update(needs_trust)
        return Record("foreign", fields)


def is_on_dask(value: Any) -> bool:
    return type(value).__module__.startswith("adastack.dask.") and hasattr(value, "to_local")


def is_ours(value: Any) -> bool:
    return is_on_dask(value) or name_of(value.__class__) is not None


@dataclass
class Builder:
    """Turns the records in `root` into objects. Each is checked before another can hold it."""

    root: Any
    budget: SizeBudget
    trusted: Collection[str]
    check_versions: bool
    _built: dict[Record, Any] = field(default_factory=dict)

    def build(self) -> Any:
        return map_values(self.root, self._build_one)

    def _build_one(self, value: Any, _: str) -> Any:
        if not isinstance(value, Record):
            return value
        if value not in self._built:
            self._built[value] = self._build(value.type, map_values(value.fields, self._build_one))
        return self._built[value]

    def _build(self, kind: str, fields: dict[str, Any]) -> Any:
        if kind in library_types.BUILDERS:
            return library_types.BUILDERS[kind](**fields)
        if kind == "foreign":
            return self._build_foreign(fields)
        saved = type_named(kind)
        fields = saved.validated(fields)
        self.budget.spend(saved.unpacked_size(fields))
        return saved.build(fields)

    def _build_foreign(self, fields: dict[str, Any]) -> Any:
        from adastack.storage import foreign

        try:
            return foreign.load(fields, self.budget, self.trusted, self.check_versions)
        except foreign.UntrustedError:
            # One message lists everything that the caller must decide on.
            others = [each.fields for each in _records_in(self.root) if each.type == "foreign"]
            raise foreign.refusal(others, self.trusted) from None


def _records_in(root: Any) -> set[Record]:
    found: set[Record] = set()

    def visit(value: Any, _: str) -> Any:
        if isinstance(value, Record) and value not in found:
            found.add(value)
            map_values(value.fields, visit)
        return value

    map_values(root, visit)
    return found
