"""Declares an estimator's parameters once each: the default, the allowed values and the text.

scikit-learn reads the parameters from the signature of `__init__`, so a subclass would otherwise
repeat all of its parent's. The classes do not become dataclasses, because Dask identifies those by
their fields alone, and would take two differently fitted models for one.
"""

import dataclasses
import inspect
import textwrap
from typing import Any, NamedTuple, TypeVar, dataclass_transform

from adastack._utils.parameters import Allowed

T = TypeVar("T")


class _Parameter(NamedTuple):
    allowed: Allowed
    doc: str
    default: Any
    kw_only: bool


def parameter(allowed: Allowed, doc: str, *, default: Any, kw_only: bool = True) -> Any:
    """The value of an annotated attribute in a class under `declares_parameters`."""
    return _Parameter(allowed, " ".join(doc.split()), default, kw_only)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(parameter,))
def declares_parameters(cls: type[T]) -> type[T]:
    """Give a class its `__init__` and `_allowed`, from its own `parameter`s and its parents'.

    Its docstring gets their list in place of `{parameters}`, and the text of `_shared_attributes`
    in place of `{attributes}`.

    Examples
    --------
    >>> from adastack._utils.parameters import integer
    >>> @declares_parameters
    ... class Model:
    ...     '''{parameters}'''
    ...     depth: int = parameter(integer(1), "The depth.", default=3)
    >>> Model().depth, Model(depth=5).depth
    (3, 5)
    >>> print(Model.__doc__)
    depth : an int in the range [1, inf), default=3
        The depth.
    """
    own = {name: value for name, value in vars(cls).items() if isinstance(value, _Parameter)}
    for name in own:
        delattr(cls, name)
    inherited = getattr(cls, "_declared", {})
    positional = {name: each for name, each in inherited.items() if not each.kw_only}
    declared = positional | own | inherited | own  # a class's own come first, and prevail
    fields: list[Any] = [
        (name, Any, dataclasses.field(default=each.default, kw_only=each.kw_only))
        for name, each in declared.items()
    ]
    template: Any = dataclasses.make_dataclass(cls.__name__, fields, eq=False, repr=False)
    entries = "\n".join(_entry(name, each) for name, each in declared.items())
    attributes = inspect.cleandoc(getattr(cls, "_shared_attributes", ""))
    doc = inspect.cleandoc(cls.__doc__ or "")
    for name, value in {
        "__init__": template.__init__,
        "__doc__": doc.replace("{parameters}", entries).replace("{attributes}", attributes),
        "_declared": declared,
        "_allowed": {name: _with_default(each) for name, each in declared.items()},
    }.items():
        setattr(cls, name, value)
    return cls


def _with_default(declared: _Parameter) -> Allowed:
    """Most parameters keep their defaults, and checking those would slow a small fit."""
    (description, accepts), default = declared.allowed, declared.default
    return Allowed(description, lambda value: value is default or accepts(value))


def _entry(name: str, declared: _Parameter) -> str:
    head = f"{name} : {declared.allowed.description}, default={declared.default!r}"
    text = textwrap.wrap(declared.doc, 96, initial_indent="    ", subsequent_indent="    ")
    return "\n".join([head, *text])
