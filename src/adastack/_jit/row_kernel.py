"""A decorator for the commonest kernel: one pass over the rows, on all threads."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from adastack._jit.decorators import kernel, summing
from adastack._jit.parallel import Team, for_row_chunks


def row_kernel(body: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `body(*arguments, start, stop)` into a kernel that is called as `(team, *arguments)`.

    The last axis of the first argument counts the rows. The body is `summing`, and returns nothing
    or a tuple of floats, which are added up over the chunks as in `for_row_chunks`.
    """
    # Numba keys its cache on a function's file and name, so the loop takes the body's.
    source = body.__code__
    code = _loop.__code__.replace(
        co_filename=source.co_filename, co_firstlineno=source.co_firstlineno
    )
    names = {"__name__": body.__module__, "for_row_chunks": for_row_chunks, "_body": summing(body)}
    loop = FunctionType(code, names, body.__name__)
    loop.__qualname__, loop.__doc__ = f"{body.__qualname__}_loop", body.__doc__
    return kernel(loop)


_body: Any = None  # each copy of `_loop` has its own


def _loop(team: Team, *arguments: Any) -> Any:
    return for_row_chunks(team, arguments[0].shape[-1], _body, arguments)
