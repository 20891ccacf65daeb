"""`AdaBoostClassifier`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adastack._utils.parameters import NONE, Allowed, instance, one_of
from adastack.boosting.base import AdaBoost
from adastack.boosting.options import SHARED_PARAMETERS, make_recipe
from adastack.boosting.params import BoostingParams
from adastack.boosting.predicting import EnsembleClassifier
from adastack.boosting.scores import plain_scale
from adastack.boosting.training import Problem
from adastack.columns import encode_known_labels, encode_labels
from adastack.engine import MAX_CLASSES


class AdaBoostClassifier(EnsembleClassifier, AdaBoost):
    """AdaBoost for classes: a faster replacement for scikit-learn's class of the same name.

    With scikit-learn's arguments it fits the same trees, up to ties. It also takes missing values
    and categories, and its probabilities are real ones.

    Parameters
    ----------
    estimator : estimator, optional
        The learner, by default a stump. The built-in engine grows a `DecisionTreeClassifier` that
        sets only its depth and size limits. Any other estimator or `Pipeline` is cloned and fitted.
    n_estimators : int, default=50
        The most rounds.
    learning_rate : float, default=1.0
        Multiplies each learner's say. A lower rate needs more rounds.
    algorithm : {"SAMME", "SAMME.R", "gentle", "logit"}, default="SAMME"
        Learners vote for a class; add the logarithms of their class shares; fit the labels -1 and
        1 by least squares; or take Newton steps on the log loss. The last two fit regressors.
    sampling : {"reweight", "resample", "balanced"}, default="reweight"
        A learner gets the weights; gets rows drawn by weight; or gets as many such rows of each
        class as the rarest has (RUSBoost).
    probability : {"calibrated", "sklearn"}, default="calibrated"
        Probabilities are the softmax of the scores times a fitted number, or a fixed one as in
        scikit-learn. The scores of "logit" are log-odds as they are.
    class_weight : "balanced" or dict from label to weight, optional
        Multiplies `sample_weight`.
    multi_strategy : {"one_output_per_tree", "multi_output_tree"}, default="one_output_per_tree"
        For "logit" above two classes: a tree for each class in each round, or one for all.
    max_depth : int, optional
        The depth of the default tree, which is otherwise 1. Not together with `estimator`.
    max_bins : int from 2 to 255, optional
        Split only at the edges of so many bins a column. By default splits are exact.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf of the default tree.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the weight in such a leaf.
    l2_regularization : float, default=0.0
        Shrinks a leaf as if it had this much more weight with a target of 0. For "gentle" and
        "logit".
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
    classes_ : ndarray of shape (n_classes_,)
    n_classes_ : int
    probability_scale_ : float
        The factor from `decision_function` to log-odds.

    Examples
    --------
    >>> from adastack import AdaBoostClassifier
    >>> X = [[22, "male"], [28, "female"], [None, "female"], [35, "male"]]
    >>> model = AdaBoostClassifier().fit(X, ["died", "lived", "lived", "died"])
    >>> model.predict([[30, "female"]]).tolist()
    ['lived']
    """

    _default_depth = 1
    _allowed: ClassVar[Mapping[str, Allowed]] = {
        **SHARED_PARAMETERS,
        "algorithm": one_of("SAMME", "SAMME.R", "gentle", "logit"),
        "sampling": one_of("reweight", "resample", "balanced"),
        "probability": one_of("calibrated", "sklearn"),
        "class_weight": NONE | one_of("balanced") | instance("a dict", dict),
        "multi_strategy": one_of("one_output_per_tree", "multi_output_tree"),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "SAMME",
        sampling: str = "reweight",
        probability: str = "calibrated",
        class_weight: Any = None,
        multi_strategy: str = "one_output_per_tree",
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
        self.algorithm = algorithm
        self.sampling = sampling
        self.probability = probability
        self.class_weight = class_weight
        self.multi_strategy = multi_strategy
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
        if classes is None:
            return encode_labels(y, n_rows)
        return classes, encode_known_labels(y, n_rows, classes)

    def _recipe(self, template: Any, n_classes: int, n_rows: int, schema: Any) -> BoostingParams:
        if n_classes > MAX_CLASSES:
            raise ValueError(
                f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. If it is a "
                "quantity, use AdaBoostRegressor."
            )
        return make_recipe(self, template, n_classes, n_rows, schema, sampling=self.sampling)

    def _weigh(self, problem: Problem) -> Problem:
        if self.class_weight is None:
            return problem
        assert problem.classes is not None
        n_rows, weights = problem.X.shape[0], problem.sample_weight
        own = None if weights is None else weights[:n_rows] / weights.max()
        totals = np.bincount(problem.y[:n_rows], own, len(problem.classes))
        factors = class_factors(self.class_weight, problem.classes, totals)[problem.y]
        return replace(problem, sample_weight=factors if weights is None else factors * weights)

    def _finish(self, classes: Any, recipe: BoostingParams, calibrate: Callable[[], float]) -> None:
        scale = plain_scale(recipe.algorithm, recipe.n_classes)
        needs_scale = recipe.algorithm != "logit" and recipe.n_classes > 1
        if needs_scale and self.probability == "calibrated":
            scale = calibrate()
        self.classes_, self.n_classes_ = classes, recipe.n_classes
        self.probability_scale_ = scale

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `decision_function` after each round."""
        yield from map(self._as_decision, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield `predict` after each round."""
        yield from map(self._as_labels, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict_proba` after each round, with the final model's `probability_scale_`."""
        yield from map(self._as_probabilities, self._staged_scores(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each round."""
        from sklearn.metrics import accuracy_score

        for predicted in self.staged_predict(X):
            yield accuracy_score(y, predicted, sample_weight=sample_weight)


def class_factors(
    class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]
) -> NDArray[np.float64]:
    """Each class's factor under `class_weight`, given the total sample weight of each."""
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    # A fold may lack a class, so an unknown label counts as a mistake only if one is left over.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which y lacks. Its labels are {labels}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight}.")
    return factors
