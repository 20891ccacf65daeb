"""The built-in list: what a file may hold beyond the types that skops accepts by default.

skops accepts scikit-learn's public estimators. This adds their parts. A type that hands indices to
compiled code belongs here only together with a check in `foreign_checks`.
"""

from collections.abc import Collection
from functools import cache

from sklearn import feature_selection, metrics, model_selection
from sklearn.gaussian_process import kernels

_DISTANCES = ("Chebyshev", "Euclidean", "Manhattan", "Minkowski")
_PARTS = {
    "builtins": ["bool", "dict", "object"],
    "collections": ["OrderedDict"],
    "functools": ["partial"],
    "numpy": ["dtype", "mean", "median", "number"],
    "sklearn._loss.loss": ["HalfTweedieLoss", "HalfTweedieLossIdentity"],
    "sklearn.calibration": ["_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"],
    "sklearn.compose._column_transformer": ["make_column_selector"],
    "sklearn.ensemble._hist_gradient_boosting.predictor": ["TreePredictor"],
    "sklearn.gaussian_process._gpc": ["_BinaryGaussianProcessClassifierLaplace"],
    "sklearn.metrics._dist_metrics": [f"{name}Distance64" for name in _DISTANCES],
    "sklearn.metrics._scorer": ["_PassthroughScorer", "_Scorer"],
    "sklearn.multiclass": ["_ConstantPredictor"],
    "sklearn.neighbors._ball_tree": ["BallTree"],
    "sklearn.neighbors._kd_tree": ["KDTree"],
    "sklearn.neural_network._stochastic_optimizers": ["AdamOptimizer", "SGDOptimizer"],
    "sklearn.tree._tree": ["Tree"],
    "sklearn.utils._bunch": ["Bunch"],
    "sklearn.utils.validation": ["check_array"],
}


def is_trusted(name: str, trusted: Collection[str]) -> bool:
    """Tell whether a type is on the built-in list, or the caller trusts it or its package."""
    return name in _built_in() or name in trusted or name.partition(".")[0] in trusted


@cache
def _built_in() -> frozenset[str]:
    splitters = [each for each in vars(model_selection).values() if hasattr(each, "get_n_splits")]
    scores = [
        each for name, each in vars(metrics).items() if name.endswith(("_error", "_loss", "_score"))
    ]
    tests = [getattr(feature_selection, name) for name in ("chi2", "f_classif", "f_regression")]
    gaussian = [each for each in vars(kernels).values() if hasattr(each, "clone_with_theta")]
    return frozenset(
        [f"{module}.{name}" for module, names in _PARTS.items() for name in names]
        + [f"{each.__module__}.{each.__name__}" for each in splitters + scores + tests + gaussian]
    )
