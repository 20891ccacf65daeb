"""The child process of a first fit. A script stands in for it, since compiling takes seconds."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numba
import pytest
from numba.core import event

from adastack._jit.cache import CACHE_MISS
from adastack.cli import precompiling as module
from adastack.cli.precompiling import precompiling
from adastack.engine import MemorySource


def miss(kernel):
    event.start_event(CACHE_MISS, kernel)


def compile_something(is_saved):
    if is_saved:
        miss("grower")
    numba.njit(lambda: 1)()


@pytest.fixture
def children(monkeypatch):
    """The processes that were started. Each runs child.py, on a machine with an empty cache."""
    started, start = [], subprocess.Popen

    def start_script(line, **options):
        started.append(start([sys.executable, "-u", "child.py"], **options))
        return started[-1]

    monkeypatch.setattr(module, "thread_count", lambda: 2)
    monkeypatch.setattr(module, "_compile_grower", lambda _: compile_something(is_saved=True))
    monkeypatch.setattr(subprocess, "Popen", start_script)
    return started


def test_the_child_does_not_outlive_an_interrupted_fit(children):
    Path("child.py").write_text("import time; print('grower'); time.sleep(600)")
    with suppress(KeyboardInterrupt), precompiling(True):
        miss("another kernel")  # which is not waited for
        raise KeyboardInterrupt
    assert [child.returncode is not None for child in children] == [True]


@pytest.mark.parametrize("ending", ["print(); time.sleep(600)", "raise MemoryError"])
def test_a_kernel_is_waited_for_until_the_child_moves_on_or_dies(children, ending):
    Path("child.py").write_text(
        f"import time; print('grower'); time.sleep(0.3); open('saved', 'w').close(); {ending}"
    )
    child = module._Child(True)
    while not (child._kernel or Path("saved").exists()):
        pass
    child.wait_for("grower")
    assert Path("saved").exists()
    child.stop()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("thread_count", lambda: 1),
        ("_compile_grower", lambda _: None),
        ("_compile_grower", lambda _: compile_something(is_saved=False)),
    ],
    ids=["one core", "cached", "read-only cache"],
)
def test_no_child_starts_where_it_could_not_help(children, monkeypatch, name, value):
    monkeypatch.setattr(module, name, value)
    with precompiling(True):
        assert children == []


def test_the_real_child_runs_to_its_end_whatever_is_in_the_folder():
    module._compile_grower(False)
    Path("numpy.py").write_text("raise SystemExit(3)")
    child = module._Child(False)
    assert child._process.wait() == 0
    child.stop()


@pytest.mark.parametrize("model", ["adaboost", "gradient", "additive"])
@pytest.mark.parametrize("target", ["sex", "sibsp --task regression"])
def test_it_is_the_grower_that_the_fit_needs(run, titanic, monkeypatch, model, target):
    def kinds_of_tree_in(name):
        kinds, method = set(), getattr(MemorySource, name)

        def noting_kind(source, *arguments):
            kinds.add(source._tree.is_binned_regression)
            return method(source, *arguments)

        monkeypatch.setattr(MemorySource, name, noting_kind)
        return kinds

    compiled, grown = map(kinds_of_tree_in, ["compile_grower", "grow"])
    monkeypatch.setattr(module, "thread_count", lambda: 2)
    monkeypatch.setattr(module, "_is_missing_from_writable_cache", module._compile_grower)
    titanic.select("pclass", "sibsp", "sex", "age")[::20].write_csv("train.csv")
    run(f"fit train.csv --model {model} --target {target}")
    assert compiled == grown != set()
