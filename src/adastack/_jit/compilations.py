"""Tells when a kernel is really compiled, as opposed to loaded from the cache on disk."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


def on_compile(callback: Callable[[str], None]) -> AbstractContextManager[Any]:
    """A block in which `callback` gets the name of each function that starts to compile.

    It is called on the thread that compiles, and never on two at once.
    """
    return event.install_listener("numba:compile", _Listener(callback))


class _Listener(event.Listener):
    def __init__(self, callback: Callable[[str], None]) -> None:
        self._callback = callback

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        self._callback(f"{function.__module__}.{function.__name__}")

    def on_end(self, ended: event.Event) -> None:
        pass
