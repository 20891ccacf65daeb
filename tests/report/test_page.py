import base64
from copy import copy
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    confusion_matrix,
    log_loss,
)
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from adastack import AdaBoostClassifier, AdaBoostRegressor, AutoBoostClassifier, StackingClassifier
from adastack.explain import report, scorecard
from adastack.plot import style
from adastack.validation.leaderboard import Leaderboard


class Page(HTMLParser):
    """The tags and the text of a page, and the text of each of its pictures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            kind, _, content = attributes["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            drawing = ElementTree.fromstring(base64.b64decode(content))
            self.pictures[attributes["alt"]] = [text.strip() for text in drawing.itertext()]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_two_classes(titanic, tmp_path):
    X, y = titanic
    model = AdaBoostClassifier().fit(X[::2], y[::2])  # on one row more than it is scored on
    html = report(model, X[1::2], y[1::2], tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert {"Predicting survived", "ROC AUC", "Suspect rows"} <= set(page.texts)
    assert f"{model.score(X[1::2], y[1::2]):.4g}" in page.texts
    assert str(np.sum((model.predict(X[1::2]) == 0) & (y[1::2] == 1))) in page.texts
    assert set(page.pictures) == {"calibration", "shapes"}
    assert {"sex", "female"} <= set(page.pictures["shapes"])


def test_labels_are_those_of_the_models_own_threshold(titanic):
    X, y = titanic
    model = FixedThresholdClassifier(AdaBoostClassifier(n_estimators=9), threshold=0.15).fit(X, y)
    assert model.score(X, y) < model.estimator_.score(X, y) - 0.05
    texts = Page(report(model, X, y, cv=None)).texts
    assert {f"{model.score(X, y):.4g}", f"{log_loss(y, model.predict_proba(X)):.4g}"} <= set(texts)
    assert set(map(str, confusion_matrix(y, model.predict(X)).ravel())) <= set(texts)


def test_users_text_stays_text_with_no_font_for_it(monkeypatch):
    monkeypatch.setattr(style, "_font_for", lambda character: None)
    names = ["<script>x()</script>", "$a_$ {{ 1 }}", "最高気温\x00가격"]
    random = np.random.default_rng(0)
    cells = random.choice(['"><i>', "&amp;"], (200, 3))
    X, y = pl.DataFrame(cells, names), np.array(["<u>", "_b", "東京", "$^$"])
    y = y[(cells == "&amp;").sum(axis=1)]
    y[0] = "<u>" if y[0] != "<u>" else "_b"
    model = AdaBoostClassifier(algorithm="logit", n_estimators=9).fit(X, y)
    page = Page(report(model, X, y, target="</title><b>"))
    assert page.tags.isdisjoint({"script", "i", "u", "b"})
    shown = {name.replace("\x00", " ") for name in names} | {*y, '"><i>', "&amp;"}
    assert shown - {'"><i>', "&amp;"} <= set(page.texts)
    assert shown <= set(page.pictures["shapes"])


def test_regression_with_derived_features(sales):
    page = Page(report(*sales))
    assert set(page.pictures) == {
        "actual and expected",
        "actual and expected by feature",
        "fit",
        "learning curves",
        "residuals",
        "shapes",
    }
    assert "sold (weekday)" in page.texts
    assert any(text.startswith(sales[0].leaderboard_[0]["estimator"] + "(") for text in page.texts)
    assert {"sold (weekday)", "Sat", "shop"} <= set(page.pictures["shapes"])


def test_a_model_that_is_no_sum_gets_no_shapes():
    X = np.arange(40.0)[:, None]
    page = Page(report(AdaBoostRegressor(n_estimators=3).fit(X, X[:, 0]), X, X[:, 0]))
    assert "rise in RMSE when shuffled" in page.texts
    assert "Shapes" not in page.texts


def test_a_stack_without_probabilities_or_weights():
    X, y = np.arange(60.0)[:, None], np.arange(60) // 3 % 2
    members = [("boost", AdaBoostClassifier(n_estimators=3)), ("bayes", GaussianNB())]
    stack = StackingClassifier(members, SVC(), cv=2).fit(X, y)
    page = Page(report(stack, X[:30], y[:30]))
    assert "rise in error rate when shuffled" in page.texts
    assert set(page.pictures) == {"leaderboard", "member correlation"}


def test_many_classes_and_columns():
    y = np.arange(400) % 20
    X = np.column_stack([y // 2, np.zeros((400, 30))])
    page = Page(report(AdaBoostClassifier(algorithm="logit", n_estimators=5).fit(X, y), X, y))
    assert {"The commonest mistakes.", "The other 11"} <= set(page.texts)
    assert "10 of 20 classes" in page.pictures["shapes"]


def test_a_wide_table_lists_only_its_leading_features():
    X, y = np.eye(30, 600), np.arange(30) < 2
    page = Page(report(AdaBoostClassifier(n_estimators=1).fit(X, y), X, y, cv=None))
    assert "The next 480 of the other 580" in page.texts
    assert "x499" in page.texts
    assert "x500" not in page.texts


def test_a_label_that_the_model_lacks():
    with pytest.raises(ValueError, match="not among the model's classes"):
        report(AdaBoostClassifier().fit([[0], [1]], [0, 1]), [[0]], [2])


def test_rates_with_an_exposure():
    random = np.random.default_rng(0)
    X, exposure = random.random((400, 2)), random.random(400)
    claims = random.poisson(5 * X[:, 0] * exposure)
    model = AdaBoostRegressor(algorithm="gradient", loss="poisson", n_estimators=3)
    model.fit(X, claims / exposure, exposure)
    page = Page(report(model, X, claims / exposure, sample_weight=exposure, cv=None))
    assert {"Poisson deviance", f"{claims.sum() / exposure.sum():.4g}"} <= set(page.texts)
    assert "x0" in page.pictures["actual and expected by feature"]
    assert "\N{MULTIPLICATION SIGN}1" in page.pictures["shapes"]


def test_quantiles():
    X, y = np.random.default_rng(0).random((2, 200, 1))
    model = AdaBoostRegressor(algorithm="gradient", loss="quantile", quantile=[0.1, 0.9])
    page = Page(report(model.fit(X, y[:, 0]), X, y[:, 0], cv=None))
    assert {"pinball loss", f"{np.mean(y <= model.predict(X)[:, 1:]):.1%}"} <= set(page.texts)
    assert "RMSE" not in page.texts
    assert set(page.pictures) == {"coverage", "shapes"}


def rare_events(event, n_rows=2_000):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 2))
    return X, np.where(X[:, 0] + random.logistic(size=n_rows) > 3.3, event, "good")


@pytest.mark.parametrize("event", ["bad", "late"])  # the first of the classes, and the second
def test_a_rare_event_is_judged_by_how_it_is_ranked(event):
    X, y = rare_events(event)
    model = AdaBoostClassifier(algorithm="logit", learning_rate=0.2, n_estimators=9).fit(X, y)
    assert set(model.predict(X)) == {"good"}
    page = Page(report(model, X, y, cv=None))
    titles = [text for text in page.texts if text in ("average precision", "KS", "accuracy")]
    assert titles == ["average precision", "KS", "accuracy"]
    chance = model.predict_proba(X)[:, list(model.classes_).index(event)]
    assert f"{average_precision_score(y == event, chance):.4g}" in page.texts
    assert {f"y = {event}", "flags no row", "Thresholds"} <= set(page.texts)
    assert {"gains", "precision and recall"} <= set(page.pictures)
    assert f"predicted probability of {event}" in page.pictures["calibration"]
    assert "100%" not in page.pictures["calibration"]


@pytest.mark.parametrize(("event", "threshold"), [("bad", 0.9), ("late", 0.1)])
def test_an_auto_model_is_judged_at_its_own_threshold(event, threshold):
    X, y = rare_events(event, 600)
    model = AutoBoostClassifier(threshold=threshold, cv=2, random_state=0).fit(X, y)
    texts = Page(report(model, X, y)).texts
    is_flagged = model.oof_predictions_[:, list(model.classes_).index(event)] >= 0.1
    row = [text for text in texts if text]
    row = row[row.index("the model's own") - 7 :]
    assert row[:2] == ["0.1", str(is_flagged.sum())]
    assert row[3] == f"{is_flagged[y == event].mean():.1%}"
    assert any(f"Events caught: {is_flagged[y == event].sum()}." in text for text in texts)


def test_a_tuned_metric_of_the_common_class_is_kept_apart_from_the_event_s():
    X, y = rare_events("bad", 400)
    model = AutoBoostClassifier(scoring="average_precision", cv=2, random_state=0)
    texts = list(filter(None, Page(report(model.fit(X, y == "good"), X, y == "good")).texts))
    first = texts.index("average precision of the other class")
    assert texts[first + 1] == f"{model.cv_score_:.4g}"
    assert float(texts[texts.index("average precision", first) + 1]) < 0.5


def test_rare_classes_among_several_lead_with_balanced_accuracy():
    X, y = rare_events("bad", 600)
    y[::40] = "odd"
    model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    texts = Page(report(model, X, y, cv=None)).texts
    assert texts.index("balanced accuracy") < texts.index("log loss") < texts.index("accuracy")
    assert f"{balanced_accuracy_score(y, model.predict(X)):.4g}" in texts


def test_the_audit_keeps_names_as_text(sales):
    model, X, y = sales
    model, name = copy(model), "<i>$a_$"
    row = {"model": name, "score": -1.0, "weight": 1.0, "seconds": 0.0}
    model.leaderboard_ = Leaderboard([row | {"estimator": "Booster", "params": {"loss": name}}])
    model.history_ = {name: {"round": [1, 2], "validation_loss": [2.0, 1.0]}}
    page = Page(report(model, X, y))
    assert "i" not in page.tags
    assert f"Booster(loss={name!r})" in page.texts
    assert name in page.pictures["learning curves"]


@pytest.mark.parametrize("is_stack", [False, True])
def test_dicts_give_the_page_of_their_frame(titanic, is_stack):
    X, y = titanic
    X, model = X[["sex", "age"]], AdaBoostClassifier(n_estimators=5)
    model = (StackingClassifier([("ada", model)], cv=2) if is_stack else model).fit(X, y)
    assert report(model, X[:300].to_dict("records"), y[:300]) == report(model, X[:300], y[:300])


def test_the_event_can_be_named_and_stumps_get_their_scorecard(titanic):
    X, y = titanic
    model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    page = Page(report(model, X, y, cv=None, positive=model.classes_[0]))
    assert f"{y.name} = {model.classes_[0]}" in page.texts
    assert str(scorecard(model, X, y)) in page.texts
    with pytest.raises(ValueError, match="positive must be one of"):
        report(model, X, y, positive="other")
