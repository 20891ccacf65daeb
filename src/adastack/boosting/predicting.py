"""The methods of any estimator that holds a fitted `ensemble_` and `schema_`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from adastack._utils.threads import thread_count
from adastack.boosting.foreign import raw_predict
from adastack.boosting.scores import log_probabilities, probabilities

_FEW_ROWS = 256


class EnsembleModel(BaseEstimator):
    """Encodes X by `schema_`, and scores it with `ensemble_`."""

    ensemble_: Any
    schema_: Any
    n_jobs: int | None

    def _describe_input(self, schema: Any) -> None:
        self.schema_, self.n_features_in_ = schema, schema.n_features
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _encode(self, X: Any) -> Any:
        return self.schema_.encode(X, type(self).__name__)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _scores(self, X: Any) -> NDArray[np.float64]:
        self._require_fit()
        X = self._encode(X)
        return raw_predict(
            self.ensemble_, X, thread_count(self.n_jobs) if X.shape[0] > _FEW_ROWS else 1
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "ensemble_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class EnsembleClassifier(ClassifierMixin, EnsembleModel):
    """Probabilities are the softmax of the scores times `probability_scale_`."""

    classes_: NDArray[Any]
    probability_scale_: float

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each class's score, or with two classes the second's lead over the first.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,) with two classes
        """
        return self._as_decision(self._scores(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the highest score. A tie goes to the first."""
        return self._as_labels(self._scores(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._as_probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithms of `predict_proba`, which stay finite where it rounds to 0."""
        return log_probabilities(self._scores(X) * self.probability_scale_, len(self.classes_))

    def _as_decision(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _as_labels(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        best = scores[:, 0] > 0 if len(self.classes_) == 2 else scores.argmax(axis=1)
        return self.classes_.take(best)

    def _as_probabilities(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        scores *= self.probability_scale_
        return probabilities(scores, len(self.classes_))


class EnsembleRegressor(RegressorMixin, EnsembleModel):
    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted value of each row."""
        return self._scores(X)[:, 0]
