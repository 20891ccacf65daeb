"""The settings of one fit, checked and resolved."""

from dataclasses import dataclass
from typing import Any

from adastack.boosting.traits import AlgorithmTraits
from adastack.engine import TreeParams
from adastack.losses import Loss


@dataclass(frozen=True)
class BoostingParams:
    """What the loop needs to know. The estimators' docstrings explain the fields.

    The learner is a built-in `tree`, or else clones of `estimator`. `n_classes` is 0 for
    regression. `loss` is what `algorithm.make_loss` made of `loss_name`. `subsample` draws rows for
    each learner, and `bag_fraction` for each round of `FriedmanBoosting`. `has_callbacks` makes the
    rows keep their raw predictions, from which the user's callbacks get their losses.
    """

    algorithm: type[AlgorithmTraits]
    n_classes: int
    n_rounds: int
    learning_rate: float
    tree: TreeParams | None
    estimator: Any = None
    max_bins: int | None = None
    sampling: str = "reweight"
    subsample: float = 1.0
    max_weight: float | None = None
    loss: Loss | None = None
    loss_name: str = ""
    bag_fraction: float = 1.0
    has_callbacks: bool = False

    @property
    def algorithm_name(self) -> str:
        return self.algorithm.name_for(self.n_classes)

    @property
    def n_outputs(self) -> int:
        if self.loss is not None:
            return self.loss.n_outputs
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def link(self) -> str:
        return self.loss.link if self.loss else "identity"

    @property
    def is_multi_output(self) -> bool:
        """Whether one tree fits all outputs."""
        return self.tree is not None and self.tree.n_values > 1

    @property
    def learners_per_round(self) -> int:
        is_per_output = self.algorithm.has_learner_per_output and not self.is_multi_output
        return self.n_outputs if is_per_output else 1

    @property
    def needs_leaf_update(self) -> bool:
        return self.loss is not None and self.loss.needs_leaf_update

    @property
    def draws_rows(self) -> bool:
        return self.sampling != "reweight" or self.subsample < 1

    @property
    def refits_leaves(self) -> bool:
        """Whether a tree grown on resampled rows takes its leaf values from all rows.

        Where the leaves set the step's size, one that only looks pure in the sample would take a
        huge step. A learner's weight, by contrast, always comes from all rows.
        """
        return self.sampling != "reweight" and not self.algorithm.weights_learners

    @property
    def is_random(self) -> bool:
        """Whether a second attempt at a round can come out differently."""
        tree = self.tree
        return self.draws_rows or bool(tree and (tree.max_features or tree.random_thresholds))
