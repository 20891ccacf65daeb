"""The kernel cache: an edited helper is noticed, and having nowhere to write is no error."""

import os
import subprocess
import sys
from types import SimpleNamespace

from adastack._jit import cache_key

KERNEL = """
from adastack._jit.decorators import kernel
from part import step

@kernel
def run(x):
    return step(x)

print(run(1))
"""
HELPER = """
from adastack._jit.decorators import helper

@helper
def step(x):
    return x + {}
"""


def run(folder, added, **environment):
    if not (folder / "whole.py").exists():  # Numba itself would notice a new copy
        (folder / "whole.py").write_text(KERNEL)
    (folder / "part.py").write_text(HELPER.format(added))
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **environment}
    return int(
        subprocess.check_output([sys.executable, "-B", folder / "whole.py"], env=environment)
    )


def test_an_edit_to_a_helper_in_another_file_is_compiled(tmp_path):
    assert run(tmp_path, 1) == 2
    assert list(tmp_path.glob("__pycache__/*.nbi"))
    assert run(tmp_path, 2) == 3


def test_a_file_that_holds_the_code_for_other_types_is_not_used(tmp_path):
    (tmp_path / "whole.py").write_text(KERNEL.replace("run(1)", "int(run(1) + 10 * run(0.5))"))
    assert run(tmp_path, 1) == 17
    first, second = tmp_path.glob("__pycache__/*.nbc")
    first.write_bytes(second.read_bytes())
    assert run(tmp_path, 1) == 17
    assert first.read_bytes() != second.read_bytes()


def test_a_kernel_that_arrives_while_a_miss_is_told_is_not_compiled(tmp_path):
    (tmp_path / "whole.py").write_text(KERNEL)
    (tmp_path / "part.py").write_text(HELPER.format(1))
    script = """
import subprocess, sys
from adastack._jit.compilations import on_cache_miss, on_compile

with on_cache_miss(lambda _: subprocess.run([sys.executable, "-c", "import whole"])):
    with on_compile(sys.exit):
        import whole
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.split() == [b"2", b"2"]


def test_kernels_run_with_no_folder_to_cache_them_in(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file where each folder would go stops even the superuser
    assert run(tmp_path, 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == 2


def test_a_cache_that_cannot_be_written_is_still_read(tmp_path):
    """Permissions do not stop the superuser, so Numba's test for writing is made to fail."""
    assert run(tmp_path, 1) == 2
    script = f"""
import runpy, sys, tempfile
from adastack._jit.compilations import on_compile

def refuse(*_, **__):
    raise PermissionError

tempfile.TemporaryFile = refuse
with on_compile(sys.exit):
    runpy.run_path({str(tmp_path / "whole.py")!r}, run_name="__main__")
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": ""}
    line = [sys.executable, "-B", "-c", script]
    assert subprocess.check_output(line, cwd=tmp_path, env=environment).split() == [b"2"]


def test_the_key_follows_imports_into_other_packages_and_no_further(tmp_path, monkeypatch):
    sources = {
        "shap/kernels.py": "import math\nfrom trees import (\n    step,\n)\n",
        "trees/__init__.py": "from trees.walk import step\n",
        "trees/walk.py": "from trees import limits\nstep = limits.DEPTH\n",
        "trees/limits.py": "DEPTH = 1\n",
        "trees/unused.py": "",
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
        module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        monkeypatch.setitem(sys.modules, module, SimpleNamespace(__file__=str(tmp_path / name)))
    monkeypatch.setattr(cache_key, "_PACKAGE", tmp_path)

    def key():
        cache_key._scan.cache_clear()
        cache_key.source_checksum.cache_clear()
        return cache_key.source_checksum(tmp_path / "shap/kernels.py")

    for name, source in sources.items():
        before = key()
        (tmp_path / name).write_text(source + "# edited\n")
        assert (key() == before) == (name == "trees/unused.py")
