"""The examples on generated data run, and what they claim holds."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from adastack import explain

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="module")
def credit():
    return runpy.run_path(str(EXAMPLES / "credit_scoring.py"))


@pytest.fixture(scope="module")
def pricing():
    return runpy.run_path(str(EXAMPLES / "claim_pricing.py"))


def test_credit_scoring(credit):
    X, y = credit["make_loans"](16_000)
    model, X, y = credit["fit_model"](X[:6_000], y[:6_000]), X[6_000:], y[6_000:]
    card = explain.scorecard(model, X, y, positive="good", decimals=6)
    assert_allclose(card.probability(card.points(X)), model.predict_proba(X)[:, 1], atol=1e-6)
    assert ((card.points(X) > card.cutoff) == (model.predict(X) == "good")).all()
    lines = card.table.filter(pl.col("condition") != "missing").partition_by(
        "feature", as_dict=True
    )
    assert len(lines["income",]) <= 6
    assert ", ".join(lines["grade",]["condition"]).split(", ") == credit["GRADES"]
    assert lines["grade",]["points"].is_sorted(descending=True)

    assert 1 - model.threshold_ == pytest.approx(1 / 9, abs=0.04)  # the Bayes threshold
    assert credit["mean_cost"](y, model.predict(X)) < credit["mean_cost"](y, np.array("good"))
    reasons = credit["adverse_reasons"](model, X)
    assert len(reasons) == np.sum(model.predict(X) == "bad")
    assert reasons["reason_1"].null_count() == 0
    assert reasons.select(pl.min_horizontal("^effect_.$").min()).item() > 0


def test_claim_pricing(pricing):
    models = pricing["fit_models"](pricing["make_policies"](10_000, seed=0))
    new = pricing["make_policies"](2_000, seed=1)
    ratios = pricing["pure_premium"](*models, new) / new["true_premium"].to_numpy()
    assert np.median(np.abs(ratios - 1)) < 0.2
    assert ratios.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("name", "printed"), [("credit", "Why the first few"), ("pricing", "was expected")]
)
def test_it_runs_and_writes_its_report(name, printed, request, capsys, tmp_path):
    request.getfixturevalue(name)["main"](2_000, tmp_path / "report.html")
    assert printed in capsys.readouterr().out
    assert "Suspect rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
