"""The estimator that the options of `fit` stand for."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import adastack
from adastack.cli.arguments.choices import LossName, MetricName, ModelKind, TaskType
from adastack.cli.arguments.loss import LossChoice
from adastack.cli.messages import InputError
from adastack.cli.training.data import TrainingData
from adastack.engine import MAX_BINS
from adastack.losses import regression_loss
from adastack.validation.metrics import METRICS

_FEWEST_ROWS_TO_STOP_EARLY = 500  # with fewer, the validation rows would stop it at random


@dataclass(frozen=True)
class FitOptions:
    kind: ModelKind
    metric: MetricName | None
    time_limit: float | None
    seed: int
    loss: LossChoice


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
        parameters["scoring"] = options.metric and METRICS[options.metric].scorer
    if data.is_text_named:
        parameters["text_features"] = data.text
    if options.kind == ModelKind.ADDITIVE:
        parameters["additive"] = True
    if is_regression and options.kind != ModelKind.ADABOOST:
        parameters |= _checked_loss(data, options).parameters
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
