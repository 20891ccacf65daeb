"""`GradientBoostingRegressor`."""

from dataclasses import replace
from typing import Any

import numpy as np

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import CALLABLE, one_of
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.booster import BoosterRegressor
from adastack.boosting.estimators.gradient.base import GradientBooster
from adastack.boosting.estimators.gradient.parameters import init_with
from adastack.losses import (
    POWER,
    QUANTILES,
    REGRESSION_LOSSES,
    AbsoluteError,
    Loss,
    MultiQuantileLoss,
    QuantileLoss,
    regression_loss,
    regression_values,
)


@declares_parameters
class GradientBoostingRegressor(BoosterRegressor, GradientBooster):
    """Gradient boosting for values: a faster replacement for scikit-learn's class of that name.

    With scikit-learn's arguments it fits the same trees, up to ties. It also takes missing values
    and categories, and has losses for counts and costs.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    link_ : {"identity", "log"}
        The function from a prediction to the sum of the trees.

    Examples
    --------
    >>> from adastack import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor(loss="poisson").fit([[1], [2], [3]], [10, 20, 30])
    >>> model.predict([[2.2]]).round(2).tolist()
    [20.0]
    """

    loss: Any = parameter(
        one_of(*REGRESSION_LOSSES) | CALLABLE,
        """The Poisson, Gamma and Tweedie losses use a log link. A function is
        `(y, raw_predictions) -> (gradients, hessians)`.""",
        default="squared_error",
    )
    alpha: Any = parameter(
        QUANTILES,
        """The quantile to predict under loss="quantile", or several, for a column each. Under
        loss="huber", that of the residuals beyond which the loss is linear.""",
        default=0.9,
    )
    power: float = parameter(
        POWER, 'For loss="tweedie": 1 is the Poisson loss, and 2 the Gamma loss.', default=1.5
    )
    init: Any = parameter(
        init_with("predict"),
        "Gives the first predictions. By default they are the constant with the least loss.",
        default=None,
    )

    def _loss_for(self, data: TrainingSet) -> Loss:
        if self.loss == "absolute_error":
            return AbsoluteError(zero_is_positive=True)
        loss = regression_loss(self.loss, self.alpha, self.power)
        if isinstance(loss, QuantileLoss | MultiQuantileLoss):
            return replace(loss, zero_is_positive=True)
        return loss

    def _quantile(self) -> Any:
        return self.alpha if self.loss == "quantile" else 0.5

    def _baseline(self, data: TrainingSet, loss: Loss, is_weighted: bool) -> Any:
        """Without weights, scikit-learn interpolates quantiles, and a constant's mean is exact."""
        if is_weighted:
            return None
        y = data.y if data.training_order is None else data.y[data.training_order]
        if loss.needs_leaf_update:
            return np.atleast_1d(np.quantile(y, self._quantile()))
        return y[:1].copy() if self.loss == "squared_error" and y.min() == y.max() else None

    def _constant_model(self) -> Any:
        from sklearn.dummy import DummyRegressor

        value = regression_values(self._first_baseline()[np.newaxis], self.link_)
        dummy = DummyRegressor()
        if self.loss in ("absolute_error", "huber", "quantile") and value.ndim == 1:
            dummy = DummyRegressor(strategy="quantile", quantile=np.ravel(self._quantile())[0])
        return dummy.fit(np.zeros((1, self.n_features_in_)), value)
