"""`AdaBoostClassifier`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._utils.declaration import declares_parameters, parameter
from adastack._utils.parameters import NONE, instance, one_of
from adastack.boosting.algorithms import algorithm_named
from adastack.boosting.calibration import Calibration
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.estimators.base import AdaBoost
from adastack.boosting.estimators.booster import BoosterClassifier
from adastack.boosting.estimators.parameters import algorithm_among
from adastack.boosting.estimators.resolving import resolve_params
from adastack.boosting.params import BoostingParams


@declares_parameters
class AdaBoostClassifier(BoosterClassifier, AdaBoost):
    """AdaBoost for classes: a faster replacement for scikit-learn's class of the same name.

    With scikit-learn's arguments it fits the same trees, up to ties. It also takes missing values
    and categories, and its probabilities are calibrated.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    classes_ : ndarray of shape (n_classes_,)
    n_classes_ : int
    probability_scale_ : float
        The factor from `decision_function` to log-odds.
    probability_offset_ : ndarray of shape (n_classes_,), or (1,) with two classes
        What is then added to them. It is 0 unless the classes are imbalanced and it fits better.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier
    >>> X = [[22, "male"], [28, "female"], [None, "female"], [35, "male"]]
    >>> model = AdaBoostClassifier().fit(X, ["died", "lived", "lived", "died"])
    >>> model.predict([[30, "female"]]).tolist()
    ['lived']
    """

    algorithm: str = parameter(
        algorithm_among("classifier_name"),
        """Under "SAMME" learners vote for a class, and under "SAMME.R" they add the logarithms of
        their class shares. Under "gentle" they fit the labels -1 and 1 by least squares, and under
        "logit" they take Newton steps on the log loss; these two fit regressors.""",
        default="SAMME",
    )
    sampling: str = parameter(
        one_of("reweight", "resample", "balanced"),
        """A learner gets the weights; gets rows drawn by weight; or gets as many such rows of each
        class as the rarest has (RUSBoost).""",
        default="reweight",
    )
    probability: str = parameter(
        one_of("calibrated", "sklearn"),
        """Probabilities are the softmax of `decision_function` with a fitted scale and offset,
        or with a fixed scale as in scikit-learn.""",
        default="calibrated",
    )
    class_weight: Any = parameter(
        NONE | one_of("balanced") | instance("a dict", dict),
        "A weight for each label, which multiplies `sample_weight`.",
        default=None,
    )
    multi_strategy: str = parameter(
        one_of("one_output_per_tree", "multi_output_tree"),
        'For "logit" above two classes: a tree for each class in each round, or one for all.',
        default="one_output_per_tree",
    )

    _default_depth = 1

    def _resolve(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        is_per_class = algorithm_named(self.algorithm).has_learner_per_output
        self._check_class_count(n_classes, n_rows, is_per_class)
        return resolve_params(self, template, n_classes, n_rows, schema, sampling=self.sampling)

    def _apply_class_weight(self, data: TrainingSet) -> TrainingSet:
        if self.class_weight is None:
            return data
        assert data.classes is not None
        n_rows, weights = data.X.shape[0], data.sample_weight
        own = None if weights is None else weights[:n_rows] / weights.max()
        totals = np.bincount(data.y[:n_rows], own, len(data.classes))
        factors = class_factors(self.class_weight, data.classes, totals)[data.y]
        return replace(data, sample_weight=factors if weights is None else factors * weights)

    def _calibrated(
        self, ensemble: Any, classes: Any, params: BoostingParams, fit: Callable[[], Calibration]
    ) -> Any:
        scale, shrinkage, offset = Calibration(params.algorithm.default_scale(params.n_classes))
        is_validated = params.algorithm.is_calibrated and self.early_stopping
        if self.probability == "calibrated" and params.n_classes > 1 and not is_validated:
            scale, shrinkage, offset = fit()
        self.classes_, self.n_classes_, self.probability_scale_ = classes, params.n_classes, scale
        self.probability_offset_ = np.zeros(params.n_outputs) if offset is None else offset
        if shrinkage == 1:
            return ensemble
        return replace(ensemble, tree_weight=shrinkage * ensemble.tree_weight)


def class_factors(
    class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]
) -> NDArray[np.float64]:
    """Each class's factor under `class_weight`, given the total sample weight of each."""
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    # A fold may lack a class, so an unknown label counts as a mistake only if one is left over.
    known = set(labels)
    unknown = [label for label in class_weight if label not in known]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which y lacks. Its labels are {labels}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight}.")
    return factors
