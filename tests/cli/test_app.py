import subprocess
import sys
import time

import pytest

import adastack
from adastack.cli import main


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "drift", "export"])
def test_help_has_an_example(run, command):
    assert f"  adastack {command} " in run(f"{command} --help").out


def test_version(run):
    assert run("--version").out == f"adastack {adastack.__version__}\n"


def test_help_loads_no_heavy_library():
    line = [sys.executable, "-X", "importtime", "-m", "adastack", "fit", "--help"]
    log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numba", "numpy", "polars", "rich", "sklearn"}


def test_a_files_text_cannot_steer_the_terminal(run):
    content = "\x1b[2Jx,y\n" + "1,a\n2,b\n" * 5
    result = run("fit - -t y --model adaboost", stdin=content.encode())
    assert "[2Jx" in result.out
    assert "\x1b" not in result.out + result.err


def test_an_interrupt_that_a_callback_swallows_still_stops_the_command(run, monkeypatch):
    class Swallower:
        def __del__(self):
            raise KeyboardInterrupt

    def work(*_):
        Swallower()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("adastack.cli.arguments.paths.check_output", work)
    assert run("predict model data", fails=True).code == 130


def test_a_pattern_is_not_expanded_on_windows(monkeypatch):
    options = {}
    monkeypatch.setattr("click.Group.main", lambda *_, **given: options.update(given))
    with pytest.raises(SystemExit):
        main()
    assert options["windows_expand_args"] is False
