from pathlib import Path

import numpy as np
import polars as pl
import pytest

import adastack
from adastack.columns.uninformative import CONSTANT, EMPTY, NEVER_REPEATS

FIT = "fit train.csv --target survived --model adaboost"


def test_titanic_is_described_scored_and_saved(run, titanic):
    result = run(FIT)
    assert "1,309 rows, 8 columns" in result.out
    assert "survived: classification, classes 0 (809), 1 (500)" in result.out
    assert "cross-validated" in result.out
    assert result.err == ""
    assert adastack.load("model.adastack").classes_.tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["adaboost", "gradient", "auto", "additive", "stack"])
@pytest.mark.parametrize(("target", "metric"), [("survived", "log_loss"), ("fare", "rmse")])
def test_every_kind_of_model_beats_the_baseline_and_predicts(run, titanic, kind, target, metric):
    titanic.filter(pl.col("fare").is_not_null()).gather_every(6).write_csv("part.csv")
    report = run(f"fit part.csv -t {target} --model {kind} --json").json
    assert report["scores"][metric] < report["baseline"][metric]
    if kind not in ("adaboost", "gradient"):
        assert -report["scores"][metric] == pytest.approx(adastack.load(report["output"]).cv_score_)
    predictions = run("predict model.adastack train.csv").table
    assert (predictions.columns, predictions.height) == ([target], 1309)


def test_json_has_the_facts(run, titanic):
    titanic.with_columns(
        pl.int_range(pl.len()).alias("PassengerId"),
        pl.format("Mr {}", pl.int_range(pl.len())).alias("name"),
        pl.lit("Titanic").alias("ship"),
        pl.lit(None).alias("remarks"),
        pl.when(pl.int_range(pl.len()) != 3).then("survived"),
    ).write_csv("train.csv")
    result = run(FIT, "--json", "--drop", "1", "--categorical", "SIBSP")
    report = result.json
    assert report["left_out"] == {
        "pclass": "--drop",
        "PassengerId": "identifier",
        "name": NEVER_REPEATS,
        "ship": CONSTANT,
        "remarks": EMPTY,
    }
    assert (report["columns"]["sibsp"], report["columns"]["age"]) == ("category", "number")
    assert (report["rows_without_target"], report["rows_scored"]) == (1, 1308)
    assert "1 row with no 'survived' (line 5)" in result.err
    assert report["baseline"]["accuracy"] == pytest.approx(808 / 1308)


def test_options_reach_the_estimator(run):
    Path("t.csv").write_text("x,y\n" + "1,a\n2,b\n" * 10)
    run("fit t.csv -t y --model additive --metric roc_auc --time-limit 60 --seed 3")
    model = adastack.load("model.adastack")
    assert (model.additive, model.scoring) == (True, "roc_auc_ovr")
    assert (model.time_limit, model.random_state) == (60, 3)


def test_the_seed_fixes_the_result(run, titanic):
    assert run(FIT, "--json").json == run(FIT, "--json").json != run(FIT, "--json", "--seed=1").json


@pytest.mark.parametrize("kind", ["adaboost", "auto"])
def test_groups_remove_a_false_skill(run, kind):
    random = np.random.default_rng(0)
    patients = pl.DataFrame({"x": random.random(30), "ill": np.arange(30) % 2}).with_row_index("p")
    pl.concat([patients] * 5).with_columns(pl.col("x") + random.random(150) / 1e4).write_csv(
        "visits.csv"
    )
    line = "fit visits.csv -t ill --json --model"
    assert run(line, "adaboost", "--drop", "p").json["scores"]["accuracy"] > 0.8
    assert run(line, kind, "--group", "p").json["scores"]["accuracy"] < 0.7


@pytest.mark.parametrize("kind", ["adaboost", "auto"])
def test_a_trend_is_scored_on_the_future(run, kind):
    days = np.random.default_rng(0).permutation(100)
    pl.DataFrame({"day": np.datetime64("2024-01-01") + days, "sales": days * 1.5}).write_csv(
        "t.csv"
    )
    line = "fit t.csv -t sales --json --model"
    shuffled, in_time = run(line, "adaboost").json, run(line, kind, "--time-column", "day").json
    assert in_time["scores"]["rmse"] > 2 * shuffled["scores"]["rmse"]


def test_weights_reach_the_model_and_the_score(run):
    Path("t.csv").write_text("x,w,y\n" + "1,1,a\n1,1,a\n1,9,b\n2,1,a\n2,1,a\n2,9,b\n" * 5)
    report = run("fit t.csv -t y --model adaboost --weight w --json").json
    assert report["baseline"]["accuracy"] == pytest.approx(9 / 11)
    assert set(run("predict model.adastack t.csv").table["y"]) == {"b"}


def test_a_large_table_is_scored_on_one_holdout(run, titanic, monkeypatch):
    monkeypatch.setattr("adastack.cli.training.models._MOST_ROWS_TO_CROSS_VALIDATE", 1000)
    report = run(FIT, "--json", "--metric", "f1").json
    assert "held out" in report["validation"]
    assert (report["rows_scored"], next(iter(report["scores"]))) == (261, "f1")


def test_a_class_with_one_row(run):
    Path("t.csv").write_text("x,y\n" + "1,a\n2,c\n" * 10 + "3,b\n")
    report = run("fit t.csv -t y --model adaboost --json").json
    assert report["scores"]["accuracy"] == pytest.approx(20 / 21)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t survivd", "Did you mean 'survived'?"),
        ("-t survived --drop zzz", "Its columns are 'pclass', 'sex'"),
        ("-t survived --drop survived", "is the target"),
        ("-t sex --task regression", "line 2: column 'sex' has 'female'"),
        ("-t survived --weight age", "line 17: the weight in 'age' is missing"),
        ("-t survived --group embarked", "'embarked' is empty"),
        ("-t survived --time-column sex", "not a date"),
        ("-t survived -o ./train.csv", "is an input"),
        ("-t survived -o absent/model", "no folder absent"),
        ("-t survived -o .", "is a folder"),
    ],
)
def test_mistakes_are_named(run, titanic, options, message):
    assert message in run(f"fit train.csv {options}", fails=True).error
    assert [path.name for path in Path().iterdir()] == ["train.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n" + "1,a\n2,a\n" * 5, "is always 'a'"),
        ("x,y\n" + "1,\n2,\n" * 5, "empty in every row"),
        ("x,y\n1,a\n2,b\n", "at least 6"),
        ("x,y\n" + "1,a\n1,b\n" * 5, f"no column to learn from ('x': {CONSTANT})"),
        ("x,y\n" + "".join(f"{n},k{n % 1001}\n" for n in range(3003)), "the limit is 1,000"),
    ],
    ids=lambda text: text[:20],
)
def test_tables_with_nothing_to_learn(run, content, message):
    assert message in run("fit - -t y", stdin=content.encode(), fails=True).error


@pytest.mark.parametrize(
    "options",
    ["--task regression --metric accuracy", "--sep ab", "--decimal x", "--encoding nope", "-o -"],
)
def test_wrong_usage_exits_with_2(run, options):
    assert run(f"{FIT} {options}", fails=True).code == 2


@pytest.mark.parametrize("option", ["--output", "--report"])
def test_another_table_is_not_overwritten(run, titanic, option):
    Path("test.csv").write_text("precious")
    assert option in run(f"fit train.csv -t survived {option} test.csv", fails=True).error
    assert Path("test.csv").read_text() == "precious"


def test_time_folds_pass_over_moments_without_weight(run):
    rows = (f"{day},{int(20 <= day < 44)},{day % 2},{day % 2}" for day in range(90))
    Path("days.csv").write_text("\n".join(["day,w,x,y", *rows]))
    line = "fit days.csv -t y --model adaboost --time-column day --weight w --json"
    result = run(line).json
    assert (result["rows_scored"], result["scores"]["accuracy"]) == (20, 1)


def test_the_report_shows_the_chosen_metric(run, titanic):
    result = run("fit train.csv -t survived --model adaboost --metric f1 --report r.html --json")
    assert f"F1</th><td>{result.json['scores']['f1']:.4g}<" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "cause"),
    [('[{"a":1,"y":2},{"a":1,"y":2}]', "is JSON"), ("*,y\n1,2\n", "rename '*'")],
)
def test_what_cannot_be_read_is_named(run, content, cause):
    Path("table").write_text(content)
    assert cause in run("fit table -t y", fails=True).error


def test_a_quantity_is_not_offered_to_be_categorical(run, titanic):
    assert "--categorical" not in run("fit train.csv -t sex --task regression", fails=True).error


def test_categorical_codes_may_look_like_decimals(run):
    Path("t.csv").write_text("section,y\n" + "1.1,a\n1.10,b\n1.2,a\n" * 10)
    run("fit t.csv -t y --model adaboost --categorical section")
    assert run("predict model.adastack t.csv").table["y"].to_list() == ["a", "b", "a"] * 10


@pytest.mark.parametrize("kind", ["adaboost", "additive"])
def test_copies_earn_no_score(run, kind):
    X = pl.DataFrame(np.random.default_rng(0).random((60, 3))).with_columns(y=np.arange(60) % 2)
    pl.concat([X] * 3).write_csv("t.csv")
    result = run(f"fit t.csv -t y --json --model {kind}").json
    assert "120 copied rows" in result["validation"]
    assert result["scores"]["accuracy"] < 0.7


@pytest.mark.parametrize("kind", ["adaboost", "additive"])
def test_dates_give_a_score_on_later_rows_in_any_order(run, kind):
    walk = np.random.default_rng(0).normal(1, size=120).cumsum()
    table = pl.DataFrame({"day": np.datetime64("2024-01-01") + np.arange(120), "y": walk})
    table.write_csv("sorted.csv")
    table.sample(fraction=1, shuffle=True, seed=0).write_csv("shuffled.csv")
    in_order = run(f"fit sorted.csv -t y --json --model {kind}").json
    assert "forward in time by 'day'" in in_order["validation"]
    assert "later" not in in_order
    shuffled = run(f"fit shuffled.csv -t y --json --model {kind}").json
    assert shuffled["later"]["rows_scored"] == 20
    assert shuffled["later"]["scores"]["r2"] < 0 < 0.9 < shuffled["scores"]["r2"]


def test_what_the_model_leaves_out_is_told_and_not_needed(run, titanic):
    names = pl.format("Mr {}", pl.int_range(pl.len()).clip(1))  # one name is there twice
    titanic[::6].with_columns(name=names).write_csv("named.csv")
    result = run("fit named.csv -t survived --model additive --json").json
    assert result["left_out"] == adastack.load("model.adastack").left_out_
    assert list(result["left_out"]) == ["name"]
    assert run("predict model.adastack train.csv").table.height == 1309


def write_reviews():
    things = ["lamp", "kettle", "chair", "radio", "clock", "desk", "bed", "mug", "pan"]
    pairs = [(a, b) for a in things for b in things]
    pl.DataFrame(
        {
            "review": [
                f"My {a}, {b}: {('awful', 'fine')[n % 2]}" for n, (a, b) in enumerate(pairs)
            ],
            "seller": [
                f"{a} {b} shop" for a, b in sorted(pairs, key=lambda p: p[0][1] + p[1][::-1])
            ],
            "key": [f"order {n}" for n in range(81)],
            "y": [("bad", "good")[n % 2] for n in range(81)],
        }
    ).write_csv("t.csv")


def test_text_is_found_learnt_and_explained(run):
    write_reviews()
    result = run("fit t.csv -t y --json")
    assert result.json["columns"] == {"review": "text"}
    assert set(result.json["left_out"]) == {"seller", "key"}
    assert "awful" in run("explain model.adastack").out
    Path("new.csv").write_text("review\nA fine hat\nAn AWFUL hat\n")
    result = run("explain model.adastack new.csv --top 1")
    assert pl.read_csv(result.out.encode())["y", "words_1"].rows() == [
        ("good", "fine"),
        ("bad", "awful"),
    ]
    assert "review" not in result.err


def test_named_text_is_the_only_text(run):
    write_reviews()
    assert run("fit t.csv -t y --json --text seller").json["columns"] == {"seller": "text"}
    assert adastack.load("model.adastack").text_features == ["seller"]
