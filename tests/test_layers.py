"""The packages' import order, as docs/architecture.md gives it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import adastack

ROOT = Path(adastack.__file__).parent
LAYERS = [
    *("_utils", "_jit", "columns", "losses", "engine", "model", "validation", "boosting"),
    *("stacking", "auto", "storage", "onnx", "dask", "explain", "plot", "report", "cli"),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("*/**/*.py")
}


def imports_of(path):
    """Every module of ours that a file imports, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            parts = [alias.name.partition(".") for alias in node.names]
            yield from (rest for root, _, rest in parts if root == "adastack" and rest)
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "adastack":
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removeprefix("adastack.")
                yield from {name if name in MODULES else name.rpartition(".")[0]} - {""}


IMPORTS = {name: set(imports_of(path)) for name, path in MODULES.items()}
EDGES = [(name, other) for name, imported in IMPORTS.items() for other in sorted(imported)]


def package_of(name):
    return name.partition(".")[0]


def test_each_package_imports_only_earlier_ones():
    rank = {name: LAYERS.index(package_of(name)) for name in MODULES}
    assert [(name, other) for name, other in EDGES if rank[other] > rank[name]] == []


def test_auto_does_not_use_stacking():
    assert ("auto", "stacking") not in {tuple(map(package_of, edge)) for edge in EDGES}


def test_the_engine_is_reached_through_its_top_level_alone():
    outside = [(name, other) for name, other in EDGES if package_of(name) != "engine"]
    assert [(name, other) for name, other in outside if other.startswith("engine.")] == []


def test_no_files_import_each_other_in_a_cycle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_only_an_algorithm_knows_its_name():
    names = {"SAMME", "SAMME.R", "gentle", "logit", "R2", "gradient"}
    comparing = {
        name
        for name, path in MODULES.items()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Compare)
        and any(isinstance(each, ast.Constant) and each.value in names for each in ast.walk(node))
    }
    assert comparing == set()
