"""`--loss`, `--quantile`, `--exposure` and `--interval`, through all the commands."""

from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import adastack

FIT = "fit policies.csv -t claims"


@pytest.fixture
def policies():
    """Two claims a year in the north, and one in the south."""
    random = np.random.default_rng(0)
    area, years = random.choice(["north", "south"], 400), random.uniform(0.1, 3, 400).round(3)
    claims = random.poisson(years * (1 + (area == "north")))
    table = pl.DataFrame({"area": area, "years": years, "claims": claims})
    table.write_csv("policies.csv")
    return table


def numbers(result):
    return result.table.cast(pl.Float64)


@pytest.mark.parametrize("kind", ["gradient", "additive"])
def test_an_exposure_gives_totals_or_rates_and_says_which(run, policies, kind):
    fitted = run(f"{FIT} --exposure years --model {kind} --json").json
    assert (fitted["loss"], fitted["left_out"]) == ("poisson", {"years": "--exposure"})
    policies.drop("years").write_csv("new.csv")
    rates, totals = (run("predict model.adastack", name) for name in ("new.csv", "policies.csv"))
    assert "are rates per 'years'" in rates.err
    assert "are totals" in totals.err
    rate, total = numbers(rates)["claims_per_years"], numbers(totals)["claims"]
    assert_allclose(rate, np.where(policies["area"] == "north", 2, 1), rtol=0.12)
    assert_allclose(total, rate * policies["years"])
    policies.write_csv("bare.csv", include_header=False)
    assert run("predict model.adastack bare.csv").out == totals.out

    scored = run("evaluate model.adastack policies.csv --json").json
    overall = policies["years"] * policies["claims"].sum() / policies["years"].sum()
    for side, y_pred in ("scores", total), ("baseline", overall):
        expected = mean_poisson_deviance(policies["claims"], y_pred)
        assert scored[side]["poisson_deviance"] == pytest.approx(expected)
        assert fitted[side]["poisson_deviance"] == pytest.approx(expected, rel=0.03)
    assert "as rates" in run("evaluate model.adastack new.csv").out


def test_a_log_link_is_explained_and_reported(run, policies):
    run(f"{FIT} --exposure years --model additive --report r.html")
    assert "Predicting claims per years" in Path("r.html").read_text("utf-8")
    assert "Multiply the start" in run("explain model.adastack").out
    table = run("explain model.adastack policies.csv").table
    assert table.columns == ["claims", "reason_1", "value_1", "factor_1"]


@pytest.mark.parametrize("kind", ["gradient", "additive"])
def test_quantiles_get_a_column_each(run, policies, kind):
    assert "their quantile 0.9" in run(f"{FIT} --quantile 0.9 --quantile 0.1 --model {kind}").out
    table = numbers(run("predict model.adastack policies.csv"))
    assert table.columns == ["claims_q0.1", "claims_q0.9"]
    losses = [
        mean_pinball_loss(policies["claims"], table[f"claims_q{q}"], alpha=q) for q in (0.1, 0.9)
    ]
    scores = run("evaluate model.adastack policies.csv --json").json["scores"]
    assert scores == {"pinball_loss": pytest.approx(np.mean(losses))}


def test_intervals_are_written_and_exported(run, policies):
    run(f"{FIT} --model additive --power 1.2")
    model = adastack.load("model.adastack")
    assert (model.loss, model.power) == ("tweedie", 1.2)
    for option, coverage in ("--interval", 0.9), ("--interval 0.5", 0.5):
        table = numbers(run(f"predict model.adastack policies.csv {option}"))
        assert table.columns == ["claims", "claims_lower", "claims_upper"]
        assert_allclose(table[:, 1:], model.predict_interval(policies, coverage))
    assert "Inputs" in run("export model.adastack --onnx m.onnx --interval 0.5").out
    inputs = {name: policies[name].to_numpy() for name in ("area", "years")}
    assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(["interval"], inputs)[0], table[:, 1:]
    )


def test_a_plain_model_has_no_intervals(run, fitted):
    assert "no intervals" in run("predict model.adastack train.csv --interval", fails=True).error


@pytest.mark.parametrize(
    ("row", "option", "message"),
    [
        ("north,1,-2", "--loss poisson", "line 402 has -2"),
        ("north,0,3", "--exposure years", "line 402: the exposure in 'years' is 0"),
        ("north,,3", "--exposure years", "line 402: the exposure in 'years' is missing"),
    ],
)
def test_an_impossible_row_is_named(run, policies, row, option, message):
    Path("policies.csv").write_text(f"{policies.write_csv()}{row}\n")
    assert message in run(f"{FIT} {option}", fails=True).error


@pytest.mark.parametrize(
    "options",
    [
        "--loss poisson --power 1.2",
        "--loss gamma --quantile 0.5",
        "--loss poisson --model adaboost",
        "--loss poisson --metric accuracy",
        "--quantile 0.1 --quantile 0.9 --metric rmse",
        "--quantile 0.9 --scheduler local",
    ],
)
def test_options_that_conflict(run, options):
    assert run(f"{FIT} {options}", fails=True).code == 2
