"""One class for each algorithm: what the next learner fits, and how much weight it gets."""

from adastack.boosting.algorithms.base import Algorithm, Iteration, Status
from adastack.boosting.algorithms.gentle import GentleBoost
from adastack.boosting.algorithms.gradient import GradientBoosting
from adastack.boosting.algorithms.r2 import AdaBoostR2
from adastack.boosting.algorithms.samme import Samme, SammeReal

ALGORITHMS: list[type[Algorithm]] = [Samme, SammeReal, GentleBoost, AdaBoostR2, GradientBoosting]


def algorithm_named(name: str) -> type[Algorithm]:
    """Return the class behind a value of `algorithm`."""
    for algorithm in ALGORITHMS:
        if name in (algorithm.classifier_name, algorithm.regressor_name):
            return algorithm
    raise ValueError(f"There is no algorithm named {name!r}.")


__all__ = [
    "ALGORITHMS",
    "Algorithm",
    "GradientBoosting",
    "Iteration",
    "Samme",
    "Status",
    "algorithm_named",
]
