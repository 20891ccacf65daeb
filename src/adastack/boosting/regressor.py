"""`AdaBoostRegressor`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adastack._utils.parameters import NONE, Allowed, ParameterError, one_of, real
from adastack.boosting.base import AdaBoost
from adastack.boosting.options import SHARED_PARAMETERS, make_recipe
from adastack.boosting.params import BoostingParams
from adastack.boosting.predicting import EnsembleRegressor
from adastack.columns import encode_values

# "linear" is the default of `loss`, so it has to mean something with either algorithm.
_LOSSES = {
    "R2": ("linear", "square", "exponential"),
    "gradient": ("linear", "squared_error", "absolute_error", "huber", "quantile"),
}
_DEFAULT_QUANTILES = {"huber": 0.9, "quantile": 0.5}


class AdaBoostRegressor(EnsembleRegressor, AdaBoost):
    """AdaBoost for values: a faster replacement for scikit-learn's class of the same name.

    With scikit-learn's arguments it draws the same rows and fits the same trees, up to ties. It
    also takes missing values and categories.

    Parameters
    ----------
    estimator : estimator, optional
        The learner, by default a tree of depth 3. The built-in engine grows a
        `DecisionTreeRegressor` that sets only its depth and size limits. Any other estimator or
        `Pipeline` is cloned and fitted.
    n_estimators : int, default=50
        The most rounds.
    learning_rate : float, default=1.0
        Multiplies each learner's say. A lower rate needs more rounds.
    loss : str, default="linear"
        For "R2": "linear", "square" or "exponential". For "gradient": "squared_error" (which the
        default then stands for), "absolute_error", "huber" or "quantile".
    algorithm : {"R2", "gradient"}, default="R2"
        Learners fit the target under shifting weights, and their weighted median is the
        prediction; or they fit the residuals, and are added up.
    sampling : {"auto", "resample", "reweight"}, default="auto"
        A learner gets rows drawn by weight, or all rows and their weights. "auto" is "resample" for
        "R2", as in scikit-learn, and "reweight" for "gradient".
    quantile : float, optional
        The quantile to predict under loss="quantile" (0.5), or that of the residuals beyond which
        loss="huber" is linear (0.9).
    max_depth : int, optional
        The depth of the default tree, which is otherwise 3. Not together with `estimator`.
    max_bins : int from 2 to 255, optional
        Split only at the edges of so many bins a column. By default splits are exact.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf of the default tree.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the weight in such a leaf.
    l2_regularization : float, default=0.0
        Shrinks a leaf as if it had this much more weight with a target of 0. For "gradient".
    subsample : float, default=1.0
        The share of rows that each learner sees, drawn without replacement.
    max_features : float, default=1.0
        The share of columns that each split chooses from.
    splitter : {"best", "random"}, default="best"
        With "random", each column offers one random edge between bins, as in extra trees.
    max_weight : float, optional
        No row's weight grows beyond this many times its first, so outliers cannot take over.
    categorical_features : "from_dtype", None, or names, positions or a mask, default="from_dtype"
        The columns of numbers that are categories. Columns of text always are.
    monotonic_cst : array-like of -1, 0 and 1, or dict from column name to those, optional
        The columns in which the prediction may only fall (-1) or only rise (1).
    early_stopping : bool, default=False
        Score held-out rows after each round, stop when that no longer improves, and keep the
        rounds up to the best.
    scoring : str, callable or None, default="loss"
        That score: the algorithm's own loss, a scikit-learn scorer, or for None that of `score`.
    validation_fraction : float, default=0.1
        The share of rows held out, unless `fit` gets `X_val`.
    n_iter_no_change : int, default=10
        Stop after this many rounds without improvement.
    tol : float, default=1e-7
        The least relative change that counts as improvement.
    warm_start : bool, default=False
        Let `fit` add rounds to the fitted ones, up to `n_estimators`.
    n_jobs : int, optional
        Threads for built-in trees: by default every allowed core. The model does not depend on it.
    verbose : int, default=0
        Show a progress bar on stderr.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    estimators_ : list
        The fitted learners, round by round. Built-in trees become scikit-learn's on first use.
    estimator_ : estimator
        The learner that those stand for.
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        Each round's say and weighted error, padded with 0 and 1 after an early stop.
    n_estimators_ : int
        The rounds kept.
    stop_reason_ : str
        "n_estimators", "perfect_fit", "no_better_than_chance", "weights_overflowed" or
        "early_stopping".
    validation_score_ : ndarray
        The held-out score after each round played, if `early_stopping`. Higher is better.
    feature_importances_ : ndarray of shape (n_features_in_,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    ensemble_ : Ensemble
        The trees as flat arrays.
    schema_ : Schema
        The columns and their categories.

    Examples
    --------
    >>> from adastack import AdaBoostRegressor
    >>> model = AdaBoostRegressor(algorithm="gradient").fit([[1], [2], [3]], [10, 20, 30])
    >>> model.predict([[2.2]]).round(6).tolist()
    [20.0]
    """

    _default_depth = 3
    _allowed: ClassVar[Mapping[str, Allowed]] = {
        **SHARED_PARAMETERS,
        "loss": one_of(*dict.fromkeys(_LOSSES["R2"] + _LOSSES["gradient"])),
        "algorithm": one_of(*_LOSSES),
        "sampling": one_of("auto", "resample", "reweight"),
        "quantile": NONE | real(0, 1, "()"),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        algorithm: str = "R2",
        sampling: str = "auto",
        quantile: float | None = None,
        max_depth: int | None = None,
        max_bins: int | None = None,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: float = 1.0,
        splitter: str = "best",
        max_weight: float | None = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        early_stopping: bool = False,
        scoring: Any = "loss",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.loss = loss
        self.algorithm = algorithm
        self.sampling = sampling
        self.quantile = quantile
        self.max_depth = max_depth
        self.max_bins = max_bins
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.l2_regularization = l2_regularization
        self.subsample = subsample
        self.max_features = max_features
        self.splitter = splitter
        self.max_weight = max_weight
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _encode_target(self, y: Any, n_rows: int, classes: Any) -> tuple[Any, NDArray[Any]]:
        return None, encode_values(y, n_rows)

    def _recipe(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        loss, is_r2 = self.loss, self.algorithm == "R2"
        if loss not in _LOSSES[self.algorithm]:
            raise ParameterError(
                f"algorithm={self.algorithm!r} takes a loss among {_LOSSES[self.algorithm]}, not "
                f"{loss!r}."
            )
        if self.quantile is not None and loss not in _DEFAULT_QUANTILES:
            raise ParameterError(
                "quantile needs algorithm='gradient' and loss='quantile' or 'huber'."
            )
        usual_sampling = "resample" if is_r2 and self.subsample == 1 else "reweight"
        return make_recipe(
            self,
            template,
            n_classes,
            n_rows,
            schema,
            sampling=usual_sampling if self.sampling == "auto" else self.sampling,
            loss="squared_error" if loss == "linear" and not is_r2 else loss,
            quantile=self.quantile or _DEFAULT_QUANTILES.get(loss, 0.5),
        )

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict` after each round."""
        yield from (scores[:, 0] for scores in self._staged_scores(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield R squared after each round."""
        from sklearn.metrics import r2_score

        for predicted in self.staged_predict(X):
            yield r2_score(y, predicted, sample_weight=sample_weight)
