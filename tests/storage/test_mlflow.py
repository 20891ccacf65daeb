"""`adastack.mlflow`, against MLflow itself, with a store in a temporary folder."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from storage.make_fixtures import FOLDER
from xgboost import XGBRegressor

import adastack.mlflow
from adastack import AdaBoostClassifier, StackingRegressor, load
from adastack.mlflow import load_model, log_model
from adastack.storage import ModelFileError

X = pd.DataFrame({"size": np.arange(40.0), "shop": ["north", "south"] * 20})
Y = X["size"] > 15


def test_a_model_comes_back_from_a_run_and_the_registry_with_no_pickle(local_mlflow):
    model = make_pipeline(AdaBoostClassifier(callbacks=[lambda *_: None])).fit(X, Y)
    with local_mlflow.start_run() as run:
        info = log_model(
            model,
            pyfunc_predict_fn="predict_proba",
            input_example=X[:3],
            registered_model_name="shops",
            extra_pip_requirements=["pandas"],
        )
    assert local_mlflow.get_run(run.info.run_id).data.params == {}
    for uri in info.model_uri, f"runs:/{run.info.run_id}/model", "models:/shops/1":
        assert_array_equal(load_model(uri).predict_proba(X), model.predict_proba(X))
    served = local_mlflow.pyfunc.load_model(info.model_uri)
    assert_array_equal(served.predict(X), model.predict_proba(X))
    assert served.metadata.get_input_schema().input_names() == ["size", "shop"]
    folder = Path(local_mlflow.artifacts.download_artifacts(info.model_uri))
    assert not list(folder.rglob("*.pkl"))
    requirements = (folder / "requirements.txt").read_text()
    assert all(name in requirements for name in ("adastack", "scikit-learn==", "pandas"))


def test_an_auto_stack_needs_no_list_of_types(local_mlflow):
    model = load(FOLDER / "autostack_classifier.adastack")
    assert load_model(log_model(model).model_uri).leaderboard_ == model.leaderboard_


def test_another_library_s_member_needs_trust_at_both_ends(local_mlflow):
    numbers = X[["size"]]
    stack = StackingRegressor([("xgb", XGBRegressor(n_estimators=2, n_jobs=1))], cv=2)
    with pytest.raises(ModelFileError, match="trusted="):
        log_model(stack.fit(numbers, Y))
    uri = log_model(stack, trusted=["xgboost"]).model_uri
    assert_array_equal(local_mlflow.pyfunc.load_model(uri).predict(numbers), stack.predict(numbers))
    with pytest.raises(ModelFileError, match="trusted="):
        load_model(uri)
    assert load_model(uri, trusted=["xgboost"]).member_names_ == ["xgb"]


def test_a_wrong_method_or_place_is_named(local_mlflow, tmp_path):
    with pytest.raises(ValueError, match=r"one of \['predict', 'predict_proba'.*not 'fit'"):
        log_model(AdaBoostClassifier().fit(X, Y), pyfunc_predict_fn="fit")
    (tmp_path / "other").mkdir()
    with pytest.raises(ValueError, match="is no model that adastack"):
        load_model(str(tmp_path / "other"))


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ({"url": "file:///src/adastack", "dir_info": {}}, "adastack @ file:///src/adastack"),
        (
            {"url": "https://example.org/a.git", "vcs_info": {"vcs": "git", "commit_id": "1f"}},
            "adastack @ git+https://example.org/a.git@1f",
        ),
    ],
)
def test_the_requirement_names_where_adastack_came_from(origin, expected, monkeypatch):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr(adastack.mlflow.metadata, "distributions", lambda name: [installed])
    assert adastack.mlflow._own_requirement() == expected
