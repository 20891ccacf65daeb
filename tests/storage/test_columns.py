import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from storage.editing import Insides, editing
from storage.make_fixtures import FOLDER

from adastack import AdaBoostRegressor, load, save
from adastack.storage import ModelFileError

TIMES = pd.Series(pd.date_range("2023", periods=40, freq="h", tz="Asia/Seoul"))
X = pd.DataFrame({2020: TIMES, 2019: np.arange(40) % 3})
IN_UTC = pd.DataFrame({2020: TIMES.dt.tz_convert(None), 2019: X[2019]})


@pytest.fixture
def saved(tmp_path):
    model = AdaBoostRegressor(n_estimators=2, random_state=0).fit(X, np.arange(40.0))
    save(model, tmp_path / "model.adastack")
    return model, tmp_path / "model.adastack"


def test_labels_and_time_zones_are_saved(saved):
    model, path = saved
    loaded = load(path)
    assert_array_equal(loaded.predict(X[[2019, 2020]]), model.predict(X))
    with pytest.raises(ValueError, match="had the time zone Asia/Seoul"):
        loaded.predict(IN_UTC)


def test_a_file_without_them_goes_by_position_and_assumes_utc(saved):
    model, path = saved
    with editing(path) as insides:
        del insides.fields("columns.Schema")["labels"]
        del insides.fields("columns.Column")["time_zone"]
    assert_array_equal(load(path).predict(IN_UTC.set_axis([8, 9], axis=1)), model.predict(X))


def test_labels_must_fit_the_columns(saved):
    _, path = saved
    with editing(path) as insides:
        insides.fields("columns.Schema")["labels"]["tuple"].pop()
    with pytest.raises(ModelFileError, match="labels are malformed"):
        load(path)


@pytest.mark.parametrize("change", [{"start": 0}, {"stop": 510}, {"stop": 519}, {"stop": 2**40}])
def test_level_blocks_must_cover_their_column(change, tmp_path):
    insides = Insides(FOLDER / "gradient_many_levels.adastack")
    insides.fields("columns.LevelBlock").update(change)
    with pytest.raises(ModelFileError, match="column is malformed"):
        load(insides.write(tmp_path / "model"))
