"""A cluster fits the model of one machine, and predicts what that does."""

import logging
import pickle
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor, load, save
from adastack.dask import DaskAdaBoostClassifier, DaskAdaBoostRegressor, source, survey
from adastack.engine.binning import edges

pytestmark = pytest.mark.usefixtures("client")

N_ROWS = 3_000
CUTS = (0, 1, 700, 700, 2_000)  # an empty partition, one of one row, and another empty one

random = np.random.default_rng(0)
X = random.normal(size=(N_ROWS, 6))
VALUES = X[:, 0] * 3 + np.sin(X[:, 1] * 2) + X[:, 2] * X[:, 3] + random.normal(size=N_ROWS)
X[:, 4] = random.integers(7, size=N_ROWS)
X[random.random(X.shape) < 0.05] = np.nan
WEIGHTS = random.integers(4, size=N_ROWS) * random.random(N_ROWS)
TARGETS = {0: VALUES, 2: VALUES > 1, 3: np.digitize(VALUES, [-2, 1])}


def split(data, cuts=CUTS):
    """An array or a frame as a Dask one, cut at these rows."""
    edges = [0, *cuts, len(data)]
    if isinstance(data, np.ndarray):
        return da.from_array(data, chunks=(tuple(np.diff(edges).tolist()), *data.shape[1:]))
    parts = [data.iloc[start:stop] for start, stop in pairwise(edges)]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=data.iloc[:0], verify_meta=False)


def fit_both(n_classes, X, y, parameters, cuts=CUTS, **data):
    kind = DaskAdaBoostClassifier if n_classes else DaskAdaBoostRegressor
    model = kind(**{"n_estimators": 8, "random_state": 0} | parameters)
    expected = (AdaBoostClassifier if n_classes else AdaBoostRegressor)(
        **model.get_params(deep=False)
    )
    spread = {
        name: split(each, cuts if len(each) == len(y) else [50]) for name, each in data.items()
    }
    return model.fit(split(X, cuts), split(y, cuts), **spread), expected.fit(X, y, **data)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {"n_estimators": 40}),
        (3, {"max_depth": 6, "class_weight": "balanced"}),
        (3, {"max_depth": 2, "subsample": 0.5, "max_features": 0.5, "class_weight": {0: 0.0}}),
        (2, {"max_weight": 3.0, "monotonic_cst": [1, 0, 0, 0, 0, -1], "max_bins": 16}),
        (2, {"estimator": DecisionTreeClassifier(max_depth=3, min_samples_leaf=0.05)}),
        (3, {"algorithm": "SAMME.R", "max_depth": 2, "categorical_features": [4]}),
        (3, {"algorithm": "gentle", "splitter": "random", "n_estimators": 3}),
        (2, {"algorithm": "logit", "max_depth": 3, "l2_regularization": 1.0}),
        (3, {"algorithm": "logit", "max_depth": 2, "multi_strategy": "multi_output_tree"}),
        (0, {"loss": "square", "categorical_features": [4]}),
        (0, {"algorithm": "gradient", "min_samples_leaf": 20, "learning_rate": 0.3}),
    ],
)
def test_every_algorithm_gives_the_model_of_one_machine(n_classes, parameters, assert_same_model):
    assert_same_model(
        *fit_both(n_classes, X, TARGETS[n_classes], parameters, sample_weight=WEIGHTS)
    )


@pytest.mark.parametrize(
    "loss",
    ["poisson", "gamma", "tweedie", lambda y, raw: (raw - y, np.ones(len(y)))],
    ids=["poisson", "gamma", "tweedie", "function"],
)
def test_a_smooth_loss_gives_the_model_of_one_machine(loss):
    y = np.exp(VALUES / 4)
    parameters = {"algorithm": "gradient", "loss": loss, "early_stopping": True}
    validation = {"X_val": X[:200], "y_val": y[::-1][:200].copy()}
    model, expected = fit_both(0, X, y, parameters, sample_weight=WEIGHTS, **validation)
    assert model.n_estimators_ == expected.n_estimators_ < 8
    assert_allclose(model.predict(split(X)).compute(), expected.predict(X))


def test_a_target_out_of_range_is_refused_with_its_row():
    y = np.ones(N_ROWS)
    y[[900, 2_500]] = -2, -3
    with pytest.raises(ValueError, match=r"row 900 has -2 \(2 such"):
        DaskAdaBoostRegressor(algorithm="gradient", loss="poisson").fit(split(X), split(y))


@settings(max_examples=5)
@given(st.lists(st.integers(0, N_ROWS), max_size=20).map(sorted))
def test_any_partitioning_gives_the_same_model(assert_same_model, cuts):
    assert_same_model(*fit_both(3, X, TARGETS[3], {"max_depth": 2}, cuts), tolerance=0)


def test_edges_come_from_the_same_sample_of_rows(monkeypatch, assert_same_model):
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 400)
    wide = np.tile(X, 4) + np.random.default_rng(0).normal(size=(N_ROWS, 24))
    assert_same_model(*fit_both(2, wide, TARGETS[2], {}, sample_weight=WEIGHTS))


def test_partitions_may_lack_classes_categories_and_weight(titanic, assert_same_model):
    frame, y = titanic
    order = np.lexsort([frame["sex"], y])
    frame, y = frame.iloc[order], y.iloc[order].map({0: "died", 1: "lived"})
    frame["embarked"] = frame["embarked"].where(np.arange(len(y)) > 300)
    weights = pd.Series(np.arange(len(y)) >= 20, dtype=float)
    models = fit_both(2, frame, y, {"max_depth": 2}, (0, 20, 300, 900), sample_weight=weights)
    assert_same_model(*models)
    assert models[0].feature_names_in_.tolist() == frame.columns.tolist()


def test_an_ordered_category_takes_a_constraint(titanic, assert_same_model):
    frame, y = titanic
    frame["embarked"] = pd.Categorical(frame["embarked"], ["S", "unseen", "Q", "C"], ordered=True)
    models = fit_both(2, frame, y, {"monotonic_cst": {"embarked": 1}}, (0, 300, 900))
    assert_same_model(*models)
    assert any(column.ordered for column in models[0].schema_.columns)


def test_parquet_files_stay_in_step_with_their_target(titanic, tmp_path, assert_same_model):
    frame, y = titanic
    split(frame.assign(y=y), range(100, 1300, 100)).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    table = table[table["fare"] > 10]
    model = DaskAdaBoostClassifier(n_estimators=5).fit(table.drop(columns="y"), table["y"])
    kept = frame["fare"] > 10
    assert_same_model(
        model, AdaBoostClassifier(**model.get_params(deep=False)).fit(frame[kept], y[kept])
    )


def test_arrays_are_lined_up_whatever_their_chunks(assert_same_model):
    model = DaskAdaBoostClassifier(n_estimators=5)
    model.fit(da.from_array(X, chunks=(1_000, 2)), da.from_array(TARGETS[2], chunks=777))
    assert_same_model(model, AdaBoostClassifier(**model.get_params(deep=False)).fit(X, TARGETS[2]))


def test_levels_past_255_give_the_model_of_one_machine(assert_same_model):
    shops = np.sort(np.random.default_rng(0).integers(600, size=N_ROWS))
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "x": X[:, 0]})
    models = fit_both(2, frame, pd.Series(VALUES + 6 * (shops % 2) > 3), {"max_depth": 3})
    assert_same_model(*models)
    assert {2, 3} & set(models[0].ensemble_.feature.tolist())


def test_only_the_commonest_levels_are_counted(monkeypatch):
    monkeypatch.setattr(survey, "MAX_COUNTED_LEVELS", 2)
    statistics = survey.column_statistics([[level] for level in "aabcccd"])
    assert survey._commonest_levels(statistics).counts == [{"c": 3, "a": 2}]


@pytest.mark.parametrize(
    ("n_classes", "algorithm"), [(3, "SAMME"), (2, "logit"), (0, "R2"), (0, "gradient")]
)
def test_early_stopping_on_given_rows_equals_one_machine(n_classes, algorithm, assert_same_model):
    y, parameters = TARGETS[n_classes], {"algorithm": algorithm, "max_depth": 3}
    parameters |= {"early_stopping": True, "n_iter_no_change": 2, "n_estimators": 60, "tol": 0.01}
    validation = {"X_val": X[2_500:], "y_val": y[2_500:], "sample_weight_val": WEIGHTS[2_500:]}
    model, expected = fit_both(n_classes, X[:2_500], y[:2_500], parameters, **validation)
    assert model.stop_reason_ == "early_stopping"
    assert_same_model(model, expected)


def test_the_rows_held_out_do_not_depend_on_the_partitions(assert_same_model):
    model = DaskAdaBoostRegressor(n_estimators=4, early_stopping=True, random_state=0)
    one, other = (clone(model).fit(split(X, cuts), split(VALUES, cuts)) for cuts in (CUTS, [5]))
    assert_same_model(one, other)
    assert one.ensemble_.n_samples[0] == pytest.approx(0.9 * N_ROWS, rel=0.02)


def test_early_stopping_holds_out_whole_groups():
    groups = np.array([f"group {row % 30}" for row in range(N_ROWS)], object)
    model = DaskAdaBoostRegressor(n_estimators=2, early_stopping=True, validation_fraction=0.3)
    model.set_params(random_state=0).fit(split(X), split(VALUES), groups=split(groups))
    assert model.ensemble_.n_samples[0] in range(100, N_ROWS, 100)
    with pytest.raises(ValueError, match="too few rows or groups"):
        model.fit(split(X), split(VALUES), groups=split(np.zeros(N_ROWS)))


def test_a_stump_costs_one_round_trip_and_no_rows(caplog):
    caplog.set_level(logging.INFO, "adastack.dask")
    for n_rounds, n_copies in (5, 1), (25, 1), (25, 4):
        data = (split(np.concatenate([each] * n_copies)) for each in (X, TARGETS[2]))
        DaskAdaBoostClassifier(n_estimators=n_rounds, max_bins=32).fit(*data)
    short, long, large = (each.args[0] for each in caplog.records if each.name == "adastack.dask")
    assert long.n_trips - short.n_trips == 20
    assert large.bytes_in == pytest.approx(long.bytes_in, rel=0.01)


def test_a_fit_leaves_nothing_on_the_cluster(client):
    DaskAdaBoostClassifier(n_estimators=2).fit(split(X), split(TARGETS[2]))
    client.submit(int, pure=False).result()  # what was released before this has gone
    scheduler = client.cluster.scheduler
    assert not any(worker.actors for worker in scheduler.workers.values())
    assert client.direct_to_workers is None


def test_messages_can_go_through_the_scheduler(client, monkeypatch, assert_same_model):
    monkeypatch.setattr(client, "direct_to_workers", False)
    assert_same_model(*fit_both(2, X, TARGETS[2], {"max_depth": 2}))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_predictions_on_arrays_are_lazy_and_the_local_ones(n_classes):
    y = TARGETS[n_classes]
    model, expected = fit_both(n_classes, X, y, {})
    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    for method in methods if n_classes else methods[:1]:
        lazy, answer = getattr(model, method)(split(X)), getattr(expected, method)(X)
        assert (lazy.chunks[0], lazy.shape, lazy.dtype) == (
            split(X).chunks[0],
            answer.shape,
            answer.dtype,
        )
        assert_allclose(lazy.compute(), answer, atol=1e-9)
        assert_allclose(getattr(model, method)(X), answer, atol=1e-9)
    score = pytest.approx(expected.score(X, y, WEIGHTS))
    assert model.score(split(X), split(y), split(WEIGHTS)) == score == model.score(X, y, WEIGHTS)
    model.predict(split(X).map_blocks(pytest.fail, meta=X[:0]))  # nothing is computed


def test_predictions_on_frames_keep_the_index(titanic):
    frame, y = titanic
    frame.index = y.index = frame.index * 2
    model, expected = fit_both(2, frame, y.map({0: "died", 1: "lived"}), {}, [0, 500])
    table = split(frame[frame.columns[::-1]], [0, 500])
    whole = table.assign(guess=model.predict(table)).compute()
    assert_array_equal(whole["guess"], expected.predict(frame))
    shares = pd.DataFrame(expected.predict_proba(frame), frame.index, ["died", "lived"])
    pd.testing.assert_frame_equal(model.predict_proba(table).compute(), shares)


def test_to_local_gives_the_ordinary_estimator(tmp_path, assert_same_model):
    model, expected = fit_both(3, X, TARGETS[3], {})
    local = model.to_local()
    assert type(local) is AdaBoostClassifier
    assert local.get_params() == expected.get_params()
    assert b"dask" not in pickle.dumps(local)
    save(local, tmp_path / "model")
    assert_same_model(load(tmp_path / "model"), expected)
    assert_same_model(pickle.loads(pickle.dumps(model)), expected)
    with pytest.raises(TypeError, match="bring all of X to the client"):
        next(model.staged_predict(split(X)))
    with pytest.raises(NotFittedError):
        clone(model).predict(split(X))


def changed(array, row, value):
    array = array.astype(float)
    array[row] = value
    return split(array)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"X": X}, "X must be a Dask array or frame, not ndarray"),
        ({"y": TARGETS[2]}, "y must be a Dask array or frame"),
        ({"y": None}, "requires y"),
        ({"y": split(TARGETS[2][1:])}, "y has 2999 rows, but should have 3000"),
        ({"y": split(pd.Series(TARGETS[2]), [9])}, "X has 6 partitions and y has 2"),
        ({"y": split(pd.Series(TARGETS[2]), (0, 1, 700, 700, 2_001))}, "partitioned alike"),
        ({"y": changed(TARGETS[2], 703, np.nan)}, "Partition 4: Input y contains NaN.* row 3"),
        ({"y": split(VALUES)}, "continuous"),
        ({"X": changed(X, 5, np.inf)}, "Partition 2: .*infinity"),
        ({"X": split(X).map_blocks(sparse.csr_array, meta=X[:0])}, "X is sparse"),
        ({"X": split(X[:0], [0]), "y": split(VALUES[:0], [0])}, "X has no rows"),
        ({"sample_weight": changed(WEIGHTS, 5, -1)}, "Negative values"),
        ({"sample_weight": split(WEIGHTS * 0)}, "No training row has a weight"),
        ({"X_val": split(X), "y_val": split(TARGETS[3])}, r"labels \[2\] are not among"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, message):
    model = DaskAdaBoostClassifier(early_stopping="X_val" in data)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(**{"X": split(X), "y": split(TARGETS[2])} | data)


def test_histograms_beyond_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(source, "MAX_HISTOGRAM_BYTES", 2**20)
    with pytest.raises(ValueError, match="histograms of a tree of depth 8"):
        DaskAdaBoostRegressor(max_depth=8).fit(split(X), split(VALUES))


def test_early_stopping_keeps_copies_on_one_side(client):
    random = np.random.default_rng(0)
    rows, labels = np.tile(random.normal(size=(400, 4)), (3, 1)), np.tile(random.random(400), 3)
    model = DaskAdaBoostClassifier(max_depth=6, early_stopping=True, random_state=0)
    model.fit(da.from_array(rows, (300, 4)), da.from_array(labels > 0.5, 300))
    assert model.validation_score_.max() < -0.6


def test_early_stopping_holds_out_the_end_of_a_time_series(client):
    table = pd.DataFrame({"day": pd.date_range("2020", periods=900), "y": np.arange(900.0)})
    table = dd.from_pandas(table, npartitions=3)
    model = DaskAdaBoostRegressor(algorithm="gradient", early_stopping=True, random_state=0)
    model.fit(table[["day"]], table["y"])
    assert model.validation_score_.max() < -(45**2)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_callbacks_run_on_the_client_with_the_scores_of_one_machine(n_classes):
    numbers, y = [], TARGETS[n_classes]
    settings = {"callbacks": [lambda number, scores: numbers.append(number) or number == 3]}
    model, expected = fit_both(n_classes, X, y, settings, X_val=X[:200], y_val=y[:200])
    assert (numbers, model.stop_reason_) == ([1, 2, 3] * 2, "callback")
    for name in "training_loss", "validation_loss":
        assert_allclose(model.history_[name], expected.history_[name])
