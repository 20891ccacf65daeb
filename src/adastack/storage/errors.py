"""What can go wrong with a model file."""

from typing import Any

from numpy.typing import NDArray


class ModelFileError(ValueError):
    """A model cannot be saved, or a file cannot be loaded as one."""


class DamageError(Exception):
    """A file's contents contradict the format. Users see it as a `ModelFileError`."""


def require(condition: object, problem: str) -> None:
    """Raise `DamageError` with `problem` unless `condition` holds."""
    if not condition:
        raise DamageError(problem)


def within(indices: NDArray[Any], start: Any, stop: Any) -> bool:
    """Tell whether every index is at least `start` and below `stop`."""
    return bool(((indices >= start) & (indices < stop)).all())


def one_line(error: BaseException) -> str:
    """Return the gist of another library's error, or of ours."""
    text = " ".join(str(error).split())[:300].rstrip(".")
    return text if isinstance(error, DamageError) else f"{type(error).__name__}: {text}"
