"""`--scheduler`, and stacks on joblib's Dask back end."""

import json
import socket
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import get_task_stream
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

from adastack import (
    AdaBoostClassifier,
    AutoBoostClassifier,
    AutoStackRegressor,
    StackingClassifier,
    load,
)
from adastack.auto.preparation.dataset import CVDataset
from adastack.cli import main
from adastack.cli.cluster import connection, training
from adastack.validation.data import Data


@pytest.fixture
def run(capsys):
    """Run the command in this process. Return its stdout and its stderr."""

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return out, err

    return run


@pytest.fixture
def table(titanic, tmp_path, monkeypatch):
    """The example table, also in four files: one empty, and one with other habits."""
    monkeypatch.chdir(tmp_path)
    X, y = titanic
    table = X.assign(id=np.arange(len(y)), survived=y.where(y.index % 100 > 0))
    Path("data").mkdir()
    shouted = table[1_200:].assign(sex=table["sex"].str.upper())[table.columns[::-1]]
    for number, part in enumerate([table[:500], table[:0], table[500:1_200], shouted]):
        part.to_parquet(f"data/{number}.parquet", index=False)
    return table


@pytest.fixture
def scheduler(client):
    return f"--scheduler {client.scheduler.address}"


def test_fit_gives_the_model_and_the_description_of_one_machine(
    run, table, scheduler, assert_same_model
):
    line = "fit data/*.parquet -t survived --weight pclass --json --model adaboost"
    local = json.loads(run(line)[0])
    spread = json.loads(run(f"{line} {scheduler}")[0])
    assert spread.pop("scores") == pytest.approx(local.pop("scores"), abs=0.02)
    assert spread == local
    assert (spread["rows_without_target"], spread["left_out"]["id"]) == (14, "identifier")

    X = table.dropna(subset="survived").drop(columns="id")
    y, weights = X.pop("survived").astype(int), X.pop("pclass")
    expected = AdaBoostClassifier(max_bins=255, random_state=0).fit(X, y, weights)
    assert_same_model(load("model.adastack"), expected)


def test_a_sample_settles_the_columns_and_all_rows_train(run, table, scheduler, monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(connection, "_MOST_CELLS", 2_000)
    out, err = run(
        f"fit data/*.parquet -t age --categorical pclass --json --model adaboost {scheduler}"
    )
    summary, n_labelled = json.loads(out), table["age"].count()
    assert summary["rows_read"] - summary["rows_without_target"] == n_labelled
    assert summary["range"] == [table["age"].min(), table["age"].max()]
    assert "from a sample of" in summary["validation"]
    assert f"left out {len(table) - n_labelled} rows in all" in err
    model = load("model.adastack")
    assert model.ensemble_.n_samples[0] == n_labelled
    assert model.schema_.columns[0].categories == ("1", "2", "3")


def test_predict_writes_what_one_machine_does(run, table, scheduler, monkeypatch):
    monkeypatch.setattr(connection, "_MOST_CELLS", 1_000)
    run("fit data/0.parquet -t survived --model adaboost")
    table.assign(embarked="Moon").to_parquet("data/4.parquet", index=False)
    line = "predict model.adastack data/*.parquet --id id --proba"
    out, err = run(f"{line} {scheduler}")
    assert (out, err) == run(line)
    assert out.count("\n") == 1 + 2 * len(table)
    assert "'Moon', in 1,309 rows" in err


def test_the_auto_models_spread_their_folds(run, table, scheduler, client):
    with get_task_stream(client) as stream:
        run(f"fit data/0.parquet -t survived --model additive {scheduler}")
    assert len(stream.data) >= 5


def test_bad_files_are_named(run, table, scheduler):
    fit = f"fit data/* -t survived {scheduler}"
    assert "which is an input" in run(f"{fit} -o data/0.parquet", 1)[1]
    table.assign(fare=np.inf).to_parquet("data/4.parquet", index=False)
    assert "row 1311: column 'fare' has 'inf'" in run(fit, 1)[1]
    table.drop(columns="fare").to_parquet("data/4.parquet", index=False)
    assert "data/4.parquet and data/0.parquet differ in their columns: 'fare'" in run(fit, 1)[1]
    table.to_csv("data/4.parquet")
    assert "data/4.parquet is not Parquet" in run(fit, 1)[1]
    assert "No such file" in run(f"fit none/*.parquet -t survived {scheduler}", 1)[1]


def test_an_address_with_no_scheduler_gets_one_line(run, table, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        err = run(f"fit data/*.parquet -t survived --scheduler {address}", 1)[1]
    assert err.startswith(f"error: There is no Dask scheduler at {address}")
    assert err.count("\n") == 1


def test_local_starts_a_cluster_on_loopback(run, table, monkeypatch):
    seen, open_files = [], connection.open_files

    def spy(pattern):
        seen.extend(connection.get_client().nthreads())
        return open_files(pattern)

    monkeypatch.setattr(training, "open_files", spy)
    assert "Saved" in run("fit data/*.parquet -t survived --model adaboost --scheduler local")[0]
    assert {address.rpartition(":")[0] for address in seen} == {"tcp://127.0.0.1"}


@pytest.mark.parametrize(
    "model",
    [
        StackingClassifier([("boost", AdaBoostClassifier()), ("linear", LogisticRegression())]),
        AutoBoostClassifier(cv=TimeSeriesSplit(2), random_state=0),  # its refit is a second run
        AutoStackRegressor(cv=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_fits_spread_over_joblibs_dask_back_end_with_the_data_sent_once(model, client, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 4))
    y = (X[:, 0] + X[:, 1] ** 2 > 1).astype(int)
    expected = model.fit(X, y).oof_predictions_
    sent, scatter = [], client.scatter

    def record(value, **options):
        batch = value if isinstance(value, list) else [value]
        sent.extend((each, options.get("broadcast")) for each in batch)
        return scatter(value, **options)

    monkeypatch.setattr(client, "scatter", record)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        model.fit(X, y)
    tables = [(each, to_all) for each, to_all in sent if isinstance(each, Data | CVDataset)]
    # AutoStack sends two forms of the table: bins for its boosters, and values for the others.
    assert set(Counter(type(each) for each, _ in tables).values()) == {1}
    # Any worker can take any fit. Fits as quick as these may still all go to one.
    assert all(to_all for _, to_all in tables)
    assert len(stream.data) >= 2
    assert_allclose(model.oof_predictions_, expected, atol=1e-9)


def test_the_default_is_gradient_boosting_that_stops_early(run, table, scheduler, monkeypatch):
    parameters_for, quick = (
        training.parameters_for,
        {"max_depth": 2, "learning_rate": 0.7, "n_iter_no_change": 2},
    )
    monkeypatch.setattr(training, "parameters_for", lambda *given: parameters_for(*given) | quick)
    line = f"fit data/*.parquet -t parch --exposure pclass --group id --json {scheduler}"
    result, model = json.loads(run(line)[0]), load("model.adastack")
    assert (result["model"], result["loss"]) == ("gradient", "poisson")
    assert result["scores"]["poisson_deviance"] < 0.9 * result["baseline"]["poisson_deviance"]
    assert 2 < len(model.validation_score_) < model.n_estimators
    assert result["range"] == [0, (table["parch"] / table["pclass"]).max()]
    line = "predict model.adastack data/*.parquet"
    assert run(f"{line} {scheduler}") == run(line)


def test_class_weights_and_directions_reach_the_workers(run, table, scheduler):
    line = f"fit data/*.parquet -t survived --model adaboost {scheduler}"
    run(f"{line} --class-weight 1=3 --increasing fare")
    model = load("model.adastack")
    assert (model.class_weight, model.monotonic_cst) == ({0: 1, 1: 3}, {"fare": 1})
    assert "cannot keep the order" in run(f"{line} --increasing sex=male,female", 1)[1]
