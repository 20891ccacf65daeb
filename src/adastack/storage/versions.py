"""Whether another library's estimator still predicts as it did when it was saved.

No library promises that its estimators survive an upgrade, yet most do. So a file keeps each
estimator's answers to a few made-up rows, and another version has to repeat them.
"""

import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.storage.errors import ModelFileError

_DISTRIBUTIONS = {
    "catboost": "catboost",
    "lightgbm": "lightgbm",
    "sklearn": "scikit-learn",
    "xgboost": "xgboost",
}
_METHODS = ("predict_proba", "decision_function", "predict", "transform")
_PROBE_SCALES = (1, 1, 1, 1, 3, 3, 10, 100)
_MAX_PROBE_FEATURES = 100_000

Changes = dict[str, tuple[str, str]]


def record(value: Any, inside: Iterable[Any]) -> dict[str, Any]:
    """Return the libraries whose fitted estimators are `inside` a value, and its answers."""
    packages = {type(each).__module__.partition(".")[0] for each in inside if _is_fitted(each)}
    libraries = {name: sys.modules[name].__version__ for name in _DISTRIBUTIONS if name in packages}
    return {"libraries": libraries, "probe": _probe(value) if libraries else None}


def changes(libraries: dict[str, str]) -> Changes:
    """Return the saved and the installed version of each library, if they differ beyond a patch."""
    changed = {}
    for package, saved in libraries.items():
        distribution = _DISTRIBUTIONS[package]
        try:
            installed = import_module(package).__version__
        except ImportError:
            raise ModelFileError(f"it needs {distribution}, which is not installed") from None
        if saved.split(".")[:2] != installed.split(".")[:2]:
            changed[distribution] = (saved, installed)
    return changed


def require_same_predictions(value: Any, then: NDArray[Any] | None, changed: Changes) -> None:
    """Refuse an estimator unless it repeats the answers that were saved with it."""
    now = None if then is None else _probe(value)
    if then is None:
        problem = "cannot be shown to predict the same under it"
    elif now is None or now.shape != then.shape or not np.allclose(now, then, equal_nan=True):
        problem = "predicts differently under it"
    else:
        return
    raise ModelFileError(
        f"{advice(changed, problem)}, or accept the risk with load(..., check_versions=False)"
    )


def advice(changed: Changes, problem: str) -> str:
    """Say which versions differ, what follows from that and what to do."""
    installed = " and ".join(f"{name} {now}" for name, (_, now) in changed.items())
    saved = " ".join(f"{name}=={then}" for name, (then, _) in changed.items())
    return (
        f"{installed} is installed, and a part of the model that another version saved {problem}. "
        f"Fit the model again, or install {saved}"
    )


def _is_fitted(value: Any) -> bool:
    if isinstance(value, type) or not hasattr(value, "fit"):
        return False
    if hasattr(value, "is_fitted"):  # CatBoost keeps its fitted state out of sight
        return bool(value.is_fitted())
    attributes = getattr(value, "__dict__", {})
    return attributes.get("_Booster") is not None or any(name.endswith("_") for name in attributes)


def _probe(estimator: Any) -> NDArray[np.float64] | None:
    """Return an estimator's answers to fixed rows of numbers, or None if it takes no such rows."""
    try:
        if estimator.n_features_in_ > _MAX_PROBE_FEATURES:
            return None
        rows = np.random.RandomState(0).rand(len(_PROBE_SCALES), estimator.n_features_in_)
        method = next(name for name in _METHODS if hasattr(estimator, name))
        with warnings.catch_warnings(action="ignore"):
            answers = getattr(estimator, method)(rows * np.array(_PROBE_SCALES)[:, None])
        return np.asarray(answers, dtype=np.float64)
    except Exception:
        return None
