from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

from adastack import AutoBoostRegressor

# The same examples on every run, and no deadline, since the first one compiles kernels.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture
def titanic():
    """The seven usual columns as a pandas frame, and who survived."""
    import pandas as pd

    X = pd.read_csv(ROOT / "examples" / "titanic.csv")
    return X, X.pop("survived")


@pytest.fixture(scope="session")
def mlflow_store(tmp_path_factory):
    """One for all tests, since creating its tables takes a second."""
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow') / 'store.db'}"


@pytest.fixture
def local_mlflow(mlflow_store, tmp_path, monkeypatch):
    """MLflow with no telemetry, and with its store and its artifacts in temporary folders."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow

    mlflow.set_tracking_uri(mlflow_store)
    mlflow.set_registry_uri(None)
    mlflow.set_experiment(tmp_path.name)
    yield mlflow
    mlflow.end_run()


@pytest.fixture(scope="session")
def sales():
    """An additive AutoBoost that derives features, its rows, and their prices."""
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(0, 200, 900)
    shops = random.integers(0, 400, 900)
    X = pl.DataFrame(
        {"sold": days, "shop": [f"s{shop}" for shop in shops], "size": random.integers(1, 5, 900)}
    )
    y = 10.0 * (X["sold"].dt.weekday() > 5).to_numpy() + 6 * (shops % 2) + X["size"].to_numpy()
    model = AutoBoostRegressor(additive=True, cv=2, random_state=0).fit(X, y)
    assert len(model.schema_.derived) > 1
    return model, X, y
