"""`DaskAdaBoostClassifier` and `DaskAdaBoostRegressor`."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partialmethod
from typing import Any, ClassVar, Self

import cloudpickle  # Dask's own serialiser
import dask
import numpy as np
from distributed import Client, get_client
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from adastack._jit.thread_pool import ONE_THREAD
from adastack._utils.parameters import ParameterError, check_parameters
from adastack.boosting import AdaBoostClassifier, AdaBoostRegressor
from adastack.boosting.algorithms import algorithm_named
from adastack.boosting.assembly import assemble
from adastack.boosting.calibration import Calibration
from adastack.boosting.data.sampling import MAX_SEED
from adastack.boosting.data.shard import Shard
from adastack.boosting.estimators.base import AdaBoost
from adastack.boosting.estimators.classifier import class_factors
from adastack.boosting.estimators.resolving import is_built_in, template_of
from adastack.boosting.loop import Callback, start
from adastack.boosting.perfect_fit import let_last_learner_decide
from adastack.dask.cluster import ClusterRows
from adastack.dask.loading import Encoding, Loader
from adastack.dask.partitions import Collections, Partitions
from adastack.dask.predicting import predict_lazily, score_on_cluster
from adastack.dask.source import MAX_DEPTH, check_size
from adastack.dask.survey import survey
from adastack.engine import MAX_BINS
from adastack.losses import CustomLoss, Loss


class DaskAdaBoost(AdaBoost):
    """The steps of `fit` that differ on a cluster, and lazy prediction."""

    _local_class: ClassVar[type[AdaBoost]]

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        validation: tuple[Any, Any, Any] = (None, None, None),
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        check_parameters(self, self._allowed)
        self._check_validation(*validation)
        template = template_of(self)
        _refuse_local_options(self, template)
        tables = [Collections(X, y, sample_weight, groups)]
        if validation[0] is not None:
            tables.append(Collections(*validation))
        loader = self._survey(Partitions(_current_client(), *tables))
        schema, classes = loader.encoding.schema, loader.encoding.classes
        params = self._resolve(
            template, 0 if classes is None else len(classes), loader.n_rows, schema
        )
        if isinstance(loss := params.loss, CustomLoss):
            params = replace(params, loss=replace(loss, function=_SentByValue(loss.function)))
        assert params.tree is not None
        assert self.max_bins is not None
        calibrator = loader.take_samples(self.max_bins)
        check_size(loader.empty_table(), params.tree, loader.n_rows)

        with ClusterRows(loader, self.n_jobs if (self.n_jobs or 0) > 0 else None) as rows:
            if params.loss is not None and not params.n_classes:
                _check_target(rows, params.loss)
            random = check_random_state(self.random_state)
            algorithm = start(rows, params, random, is_validated=bool(self.early_stopping))
            result, scores = self._run(algorithm, callbacks)
        ensemble = assemble(result, params, schema.n_categories > 0)
        if self._may_be_outvoted(result, params) and not loader.is_perfect(ensemble):
            result = let_last_learner_decide(result)
            ensemble = assemble(result, params, schema.n_categories > 0)
        if calibrator is not None:

            def fit() -> Calibration:
                enlarged = calibrator.enlarged_for(params, ensemble, loader.larger_calibrator)
                return enlarged.fit(params, ensemble, ONE_THREAD)

            ensemble = self._calibrated(ensemble, classes, params, fit)
        self._describe_input(schema)
        self._set_fitted(ensemble, result, params, template, scores)
        return self

    def _survey(self, partitions: Partitions) -> Loader:
        """Learn the columns and classes, and settle each row's weight and role."""
        targets, (training, *validation) = survey(
            partitions, self.categorical_features, is_classifier(self)
        )
        if training.statistics is None:
            raise ValueError("X has no rows: all its partitions are empty.")
        classes, factors, sizes = training.classes, None, training.sizes
        for extra in validation:
            sizes += extra.sizes
            if extra.classes is not None:  # refuse labels that training lacks
                self._encode_target(extra.classes, len(extra.classes), classes)
        if getattr(self, "class_weight", None) is not None:
            assert classes is not None
            assert training.class_totals is not None
            factors = class_factors(self.class_weight, classes, training.class_totals)
        share, seed = 0.0, 0
        if self.early_stopping and not validation:
            share = self.validation_fraction
            seed = check_random_state(self.random_state).randint(MAX_SEED)
        encoding = Encoding(
            training.statistics.schema(level_blocks=True, monotonic_cst=self.monotonic_cst),
            classes,
            factors,
            share,
            seed,
        )
        loader = Loader(partitions, targets, sizes, encoding)
        if self.early_stopping and not (loader.n_held_out and loader.n_rows):
            raise ValueError(
                f"Early stopping holds out {loader.n_held_out} of {sum(sizes)} rows, as there are "
                "too few rows or groups. Pass X_val and y_val with rows in them."
            )
        return loader

    def to_local(self) -> Any:
        """Return a copy as the ordinary estimator, to save, export or explain. It needs no Dask."""
        local = self._local_class()
        local.__setstate__(deepcopy(self.__getstate__()))
        return local

    def predict(self, X: Any) -> Any:
        """Predict each partition, lazily.

        Returns
        -------
        predictions : Dask array for an array, or Dask series with the index of a frame
            Data that is not in Dask gets the ordinary estimator's answer, at once.
        """
        return self._predict("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R squared of a regressor."""
        self._require_fit()
        if not dask.is_dask_collection(X):
            return self.to_local().score(X, y, sample_weight)
        partitions = Partitions(_current_client(), Collections(X, y, sample_weight))
        return score_on_cluster(self.to_local(), partitions)

    def _predict(self, method: str, X: Any) -> Any:
        self._require_fit()
        if not dask.is_dask_collection(X):
            return getattr(self._local_class, method)(self, X)
        return predict_lazily(self.to_local(), method, X)

    def _encode(self, X: Any) -> Any:
        if dask.is_dask_collection(X):
            raise TypeError(
                "This would bring all of X to the client. Only predict, score and their like run "
                "on the cluster: pass a part that you have computed."
            )
        return super()._encode(X)


class DaskAdaBoostClassifier(DaskAdaBoost, AdaBoostClassifier):
    """`AdaBoostClassifier` on a Dask array or frame, on the cluster of the current `Client`.

    The rows stay on the workers, and the model is the one that one machine fits with the same
    parameters. Those are `AdaBoostClassifier`'s, as are the attributes, but for these.

    Parameters
    ----------
    max_bins : int from 2 to 255, default=255
        Splits are never exact.
    estimator : DecisionTreeClassifier or DecisionTreeRegressor, optional
        Only a tree that the built-in engine grows, with a `max_depth` of at most 16.
    sampling : {"reweight"}, default="reweight"
    scoring : {"loss"}, default="loss"
    warm_start : {False}, default=False
    n_jobs : int, optional
        The most threads on each worker: by default all that it has.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.arange(100, chunks=25)[:, None]
    >>> any_port = {"dashboard_address": "127.0.0.1:0"}
    >>> with Client(processes=False, host="127.0.0.1", protocol="tcp", **any_port):
    ...     model = DaskAdaBoostClassifier().fit(X, X[:, 0] >= 50)
    ...     model.predict(X[48:52]).compute().tolist()
    [False, False, True, True]
    """

    _local_class = AdaBoostClassifier
    __init__ = partialmethod(AdaBoostClassifier.__init__, max_bins=MAX_BINS)

    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each of `classes_`, as lazily as `predict`."""
        return self._predict("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`, as lazily as `predict`."""
        return self._predict("predict_log_proba", X)

    def decision_function(self, X: Any) -> Any:
        """Return each class's raw prediction, as lazily as `predict`."""
        return self._predict("decision_function", X)


class DaskAdaBoostRegressor(DaskAdaBoost, AdaBoostRegressor):
    """`AdaBoostRegressor` on a Dask array or frame, on the cluster of the current `Client`.

    Its parameters differ from `AdaBoostRegressor`'s as those of `DaskAdaBoostClassifier` do, and in
    these two.

    Parameters
    ----------
    sampling : {"reweight"}, default="reweight"
        R2 weighs the rows, and does not draw them as it does by default on one machine.
    loss : str or callable, default="linear"
        Any for "R2". For "gradient" any but "absolute_error", "huber" and "quantile".

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.arange(100, chunks=25)[:, None]
    >>> any_port = {"dashboard_address": "127.0.0.1:0"}
    >>> with Client(processes=False, host="127.0.0.1", protocol="tcp", **any_port):
    ...     model = DaskAdaBoostRegressor(algorithm="gradient").fit(X, X[:, 0] // 50)
    >>> model.to_local().predict([[70]]).round(6).tolist()
    [1.0]
    """

    _local_class = AdaBoostRegressor
    __init__ = partialmethod(AdaBoostRegressor.__init__, max_bins=MAX_BINS, sampling="reweight")


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask cluster to run on. Make a distributed.Client first."
        ) from None


class _SentByValue:
    """A function that reaches the workers whole, as they cannot import a lambda or a notebook's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._pickled = function, cloudpickle.dumps(function)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (self._pickled,)


def _check_target(rows: ClusterRows, loss: Loss) -> None:
    """`Loss.check_target` for rows on a cluster."""
    if n_rows := int(rows.total(_count_out_of_range, loss)):
        first = int(-rows.largest(_negated_first_out_of_range, loss))
        raise loss.range_error(first, rows.total(_target_at, first), n_rows)


def _rows_out_of_range(shard: Shard, loss: Loss) -> NDArray[np.intp]:
    weights = shard.sample_weight.copy()
    weights[shard.held_out] = shard.held_out_weight
    return shard.first_row + loss.rows_out_of_range(shard.y, weights)


def _count_out_of_range(shard: Shard, loss: Loss) -> int:
    return len(_rows_out_of_range(shard, loss))


def _negated_first_out_of_range(shard: Shard, loss: Loss) -> float:
    return -float(min(_rows_out_of_range(shard, loss), default=np.inf))


def _target_at(shard: Shard, row: int) -> float:
    at = row - shard.first_row
    return float(shard.y[at]) if 0 <= at < len(shard.y) else 0.0


def _refuse_local_options(model: Any, template: Any) -> None:
    """Refuse, before any data is read, what needs all the rows in one process."""
    loss_name = getattr(model, "loss", "")
    loss = algorithm_named(model.algorithm).make_loss(2 * is_classifier(model), loss_name)
    refusals = (
        (
            not is_built_in(model.estimator),
            f"The estimator {type(model.estimator).__name__}, with these settings, is no built-in "
            "tree and would need all the rows. Use the default tree, with max_depth and the like.",
        ),
        (
            model.max_bins is None,
            "max_bins=None asks for exact splits, which sort all the rows. Use up to 255 bins.",
        ),
        (
            model.sampling != "reweight",
            f"sampling={model.sampling!r} can draw from all the rows by weight. Use "
            "sampling='reweight', with subsample or class_weight='balanced' if you wish.",
        ),
        (
            loss is not None and loss.needs_leaf_update,
            f"loss={loss_name!r} sets each leaf to a quantile of all its rows. "
            "Use loss='squared_error', 'poisson', 'gamma' or 'tweedie'.",
        ),
        (
            (getattr(template, "max_depth", 0) or MAX_DEPTH + 1) > MAX_DEPTH,
            f"A histogram of every leaf has to travel. Set a max_depth of at most {MAX_DEPTH}.",
        ),
        (
            model.early_stopping and model.scoring != "loss",
            f"scoring={model.scoring!r} needs all the held-out rows at once. Use scoring='loss'.",
        ),
        (
            model.warm_start,
            "warm_start needs the rows' values, and workers keep only bins. Fit all in one call.",
        ),
    )
    for is_refused, reason in refusals:
        if is_refused:
            raise ParameterError(f"{type(model).__name__} cannot do this on a cluster. {reason}")
