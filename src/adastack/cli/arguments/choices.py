"""The values that options take."""

from enum import StrEnum


class ModelKind(StrEnum):
    AUTO = "auto"
    ADABOOST = "adaboost"
    GRADIENT = "gradient"
    ADDITIVE = "additive"
    STACK = "stack"

    @property
    def is_tuned(self) -> bool:
        """Whether it is an Auto estimator. The others can keep their rows on a cluster."""
        return self not in (ModelKind.ADABOOST, ModelKind.GRADIENT)


class LossName(StrEnum):
    SQUARED_ERROR = "squared_error"
    ABSOLUTE_ERROR = "absolute_error"
    HUBER = "huber"
    QUANTILE = "quantile"
    POISSON = "poisson"
    GAMMA = "gamma"
    TWEEDIE = "tweedie"


class TaskType(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class MetricName(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    F1 = "f1"
    BINARY_F1 = "binary_f1"
    MCC = "mcc"
    LOG_LOSS = "log_loss"
    ROC_AUC = "roc_auc"
    AVERAGE_PRECISION = "average_precision"
    RMSE = "rmse"
    MAE = "mae"
    R2 = "r2"
    POISSON_DEVIANCE = "poisson_deviance"
    GAMMA_DEVIANCE = "gamma_deviance"
    TWEEDIE_DEVIANCE = "tweedie_deviance"
    PINBALL_LOSS = "pinball_loss"

    @property
    def task(self) -> TaskType:
        is_regression = self.loss or self in (MetricName.RMSE, MetricName.MAE, MetricName.R2)
        return TaskType.REGRESSION if is_regression else TaskType.CLASSIFICATION

    @property
    def loss(self) -> LossName | None:
        """The loss that this metric is the value of."""
        return {
            MetricName.POISSON_DEVIANCE: LossName.POISSON,
            MetricName.GAMMA_DEVIANCE: LossName.GAMMA,
            MetricName.TWEEDIE_DEVIANCE: LossName.TWEEDIE,
            MetricName.PINBALL_LOSS: LossName.QUANTILE,
        }.get(self)
