"""The hyperparameters of a tree, and the statistics that its histograms need."""

from dataclasses import dataclass

MAX_CLASSES = 10_000

# The statistics of a regression tree. The negative gradients, one per output, come last.
HESSIAN_STAT, COUNT_STAT, SQUARE_STAT, FIRST_GRADIENT_STAT = range(4)


@dataclass(frozen=True)
class TreeParams:
    """The hyperparameters that all trees of a fit share.

    Parameters
    ----------
    n_classes : the classes of a classification tree (Gini impurity), or 0 for a regression tree
        (weighted squared error, which on gradients and hessians is a Newton step).
    n_values : the outputs of a regression tree.
    max_depth, min_samples_leaf, min_samples_split, min_weight_fraction_leaf : as in scikit-learn.
    max_leaf_nodes : grow best first, up to so many leaves. `max_depth` still applies.
    min_impurity_decrease, ccp_alpha : as in scikit-learn, so per unit of the root's weight (its
        hessian), and averaged over a regression tree's outputs.
    l2 : the L2 penalty on leaf values, on the scale of the hessians.
    max_features : the number of features sampled at each node, or None for all.
    random_thresholds : draw each feature's threshold among its bin edges, as extra trees do.
    random_strength : restricts that draw to nearly best edges. A feature's best gain is divided by
        `2 ** uniform(0, random_strength)`; the threshold is drawn among the edges that reach the
        reduced gain, and the feature competes with the reduced gain. 0 allows any edge.
    monotonic : a constraint of -1, 0 or 1 for each feature.
    needs_counts : keep row counts in a classification tree's histograms. That is required when
        rows are drawn several times, or are not all in this process.
    may_round : with `max_bins`, round a regression tree's statistics where that lets them be
        packed (packing.py), and changes them by next to nothing.
    """

    n_classes: int = 0
    n_values: int = 1
    max_depth: int = 1
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_weight_fraction_leaf: float = 0.0
    l2: float = 0.0
    max_features: int | None = None
    random_thresholds: bool = False
    random_strength: float = 0.0
    monotonic: tuple[int, ...] | None = None
    needs_counts: bool = False
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    may_round: bool = True

    @property
    def is_best_first(self) -> bool:
        """Whether `max_leaf_nodes` can bind. If not, depth-wise growth gives the tree sooner."""
        return self.max_leaf_nodes is not None and self.max_leaf_nodes < 2 ** min(
            self.max_depth, 31
        )

    @property
    def count_stat(self) -> int:
        """Which statistic is the row count, or -1 if rows are not counted."""
        if not self.n_classes:
            return COUNT_STAT
        counted = self.needs_counts or self.min_samples_leaf > 1 or self.min_samples_split > 2
        return self.n_classes if counted else -1

    @property
    def n_stats(self) -> int:
        """The statistics in a bin. A regression tree's are padded to whole vectors of four."""
        if self.n_classes:
            return self.n_classes + (self.count_stat >= 0)
        return (FIRST_GRADIENT_STAT + self.n_values + 3) // 4 * 4
