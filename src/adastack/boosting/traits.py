"""What an algorithm declares about itself. Nothing else compares an algorithm's name."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from adastack.losses import Loss


class AlgorithmTraits:
    """The facts about an algorithm that parameter checks, models and explanations need.

    Attributes
    ----------
    classifier_name, regressor_name : str or None
        The value of `algorithm` that selects it in each estimator.
    loss_names : dict
        For a regressor: the accepted values of `loss`, each with its default `quantile` or None.
    takes_loss_function : bool
        Whether `loss` may also be the user's own function.
    combination : {"sum", "mean", "median"}
        How the learners' weighted outputs make the raw prediction.
    fits_classes : bool
        Whether its learners are classifiers. If not, they are regressors.
    votes : bool
        Whether each learner gives all its weight to one class.
    has_row_weights : bool
        Whether it boosts by reweighting the rows, and keeps those weights in `row_weights`.
    weights_learners : bool
        Whether a learner's weight comes from its error. If not, its leaves set the step's size.
    has_learner_per_output : bool
        Whether a round has one learner for each output: each of over two classes, or each quantile.
    has_multi_output_trees : bool
        Whether one tree may serve all those classes.
    is_calibrated : bool
        Whether its raw predictions are logits as they are.
    weighs_by_hessians : bool
        Whether a tree's row weights are the loss's hessians. Its nodes then keep their totals as
        their cover, so that an impurity decrease is a gain in that loss.
    resamples : bool
        Whether `sampling="auto"` draws rows by weight.
    """

    classifier_name: ClassVar[str | None] = None
    regressor_name: ClassVar[str | None] = None
    loss_names: ClassVar[Mapping[str, float | None]] = {"linear": None}
    takes_loss_function: ClassVar[bool] = False
    combination: ClassVar[Literal["sum", "mean", "median"]] = "sum"
    fits_classes: ClassVar[bool] = False
    votes: ClassVar[bool] = False
    has_row_weights: ClassVar[bool] = False
    weights_learners: ClassVar[bool] = False
    has_learner_per_output: ClassVar[bool] = False
    has_multi_output_trees: ClassVar[bool] = False
    is_calibrated: ClassVar[bool] = False
    weighs_by_hessians: ClassVar[bool] = False
    resamples: ClassVar[bool] = False

    @classmethod
    def name_for(cls, n_classes: int) -> str:
        return str(cls.classifier_name if n_classes else cls.regressor_name)

    @classmethod
    def make_loss(cls, n_classes: int, name: Any = "linear", **options: Any) -> Loss | None:
        """Return the `Loss` that it minimises by gradient steps, if any. See `regression_loss`."""
        return None

    @classmethod
    def raw_outputs(cls, values: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
        """Return what a learner of weight 1 adds to the raw predictions.

        `values` has the learner's output, class shares or values, for each leaf or row.
        """
        return values

    @classmethod
    def default_scale(cls, n_classes: int) -> float:
        """Return the factor from raw predictions to logits, by the algorithm's own theory."""
        return 1.0
