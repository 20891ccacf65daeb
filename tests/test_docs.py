"""The manual's examples run, its links lead somewhere, and its API page is current."""

import re
import runpy
import shutil
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# That page registers an algorithm, so a test of its own runs it.
WITH_EXAMPLES = [page for page in PAGES if page.name != "architecture.md"]


def blocks_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(blocks_of, WITH_EXAMPLES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    if page.name == "mlflow.md":
        request.getfixturevalue("local_mlflow")
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks_of(page):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2
    if page.name == "optuna.md":
        assert 0 < len(namespace["pruned"]) < len(namespace["study"].trials)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run docs/make_api.py"
