"""What a fitted estimator shows of the columns that it was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import polars as pl

from adastack.columns import Column, Schema


@dataclass
class ExpectedInput:
    """The `X` that a model expects.

    Attributes
    ----------
    names : list of str
    columns : dict
        By name, each column whose kind is known.
    levels : dict
        By name, every level that some part of the model knows.
    categorical : set of str
        The columns that another library's model requires to have a categorical type.
    text : set of str
        The columns whose words are read, so that a new value is no surprise.
    has_foreign_model : bool
        Whether another library's model reads the columns.
    """

    names: list[str]
    columns: dict[str, Column] = field(default_factory=dict)
    levels: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    categorical: set[str] = field(default_factory=set)
    text: set[str] = field(default_factory=set)
    has_foreign_model: bool = False

    def convert(self, X: pl.DataFrame) -> Any:
        """X as a pandas frame if another library reads it, since all of them take one."""
        if not self.has_foreign_model or find_spec("pandas") is None:
            return X
        import pandas as pd

        columns: dict[str, Any] = {}
        for values in X:
            if values.name not in self.categorical:
                # Missing text is NaN, as `pandas.read_csv` gives it.
                columns[values.name] = pd.Series(values.to_numpy()).where(
                    values.is_not_null().to_numpy()
                )
                continue
            if values.dtype == pl.Float64 and (values == values.round()).all():
                values = values.cast(pl.Int64)
            columns[values.name] = pd.Categorical(values.to_list())
        return pd.DataFrame(columns)


def expected_input(estimator: Any) -> ExpectedInput:
    if hasattr(estimator, "feature_names_in_"):
        expected = ExpectedInput(list(estimator.feature_names_in_))
    else:
        expected = ExpectedInput([f"x{position}" for position in range(estimator.n_features_in_)])
    for model in _models_given_the_columns(estimator):
        for name in getattr(model, "text_features_", ()):
            expected.columns.setdefault(name, Column(name, "category"))
        if hasattr(model, "schema_"):
            _add_schema(expected, model.schema_)
        elif not _inner_models(model):
            expected.has_foreign_model = True
            expected.categorical.update(expected.names[at] for at in _categorical_positions(model))
    return expected


def _add_schema(expected: ExpectedInput, schema: Schema) -> None:
    expected.columns |= {column.name: column for column in schema.columns}
    expected.text.update(schema.names[position] for position in schema.text_scores)
    for position, column in enumerate(schema.columns):
        if column.kind == "category":
            known = (*expected.levels.get(column.name, ()), *schema.known_levels(position))
            expected.levels[column.name] = tuple(dict.fromkeys(known))


def _models_given_the_columns(estimator: Any) -> Iterator[Any]:
    yield estimator
    for inner in _inner_models(estimator):
        yield from _models_given_the_columns(inner)


def _inner_models(estimator: Any) -> list[Any]:
    """The fitted estimators inside this one that get its columns as they are."""
    if isinstance(estimator, list):  # a member's fold models
        return estimator
    if hasattr(estimator, "schema_"):  # it encodes them, except for AutoStack's extra estimators
        extras = (member for member in getattr(estimator, "members_", ()) if member.is_extra)
        return [model.estimator for member in extras for model in member.models]
    if hasattr(estimator, "named_estimators_"):
        return list(estimator.estimators_)
    if hasattr(estimator, "steps"):
        return [estimator.steps[0][1]]
    if hasattr(estimator, "estimators_"):  # in an ensemble, `estimator_` is an unfitted template
        return []
    names = ("best_estimator_", "estimator_", "regressor_")
    return [getattr(estimator, name) for name in names if hasattr(estimator, name)][:1]


def _categorical_positions(model: Any) -> list[int]:
    """The categorical features of a CatBoost, XGBoost or LightGBM model."""
    if hasattr(model, "get_cat_feature_indices"):
        return model.get_cat_feature_indices()
    if hasattr(model, "get_booster"):
        return [
            at for at, kind in enumerate(model.get_booster().feature_types or ()) if kind == "c"
        ]
    if getattr(getattr(model, "booster_", None), "pandas_categorical", None):
        parameters = model.booster_.params
        return parameters.get("categorical_column") or parameters.get("categorical_feature") or []
    return []
