"""The stack for a numeric target."""

from typing import Any

from sklearn.base import RegressorMixin, is_regressor
from sklearn.linear_model import RidgeCV
from sklearn.utils.metaestimators import available_if

from adastack.stacking.arguments.routing import route_predict
from adastack.stacking.base import BaseStacking, final_has


class StackingRegressor(RegressorMixin, BaseStacking):
    """A final regressor fitted on the out-of-fold predictions of several members.

    A replacement for `sklearn.ensemble.StackingRegressor`.

    Parameters
    ----------
    estimators : list of (str, regressor)
        The members. "drop" leaves one out.
    final_estimator : regressor, default=RidgeCV()
    cv : int, splitter, iterable of (train, test) indices or "prefit", default=5
        A number gives unshuffled folds that keep groups whole.
    n_jobs, passthrough, verbose, refit, memory, scoring
        As in `StackingClassifier`.

    Attributes
    ----------
    oof_predictions_ : ndarray of shape (n_rows, n_columns)
        The members' out-of-fold predictions, in the order of X; NaN where no fold covers a row.
        A member has one column, or one for each quantile that it predicts.
    leaderboard_ : Leaderboard
        Each member's out-of-fold `score` (R squared, or `scoring`), `rmse` and `seconds`, best
        first.
    estimators_, named_estimators_, member_names_, final_estimator_, oof_names_
        As in `StackingClassifier`, like the attributes that describe the input.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> members = [("tree", DecisionTreeRegressor(max_depth=2)), ("linear", LinearRegression())]
    >>> StackingRegressor(members, refit=False).fit(X, y).leaderboard_["member"]
    ['linear', 'tree']
    """

    stack_method = "predict"

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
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
        self.n_jobs = n_jobs
        self.passthrough = passthrough
        self.verbose = verbose
        self.refit = refit
        self.memory = memory
        self.scoring = scoring

    @available_if(final_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> Any:
        """Return the final model's prediction. `predict_params`, like `return_std`, go to it."""
        features = self._features(X)
        return self.final_estimator_.predict(features, **route_predict(self, predict_params))

    def _unfitted_final(self) -> Any:
        return RidgeCV() if self.final_estimator is None else self.final_estimator

    def _check_kinds(self, estimators: dict[str, Any]) -> None:
        for name, estimator in (estimators | {"final_estimator": self._unfitted_final()}).items():
            if not (hasattr(estimator, "fit") and is_regressor(estimator)):
                raise ValueError(f"{name!r} should be a regressor. Got {estimator!r}.")
