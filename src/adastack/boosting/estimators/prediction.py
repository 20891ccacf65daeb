"""The methods of any estimator that holds a fitted `ensemble_` and `schema_`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from adastack._utils.threads import thread_count
from adastack.boosting.calibration.logits import calibrated_logits
from adastack.boosting.foreign_ensemble import raw_predict
from adastack.columns.summaries import MOST_COLUMNS, Summaries, summarise_numbers
from adastack.losses import log_probabilities, probabilities, regression_values
from adastack.model.ensemble import LEAF, Ensemble
from adastack.validation.decisions import DEFAULT_THRESHOLD, decide, is_default

_FEW_ROWS = 256


class EnsembleModel(BaseEstimator):
    """Encodes X by `schema_`, and predicts with `ensemble_`."""

    ensemble_: Any
    schema_: Any
    n_jobs: int | None

    def _describe_input(self, schema: Any) -> None:
        self.schema_, self.n_features_in_ = schema, schema.n_features
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _summarise_split_columns(self, trees: Any, X: Any) -> None:
        """Summarise the columns with the most splits, if there were too many to summarise all."""
        schema = self.schema_
        if schema is None or schema.summaries is not None or not isinstance(trees, Ensemble):
            return
        n_splits = np.bincount(schema.sources[trees.feature[trees.feature != LEAF]])
        used = np.flatnonzero(n_splits)
        used = used[[schema.columns[at].kind != "category" for at in used.tolist()]]
        used = np.sort(used[np.argsort(-n_splits[used], kind="stable")[:MOST_COLUMNS]])
        numbers = summarise_numbers(schema.encode(X, type(self).__name__), used)
        self.schema_ = replace(schema, summaries=Summaries(numbers, {}))

    def _encode(self, X: Any) -> Any:
        return self.schema_.encode(X, type(self).__name__, self.n_jobs)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _raw_predict(self, X: Any) -> NDArray[np.float64]:
        self._require_fit()
        return self._raw_predict_encoded(X, self._encode(X))

    def _raw_predict_encoded(self, X: Any, matrix: Any) -> NDArray[np.float64]:
        n_threads = thread_count(self.n_jobs) if matrix.shape[0] > _FEW_ROWS else 1
        return raw_predict(self.ensemble_, matrix, n_threads)

    def __sklearn_is_fitted__(self) -> bool:
        return "ensemble_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class EnsembleClassifier(ClassifierMixin, EnsembleModel):
    """Probabilities are the softmax of the raw predictions' `calibrated_logits`.

    `predict` follows `threshold_`, if the fitted model has one.
    """

    classes_: NDArray[Any]
    probability_scale_: float
    probability_offset_: NDArray[np.float64] = np.zeros(1)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each class's raw prediction, or with two classes the second's minus the first's.

        Returns
        -------
        raw : ndarray of shape (n_samples, n_classes), or (n_samples,) with two classes
        """
        return self._as_decision(self._raw_predict(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class, or else that of `threshold_`. A tie goes to the first."""
        return self._as_labels(self._raw_predict(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._as_probabilities(self._raw_predict(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithms of `predict_proba`, which stay finite where it rounds to 0."""
        return log_probabilities(self._as_logits(self._raw_predict(X)), len(self.classes_))

    def _as_decision(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return raw[:, 0] if len(self.classes_) == 2 else raw

    def _as_labels(self, raw: NDArray[np.float64]) -> NDArray[Any]:
        if not is_default(threshold := getattr(self, "threshold_", DEFAULT_THRESHOLD)):
            return self.classes_.take(decide(self._as_probabilities(raw.copy()), threshold))
        best = raw[:, 0] > 0 if len(self.classes_) == 2 else raw.argmax(axis=1)
        return self.classes_.take(best)

    def _as_logits(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return calibrated_logits(raw, self.probability_scale_, self.probability_offset_)

    def _as_probabilities(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return probabilities(self._as_logits(raw), len(self.classes_))


class EnsembleRegressor(RegressorMixin, EnsembleModel):
    """Predictions are the raw predictions or, if `link_` is "log", their exponentials."""

    link_: str = "identity"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted value of each row, or a column for each of several quantiles."""
        return regression_values(self._raw_predict(X), self.link_)
