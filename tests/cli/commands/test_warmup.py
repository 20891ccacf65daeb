import json
import subprocess
import sys
from pathlib import Path

import numba

from adastack.cli.messages import COMPILING, noting_compilation


def test_no_kernel_is_left_to_compile():
    """If this fails, add a fit that calls the kernel to `cli/warming.py`."""
    script = Path(__file__).parents[1] / "usual_work.py"
    found = json.loads(subprocess.check_output([sys.executable, script, "15"]))
    assert found["late"] == {}
    assert found["n_kernels"] > 30


def test_it_counts_what_it_compiles(run, monkeypatch):
    step = uncached_kernel()
    monkeypatch.setattr("adastack.cli.warming.STEPS", [lambda: step(1)])
    assert "compiled 1 function" in run("warmup").out
    assert "all was compiled before" in run("warmup").out


def test_a_note_tells_of_compiling_once_and_only_then(capsys):
    step = uncached_kernel()
    for expected in f"note: {COMPILING}\n", "":
        with noting_compilation():
            assert (step(1), step(1.5)) == (2, 2.5)
        assert capsys.readouterr().err == expected


def uncached_kernel():
    return numba.njit(lambda x: x + 1)
