"""A model as the command saves it: the estimator, and a record of its training file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from adastack.cli.dialect import DateOrder, Dialect
from adastack.cli.messages import InputError
from adastack.storage import ModelFileError, load_with_metadata, save

_METADATA_KEY = "command"


@dataclass(frozen=True)
class SavedModel:
    """An estimator, and what is known of its training file: nothing, if Python saved it."""

    estimator: Any
    target: str | None
    layout: list[str]
    """All the training file's columns in order, to line up a file that has no header."""
    habits: Dialect

    @property
    def classes(self) -> list[Any] | None:
        if not is_classifier(self.estimator):
            return None
        return list(np.asarray(self.estimator.classes_).tolist())

    def require_probabilities(self) -> None:
        if not hasattr(self.estimator, "predict_proba"):
            answer = "numbers" if self.classes is None else "only labels"
            raise InputError(f"This model predicts {answer}, so it has no probabilities to add.")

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

    def results(self, X: Any, taken: Sequence[str], *, proba: bool = False) -> list[pl.Series]:
        """The columns of output for these rows, under names that are not `taken`."""
        name = _free_name(self.target or "prediction", taken)
        predictions = np.asarray(self.estimator.predict(X))
        if predictions.ndim > 1:
            raise InputError("This model predicts several columns; only Python can use it.")
        columns = [pl.Series(name, predictions, pl.String if predictions.dtype == object else None)]
        if proba:
            shares = zip(self.classes or [], self.estimator.predict_proba(X).T, strict=True)
            columns += [
                pl.Series(_free_name(f"probability_{label}", [*taken, name]), share)
                for label, share in shares
            ]
        return columns


def _free_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name = f"predicted_{name}"
    return name


def save_model(estimator: Any, path: Path, target: str, layout: list[str], habits: Dialect) -> None:
    record = {
        "target": target,
        "layout": layout,
        "decimal": habits.decimal,
        "dates": habits.dates,
        "missing": list(habits.missing),
    }
    save(estimator, path, metadata={_METADATA_KEY: record})


def load_model(path: Path, trusted: Sequence[str], any_version: bool) -> SavedModel:
    try:
        estimator, metadata = load_with_metadata(
            path, trusted=trusted, check_versions=not any_version
        )
    except ModelFileError as error:  # its advice is in Python's terms
        message = str(error).replace("load(..., check_versions=False)", "--any-version")
        raise InputError(re.sub(r"trusted=\[.*\]", _as_options, message)) from None
    match metadata.get(_METADATA_KEY):
        case {
            "target": str(target),
            "layout": list(layout),
            "decimal": None | "." | "," as decimal,
            "dates": None | "day-first" | "month-first" as dates,
            "missing": list(missing),
        }:
            order = dates and DateOrder(dates)
            habits = Dialect(decimal=decimal, dates=order, missing=tuple(map(str, missing)))
            return SavedModel(estimator, target, list(map(str, layout)), habits)
    return SavedModel(estimator, None, [], Dialect())


def _as_options(argument: re.Match[str]) -> str:
    """Turn the library's advice, `trusted=['a.B']`, into the command's."""
    return " ".join(f"--trust {name}" for name in re.findall(r"'([\w.]+)'", argument[0]))
