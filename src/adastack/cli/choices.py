"""The words that options take."""

from enum import StrEnum


class ModelKind(StrEnum):
    AUTO = "auto"
    ADABOOST = "adaboost"
    ADDITIVE = "additive"
    STACK = "stack"


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Metric(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    F1 = "f1"
    LOG_LOSS = "log_loss"
    ROC_AUC = "roc_auc"
    RMSE = "rmse"
    MAE = "mae"
    R2 = "r2"

    @property
    def task(self) -> Task:
        is_regression = self in (Metric.RMSE, Metric.MAE, Metric.R2)
        return Task.REGRESSION if is_regression else Task.CLASSIFICATION
