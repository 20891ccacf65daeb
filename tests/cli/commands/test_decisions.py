from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import adastack
from adastack.auto.boosters import candidates

FIT = "fit train.csv -t status --model additive"
GRADES = ["prime", "fair, or so", "poor"]


@pytest.fixture
def loans(monkeypatch):
    """Saves 800 loans, about 8% of them bad, as train.csv, and returns 5,000 more in test.csv."""
    monkeypatch.setattr(candidates, "_MOST_ROUNDS", 40)
    random = np.random.default_rng(0)
    grade, debt = random.integers(0, 3, 5_800), random.normal(size=5_800).round(2)
    is_bad = random.logistic(size=5_800) < 0.8 * grade + 1.5 * debt - 4.2
    status = np.where(is_bad, "bad", "good")
    table = pl.DataFrame({"grade": np.take(GRADES, grade), "debt": debt, "status": status})
    table[:800].write_csv("train.csv")
    table[800:].write_csv("test.csv")
    return table[800:]


@pytest.mark.parametrize("metric", ["f1", "binary_f1", "balanced_accuracy", "mcc"])
def test_a_metric_of_labels_catches_the_rare_class(run, loans, metric):
    fitted = run(f"{FIT} --metric {metric} --json").json
    assert fitted["positive"] == "bad"
    assert fitted["threshold"] < 0.4
    assert fitted["scores"][metric] == pytest.approx(adastack.load("model.adastack").cv_score_)
    new = run("evaluate model.adastack test.csv --json").json
    assert next(iter(new["scores"])) == metric
    assert new["scores"][metric] == pytest.approx(fitted["scores"][metric], abs=0.08)
    assert new["scores"][metric] > new["baseline"][metric] + 0.1


@pytest.mark.parametrize("target", ["status", "grade"])
def test_average_precision_is_tuned_for_as_it_is_printed(run, loans, target):
    scores = run(f"{FIT} -t {target} --metric average_precision --json").json["scores"]
    assert scores["average_precision"] == pytest.approx(adastack.load("model.adastack").cv_score_)


def test_a_threshold_and_the_scores_are_of_the_positive_class(run, loans):
    assert "'bad' is predicted from a probability of 0.2\n" in run(f"{FIT} --threshold 0.2").out
    predicted = run("predict model.adastack test.csv --proba").table
    chance, is_bad = predicted["probability_bad"].cast(float), loans["status"] == "bad"
    assert ((predicted["status"] == "bad") == (chance >= 0.2)).all()
    scores = run("evaluate model.adastack test.csv --json").json["scores"]
    expected = metrics.precision_recall_fscore_support(is_bad, chance >= 0.2, average="binary")
    assert (scores["precision"], scores["recall"], scores["binary_f1"]) == expected[:3]
    average_precision = metrics.average_precision_score(is_bad, chance)
    assert scores["average_precision"] == pytest.approx(average_precision)
    other = run("evaluate model.adastack test.csv --positive GOOD --json").json
    assert (other["positive"], other["threshold"]) == ("good", 0.8)
    assert other["scores"]["recall"] == metrics.recall_score(~is_bad, chance < 0.2)


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [("bad", "good", "bad"), ("spam", "ham", "spam"), ("0", "1", "1"), ("No", "Yes", "Yes")],
)
def test_the_positive_class_by_default(run, rare, common, positive):
    content = "x,y\n" + f"1,{rare}\n2,{common}\n3,{common}\n" * 5
    result = run("fit - -t y --model adaboost --json", stdin=content.encode())
    assert result.json["positive"] == positive


@pytest.mark.parametrize(
    ("options", "positive"), [("", "0"), ("--threshold 0.5", "1"), ("--increasing x", "1")]
)
def test_a_rare_class_is_positive_unless_an_option_speaks_of_the_other(run, options, positive):
    content = "x,y\n" + ("1,0\n" + "2,1\n" * 9) * 6
    result = run(f"fit - -t y --model adaboost --json {options}", stdin=content.encode())
    assert result.json["positive"] == positive


@pytest.mark.parametrize(("options", "event"), [("", "bad"), ("--positive good", "good")])
def test_the_report_is_of_the_printed_positive_class(run, options, event):
    random = np.random.default_rng(0)
    debt = random.normal(size=200)
    status = np.where(debt + random.normal(size=200) > 0.7, "bad", "good")
    pl.DataFrame({"debt": debt, "status": status}).write_csv("train.csv")
    line = f"{FIT} --model adaboost --metric binary_f1 --report r.html --json {options}"
    fitted, page = run(line).json, Path("r.html").read_text(encoding="utf-8")
    assert fitted["positive"] == event
    assert f"status = {event}" in page
    assert f"F1</th><td>{fitted['scores']['binary_f1']:.4g}</td>" in page


@pytest.mark.parametrize("kind", ["adaboost", "gradient"])
@pytest.mark.parametrize(
    ("options", "threshold"),
    [("--metric f1", 0.27), ("--cost bad=9", 0.1), ("--threshold .2", 0.2)],
)
def test_an_untuned_model_keeps_a_threshold_too(run, loans, kind, options, threshold):
    fitted = run(f"{FIT} --model {kind} {options} --json").json
    assert fitted["threshold"] == pytest.approx(threshold, abs=0.06)
    model = adastack.load("model.adastack")
    is_flagged = model.predict_proba(loans)[:, 0] >= fitted["threshold"]
    assert ((model.predict(loans) == "bad") == is_flagged).all()
    assert (list(model.staged_predict(loans[:99]))[-1] == model.predict(loans[:99])).all()
    recall = run("evaluate model.adastack test.csv --json").json["scores"]["recall"]
    assert recall == metrics.recall_score(loans["status"] == "bad", is_flagged)
    assert recall == pytest.approx(fitted["scores"]["recall"], abs=0.15)
    assert not hasattr(model.fit(loans.drop("status"), loans["status"]), "threshold_")


def test_costs_tune_the_threshold_and_stay_with_the_model(run, loans):
    fitted = run(f"{FIT} --cost bad=9 --json --report r.html").json
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"cost</th><td>{fitted['scores']['cost']:.4g}</td>" in page
    assert fitted["threshold"] == pytest.approx(0.1, abs=0.02)
    assert fitted["scores"]["cost"] == pytest.approx(-adastack.load("model.adastack").cv_score_)
    is_wrong = run("predict model.adastack test.csv").table["status"] != loans["status"]
    costs = np.where(loans["status"] == "bad", 9, 1)
    new = run("evaluate model.adastack test.csv --json").json
    assert new["scores"]["cost"] == pytest.approx(np.mean(costs * is_wrong.to_numpy()))
    assert new["baseline"]["cost"] == pytest.approx(
        min(costs[costs == c].sum() for c in (1, 9)) / 5e3
    )


def test_costs_of_three_classes_and_of_later_rows(run, loans):
    days = pl.Series(np.datetime64("2024-01-01") + np.random.default_rng(0).integers(0, 99, 600))
    loans[:600].with_columns(day=days).write_csv("dated.csv")
    fitted = run("fit dated.csv -t grade --cost prime=50 --json").json
    assert min(fitted["threshold"], key=fitted["threshold"].get) == "prime"
    assert max(fitted["scores"]["cost"], fitted["later"]["scores"]["cost"]) < 1
    assert "Threshold  fair, or so 0." in run("explain model.adastack").out


@pytest.mark.parametrize("kind", ["gradient", "additive"])
@pytest.mark.parametrize("weights", ["balanced", "bad=10"])
def test_class_weights_catch_more(run, loans, kind, weights):
    fitted = run(f"{FIT} --model {kind} --class-weight {weights} --metric f1 --json").json
    assert fitted["scores"]["recall"] > (0.3 if kind == "gradient" else 0.2)
    assert adastack.load("model.adastack").class_weight in ("balanced", {"bad": 10, "good": 1})


def test_max_bins_shortens_the_scorecard(run, loans):
    run(f"{FIT} --max-bins 3")
    pl.DataFrame({"grade": "poor", "debt": np.linspace(-4, 4, 200)}).write_csv("grid.csv")
    assert run("predict model.adastack grid.csv --proba").table["probability_bad"].n_unique() == 3


def test_reasons_towards_a_class(run, loans):
    run(FIT)
    table = run("explain model.adastack test.csv --towards Bad --top 2").table
    assert table["effect_1"].cast(float).min() > 0 < table["effect_1"].null_count()
    assert table.filter(reason_1="debt")["value_1"].cast(float).min() > -0.5
    assert "no class 'up'" in run("explain model.adastack test.csv --towards up", fails=True).error
    run("fit train.csv -t debt --model gradient")
    table = run("explain model.adastack test.csv --towards down").table
    assert table["effect_1"].cast(float).max() < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cost bad=2 --metric f1", "either --cost or --metric"),
        ("--cost bad", "a class and a number"),
        ("--class-weight bad=nan", "a class and a number"),
        ("--cost awful=2", "no class 'awful', only 'bad', 'good'"),
        ("--positive awful", "no class 'awful'"),
        ("--threshold nan", "threshold"),
        ("--threshold 0.2 --task regression", "for classification"),
        ("-t grade --threshold 0.2", "for two classes"),
        ("-t grade --positive poor", "for two classes"),
        ("-t grade --metric binary_f1", "for two classes"),
        ("-t grade --increasing debt", "for two classes"),
        ("--increasing grade", """--increasing 'grade="fair, or so",poor,prime'"""),
        ("--increasing grade=prime,poor", "lacks 'fair, or so'"),
        ("--increasing grade=prime,Prime", "each level once"),
        ("--increasing debt --decreasing debt", "more than one"),
        ("--increasing debt --drop debt", "no other role"),
        ("--max-bins 4 --model auto", "for --model additive"),
        ("--increasing debt --model stack", "cannot keep a direction"),
    ],
)
def test_refusals(run, loans, options, message):
    assert message in run(f"{FIT} {options}", fails=True).err


@pytest.mark.parametrize("kind", ["additive --max-bins 4", "auto", "gradient"])
def test_directions_are_those_of_the_positive_class(run, loans, kind):
    order = 'grade=poor, "Fair, or so", prime'
    run(f"{FIT} --model {kind} --increasing debt --decreasing", order)
    grid = pl.DataFrame({"grade": GRADES}).join(pl.DataFrame({"debt": range(-3, 4)}), how="cross")
    grid.sort(pl.col("grade").cast(pl.Enum(GRADES)), "debt").write_csv("grid.csv")
    chance = run("predict model.adastack grid.csv --proba").table["probability_bad"].cast(float)
    for axis in 0, 1:
        steps = np.diff(chance.to_numpy().reshape(3, 7), axis=axis)
        assert steps.min() >= 0 < steps.max()
