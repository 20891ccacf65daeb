"""The stack for classes."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.metaestimators import available_if

from adastack.stacking.arguments.routing import route_predict
from adastack.stacking.base import BaseStacking, final_has
from adastack.validation.data import Data
from adastack.validation.fitting.outputs import predict_aligned


class StackingClassifier(ClassifierMixin, BaseStacking):
    """A final classifier fitted on the out-of-fold predictions of several members.

    A replacement for `sklearn.ensemble.StackingClassifier`.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members: classifiers, or regressors of the class codes. "drop" leaves one out.
    final_estimator : classifier, default=LogisticRegression()
    cv : int, splitter, iterable of (train, test) indices or "prefit", default=5
        A number gives unshuffled, stratified folds that keep groups whole. Rows that no fold
        predicts are kept from the final model; repeated predictions are averaged. "prefit" takes
        members that are already fitted, on other rows.
    stack_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        What gives a member's columns. "auto" takes the first of the three that it has.
    n_jobs : int, optional
        The number of fits to run at once, through joblib. They share the cores.
    passthrough : bool or list of str or int, default=False
        The input columns that the final model also gets. A frame keeps its names and types.
    verbose : int, default=0
        Whether to show a progress bar.
    refit : bool, default=True
        Whether each member is fitted once more, on all rows, to predict new rows. If not, its fold
        models are averaged.
    memory : str, path or joblib.Memory, optional
        A folder in which each finished fit is kept, so that it is never made twice.
    scoring : str, scorer, list of str or dict of scorers, optional
        The leaderboard's `score`. Several get a column each, and the first is `score` too. It has
        no effect on the model.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several labels a row
    estimators_ : list
        The fitted members. With `refit=False`, a list of fold models for each.
    named_estimators_ : Bunch
    member_names_, stack_method_ : list of str
        The name and the method of each entry of `estimators_`.
    final_estimator_ : estimator
    oof_predictions_ : ndarray of shape (n_rows, n_columns)
        The members' out-of-fold columns, in the order of X; NaN where no fold covers a row.
    oof_names_ : list of str
        The names of those columns.
    leaderboard_ : Leaderboard
        Each member's out-of-fold `score` (accuracy, or `scoring`), `log_loss` and `seconds`, best
        first.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    text_features_ : list of str
        Those of them that held text, for the command to read as text.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [("stump", DecisionTreeClassifier(max_depth=1)), ("bayes", GaussianNB())]
    >>> stack = StackingClassifier(members).fit(X, y)
    >>> stack.oof_predictions_.shape, stack.leaderboard_["member"]
    ((150, 6), ['bayes', 'stump'])
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: Any = False,
        verbose: int = 0,
        refit: bool = True,
        memory: Any = None,
        scoring: Any = None,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.cv = cv
        self.stack_method = stack_method
        self.n_jobs = n_jobs
        self.passthrough = passthrough
        self.verbose = verbose
        self.refit = refit
        self.memory = memory
        self.scoring = scoring

    @available_if(final_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """Return each row's class. `predict_params` go to the final model."""
        codes = self._final_output("predict", X, **route_predict(self, predict_params))
        return self._labels[codes.astype(np.intp, copy=False)]

    @available_if(final_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class or, for several labels a row, of each label."""
        return self._final_output("predict_proba", X)

    @available_if(final_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the final model's scores."""
        return self._final_output("decision_function", X)

    def _final_output(self, method: str, X: Any, **params: Any) -> np.ndarray:
        features = self._features(X)
        return predict_aligned(
            self.final_estimator_, self._final_seen, method, features, self._n_classes, **params
        )

    def _unfitted_final(self) -> Any:
        return LogisticRegression() if self.final_estimator is None else self.final_estimator

    def _check_kinds(self, estimators: dict[str, Any]) -> None:
        final = self._unfitted_final()
        if not (hasattr(final, "fit") and is_classifier(final)):
            raise ValueError(f"'final_estimator' parameter should be a classifier. Got {final!r}.")

    def _remember_input(self, data: Data) -> None:
        super()._remember_input(data)
        assert data.classes is not None
        self._labels = labels = data.classes
        self.classes_ = labels if data.y.ndim == 1 else [labels[np.unique(y)] for y in data.y.T]
