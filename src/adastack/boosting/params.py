"""The settings of one fit, checked and resolved."""

from dataclasses import dataclass
from typing import Any

from adastack.engine import TreeParams


@dataclass(frozen=True)
class BoostingParams:
    """What the loop needs to know. The estimators' docstrings explain the fields.

    The learner is a built-in tree of `shape`, or else clones of `estimator`. `n_classes` is 0 for
    regression.
    """

    algorithm: str
    n_classes: int
    n_rounds: int
    learning_rate: float
    shape: TreeParams | None
    estimator: Any = None
    max_bins: int | None = None
    sampling: str = "reweight"
    subsample: float = 1.0
    max_weight: float | None = None
    loss: str = ""
    quantile: float = 0.5

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def learners_per_round(self) -> int:
        is_joint = self.shape is not None and self.shape.n_values > 1
        return self.n_outputs if self.algorithm in ("gentle", "logit") and not is_joint else 1

    @property
    def draws_rows(self) -> bool:
        return self.sampling != "reweight" or self.subsample < 1

    @property
    def refits_leaves(self) -> bool:
        """Whether a tree grown on drawn rows takes its leaves from all rows.

        SAMME and R2 judge a learner on all rows through its say. In the other algorithms the
        leaves are the say, and a leaf that only looks pure in the draw would get a huge one.
        """
        return self.sampling != "reweight" and self.algorithm not in ("SAMME", "R2")

    @property
    def is_random(self) -> bool:
        """Whether a second try at a round can come out differently."""
        shape = self.shape
        return self.draws_rows or bool(shape and (shape.max_features or shape.random_thresholds))
