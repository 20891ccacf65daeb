"""Whether another library's estimator still predicts as it did when it was saved.

No library promises that its estimators survive an upgrade, yet most do. For the versions of
scikit-learn that adastack supports, we know which. For the rest, a file keeps each estimator's
answers to a few made-up rows, and another version has to repeat them. That runs the estimator, so
it is done only for a caller who trusts the file.
"""

import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.storage.errors import ModelFileError
from adastack.storage.skops_archive import SkopsArchive

_DISTRIBUTIONS = {
    "catboost": "catboost",
    "lightgbm": "lightgbm",
    "sklearn": "scikit-learn",
    "xgboost": "xgboost",
}
_METHODS = ("predict_proba", "decision_function", "predict", "transform")
_PROBE_SCALES = (1, 1, 1, 1, 3, 3, 10, 100)
_MAX_PROBE_FEATURES = 100_000
# The versions of scikit-learn that were compared, in order, with the estimators whose fitted state
# each changed in a way that `upgrades` does not mend. `benchmarks/files.py upgrade` finds them.
_CHANGED_BY_SCIKIT_LEARN: dict[str, tuple[str, ...]] = {"1.8": (), "1.9": (), "1.10": ()}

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
        if _minor(saved) != _minor(installed):
            changed[distribution] = (saved, installed)
    return changed


def in_doubt(changed: Changes, archive: SkopsArchive) -> Changes:
    """Return the changes but an upgrade of scikit-learn that the archive is known to survive."""
    compared = list(_CHANGED_BY_SCIKIT_LEARN)
    saved, installed = map(_minor, changed.get("scikit-learn", ("", "")))
    if saved not in compared or installed not in compared[compared.index(saved) :]:
        return changed
    passed = compared[compared.index(saved) + 1 : compared.index(installed) + 1]
    classes = {node["__class__"] for node in archive.nodes}
    if any(classes.intersection(_CHANGED_BY_SCIKIT_LEARN[version]) for version in passed):
        return changed
    return {name: both for name, both in changed.items() if name != "scikit-learn"}


def require_same_predictions(
    value: Any, then: NDArray[Any] | None, changed: Changes, *, may_run: bool
) -> None:
    """Refuse an estimator unless it repeats the answers that were saved with it."""
    remedy = "accept the risk with load(..., check_versions=False)"
    if then is None:
        problem = "cannot be shown to predict the same under it"
    elif not may_run:
        problem = "has to be run to show that it predicts the same"
        remedy = "allow that with trusted=['sklearn'] if you trust the file's source"
    elif (now := _probe(value)) is None or not _are_close(now, then):
        problem = "predicts differently under it"
    else:
        return
    raise ModelFileError(f"{advice(changed, problem)}, or {remedy}")


def _are_close(now: NDArray[Any], then: NDArray[Any]) -> bool:
    return now.shape == then.shape and np.allclose(now, then, equal_nan=True)


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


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
