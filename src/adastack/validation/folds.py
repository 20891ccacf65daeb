"""The former home of these names, until their callers import them from `splitters`."""

from adastack.validation.splitters.folds import Fold, count_tests
from adastack.validation.splitters.from_cv import folds_from_cv as make_folds

__all__ = ["Fold", "count_tests", "make_folds"]
