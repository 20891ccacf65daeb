"""What a file may hold without `trusted`: what skops accepts, and the passive data listed here.

skops accepts scikit-learn's public estimators. This adds their parts, each for one loader alone:
under another loader the same name would be called. A type that hands indices to compiled code
belongs here only together with a check in `checks`.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import skops.io
from sklearn import model_selection
from sklearn.gaussian_process import kernels

from adastack.storage.errors import ModelFileError
from adastack.storage.foreign.upgrades import rename_losses
from adastack.storage.skops_archive import Node, SkopsArchive, class_name

_DISTANCES = ("Chebyshev", "Euclidean", "Manhattan", "Minkowski")
_OBJECTS = {
    "sklearn._loss.loss": ["HalfTweedieLoss", "HalfTweedieLossIdentity"],
    "sklearn.calibration": ["_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"],
    "sklearn.compose._column_transformer": ["make_column_selector"],
    "sklearn.ensemble._hist_gradient_boosting.predictor": ["TreePredictor"],
    "sklearn.gaussian_process._gpc": ["_BinaryGaussianProcessClassifierLaplace"],
    "sklearn.metrics._dist_metrics": [f"{name}Distance64" for name in _DISTANCES],
    "sklearn.metrics._scorer": ["_PassthroughScorer"],  # it holds no function and no method's name
    "sklearn.multiclass": ["_ConstantPredictor"],
    "sklearn.neighbors._ball_tree": ["BallTree"],
    "sklearn.neighbors._kd_tree": ["KDTree"],
    "sklearn.neural_network._stochastic_optimizers": ["AdamOptimizer", "SGDOptimizer"],
}
_SELECTION = "sklearn.feature_selection._univariate_selection"
_OTHERS = {
    "DictNode": ["builtins.dict", "collections.OrderedDict", "sklearn.utils._bunch.Bunch"],
    "DTypeNode": ["numpy.dtype"],
    "TreeNode": ["sklearn.tree._tree.Tree"],
    # References to types and to pure functions, which are defaults of parameters. None is called.
    "TypeNode": [
        "builtins.bool",
        "builtins.dict",
        "builtins.object",
        "collections.OrderedDict",
        "numpy.number",
    ],
    "FunctionNode": [
        *("numpy.mean", "numpy.median"),
        *(f"{_SELECTION}.{name}" for name in ("chi2", "f_classif", "f_regression")),
    ],
}
_CHECK_ARRAY = "sklearn.utils.validation.check_array"
_KEY_TYPES = {
    *(f"builtins.{name}" for name in ("bool", "float", "int", "str")),
    *(f"numpy.{np.dtype(code).type.__name__}" for code in "?bhilqBHILQefdU"),
}


class UntrustedError(Exception):
    """An archive holds a type that the caller has not trusted. `refusal` says which."""


def is_trusted(name: str, trusted: Collection[str]) -> bool:
    """Tell whether the caller trusts a name, or its package."""
    return name in trusted or name.partition(".")[0] in trusted


def accepted_names(archive: SkopsArchive, trusted: Collection[str]) -> set[str]:
    """Return the names in an archive that skops should accept beyond its own list."""
    if not all(is_trusted(name, trusted) for name in _called_key_types(archive)):
        raise UntrustedError
    names = {name for node in archive.nodes for name in _names(node)}
    return _passive_names(archive) | {name for name in names if is_trusted(name, trusted)}


def names_to_trust(archive: SkopsArchive) -> set[str]:
    """Return the names that loading an archive needs in `trusted`."""
    names = set(skops.io.get_untrusted_types(data=archive.packed())) - _passive_names(archive)
    return names | _called_key_types(archive)


def refusal(records: Iterable[dict[str, Any]], trusted: Collection[str]) -> ModelFileError:
    """Return the error that names what the fields of some foreign records need to be trusted."""
    archives = (rename_losses(SkopsArchive(each["archive"])) for each in records)
    names = {name for archive in archives for name in names_to_trust(archive)}
    refused = sorted(name for name in names if not is_trusted(name, trusted))
    return ModelFileError(
        "it holds types whose contents cannot be checked. If you trust the file's source, "
        f"load it with trusted={refused}, or give each to the command's --trust"
    )


def _names(node: Node) -> Iterator[str]:
    yield class_name(node)
    if node["__loader__"] == "MethodNode":
        yield f"{class_name(node)}.{node['content']['func']}"


def _called_key_types(archive: SkopsArchive) -> set[str]:
    """skops restores a dict's key by calling its type. Return those that are no plain type."""
    dicts = (node for node in archive.nodes if node["__loader__"] == "DictNode")
    return {
        class_name(each) for node in dicts for each in node["key_types"]["content"]
    } - _KEY_TYPES


def _passive_names(archive: SkopsArchive) -> set[str]:
    """The names on our list that the archive uses only as the list allows."""
    allowed: set[str] = set()
    misused: set[str] = set()
    for node in archive.nodes:
        name, loader = class_name(node), node["__loader__"]
        if loader == "PartialNode":
            is_allowed = name == "functools.partial" and _is_input_check(node["content"], archive)
        else:
            is_allowed = (loader, name) in _built_in()
        (allowed if is_allowed else misused).add(name)
    return allowed - misused


def _is_input_check(partial: dict[str, Node], archive: SkopsArchive) -> bool:
    """Tell the one partial that is passive: `HistGradientBoosting*` keeps its input's type so."""
    return (
        (partial["func"]["__loader__"], class_name(partial["func"]))
        == ("FunctionNode", _CHECK_ARRAY)
        and archive.data(partial["args"]) == []
        and archive.data(partial["kwds"]).keys() <= {"dtype", "ensure_all_finite"}
        and partial["namespace"]["content"] in ("null", {})
    )


@cache
def _built_in() -> frozenset[tuple[str, str]]:
    """Each allowed pair of a loader and a name."""
    splitters = [each for each in vars(model_selection).values() if hasattr(each, "get_n_splits")]
    gaussian = [each for each in vars(kernels).values() if hasattr(each, "clone_with_theta")]
    objects = [f"{module}.{name}" for module, names in _OBJECTS.items() for name in names]
    objects += [f"{each.__module__}.{each.__name__}" for each in splitters + gaussian]
    return frozenset(
        [("ObjectNode", name) for name in objects]
        + [(loader, name) for loader, names in _OTHERS.items() for name in names]
        + [("FunctionNode", _CHECK_ARRAY)]
    )
