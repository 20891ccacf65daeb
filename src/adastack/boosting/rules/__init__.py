"""One rule for each algorithm: what the next learner fits, and how much say it gets."""

from adastack.boosting.rules.base import Round, Rule, Verdict
from adastack.boosting.rules.gentle import Gentle
from adastack.boosting.rules.gradient import Gradient
from adastack.boosting.rules.logit import Logit
from adastack.boosting.rules.r2 import R2
from adastack.boosting.rules.samme import Samme, SammeReal

RULES: dict[str, type[Rule]] = {
    "SAMME": Samme,
    "SAMME.R": SammeReal,
    "gentle": Gentle,
    "logit": Logit,
    "R2": R2,
    "gradient": Gradient,
}

__all__ = ["RULES", "Round", "Rule", "Verdict"]
