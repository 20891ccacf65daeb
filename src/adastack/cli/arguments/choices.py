"""The values that options take."""

from enum import StrEnum


class ModelKind(StrEnum):
    AUTO = "auto"
    ADABOOST = "adaboost"
    ADDITIVE = "additive"
    STACK = "stack"


class TaskType(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class MetricName(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    F1 = "f1"
    LOG_LOSS = "log_loss"
    ROC_AUC = "roc_auc"
    RMSE = "rmse"
    MAE = "mae"
    R2 = "r2"

    @property
    def task(self) -> TaskType:
        is_regression = self in (MetricName.RMSE, MetricName.MAE, MetricName.R2)
        return TaskType.REGRESSION if is_regression else TaskType.CLASSIFICATION
