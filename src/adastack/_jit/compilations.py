"""Tells when a kernel is really compiled, as opposed to loaded from the cache on disk."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from adastack._jit.cache import CACHE_MISS


def on_compile(callback: Callable[[str], None]) -> AbstractContextManager[Any]:
    """A block in which `callback` gets the name of each function that starts to compile.

    It is called on the thread that compiles, and never on two at once.
    """

    def tell(data: Any) -> None:
        function = data["dispatcher"].py_func
        callback(f"{function.__module__}.{function.__name__}")

    return event.install_listener("numba:compile", _Listener(tell))


def on_cache_miss(callback: Callable[[str], None]) -> AbstractContextManager[Any]:
    """A block in which `callback` hears of each kernel that is about to be compiled and saved.

    It gets one line that names the kernel and its types, the same in every process. If the kernel
    is in the cache by the time that it returns, the kernel is loaded and not compiled.
    """
    return event.install_listener(CACHE_MISS, _Listener(callback))


class _Listener(event.Listener):
    def __init__(self, callback: Callable[[Any], None]) -> None:
        self._callback = callback

    def on_start(self, started: event.Event) -> None:
        self._callback(started.data)

    def on_end(self, ended: event.Event) -> None:
        pass
