"""What an algorithm asks of a learner."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.data.sampling import RandomStream
from adastack.boosting.data.shard import ShardFunction
from adastack.engine import Tree

# From a grown tree, its values, of shape (nodes, outputs), and its L2 penalty to better values.
LeafUpdate = Callable[[Tree, NDArray[np.float64], float], NDArray[np.float64]]


class FittedLearner(Protocol):
    """Row `r` of a shard gets the output `values[shard.leaves()[r]]`."""

    @property
    def values(self) -> NDArray[np.float64]: ...


class Learner(Protocol):
    random: RandomStream

    def fit(
        self,
        make_targets: ShardFunction,
        *arguments: Any,
        equal_classes: bool = False,
        leaf_update: LeafUpdate | None = None,
    ) -> Any:
        """Return a `FittedLearner` for the `LearnerTargets` of `make_targets(shard, *arguments)`.

        `equal_classes` is for balanced sampling: whether the classes are to weigh the same.
        `leaf_update` is for built-in trees alone.
        """

    def skip(self) -> None:
        """Use up the random numbers of one fit."""
