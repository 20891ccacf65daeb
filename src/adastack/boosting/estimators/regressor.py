"""`AdaBoostRegressor`."""

from typing import Any

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import CALLABLE, NONE, ParameterError, instance, one_of
from adastack.boosting.algorithms import algorithm_named
from adastack.boosting.estimators.base import AdaBoost
from adastack.boosting.estimators.booster import BoosterRegressor
from adastack.boosting.estimators.parameters import algorithm_among
from adastack.boosting.estimators.resolving import resolve_params
from adastack.boosting.params import BoostingParams
from adastack.losses import POWER, QUANTILES


@declares_parameters
class AdaBoostRegressor(BoosterRegressor, AdaBoost):
    """AdaBoost for values: a faster replacement for scikit-learn's class of the same name.

    With scikit-learn's arguments it draws the same rows and fits the same trees, up to ties. It
    also takes missing values and categories.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    link_ : {"identity", "log"}
        The function from a prediction to the sum of the learners.

    Examples
    --------
    >>> from adastack import AdaBoostRegressor
    >>> model = AdaBoostRegressor(algorithm="gradient").fit([[1], [2], [3]], [10, 20, 30])
    >>> model.predict([[2.2]]).round(6).tolist()
    [20.0]
    """

    algorithm: str = parameter(
        algorithm_among("regressor_name"),
        """Under "R2" learners fit the target with changing row weights, and their weighted median
        is the prediction. Under "gradient" they fit the residuals, and are added up.""",
        default="R2",
    )
    loss: Any = parameter(
        instance("a str", str) | CALLABLE,
        """For "R2": "linear", "square" or "exponential". For "gradient": "squared_error" (which the
        default then stands for), "absolute_error", "huber", "quantile"; on a log link "poisson",
        "gamma" and "tweedie"; or a function `(y, raw_predictions) -> (gradients, hessians)`.""",
        default="linear",
    )
    sampling: str = parameter(
        one_of("auto", "resample", "reweight"),
        """A learner gets rows drawn by weight, or all rows and their weights. "auto" is "resample"
        for "R2", as in scikit-learn, and "reweight" for "gradient".""",
        default="auto",
    )
    quantile: Any = parameter(
        NONE | QUANTILES,
        """The quantile to predict under loss="quantile" (0.5), or several, for a column each. Under
        loss="huber", that of the residuals beyond which the loss is linear (0.9).""",
        default=None,
    )
    power: float = parameter(
        POWER, 'For loss="tweedie": 1 is the Poisson loss, and 2 the Gamma loss.', default=1.5
    )

    _default_depth = 3

    def _quantile(self) -> Any:
        return self.quantile

    def _resolve(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        algorithm = algorithm_named(self.algorithm)
        is_function = callable(self.loss) and algorithm.takes_loss_function
        if not is_function and self.loss not in list(algorithm.loss_names):
            raise ParameterError(
                f"The 'loss' parameter of {type(self).__name__} must be a str among "
                f"{tuple(algorithm.loss_names)}: algorithm={self.algorithm!r} takes a loss among "
                f"those, not {self.loss!r}."
            )
        default_quantile = None if is_function else algorithm.loss_names[self.loss]
        if self.quantile is not None and default_quantile is None:
            raise ParameterError(
                "quantile needs algorithm='gradient' and loss='quantile' or 'huber'."
            )
        usual_sampling = "resample" if algorithm.resamples and self.subsample == 1 else "reweight"
        return resolve_params(
            self,
            template,
            n_classes,
            n_rows,
            schema,
            sampling=usual_sampling if self.sampling == "auto" else self.sampling,
            loss_name=self.loss,
            quantile=(default_quantile or 0.5) if self.quantile is None else self.quantile,
            power=self.power,
        )
