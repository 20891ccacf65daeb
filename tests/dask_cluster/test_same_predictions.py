"""The command, Python, Dask and ONNX predict the same, for every kind of model and of column."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_sessions import feed, session_of
from sklearn.base import clone, is_classifier

import adastack
from adastack.cli import main
from adastack.dask import DaskAdaBoostClassifier, DaskAdaBoostRegressor

N_ROWS, N_SHOPS = 600, 280
SEED = 0


def draw_table(seed, is_new):
    """Every column bears on the signal. New rows also have levels that training lacks."""
    random = np.random.default_rng([seed, is_new])

    def levels(names, unseen):
        codes = random.permutation(N_ROWS) % (len(names) + is_new)
        effects = np.random.default_rng(len(names)).normal(size=len(names) + 1)
        return pd.Series(np.array([*names, unseen], object)[codes]), effects[codes]

    def times():
        seconds = pd.to_timedelta(random.integers(0, 700 * 86_400, N_ROWS), "s")
        return pd.Series(pd.Timestamp("2022-01-01") + seconds)

    number, count = random.normal(size=N_ROWS), random.integers(-3, 9, N_ROWS)
    flag, day, moment = random.random(N_ROWS) < 0.4, times().dt.floor("D"), times()
    drawn = {
        "number": (number, number),
        "count": (count, count / 3),
        "flag": (flag, flag * 2),
        "colour": levels(["red", "green", "sky blue", "grün"], "mauve"),
        "shop": levels([f"shop {each}" for each in range(N_SHOPS)], "new shop"),
        "code": levels(["007", "07", "7", "010", "120"], "0007"),
        "day": (day, (day.dt.day_of_week > 4) + day.dt.month / 6),
        "moment": (moment.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), moment.dt.hour / 8),
    }
    X = pd.DataFrame({name: cells for name, (cells, _) in drawn.items()})
    signal = sum(np.asarray(effect) for _, effect in drawn.values()) - 4
    for name in X.columns.drop(["count", "flag"]):
        is_missing = random.random(N_ROWS) < 0.05
        X[name], signal = X[name].mask(is_missing), signal + is_missing
    return X, signal


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 0


def response(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.fixture(scope="module", params=["classes", "values"])
def tables(request, tmp_path_factory):
    (X, signal), (new, _) = draw_table(SEED, is_new=False), draw_table(SEED, is_new=True)
    y = np.exp(signal / 3)
    if request.param == "classes":
        y = np.array(["low", "mid", "top"])[np.digitize(signal, [-1, 1.5])]
    folder = tmp_path_factory.mktemp("tables")
    X.assign(y=y).to_csv(folder / "train.csv", index=False)
    new.to_csv(folder / "new.csv", index=False)
    new.to_parquet(folder / "new.parquet", index=False)
    return X, y, new, folder


def assert_all_agree(model, new, folder, client):
    """`model` is also saved in the folder."""
    expected, output = response(model, new), folder / "out.csv"
    predict = "predict", folder / "model", "-o", output, *["--proba"] * is_classifier(model)
    on_cluster = "--scheduler", client.scheduler.address
    for source in [folder / "new.csv"], [folder / "new.parquet", *on_cluster]:
        run(*predict, *source)
        written = pd.read_csv(output)
        if is_classifier(model):
            assert_array_equal(
                written.pop("y") if "y" in written else written.pop("prediction"),
                model.predict(new),
            )
        assert_allclose(written.squeeze(), expected, rtol=1e-9, atol=1e-9)
    session = session_of(model)
    in_utc = new.assign(moment=new["moment"].dt.tz_convert(None))
    assert_allclose(session.run(None, feed(session, in_utc))[-1], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", ["adaboost", "gradient", "auto", "additive", "stack"])
def test_a_model_from_the_command(tables, client, kind, monkeypatch):
    X, y, new, folder = tables
    monkeypatch.setattr("adastack.validation.splitters.plan.N_FOLDS", 2)
    monkeypatch.setattr("adastack.cli.training.models.latest_fold", lambda _: None)
    monkeypatch.setattr("adastack.cli.training.folds.N_FOLDS", 2)
    run("fit", folder / "train.csv", "-t", "y", "--model", kind, "-o", folder / "model")
    model = adastack.load(folder / "model")
    assert_all_agree(model, new, folder, client)
    if kind in ("auto", "stack"):  # slow, and they read the table as the additive model does
        return
    in_python = clone(model).fit(X, y)
    assert_allclose(response(in_python, new), response(model, new), rtol=1e-9, atol=1e-9)


def test_gradient_boosting_from_python(tables, client):
    X, y, new, folder = tables
    family = "Regressor" if y.dtype == float else "Classifier"
    model = getattr(adastack, f"GradientBoosting{family}")(n_estimators=20, max_depth=5).fit(X, y)
    adastack.save(model, folder / "model")
    assert_all_agree(model, new, folder, client)


@pytest.mark.parametrize("is_gradient", [False, True])
def test_a_model_from_dask(tables, client, is_gradient):
    X, y, new, folder = tables
    if y.dtype == float:
        model = DaskAdaBoostRegressor(
            **{"algorithm": "gradient", "loss": "gamma"} if is_gradient else {}
        )
    else:
        model = DaskAdaBoostClassifier(algorithm="logit" if is_gradient else "SAMME")
    model.set_params(n_estimators=2, max_depth=4, random_state=0)
    local, rows = clone(model.to_local()).fit(X, y), dd.from_pandas(X.assign(y=y), npartitions=3)
    model.fit(rows[list(X)], rows["y"])
    on_workers = response(model, dd.from_pandas(new, npartitions=2)).compute()
    assert_allclose(on_workers, response(local, new), rtol=1e-9, atol=1e-9)
    adastack.save(model.to_local(), folder / "model")
    assert_all_agree(model.to_local(), new, folder, client)
