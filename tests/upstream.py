"""Runs scikit-learn's installed tests with our classes in place of its own."""

import importlib.util
from unittest import mock

import pytest
import sklearn.ensemble


def adopt(namespace, module_name, only=lambda name: True, **classes):
    """Put the tests and fixtures of a fresh copy of `module_name` into `namespace`."""
    spec = importlib.util.find_spec(module_name)
    module = importlib.util.module_from_spec(spec)
    with mock.patch.multiple(sklearn.ensemble, **classes):
        spec.loader.exec_module(module)
    assert all(getattr(module, name) is swapped for name, swapped in classes.items())
    for name, member in vars(module).items():
        is_fixture = type(member).__module__ == "_pytest.fixtures"
        if is_fixture or (name.startswith("test_") and only(name)):
            namespace[name] = member
    namespace["global_random_seed"] = pytest.fixture(name="global_random_seed")(lambda: 42)
    # Upstream's own settings do not turn warnings into errors.
    namespace["pytestmark"] = pytest.mark.filterwarnings("ignore")
