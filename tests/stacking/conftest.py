import pytest
from stacking import spies


@pytest.fixture(autouse=True)
def forget_fits():
    spies.FITS.clear()
