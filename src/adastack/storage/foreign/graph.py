"""Finding and replacing objects deep inside an estimator."""

import copy
import gc
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np


class Graph:
    """Every object that `root` holds, directly or not, short of the insides of those to stop at."""

    def __init__(self, root: Any, stop_at: Callable[[Any], bool] = lambda _: False) -> None:
        self.objects = [root]
        self._holders: dict[int, list[int]] = defaultdict(list, {id(root): []})
        for holder in self.objects:  # the list grows as it is read
            for held in () if stop_at(holder) else _held_by(holder):
                if id(held) not in self._holders:
                    self.objects.append(held)
                self._holders[id(held)].append(id(holder))

    def replaced(self, replacements: Iterable[tuple[Any, Any]]) -> Any:
        """Return the root with each old object replaced. Only what holds one is copied."""
        new = {id(old): replacement for old, replacement in replacements}
        shared = {id(each): each for each in self.objects}
        pending = list(new)
        while pending:
            if (key := pending.pop()) in shared:
                del shared[key]
                pending.extend(self._holders[key])
        return copy.deepcopy(self.objects[0], memo=shared | new)


def _held_by(holder: Any) -> list[Any]:
    if isinstance(holder, type | ModuleType | FunctionType | BuiltinFunctionType):
        return []  # saved by name
    if isinstance(holder, np.ndarray):
        return np.asarray(holder).ravel().tolist() if holder.dtype == object else []
    return gc.get_referents(holder)
