"""Lets a classifier that is fitted on codes keep parameters written in the user's labels."""

from typing import Any

import numpy as np

# scikit-learn, CatBoost and imbalanced-learn
_KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")


def recode_parameters(estimator: Any, classes: np.ndarray, seen: np.ndarray) -> None:
    """Rewrite parameters that name labels, for a fit in which `classes[seen[i]]` is called i."""
    labels = classes.tolist()
    by_label = {labels[position]: code for code, position in enumerate(seen.tolist())}
    if len(seen) == len(labels) and all(label == code for label, code in by_label.items()):
        return
    by_position = {position: code for code, position in enumerate(seen.tolist())}
    changes: dict[str, Any] = {}
    for path, value in estimator.get_params().items():
        name = path.rpartition("__")[2]
        if name in _KEYED_BY_LABEL and isinstance(value, dict):
            # scikit-learn's stacks make their users write positions, so those work too.
            for known, codes in (labels, by_label), (range(len(labels)), by_position):
                if all(key in known for key in value):
                    changes[path] = {codes[key]: value[key] for key in value if key in codes}
                    break
        elif name == "constant" and np.isscalar(value) and value in by_label:
            changes[path] = by_label[value]
    if changes:
        estimator.set_params(**changes)
