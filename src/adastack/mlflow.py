"""Logs models to MLflow as adastack's own model files, which hold no pickle.

`mlflow.sklearn` saves with skops, which refuses every class that it has not been told to trust, and
checks nothing inside those that it has. A model file is checked field by field as it loads.
"""

import json
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import sklearn

from adastack import __version__
from adastack.storage import load, save

__all__ = ["load_model", "log_model"]

_FOLDER, _MODEL, _SETTINGS = "adastack", "model.adastack", "serving.json"
_METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "predict_interval",
)


def log_model(
    model: Any,
    name: str = "model",
    *,
    pyfunc_predict_fn: str = "predict",
    trusted: Iterable[str] = (),
    **options: Any,
) -> Any:
    """Log a fitted model to MLflow, as `mlflow.sklearn.log_model` does for scikit-learn's.

    Parameters
    ----------
    model : estimator
        Any that `save` takes.
    name : str
    pyfunc_predict_fn : str
        The method that answers for `mlflow.pyfunc.load_model` and `mlflow models serve`.
    trusted : list of str
        What those two may load beyond adastack's and scikit-learn's estimators. See `load`.
    **options
        For `mlflow.pyfunc.log_model`: `input_example`, from which the signature is inferred,
        `registered_model_name`, `extra_pip_requirements` and so on.

    Returns
    -------
    info : mlflow.models.model.ModelInfo
        Its `model_uri` loads the model.
    """
    import mlflow

    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, _FOLDER)).mkdir()
        save(model, folder / _MODEL)
        names = [trusted] if isinstance(trusted, str) else list(trusted)
        # Not as `model_config`, which MLflow would add to the run's parameters.
        settings = json.dumps({"method": pyfunc_predict_fn, "trusted": names})
        (folder / _SETTINGS).write_text(settings, encoding="utf-8")
        served = _load_pyfunc(str(folder))  # so that it fails here, and not on a server
        if (example := options.get("input_example")) is not None and "signature" not in options:
            options["signature"] = mlflow.models.infer_signature(example, served.predict(example))
        if not options.keys() & {"pip_requirements", "conda_env"}:
            extra = options.pop("extra_pip_requirements", None) or []
            extra = [f"-r {extra}"] if isinstance(extra, str) else extra
            own = [_own_requirement(), f"scikit-learn=={sklearn.__version__}"]
            options["pip_requirements"] = [*own, *extra]
        return mlflow.pyfunc.log_model(
            name=name, loader_module=__name__, data_path=str(folder), **options
        )


def load_model(model_uri: str, *, trusted: Iterable[str | type] = ()) -> Any:
    """Return the estimator that `log_model` logged. As in `load`, nothing from the store is run.

    Parameters
    ----------
    model_uri : str
        Any of MLflow's, such as "models:/churn/3".
    trusted : list of str, classes or functions
        See `load`. The list that was logged with the model does not count here.
    """
    import mlflow

    with tempfile.TemporaryDirectory() as folder:
        root = mlflow.artifacts.download_artifacts(model_uri, dst_path=folder)
        if not (path := Path(root, "data", _FOLDER, _MODEL)).is_file():
            raise ValueError(f"{model_uri} is no model that adastack.mlflow.log_model logged.")
        return load(path, trusted=trusted)


class _ServedModel:
    def __init__(self, model: Any, method: str) -> None:
        if method not in _METHODS or not hasattr(model, method):
            methods = [each for each in _METHODS if hasattr(model, each)]
            raise ValueError(f"pyfunc_predict_fn must be one of {methods}, not {method!r}.")
        self._model, self._method = model, method

    def predict(self, data: Any, params: Any = None) -> Any:
        return getattr(self._model, self._method)(data)

    def get_raw_model(self) -> Any:
        return self._model


def _load_pyfunc(folder: str) -> _ServedModel:
    """MLflow's entry point. Logged models name this module, so both names must stay."""
    settings = json.loads(Path(folder, _SETTINGS).read_text(encoding="utf-8"))
    return _ServedModel(load(Path(folder, _MODEL), trusted=settings["trusted"]), settings["method"])


def _own_requirement() -> str:
    """Where pip got adastack from (PEP 610): by its name alone, an index might offer another's."""
    installed = next(iter(metadata.distributions(name="adastack")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    if not origin:
        return f"adastack=={__version__}"
    if vcs := origin.get("vcs_info"):
        return f"adastack @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"adastack @ {origin['url']}"
