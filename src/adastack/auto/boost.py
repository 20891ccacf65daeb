"""`AutoBoostClassifier` and `AutoBoostRegressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adastack._utils.parameters import BOOLEAN
from adastack.auto.base import SHARED_PARAMETERS, Auto, Setup
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.search import BoosterResult, try_first_booster, try_later_boosters
from adastack.auto.preparation.dataset import Vector
from adastack.boosting.estimators.prediction import EnsembleClassifier, EnsembleRegressor
from adastack.validation.running.runner import FoldRunner


class _AutoBoost(Auto):
    _allowed = SHARED_PARAMETERS | {"additive": BOOLEAN}

    def __init__(
        self,
        *,
        additive: bool = False,
        time_limit: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.additive = additive
        self.time_limit = time_limit
        self.scoring = scoring
        self.cv = cv
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _try_models(self, setup: Setup, runner: FoldRunner) -> list[BoosterResult]:
        first = try_first_booster(setup.search_space, runner)
        return [first, *try_later_boosters(setup.search_space, first, runner)]

    def _keep(self, setup: Setup, models: Sequence[BoosterResult], weights: Vector) -> None:
        self.ensemble_ = merge_boosters(setup.dataset, setup.features, models, weights)

    @property
    def feature_importances_(self) -> Vector:
        """Each column's share of the impurity decrease, with that of its derived features."""
        self._require_fit()
        shares = np.bincount(self.schema_.sources, self.ensemble_.importances())
        return shares / (shares.sum() or 1.0)


class AutoBoostClassifier(_AutoBoost, EnsembleClassifier):
    """Boosted trees for classes that need no tuning and no preprocessing.

    Several kinds of booster are cross-validated on one binned table. Each keeps its best number of
    rounds, and the best weighted sum of them all becomes one ensemble.

    Parameters
    ----------
    additive : bool, default=False
        Keep to stumps, so that the model is one step function for each feature.
    time_limit : float, optional
        Seconds for `fit`. With a limit, the model depends on the machine's speed.
    scoring : str or callable, optional
        A scikit-learn scorer for `cv_score_`, `leaderboard_` and the choice among the boosters.
        By default, the negative log loss.
    cv : int, splitter or list of index pairs, optional
        By default ten folds, five or one holdout, by the table's size. Rows are shuffled, so
        give a time series a `TimeSeriesSplit`.
    categorical_features : "from_dtype", None, or array-like of names, positions or booleans
        Which columns of numbers are categories. Text always is.
    monotonic_cst : dict or array-like of -1, 0 and 1, optional
        Columns that the second class's probability may only fall or rise with.
    n_jobs : int, optional
        By default, every allowed core. It does not change the model.
    random_state : int or RandomState, optional
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    cv_score_ : float
        The score of `oof_predictions_`: an estimate of the score on new rows. Higher is better.
    oof_predictions_ : ndarray of shape (n_samples, n_classes)
        Each row's probabilities from trees, rounds and weights that were chosen without it. NaN
        where no fold tests the row.
    leaderboard_ : Leaderboard
        Each booster's out-of-fold score, weight and fit time.
    n_folds_ : int
    ensemble_ : Ensemble
        All the trees, over `schema_.features`.
    classes_, feature_importances_, feature_names_in_, n_features_in_, schema_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AutoBoostClassifier(scoring="accuracy", cv=3, random_state=0).fit(X, y)
    >>> model.cv_score_ > 0.9
    True
    """


class AutoBoostRegressor(_AutoBoost, EnsembleRegressor):
    """Boosted trees for values that need no tuning and no preprocessing.

    The parameters and attributes are those of `AutoBoostClassifier`, with these differences. The
    default score is the negative RMSE. With `scoring="neg_mean_absolute_error"` the model predicts
    medians. `oof_predictions_` has shape (n_samples,).

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoBoostRegressor(scoring="r2", cv=3, random_state=0).fit(X, y)
    >>> model.cv_score_ > 0.4
    True
    """
