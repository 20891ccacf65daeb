"""Writes api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from importlib import import_module
from pathlib import Path

MODULES = (
    "adastack",
    "adastack.stacking",
    "adastack.explain",
    "adastack.plot",
    "adastack.dask",
    "adastack.mlflow",
)
PAGE = Path(__file__).with_name("api.md")


def signature_of(name, member):
    signature = inspect.signature(member)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", text)


def markdown_of(docstring):
    """numpydoc's sections become bold lines, their entries lists, and examples code."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        body = body.strip("\n")
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        elif title != "Notes":
            entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body))
            body = "\n".join(
                f"- `{head}` {' '.join(text.split())}".strip() for head, _, text in entries
            )
        parts += [f"**{title}**", body]
    return "\n\n".join(parts)


def summary_of(method):
    return " ".join(method.__doc__.split("\n\n")[0].split())


def section_of(name, member):
    parts = [f"### {name}", markdown_of(inspect.getdoc(member))]
    if inspect.isfunction(member) or hasattr(member, "fit"):  # users do not build the others
        parts.insert(1, f"`{signature_of(name, member)}`")
    methods = inspect.getmembers(member, inspect.isfunction) if inspect.isclass(member) else []
    lines = [
        f"- `{signature_of(title, method)}` {summary_of(method)}"
        for title, method in methods
        if method.__module__.startswith("adastack") and method.__doc__ and title[0] != "_"
    ]
    return "\n\n".join([*parts, *(["**Methods**", "\n".join(lines)] if lines else [])])


def page():
    parts, seen = ["# API reference", "Made from the docstrings by `docs/make_api.py`."], set()
    for module in map(import_module, MODULES):
        names = sorted(set(module.__all__) - seen)
        parts += [f"## {module.__name__}", *(section_of(n, getattr(module, n)) for n in names)]
        seen.update(names)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
