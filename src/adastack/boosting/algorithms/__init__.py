"""One rule for each algorithm: what the next learner fits, and how much say it gets."""

from adastack.boosting.algorithms.base import Algorithm, Round, Verdict
from adastack.boosting.algorithms.gentle import Gentle
from adastack.boosting.algorithms.gradient import Gradient
from adastack.boosting.algorithms.logit import Logit
from adastack.boosting.algorithms.r2 import R2
from adastack.boosting.algorithms.samme import Samme, SammeReal

ALGORITHMS: dict[str, type[Algorithm]] = {
    "SAMME": Samme,
    "SAMME.R": SammeReal,
    "gentle": Gentle,
    "logit": Logit,
    "R2": R2,
    "gradient": Gradient,
}

__all__ = ["ALGORITHMS", "Algorithm", "Round", "Verdict"]
