"""Estimates leave-one-out raw predictions of SAMME's stumps, with no second fit.

A stump's *edge* is its weighted accuracy less that of guessing. Part of it is optimism: the stump
is the best of many, on these very rows. As in a covariance penalty (Efron, "The estimation of
prediction error", 2004), that part grows with the logarithm of the number of candidates, and is all
of an edge that noise alone could give. A row draws the votes to itself in proportion to its
boosting weight, so that is how the optimism is taken back from the rows.

The two constants were fitted on generated tables, and checked on others and on real ones.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.calibration.stumps import sample_raw_predict
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.params import BoostingParams
from adastack.model.ensemble import LEAF, Ensemble

_SEARCH_COST = 0.7  # degrees of freedom for each unit of the logarithm of the candidates
_LASTING_SHARE = 0.75  # later rounds undo the rest of a round's optimism
_FEWEST_ROWS = 100  # fewer are memorised so soon that the estimate falls short
_ROUNDING = 1e-9


def can_leave_one_out(params: BoostingParams, ensemble: Any, n_observations: float) -> bool:
    """Whether this is plain SAMME on stumps, for which `leave_one_out` holds."""
    if not (params.algorithm.votes and params.tree and n_observations >= _FEWEST_ROWS):
        return False
    if params.is_random or params.max_weight or params.tree.monotonic or not ensemble.is_additive:
        return False
    errors = _errors(ensemble)
    return bool(errors.min() > _ROUNDING and errors.max() < 1 - 1 / params.n_classes - _ROUNDING)


def leave_one_out(
    params: BoostingParams, ensemble: Ensemble, sample: TrainingSet, n_rows: int, copies: Any
) -> NDArray[np.float64]:
    """Return the raw prediction that each row of `sample` would get from a fit without it.

    The sample's weights make it stand for all `n_rows` training rows, which weigh the same.
    `copies` is 1, or how often each row is in the table: its copies are left out with it.
    """
    assert sample.sample_weight is not None
    raw, y = sample_raw_predict(ensemble, sample.X), sample.y
    weights = sample.sample_weight / sample.sample_weight.max()
    n_classes, own = params.n_classes, (np.arange(len(y)), y)
    chance, errors = 1 / n_classes, _errors(ensemble)
    estimator_weights = params.learning_rate * np.log((n_classes - 1) * (1 - errors) / errors)
    total = estimator_weights.sum()
    # The share of all votes that each row's own class got.
    if n_classes == 2:
        signs = 2 * y - 1
        shares = 0.5 + raw[:, 0] * signs / 4
    else:
        shares = chance + raw[own] * (1 - chance)
    boosted = np.exp(total * (shares.min() - shares))
    influence, mass = boosted * copies, weights @ boosted
    square = (weights * boosted) @ influence
    influence *= mass / square
    n_effective = n_rows * mass * mass / square / weights.sum()

    edges = 1 - errors - chance
    freedom = 1 + _SEARCH_COST * _log_candidates(sample.n_categories, n_rows)
    optimism = np.minimum(edges, freedom * chance * (1 - chance) / n_effective / edges)
    lost = np.minimum(shares, influence * (_LASTING_SHARE * (estimator_weights @ optimism) / total))
    if n_classes == 2:
        return raw - (4 * lost * signs)[:, np.newaxis]
    # The other classes share the lost votes equally, and only differences between classes count.
    raw[own] -= lost / (1 - chance) ** 2
    return raw


def _errors(ensemble: Ensemble) -> NDArray[np.float64]:
    """Each tree's weighted training error."""
    wrong = ensemble.cover * (1 - ensemble.fitted.max(axis=1)) * (ensemble.feature == LEAF)
    return np.add.reduceat(wrong, ensemble.tree_start[:-1])


def _log_candidates(n_categories: NDArray[np.int64], n_rows: int) -> float:
    """The logarithm of the number of independent splits that a search is worth.

    Nearby thresholds, and sets that share most levels, split the rows nearly alike.
    """
    of_sets = math.log(2) / 2 * np.maximum(n_categories - 2, 0)
    of_thresholds = math.log1p(math.log(n_rows) ** 2 / 2)
    return float(np.logaddexp.reduce(np.where(n_categories > 0, of_sets, of_thresholds)))
