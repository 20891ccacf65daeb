"""A model as the command saves it: the estimator, and a record of its training file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack.cli.arguments.choices import MetricName
from adastack.cli.arguments.dialect import (
    DateOrder,
    Dialect,
    FileProfile,
    is_encoding,
    is_separator,
)
from adastack.cli.messages import InputError
from adastack.cli.results.decision import Decision
from adastack.cli.tables.table import unnamed
from adastack.losses import quantiles_of
from adastack.storage import ModelFileError, load_with_metadata, save
from adastack.validation.metrics import loss_of

_METADATA_KEY = "command"


@dataclass(frozen=True)
class SavedModel:
    """An estimator, and what is known of its training file: nothing, if Python saved it."""

    estimator: Any
    target: str | None
    profile: FileProfile
    exposure: str | None = None
    """The column that the target was a total over. The estimator then predicts the rate."""
    metric: MetricName | None = None
    decision: Decision = field(default_factory=Decision)
    evidence: Any = None
    """For a scorecard, the training rows on each step, as JSON values."""

    @property
    def classes(self) -> list[Any] | None:
        if not is_classifier(self.estimator):
            return None
        return list(np.asarray(self.estimator.classes_).tolist())

    def require_probabilities(self) -> None:
        if not hasattr(self.estimator, "predict_proba"):
            output = "numbers" if self.classes is None else "only labels"
            raise InputError(f"This model predicts {output}, so it has no probabilities to add.")

    def require_intervals(self) -> None:
        if getattr(self.estimator, "intervals_", None) is None:
            raise InputError(
                "This model has no intervals. They need a number as the target, and a new fit with "
                "--model auto, additive or stack."
            )

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Other libraries' estimators get the types that a file suggests, and may object."""
        try:
            yield
        except (TypeError, KeyError, AttributeError) as error:
            if hasattr(self.estimator, "ensemble_"):
                raise
            raise InputError(
                f"The model cannot take the table's columns as they were read ({error}). "
                "Predict in Python, from a frame with the types that it was fitted on."
            ) from None

    def results(
        self,
        X: Any,
        taken: Sequence[str],
        exposure: NDArray[np.float64] | None = None,
        *,
        proba: bool = False,
        interval: float | None = None,
    ) -> list[pl.Series]:
        """The columns of output for these rows, under names that are not `taken`."""
        name = self.target or "prediction"
        if self.exposure is not None and exposure is None:
            name = f"{name}_per_{self.exposure}"
        name, predictions = _free_name(name, taken), np.asarray(self.estimator.predict(X))
        by_name = {name: predictions}
        if predictions.ndim > 1:
            if not (quantiles := quantiles_of(loss_of(self.estimator))):
                raise InputError("This model predicts several columns; only Python can use it.")
            by_name = {
                f"{name}_q{q}": each for q, each in zip(quantiles, predictions.T, strict=True)
            }
        if interval is not None:
            ends = self.estimator.predict_interval(X, interval).T
            by_name[f"{name}_lower"], by_name[f"{name}_upper"] = ends
        columns = [
            pl.Series(
                _free_name(own_name, taken),
                values if exposure is None else values * exposure,
                pl.String if values.dtype == object else None,
            )
            for own_name, values in by_name.items()
        ]
        if proba:
            probabilities = zip(self.classes or [], self.estimator.predict_proba(X).T, strict=True)
            columns += [
                pl.Series(_free_name(f"probability_{label}", [*taken, name]), probability)
                for label, probability in probabilities
            ]
        return columns


def _free_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name = f"predicted_{name}"
    return name


def save_model(model: SavedModel, path: Path) -> None:
    profile, dialect = model.profile, model.profile.dialect
    record = {
        "target": model.target,
        "exposure": model.exposure,
        "metric": model.metric,
        "positive": model.decision.positive,
        "costs": list(model.decision.costs),
        "evidence": model.evidence,
        "layout": profile.names,
        "decimal": dialect.decimal,
        "dates": dialect.dates,
        "missing": list(dialect.missing),
        "sep": dialect.sep,
        "encoding": dialect.encoding,
        "sheet": dialect.sheet,
        "header": dialect.header,
        "units": profile.units,
        "decimals": profile.decimals,
    }
    save(model.estimator, path, metadata={_METADATA_KEY: record})


def load_model(path: Path, trusted: Sequence[str], any_version: bool) -> SavedModel:
    try:
        estimator, metadata = load_with_metadata(
            path, trusted=trusted, check_versions=not any_version
        )
    except ModelFileError as error:  # its advice is in Python's terms
        message = str(error).replace("load(..., check_versions=False)", "--any-version")
        message = message.replace(", or give each to the command's --trust", "")
        raise InputError(re.sub(r"trusted=\[.*\]", _as_options, message)) from None
    record: Any = metadata.get(_METADATA_KEY)
    match record:
        case {"target": str(target), "layout": list(), "missing": list()}:
            return SavedModel(
                estimator,
                target,
                _read_profile(record),
                _read_exposure(record),
                _read_metric(record),
                _read_decision(record, len(getattr(estimator, "classes_", ()))),
                record.get("evidence"),
            )
    return SavedModel(estimator, None, FileProfile())


def _read_exposure(record: Any) -> str | None:
    return name if isinstance(name := record.get("exposure"), str) else None


def _read_metric(record: Any) -> MetricName | None:
    return MetricName(name) if (name := record.get("metric")) in list(MetricName) else None


def _read_decision(record: Any, n_classes: int) -> Decision:
    positive, costs = record.get("positive"), record.get("costs")
    has_costs = isinstance(costs, list) and list(map(type, costs)) == [float] * n_classes
    has_positive = n_classes == 2 and positive in (0, 1)
    return Decision(int(positive) if has_positive else None, tuple(costs) if has_costs else ())


def _read_profile(record: Any) -> FileProfile:
    """An entry that an earlier release did not write, or that is malformed, counts as unknown."""

    def entry(key: str, kind: type) -> Any:
        return record[key] if isinstance(record.get(key), kind) else None

    names, sep, header = list(map(str, record["layout"])), entry("sep", str), entry("header", bool)
    dialect = Dialect(
        sep=sep if sep and is_separator(sep) else None,
        decimal=record["decimal"] if record.get("decimal") in (".", ",") else None,
        encoding=name if (name := entry("encoding", str)) and is_encoding(name) else None,
        sheet=entry("sheet", str),
        header=names != list(map(unnamed, range(len(names)))) if header is None else header,
        dates=DateOrder(record["dates"]) if record.get("dates") in list(DateOrder) else None,
        missing=tuple(map(str, record["missing"])),
    )
    units = {name: str(unit) for name, unit in (entry("units", dict) or {}).items()}
    marks = (entry("decimals", dict) or {}).items()
    return FileProfile(dialect, names, units, {name: m for name, m in marks if m in (".", ",")})


def _as_options(argument: re.Match[str]) -> str:
    """Turn the library's advice, `trusted=['a.B']`, into the command's."""
    return " ".join(f"--trust {name}" for name in re.findall(r"'([\w.]+)'", argument[0]))
