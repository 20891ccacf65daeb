"""The estimator that the options of `fit` stand for."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

import adastack
from adastack.cli.arguments.choices import LossName, MetricName, ModelKind, TaskType
from adastack.cli.arguments.decision import DecisionOptions
from adastack.cli.arguments.loss import LossChoice
from adastack.cli.messages import InputError
from adastack.cli.results.decision import Decision, for_each_class, mean_cost
from adastack.cli.training.data import TrainingData
from adastack.engine import MAX_BINS
from adastack.losses import regression_loss
from adastack.validation.decisions import DEFAULT_THRESHOLD, scorer_of_class
from adastack.validation.metrics import METRICS, OF_SECOND_CLASS

_FEWEST_ROWS_TO_STOP_EARLY = 500  # with fewer, the validation rows would stop it at random


@dataclass(frozen=True)
class FitOptions:
    kind: ModelKind
    metric: MetricName | None
    time_limit: float | None
    seed: int
    loss: LossChoice
    decisions: DecisionOptions
    max_bins: int | None

    def decision(self, data: TrainingData) -> Decision:
        if data.target.classes is None:
            return Decision()
        # Who gives a threshold or a direction for a target of 0 and 1 means those of 1.
        by_name = self.decisions.threshold is not None or bool(data.directions)
        classes = data.target.classes.tolist()
        return Decision().updated(self.decisions, classes, data.class_totals, by_name=by_name)

    def fixed_threshold(self, data: TrainingData) -> float | None:
        """--threshold speaks of the positive class, and the estimators of the second."""
        if (threshold := self.decisions.threshold) is None:
            return None
        return 1 - threshold if self.decision(data).positive == 0 else threshold

    def scoring(self, data: TrainingData) -> Any:
        """The scikit-learn scorer of the costs or the metric, if either is given."""
        decision, scorer = self.decision(data), self.metric and METRICS[self.metric].scorer
        classes = [] if data.target.classes is None else data.target.classes.tolist()
        if decision.costs:
            costs = decision.costs
            return make_scorer(mean_cost, greater_is_better=False, labels=classes, costs=costs)
        if not scorer or self.metric not in OF_SECOND_CLASS:
            return scorer
        # Above two classes, scikit-learn requires the label 1.
        label = 1 if decision.positive is None else classes[decision.positive]
        return scorer_of_class(scorer, label)


def make_estimator(data: TrainingData, options: FitOptions) -> Any:
    family = "AutoBoost" if options.kind.is_tuned else "AdaBoost"
    family = "AutoStack" if options.kind == ModelKind.STACK else family
    name = family + ("Regressor" if data.target.task == TaskType.REGRESSION else "Classifier")
    return getattr(adastack, name)(**parameters_for(data, options))


def parameters_for(data: TrainingData, options: FitOptions) -> dict[str, Any]:
    """Those that are not the estimator's defaults. A target outside the loss's range is refused."""
    is_regression = data.target.task == TaskType.REGRESSION
    parameters: dict[str, Any] = {"random_state": options.seed}
    if options.kind == ModelKind.GRADIENT:
        parameters |= _gradient_boosting(data.X.height, is_regression)
    if options.kind.is_tuned:
        parameters["time_limit"] = options.time_limit
        parameters["scoring"] = options.scoring(data)
    if data.is_text_named:
        parameters["text_features"] = data.text
    if options.kind == ModelKind.ADDITIVE:
        parameters |= {"additive": True, "max_bins": options.max_bins}
    if is_regression and options.kind != ModelKind.ADABOOST:
        parameters |= _checked_loss(data, options).parameters
    if data.directions:
        parameters["monotonic_cst"] = _monotonic_cst(data, options.decision(data))
    return parameters if is_regression else parameters | _decision_parameters(data, options)


def without_code(estimator: Any) -> Any:
    """Fix the threshold in place of a scorer's function, so that the file opens without trust."""
    if callable(estimator.scoring):
        threshold = estimator.threshold_
        is_listed = isinstance(threshold, np.ndarray)
        estimator.set_params(scoring=None, threshold=threshold.tolist() if is_listed else threshold)
    return estimator


def _monotonic_cst(data: TrainingData, decision: Decision) -> dict[str, int]:
    """The options speak of the positive class, and the estimators of the second."""
    if data.target.classes is not None and decision.positive is None:
        raise InputError("--increasing and --decreasing are for a number or for two classes.")
    sign = -1 if decision.positive == 0 else 1
    return {name: sign * direction for name, direction in data.directions.items()}


def _decision_parameters(data: TrainingData, options: FitOptions) -> dict[str, Any]:
    assert data.target.classes is not None
    classes = data.target.classes.tolist()
    threshold, weights = options.decisions.threshold, options.decisions.class_weight
    if len(classes) > 2 and threshold not in (None, DEFAULT_THRESHOLD):
        raise InputError(f"--threshold is for two classes, not {len(classes):,}. Use --cost.")
    if len(classes) > 2 and options.metric == MetricName.BINARY_F1:
        raise InputError(f"binary_f1 is for two classes, not {len(classes):,}. Use --metric f1.")
    if isinstance(weights, dict):
        by_position = for_each_class(weights, classes, "--class-weight")
        weights = dict(zip(classes, by_position, strict=True))
    parameters: dict[str, Any] = {"class_weight": weights}
    if options.kind.is_tuned and threshold is not None:
        parameters["threshold"] = options.fixed_threshold(data)
    return parameters


def _gradient_boosting(n_rows: int, is_regression: bool) -> dict[str, Any]:
    """The parameters of `AdaBoost*`, which unlike `GradientBoosting*` also runs on a cluster."""
    is_large = n_rows >= _FEWEST_ROWS_TO_STOP_EARLY
    parameters: dict[str, Any] = {
        "learning_rate": 0.1,
        "n_estimators": 1_000 if is_large else 60,
        "early_stopping": is_large,
        "n_iter_no_change": 20,
        "max_depth": 6 if is_large else 3,
        "min_samples_leaf": int(np.clip(n_rows // 50, 1, 20)),
        "l2_regularization": 1.0,
        "max_bins": MAX_BINS,
    }
    if is_regression:
        return parameters | {"algorithm": "gradient", "loss": LossName.SQUARED_ERROR.value}
    return parameters | {"algorithm": "logit", "multi_strategy": "multi_output_tree"}


def _checked_loss(data: TrainingData, options: FitOptions) -> LossChoice:
    choice, values = options.loss, data.target.values
    if data.exposure is not None and not (choice.name or options.metric) and values.min() >= 0:
        totals = values * data.exposure
        are_counts = np.allclose(totals, totals.round(), rtol=1e-12, atol=0)
        choice = replace(choice, name=LossName.POISSON if are_counts else LossName.TWEEDIE)
    if choice.name:
        try:
            regression_loss(choice.name, power=choice.power or 1.5).check_target(
                values, data.weights
            )
        except ValueError as error:  # it names a row by its position
            message = re.sub(
                r"row (\d+)", lambda row: f"{data.row_word} {data.lines[int(row[1])]}", str(error)
            )
            raise InputError(f"{data.source}: {message}") from None
    return choice
