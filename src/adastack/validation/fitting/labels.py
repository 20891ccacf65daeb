"""Lets a classifier that is fitted on codes keep parameters written in the user's labels."""

import sys
from copy import copy
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

# The parameters of scikit-learn, CatBoost and imbalanced-learn, by what they hold.
_ONE_LABEL = ("constant", "outlier_label", "pos_label")
_KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_PRIORS = ("class_prior", "priors")
_GRIDS = ("param_distributions", "param_grid")


def recode_parameters(estimator: Any, classes: np.ndarray, seen: np.ndarray) -> None:
    """Rewrite parameters that name labels, for a fit in which `classes[seen[i]]` is called i."""
    recoder = _Recoder(classes.tolist(), seen.tolist())
    if recoder.changes_nothing and "catboost" not in sys.modules:  # which may need them sorted
        return
    parameters = estimator.get_params()
    changes: dict[str, Any] = {}
    for path, value in parameters.items():
        name = path.rpartition("__")[2]
        prefix = path.removesuffix(name)
        if value is None or isinstance(parameters.get(f"{prefix}estimator"), FrozenEstimator):
            continue  # a frozen model keeps the labels that it was fitted on
        if name == "class_names":
            changes |= recoder.class_names(parameters, prefix)
        elif (recoded := recoder.parameter(name, value)) is not value:
            changes.setdefault(path, recoded)
    if changes:
        estimator.set_params(**changes)


class _Recoder:
    """Each method returns the very value that it was given, if that names no labels."""

    def __init__(self, labels: list[Any], seen: list[int]) -> None:
        self.labels, self.seen = labels, seen
        self.codes = {labels[position]: code for code, position in enumerate(seen)}
        self.changes_nothing = labels == seen == list(range(len(labels)))

    def parameter(self, name: str, value: Any) -> Any:
        if name in _KEYED_BY_LABEL and isinstance(value, dict):
            return self._keyed(value)
        if name in _ONE_LABEL and np.isscalar(value):
            return self.codes.get(value, value)
        if name in (*_PRIORS, "class_weights") and self._has_absent_entries(value):
            kept = np.asarray(value, dtype=float)[self.seen]
            return (kept / kept.sum() if name in _PRIORS else kept).tolist()
        if name in _GRIDS:
            return self._grid(value)
        return self._scorer(value) if name == "scoring" else value

    def class_names(self, parameters: dict[str, Any], prefix: str) -> dict[str, Any]:
        """CatBoost's `class_names`, made ascending, and the weights that follow their order."""
        names = list(parameters[f"{prefix}class_names"])
        places = self._keyed({name: place for place, name in enumerate(names)})
        changes: dict[str, Any] = {"class_names": list(places)}
        weights: Any = parameters.get(f"{prefix}class_weights")
        if np.ndim(weights) == 1:
            changes["class_weights"] = [weights[place] for place in places.values()]
        ratio = parameters.get(f"{prefix}scale_pos_weight")
        if ratio and list(places.values()) == [1, 0]:
            changes["scale_pos_weight"] = 1 / ratio
        return {prefix + name: value for name, value in changes.items()}

    def _keyed(self, value: dict[Any, Any]) -> dict[Any, Any]:
        """CatBoost orders its columns as the keys are, and wrappers expect them ascending."""
        # scikit-learn's stacks make their users write positions, so those work too.
        for known in self.labels, range(len(self.labels)):
            if all(key in known for key in value):
                keys = (known[position] for position in self.seen)
                return {code: value[key] for code, key in enumerate(keys) if key in value}
        return value

    def _has_absent_entries(self, value: Any) -> bool:
        return len(self.seen) < len(self.labels) and np.shape(value) == (len(self.labels),)

    def _grid(self, grid: Any) -> Any:
        if isinstance(grid, list | tuple):
            return [self._grid(each) for each in grid]
        if not isinstance(grid, dict):
            return grid
        return grid | {
            path: [self.parameter(path.rpartition("__")[2], value) for value in values]
            for path, values in grid.items()
            if isinstance(values, list | tuple)
        }

    def _scorer(self, scorer: Any) -> Any:
        if isinstance(scorer, dict):
            return {name: self._scorer(each) for name, each in scorer.items()}
        given = getattr(scorer, "_kwargs", {})  # `make_scorer` has no public way to its keywords
        changes = {}
        if "pos_label" in given:
            changes["pos_label"] = self.parameter("pos_label", given["pos_label"])
        if given.get("labels") is not None:
            changes["labels"] = [self.codes[each] for each in given["labels"] if each in self.codes]
        if changes:
            scorer = copy(scorer)
            scorer._kwargs = given | changes
        return scorer
