from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
