"""AdaBoost, gradient boosting and out-of-fold stacking for tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adastack.auto import AutoBoostClassifier as AutoBoostClassifier
    from adastack.auto import AutoBoostRegressor as AutoBoostRegressor
    from adastack.auto import AutoStackClassifier as AutoStackClassifier
    from adastack.auto import AutoStackRegressor as AutoStackRegressor
    from adastack.boosting import AdaBoostClassifier as AdaBoostClassifier
    from adastack.boosting import AdaBoostRegressor as AdaBoostRegressor
    from adastack.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from adastack.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from adastack.onnx import to_onnx as to_onnx
    from adastack.stacking import StackingClassifier as StackingClassifier
    from adastack.stacking import StackingRegressor as StackingRegressor
    from adastack.stacking import out_of_fold as out_of_fold
    from adastack.storage import load as load
    from adastack.storage import save as save

__version__ = "0.1.0"

# Names load on first use, so that `adastack --help` pays for neither Numba nor scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "boosting",
    "AdaBoostRegressor": "boosting",
    "AutoBoostClassifier": "auto",
    "AutoBoostRegressor": "auto",
    "AutoStackClassifier": "auto",
    "AutoStackRegressor": "auto",
    "GradientBoostingClassifier": "boosting",
    "GradientBoostingRegressor": "boosting",
    "StackingClassifier": "stacking",
    "StackingRegressor": "stacking",
    "load": "storage",
    "out_of_fold": "stacking",
    "save": "storage",
    "to_onnx": "onnx",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'adastack' has no attribute {name!r}")
    return getattr(import_module(f"adastack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
