"""`AutoBoostClassifier` and `AutoBoostRegressor`."""

from collections.abc import Sequence
from typing import Any

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import BOOLEAN, NONE, ParameterError, integer
from adastack.auto.base import ANYTHING, Auto
from adastack.auto.boosters.coarse_bins import coarsen, coarsen_folds
from adastack.auto.boosters.merging import merge_boosters
from adastack.auto.boosters.refit import refit_boosters
from adastack.auto.boosters.search import BoosterResult, try_later_boosters
from adastack.auto.classifier import CLASS_WEIGHT, THRESHOLD, AutoClassifier
from adastack.auto.preparation.dataset import CVDataset, Vector
from adastack.auto.regressor import LOSS, QUANTILE, TWEEDIE_POWER, AutoRegressor
from adastack.auto.runner import AutoRunner
from adastack.auto.setup import Setup
from adastack.engine import MAX_BINS


@declares_parameters
class _AutoBoost(Auto):
    additive: bool = parameter(
        BOOLEAN,
        "Keep to stumps, so that the model is one step function for each feature.",
        default=False,
    )
    monotonic_cst: Any = parameter(
        ANYTHING._replace(description="dict or array-like of -1, 0 and 1"),
        "Columns that the prediction, or the second class's probability, only falls or rises with.",
        default=None,
    )
    max_bins: int | None = parameter(
        NONE | integer(2, MAX_BINS),
        """With `additive`, the most bins of a feature, beside that of its missing values. Steps
        and levels with like effects are merged, which makes a short scorecard.""",
        default=None,
    )

    @property
    def _needs_matrices(self) -> bool:
        return self.max_bins is not None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_bins and not self.additive:
            raise ParameterError("max_bins limits the bins of a model with additive=True.")

    def _try_models(self, setup: Setup, runner: AutoRunner) -> tuple[Setup, list[BoosterResult]]:
        setup, first = self._try_first_booster(setup, runner)
        boosters = [first, *try_later_boosters(setup.search_space, first, runner)]
        if self.max_bins:  # the bins of two boosters would not line up
            boosters = [min(boosters, key=lambda booster: booster.loss)]
        return setup, self._with_few_bins(setup.dataset, boosters)

    def _repeat_models(
        self, setup: Setup, rows: Sequence[dict[str, Any]], runner: AutoRunner
    ) -> Sequence[BoosterResult]:
        return self._with_few_bins(setup.dataset, super()._repeat_models(setup, rows, runner))

    def _with_few_bins(
        self, dataset: CVDataset, boosters: Sequence[BoosterResult]
    ) -> list[BoosterResult]:
        if self.max_bins is None:
            return list(boosters)
        return [coarsen_folds(dataset, booster, self.max_bins) for booster in boosters]

    def _fit_on_all_rows(
        self,
        dataset: CVDataset,
        models: Sequence[BoosterResult],
        weights: Vector,
        runner: AutoRunner,
        is_settled: bool,
    ) -> list[BoosterResult]:
        return refit_boosters(dataset, models, weights, runner, is_settled)

    def _keep(self, setup: Setup, models: Sequence[BoosterResult], weights: Vector) -> None:
        if self.max_bins:
            models = [coarsen(setup.dataset, booster, self.max_bins) for booster in models]
        used, n_features = setup.features.used, len(setup.features.schema.features)
        self.ensemble_ = merge_boosters(setup.dataset, models, weights, used, n_features)

    @property
    def feature_importances_(self) -> Vector:
        """Each column's share of the impurity decrease, with that of its derived features."""
        self._require_fit()
        return self.schema_.by_column(self.ensemble_.impurity_decrease_shares())


@declares_parameters
class AutoBoostClassifier(_AutoBoost, AutoClassifier):
    """Boosted trees for classes that need no tuning and no preprocessing.

    Several kinds of booster are cross-validated on one binned table. Those in their best weighted
    sum are fitted again on all rows, and become one ensemble.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    cv_score_ : float
        The out-of-fold score: an estimate of the score on new rows. Higher is better.
    threshold_ : float or ndarray of shape (n_classes,)
        The probability of `classes_[1]` from which `predict` gives that class. With more classes
        it is 0.5, for the most probable class, or has an entry for each: the class with the
        greatest ratio of probability to threshold is then predicted.
    oof_predictions_ : ndarray of shape (n_samples, n_classes)
        Each row's probabilities from trees, rounds and weights that were chosen without it. NaN
        where no fold tests the row.
    oof_labels_ : ndarray of shape (n_samples,)
        The position in `classes_` of each row's predicted class, by a threshold that was chosen
        without it too. -1 where no fold tests the row.
    leaderboard_ : Leaderboard
        Each booster's out-of-fold `score`, `weight` and `seconds`, and its settings: the `params`
        of the plain class that `estimator` names.
    history_ : dict
        For each booster, by name, the lists "round" and "validation_loss", out of fold.
    derived_features_ : dict
        The columns that each derived feature comes from, by its name.
    n_folds_ : int
    cv_method_ : str
        How the rows were split, in words.
    left_out_ : dict
        The reason for each column that the model does not use, by name.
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

    threshold: Any = THRESHOLD
    class_weight: Any = CLASS_WEIGHT


@declares_parameters
class AutoBoostRegressor(_AutoBoost, AutoRegressor):
    """Boosted trees for values that need no tuning and no preprocessing.

    It works as `AutoBoostClassifier` does, and has its attributes too. A model of the mean keeps
    the weighted total of its training rows.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    oof_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_quantiles)
    loss_ : str
        The loss that was chosen: one of the names for `loss`, or "squared_log_error".
    link_ : {"identity", "log"}
        With "log", a prediction is the exponential of the trees' sum.
    prediction_bounds_ : tuple of two floats
        `predict` clips to these, so a target that is never negative gets no negative prediction.
    intervals_ : ConformalIntervals
        What `predict_interval` reads.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoBoostRegressor(scoring="r2", cv=3, random_state=0).fit(X, y)
    >>> model.cv_score_ > 0.4
    True
    """

    loss: str = LOSS
    power: float = TWEEDIE_POWER
    quantile: Any = QUANTILE
