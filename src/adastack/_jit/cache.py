"""The kernels' cache on disk, which is read even where it cannot be written.

Numba ignores a folder that it cannot write to. But an image is often built by one user and run by
another, or on a read-only file system, and every process would then compile again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from numba.core import caching, event

CACHE_MISS = "adastack:cache_miss"  # an event, whose data names the kernel and its argument types


def enable_caching(dispatcher: Any) -> None:
    """As the dispatcher's own method, but it also loads from folders that are read-only."""
    dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(caching.NullCache):
    def __init__(self, function: Any) -> None:
        self._function = function
        try:
            self._writable = caching.FunctionCache(function)
        except RuntimeError:  # no folder is writable
            self._writable = caching.NullCache()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (found := _load(self._writable, sig, target_context)) is not None:
            return found
        for read_only in self._read_only():
            with suppress(OSError):  # it may not be readable either
                if (found := _load(read_only, sig, target_context)) is not None:
                    return found
        if self._writable.cache_path is None:
            return None
        function = self._function
        event.start_event(CACHE_MISS, f"{function.__module__}.{function.__qualname__}{sig}")
        return _load(self._writable, sig, target_context)  # a listener may have waited for it

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._writable.save_overload(sig, cres)

    def _read_only(self) -> Iterator[Any]:
        """The caches in the folders that Numba would have used, if it could write to them."""
        for kind in _CACHE_CLASSES:
            try:
                cache = kind(self._function)
            except RuntimeError:  # `NUMBA_CACHE_DIR` is not set, or the function has no file
                continue
            if cache.cache_path == self._writable.cache_path:
                return
            yield cache


def _load(cache: Any, sig: Any, target_context: Any) -> Any:
    """Two processes that save a kernel for different types at once can take the same file name."""
    found = cache.load_overload(sig, target_context)
    return found if found is not None and found.signature.args == tuple(sig) else None


def _cache_class(locator: Any) -> Any:
    """A cache in the folder of one of Numba's locators, without its test for writing."""
    reader = type("Locator", (locator,), {"ensure_cache_path": lambda self: None})
    impl = type("Impl", (caching.CompileResultCacheImpl,), {"_locator_classes": [reader]})
    return type("ReadOnlyCache", (caching.FunctionCache,), {"_impl_class": impl})


# In Numba's order: `NUMBA_CACHE_DIR`, beside the source, and the user's cache folder.
_CACHE_CLASSES = [_cache_class(each) for each in caching.CacheImpl._locator_classes[:3]]
