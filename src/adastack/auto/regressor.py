"""What the two Auto regressors share: the loss, the range of the predictions, and intervals."""

from typing import Any, Self

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray

from adastack._utils.declaration import parameter
from adastack._utils.parameters import NONE, one_of
from adastack._utils.threads import thread_count
from adastack.auto.base import Auto
from adastack.auto.blending.weights import Blend
from adastack.auto.boosters.excess import fit_excess_tree
from adastack.auto.boosters.latest_level import latest_level_stump
from adastack.auto.intervals import fit_intervals
from adastack.auto.preparation.dataset import RawPredictions
from adastack.auto.preparation.objective import Objective, on_log_link, regression_objective
from adastack.auto.runner import AutoRunner
from adastack.auto.setup import Setup
from adastack.boosting.estimators.prediction import EnsembleRegressor
from adastack.columns import monotonic_directions
from adastack.losses import POWER, QUANTILES, REGRESSION_LOSSES, regression_values
from adastack.model.ensemble import Ensemble
from adastack.model.intervals import ConformalIntervals
from adastack.validation.data import Data

LOSS = parameter(
    one_of("auto", *REGRESSION_LOSSES),
    """What the model minimises. "auto" follows `quantile` or `scoring`. Otherwise it predicts the
    mean and, if the target is skewed and never negative, keeps whichever link validates better.""",
    default="auto",
)
TWEEDIE_POWER = parameter(
    POWER, 'For loss="tweedie": the variance grows as the mean to this power.', default=1.5
)
QUANTILE = parameter(
    NONE | QUANTILES,
    """The quantile to predict, by default 0.5, or several: `predict` then has a column for each.
    For loss="huber", the share of the residuals that are squared, by default 0.95.""",
    default=None,
)


class AutoRegressor(EnsembleRegressor, Auto):
    loss: str
    power: float
    quantile: Any
    prediction_bounds_: tuple[float, float]
    intervals_: ConformalIntervals | None

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted value of each row, or a column for each of several quantiles."""
        return self._as_values(self._raw_predict(X))

    def _as_values(self, raw: RawPredictions) -> NDArray[np.float64]:
        return np.clip(regression_values(raw, self.link_), *self.prediction_bounds_)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Return a range for each row's target, which is wider where the model is less sure.

        The intervals are conformal: they are calibrated on the out-of-fold residuals.

        Parameters
        ----------
        X : as for `predict`
        coverage : float, default=0.9
            The share of new rows whose target is to lie in its interval. As many lie below as
            above.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        self._require_fit()
        if self.intervals_ is None:
            raise ValueError(
                "This model was saved by a version of adastack without prediction intervals, and "
                "its file lacks the residuals that they need. Fit it again."
            )
        matrix = self._encode(X)
        predictions = self._as_values(self._raw_predict_encoded(X, matrix))
        return self.intervals_.predict(matrix, predictions, coverage, thread_count(self.n_jobs))

    def _objective(self, data: Data, earlier: Self | None) -> Objective:
        objective = regression_objective(data, self.loss, self.quantile, self.power, self.scoring)
        if earlier is not None and objective.is_free and earlier.link_ == "log":
            objective = on_log_link(objective, earlier.loss_)
            objective.loss.check_target(data.y, data.sample_weight)
        return objective

    def _finish(self, setup: Setup, blend: Blend, deadline: float) -> RawPredictions:
        dataset, objective = setup.dataset, setup.dataset.objective
        self.loss_, self.link_ = objective.name, objective.loss.link
        self.prediction_bounds_ = objective.bounds
        importances, oof_raw = self._trees.impurity_decrease_shares(), blend.oof_raw
        if objective.predicts_mean:
            self._follow_latest_level(setup)
            oof_raw = oof_raw + self._keep_total(setup)
        else:
            self._shift_baseline(dataset.raw_scale * blend.intercept)
        self.oof_predictions_ = objective.values(dataset.unstandardise(oof_raw))
        with parallel_config(backend="threading"):  # too little work to send to a cluster
            runner = AutoRunner(self.n_jobs, prefer_threads=True, deadline=deadline)
            self.intervals_ = fit_intervals(
                dataset, setup.features, importances, setup.y, self.oof_predictions_, runner
            )
        return oof_raw

    def _follow_latest_level(self, setup: Setup) -> None:
        data, dataset = setup.data, setup.dataset
        if data.times is None or data.time_column is None:
            return
        column = self.schema_.names.index(data.time_column)
        directions = monotonic_directions(getattr(self, "monotonic_cst", None), self.schema_)
        if directions and directions[column]:
            return
        raw = dataset.standardise(self._raw_predict(data.X))
        if (stump := latest_level_stump(dataset, data.times, raw, column, self._trees)) is not None:
            self._trees = Ensemble.concatenate([self._trees, stump])

    def _keep_total(self, setup: Setup) -> RawPredictions | float:
        """Make the training rows' predictions total as their targets do.

        Returns what that adds to the out-of-fold raw predictions, beyond the blend's intercept.
        """
        dataset, X = setup.dataset, setup.data.X
        raw = self._raw_predict(X)
        shift = dataset.mean_shift(dataset.standardise(raw), np.arange(dataset.n_rows))
        self._shift_baseline(dataset.raw_scale * shift)
        if setup.y is setup.data.y:
            return 0.0
        predictions = dataset.objective.values(raw + dataset.raw_scale * shift)
        excess = fit_excess_tree(
            setup.search_space,
            self._encode(X),
            setup.features.used,
            setup.y - setup.data.y,
            predictions,
        )
        if excess is None:
            return 0.0
        self._trees = Ensemble.concatenate([self._trees, excess.tree])
        return excess.oof_margins / dataset.raw_scale
