"""The decorators that compile every kernel of the package in the same way."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numba
from numpy.typing import NDArray

from adastack._jit.cache import enable_caching
from adastack._jit.cache_key import source_checksum
from adastack._jit.compiler import HelperCompiler, KernelCompiler
from adastack._jit.structs import find_flag

# A structured array and one item of it, whose fields are attributes inside a kernel.
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

# Kernels allocate nothing: callers hand them their buffers. Without Numba's reference
# counting (`_nrt`) they compile in half the time, and passing an array to a helper is free.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return _refuse_to_run
    # Numba names its cache files after the function, so another checksum means other files.
    function.__qualname__ += f"_{source_checksum(Path(function.__code__.co_filename)):08x}"
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS, **options)(
        function
    )
    compiled.compile = _collector_paused()(partial(_call_on_large_stack, compiled.compile))
    enable_caching(compiled)
    return compiled


def fixed_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` whose arguments have the same types in every call, as the engine's state has.

    Numba's dispatcher works out the arguments' types on each call, which for dozens of arrays takes
    longer than growing a stump on small data. So this does it once, and then calls the compiled
    code directly. Nothing checks later calls: an array of another dtype would be misread.

    Only a struct's flag may change, and the kernel is compiled for each of its values.
    """
    if numba.config.DISABLE_JIT:
        return _refuse_to_run
    dispatcher: Any = kernel(function)
    entry_points: dict[Any, Any] = {}
    flag_at: tuple[int, int] | None = None

    def compile_for(*arguments: Any) -> Any:
        return dispatcher.compile(tuple(map(numba.typeof, arguments)))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal flag_at
        flag = flag_at and arguments[flag_at[0]][flag_at[1]]
        if flag not in entry_points:
            flag_at = find_flag(arguments)
            flag = flag_at and arguments[flag_at[0]][flag_at[1]]
            entry_points[flag] = compile_for(*arguments)
        return entry_points[flag](*arguments)

    as_helper = helper(function)  # what other kernels call; its type holds it only weakly
    vars(call).update(
        compile_for=compile_for, as_helper=as_helper, _numba_type_=numba.typeof(as_helper)
    )
    return call


def compile_without_calling(fixed: Any, *arguments: Any) -> None:
    """Compile or load a `fixed_kernel`, as a call with these arguments would."""
    getattr(fixed, "compile_for", _refuse_to_run)(*arguments)


def helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that only other kernels call.

    Each constant that a caller passes compiles it once more, unless written as `int64(constant)`.
    """
    return numba.njit(**_HELPER_OPTIONS | options)(function)


def summing(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `helper` whose sums of floats may be taken in any fixed order, so that they vectorize."""
    return helper(function, fastmath={"reassoc"})


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into each of its callers, for use in inner loops.

    Its floats are exact to IEEE 754, even in a caller that is `summing`.
    """
    return helper(function, forceinline=True, fastmath=False)


def _refuse_to_run(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "Numba's compiler is turned off by NUMBA_DISABLE_JIT, and adastack cannot fit or predict "
        "without it: its kernels use instructions that Python does not have. Unset "
        "NUMBA_DISABLE_JIT, or set it to 0, and start Python again."
    )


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


def _call_on_large_stack(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function with room for all its frames, which saves a seventh of the compile time.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one each time that calls cross a
    boundary, as the compiler's deep recursion does all the time. A frame too large for a chunk gets
    one of the next power of two. This frame is made so large, and later ones fill the rest.
    """
    return function(*arguments)


_call_on_large_stack.__code__ = _call_on_large_stack.__code__.replace(co_stacksize=2**16)
