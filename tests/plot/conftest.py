import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def ax():
    return Figure().subplots()
