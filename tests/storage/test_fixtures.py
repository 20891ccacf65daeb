import json

import pytest
from numpy.testing import assert_allclose
from storage.make_fixtures import FOLDER, predictions

from adastack import load

PATHS = sorted(FOLDER.glob("*.adastack"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_committed_model_predicts_as_when_it_was_saved(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    actual = predictions(load(path, check_versions=False), path.stem)
    if "predict_proba" in expected:
        assert actual["predict"] == expected["predict"]
        assert_allclose(actual["predict_proba"], expected["predict_proba"], atol=1e-6)
    else:
        assert_allclose(actual["predict"], expected["predict"], atol=1e-6)
