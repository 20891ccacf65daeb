"""The decorators that compile every kernel of the package in the same way."""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numpy.typing import NDArray

# A structured array and one item of it, whose fields are attributes inside a kernel.
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

_PACKAGE = Path(__file__).parent.parent

# Kernels allocate nothing: callers hand them their work space. Without Numba's reference
# counting (`_nrt`) they compile in half the time, and passing an array to a helper is free.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # Numba keys its cache on the kernel's own file, which misses edits to helpers in other files.
    path = Path(function.__code__.co_filename)
    folder = next((each for each in path.parents if each.parent == _PACKAGE), path.parent)
    function.__qualname__ += f"_{_checksum(folder):08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    compiled.compile = _collector_paused()(compiled.compile)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
    return compiled


def fixed_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` whose arguments have the same types in every call, as the engine's state has.

    Working out the types of thirty arrays takes longer than searching a small table for a stump,
    so only the first call does.
    """
    dispatcher: Any = kernel(function)
    entry_point = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    vars(call)["_numba_type_"] = numba.typeof(dispatcher)  # so that kernels can call it too
    return call


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other kernels call.

    Each constant that a caller passes compiles it once more, unless written as `int64(constant)`.
    """
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into each of its callers, for use in inner loops."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and scanning them would take a seventh of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _checksum(folder: Path) -> int:
    paths = sorted({*folder.rglob("*.py"), *(_PACKAGE / "_jit").glob("*.py")})
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))
