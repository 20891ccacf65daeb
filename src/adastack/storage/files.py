"""Saving and loading."""

import io
import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from adastack._utils.atomic import atomic_write
from adastack.storage.container import Document, SizeBudget, read_document, write_document
from adastack.storage.container.archive import pad
from adastack.storage.errors import ModelFileError, one_line, require
from adastack.storage.records import Builder, Describer, is_ours
from adastack.storage.version1 import migrate


def save(
    model: BaseEstimator, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None
) -> None:
    """Write a fitted model to a file, with no pickle.

    The model is read back before anything is written, and a failure leaves an earlier file whole.

    Parameters
    ----------
    model : estimator
        One of adastack's estimators, or a scikit-learn estimator such as a `Pipeline` around one.
        A Dask estimator is saved as its `to_local()`.
    path : str or path
    metadata : dict, optional
        JSON values to keep with the model. `load_with_metadata` returns them.

    Raises
    ------
    ModelFileError
        If the model holds something that only a pickle could keep, such as a lambda, or an
        attribute that was set on one of adastack's estimators from outside.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from adastack import AdaBoostClassifier, load, save
    >>> model = AdaBoostClassifier().fit([[0], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "model.adastack"))
    ...     load(pathlib.Path(folder, "model.adastack")).predict([[1]]).tolist()
    ['yes']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save takes a fitted estimator and then a path, not {model!r:.60} first.")
    check_is_fitted(model)
    try:
        content = _write(model, json.loads(json.dumps(metadata or {})))
    except RecursionError:
        raise ModelFileError("Cannot save the model: it contains itself.") from None
    except ModelFileError as error:
        raise ModelFileError(f"Cannot save the model: {error}.") from error.__cause__
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def load(
    path: str | os.PathLike[str], *, trusted: Iterable[str | type] = (), check_versions: bool = True
) -> Any:
    """Read a model that `save` wrote. Without `trusted`, nothing from the file is run.

    Parameters
    ----------
    path : str or path
    trusted : list of str, classes or functions
        What the file may hold beyond adastack's and scikit-learn's estimators: single types, or
        whole packages such as "xgboost". Their contents cannot be checked, so name them only for a
        file from a source that you trust.
    check_versions : bool
        Whether to refuse another library's estimator that was saved by another version of it,
        unless it is known or, with `trusted`, can be shown to predict as it did then.

    Raises
    ------
    ModelFileError
        If the file is no model, is damaged or too large, or is refused as above.
    """
    return load_with_metadata(path, trusted=trusted, check_versions=check_versions)[0]


def load_with_metadata(
    path: str | os.PathLike[str], *, trusted: Iterable[str | type] = (), check_versions: bool = True
) -> tuple[Any, dict[str, Any]]:
    """Return a file's model and the metadata saved with it. See `load`."""
    names = {
        each if isinstance(each, str) else f"{each.__module__}.{each.__name__}"
        for each in ([trusted] if isinstance(trusted, str) else trusted)
    }
    with Path(path).open("rb") as file:
        try:
            return _read(file, SizeBudget(file.seek(0, io.SEEK_END)), names, check_versions)
        except ModelFileError as error:
            raise ModelFileError(f"Cannot load {path}: {error}.") from error.__cause__
        except Exception as error:  # a damaged file can trip any parser in any way
            problem = one_line(error)
            raise ModelFileError(f"Cannot load {path}: the file is damaged ({problem}).") from error


def _write(model: BaseEstimator, metadata: dict[str, Any]) -> io.BytesIO:
    describer, budget = Describer(), SizeBudget()
    content = write_document(Document(describer.describe(model, "model"), metadata))
    try:
        _read(content, budget, describer.needs_trust, check_versions=False)
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(f"it could not be read back ({one_line(error)})") from error
    pad(content, budget.least_file_size)
    return content


def _read(
    file: IO[bytes], budget: SizeBudget, trusted: Collection[str], check_versions: bool
) -> tuple[Any, Any]:
    document = read_document(file, budget)
    records = migrate(document.model, budget) if document.version == 1 else document.model
    model = Builder(records, budget, trusted, check_versions).build()
    require(
        isinstance(model, BaseEstimator) and isinstance(document.metadata, dict),
        "it holds no model",
    )
    if is_ours(model):  # asking another library's estimator would run it
        check_is_fitted(model)
    return model, document.metadata
