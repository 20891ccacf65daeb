"""`GradientBoostingClassifier`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import CALLABLE, ParameterError, one_of
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.booster import BoosterClassifier
from adastack.boosting.estimators.gradient.base import GradientBooster
from adastack.boosting.estimators.gradient.parameters import init_with
from adastack.losses import CustomLoss, ExponentialLoss, LogLoss, Loss


@declares_parameters
class GradientBoostingClassifier(BoosterClassifier, GradientBooster):
    """Gradient boosting for classes: a faster replacement for scikit-learn's class of that name.

    With scikit-learn's arguments it fits the same trees, up to ties. It also takes missing values
    and categories.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    classes_ : ndarray of shape (n_classes_,)
    n_classes_ : int
    probability_scale_ : float
        The factor from `decision_function` to log-odds: 2 for the exponential loss, or else 1.

    Examples
    --------
    >>> from adastack import GradientBoostingClassifier
    >>> X = [[22, "male"], [28, "female"], [None, "female"], [35, "male"]]
    >>> model = GradientBoostingClassifier().fit(X, ["died", "lived", "lived", "died"])
    >>> model.predict([[30, "female"]]).tolist()
    ['lived']
    """

    loss: Any = parameter(
        one_of("log_loss", "exponential") | CALLABLE,
        """The exponential loss is AdaBoost's, and takes two classes. A function
        `(y, raw_predictions) -> (gradients, hessians)` gets class codes and logits.""",
        default="log_loss",
    )
    init: Any = parameter(
        init_with("predict_proba"),
        "Gives the first predictions. By default they are the classes' shares.",
        default=None,
    )

    def _loss_for(self, data: TrainingSet) -> Loss:
        assert data.classes is not None
        n_classes, own = len(data.classes), slice(data.X.shape[0])
        self._check_class_count(n_classes, len(data.y) - len(data.held_out), is_per_class=True)
        is_counted = slice(None) if data.sample_weight is None else data.sample_weight[own] > 0
        if (n_present := np.count_nonzero(np.bincount(data.y[own][is_counted]))) < 2:
            raise ValueError(
                f"y contains {n_present} class after sample_weight trimmed classes with zero "
                "weights, while a minimum of 2 classes are required."
            )
        if callable(self.loss):
            return CustomLoss(self.loss, n_classes)
        if self.loss == "log_loss":
            return LogLoss(n_classes)
        if n_classes > 2:
            raise ParameterError(
                "loss='exponential' is only suitable for a binary classification problem, but y "
                f"has {n_classes} classes. Use loss='log_loss'."
            )
        return ExponentialLoss()

    def _describe_target(self, data: TrainingSet, loss: Loss) -> None:
        assert data.classes is not None
        self.classes_, self.n_classes_ = data.classes, len(data.classes)
        self.probability_scale_ = loss.logit_scale

    def _constant_model(self) -> Any:
        from sklearn.dummy import DummyClassifier

        shares = self._as_probabilities(self.ensemble_.baseline[np.newaxis].copy())[0]
        X = np.zeros((len(shares), self.n_features_in_))
        return DummyClassifier(strategy="prior").fit(X, np.arange(len(shares)), shares)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `decision_function` after each round: with two classes, as one column."""
        yield from self._staged_raw_predict(X)
