"""scikit-learn's conventions for an estimator made of named estimators."""

from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Bunch, get_tags


class NamedEstimators(MetaEstimatorMixin, BaseEstimator):
    """Makes each entry of `estimators` a parameter, so that searches can tune or drop it."""

    estimators: list[tuple[str, Any]]

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members, by name."""
        return Bunch(**dict(self.estimators))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters: with `deep`, also `name` and `name__parameter` for each member."""
        params = super().get_params(deep=deep)
        for name, estimator in self._entries() if deep else []:
            params[name] = estimator
            if hasattr(estimator, "get_params") and not isinstance(estimator, type):
                params |= {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `name=estimator` replaces a member and `name="drop"` leaves it out."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._entries()):
            self.estimators = [(name, params.pop(name, old)) for name, old in self._entries()]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [
            get_tags(estimator).input_tags
            for _, estimator in self._entries()
            if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        ]
        tags.input_tags.allow_nan = bool(inputs) and all(each.allow_nan for each in inputs)
        tags.input_tags.sparse = bool(inputs) and all(each.sparse for each in inputs)
        return tags

    def _entries(self) -> list[tuple[str, Any]]:
        """The (name, estimator) pairs, or none if they are malformed: only `fit` may complain."""
        is_valid = isinstance(self.estimators, list | tuple) and all(
            isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)
            for entry in self.estimators
        )
        return list(self.estimators) if is_valid else []

    def _checked_estimators(self) -> dict[str, Any]:
        """The members that are not dropped, by name."""
        names = [name for name, _ in self._entries()]
        if not names:
            raise ValueError(
                "Invalid 'estimators' attribute, expected a non-empty list of (name, estimator)."
            )
        if len(set(names)) < len(names):
            raise ValueError(f"Names provided are not unique: {names}")
        if taken := sorted(set(names) & set(self.get_params(deep=False))):
            raise ValueError(f"Estimator names conflict with constructor arguments: {taken}")
        if nested := [name for name in names if "__" in name]:
            raise ValueError(f"Estimator names must not contain __: got {nested}")
        kept = {name: estimator for name, estimator in self.estimators if estimator != "drop"}
        if not kept:
            raise ValueError("All estimators are dropped. Keep at least one.")
        for name, estimator in kept.items():
            if isinstance(estimator, type) or not hasattr(estimator, "fit"):
                raise TypeError(f"{name!r} must be an estimator instance or 'drop': {estimator!r}.")
        return kept
