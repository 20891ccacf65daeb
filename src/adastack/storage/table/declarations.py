"""How the table declares a type, and how an instance turns into fields and back."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from sklearn.utils.metadata_routing import MetadataRequest

from adastack._utils.parameters import BOOLEAN, N_JOBS, NONE, Allowed
from adastack.storage.errors import ModelFileError, require
from adastack.storage.table.field_types import ANY, TEXT, dict_of, one

REQUIRED: Any = object()
ABSENT: Any = object()
"""As a default or a derived value: the instance goes without the attribute."""

Fields = dict[str, Any]


class Field(NamedTuple):
    """A field that needs more than a type.

    Attributes
    ----------
    allowed : its type, checked on loading.
    attribute : the attribute that holds it. By default it has the field's name, and on an
        estimator an underscore after that.
    default : its value where a file lacks it, as files older than the field do.
    store : turns the attribute's value into what is saved in its place.
    """

    allowed: Allowed
    attribute: str | None = None
    default: Any = REQUIRED
    store: Callable[[Any], Any] | None = None


Declared = dict[str, Field | Allowed]


@dataclass(frozen=True)
class SavedType:
    """A dataclass, saved field by field.

    Attributes
    ----------
    cls : the class.
    fields : each field's public name, and its type or a `Field`.
    check : given a loaded instance, raises `DamageError` if its fields disagree. Kernels test no
        bounds, so every index that reaches one must be tested here.
    unpacked_size : given the fields, the bytes that building takes beyond their own.
    """

    cls: Any
    fields: Declared
    check: Callable[[Any], None] = lambda _: None
    unpacked_size: Callable[[Fields], int] = lambda _: 0

    _suffix = ""

    @cached_property
    def declared(self) -> dict[str, Field]:
        """Every field as a `Field` that names its attribute."""
        fields = {
            name: each if isinstance(each, Field) else Field(each)
            for name, each in self.fields.items()
        }
        return {
            name: each._replace(attribute=each.attribute or name + self._suffix)
            for name, each in fields.items()
        }

    @cached_property
    def attributes(self) -> Collection[str]:
        """The attributes that the table accounts for."""
        return {str(each.attribute) for each in self.declared.values()}

    @cached_property
    def _unknown_attributes(self) -> list[str]:
        names = [each.name for each in dataclasses.fields(self.cls) if each.init]
        return [name for name in names if name not in self.attributes]

    def take_apart(self, instance: Any) -> Fields:
        refuse_unknown(self.cls, self._unknown_attributes)
        return self._fields_of({name: getattr(instance, name) for name in self.attributes})

    def validated(self, fields: Fields) -> Fields:
        """Return a file's fields with the defaults of those it lacks, having checked each type."""
        for name in fields.keys() - self.declared.keys():
            raise ModelFileError(
                f"its {self.cls.__name__} has a field {name!r:.80} that this version of adastack "
                "does not know. Upgrade adastack"
            )
        complete = {}
        for name, (allowed, _, default, _) in self.declared.items():
            if name in fields:
                problem = f"the {name} of a {self.cls.__name__} is not {allowed.description}"
                require(allowed.accepts(fields[name]), problem)
                complete[name] = fields[name]
            elif default is not ABSENT:
                require(default is not REQUIRED, f"a {self.cls.__name__} has no {name}")
                complete[name] = copy.copy(default)
        return complete

    def build(self, fields: Fields) -> Any:
        """Return the checked instance, given `validated` fields."""
        instance = self.cls(**self._attributes_of(fields))
        self.check(instance)
        return instance

    def _fields_of(self, attributes: Mapping[Any, Any]) -> Fields:
        return {
            name: store(attributes[attribute]) if store else attributes[attribute]
            for name, (_, attribute, _, store) in self.declared.items()
            if attribute in attributes
        }

    def _attributes_of(self, fields: Fields) -> dict[Any, Any]:
        return {self.declared[name].attribute: value for name, value in fields.items()}


@dataclass(frozen=True, kw_only=True)
class PackedType(SavedType):
    """A class whose fields are not its attributes, but a more compact form of them.

    Attributes
    ----------
    pack, unpack : turn an instance into fields, and back.
    packs : the fields of the dataclass that `pack` accounts for.
    """

    pack: Callable[[Any], Fields]
    unpack: Callable[[Fields], Any]
    packs: Collection[str] = ()

    @cached_property
    def attributes(self) -> Collection[str]:
        return self.packs

    def take_apart(self, instance: Any) -> Fields:
        if dataclasses.is_dataclass(self.cls):
            refuse_unknown(self.cls, self._unknown_attributes)
        return self.pack(instance)

    def build(self, fields: Fields) -> Any:
        instance = self.unpack(fields)
        self.check(instance)
        return instance


_ESTIMATOR_FIELDS: Declared = {  # what an estimator may have before it is fitted
    "parameters": Field(dict_of(TEXT, ANY)),
    "output_config": Field(dict_of(TEXT, TEXT), default=ABSENT),
    "metadata_requests": Field(dict_of(TEXT, dict_of(TEXT, NONE | BOOLEAN | TEXT)), default=ABSENT),
    "subclass": Field(one(type), default=ABSENT),
    "other_attributes": Field(dict_of(TEXT, ANY), default={}),
}
# These belong to one run of a program, and may hold its files and connections.
_UNSAVED_PARAMETERS = ("callbacks",)
# Where scikit-learn keeps the effects of `set_output`, and of `set_fit_request` and its like.
_OUTPUT_CONFIG, _REQUESTS = "_sklearn_output_config", "_metadata_request"


@dataclass(frozen=True)
class SavedEstimator(SavedType):
    """An estimator. `fields` are its fitted attributes, which an unfitted one has none of.

    Parameters are public already, so they are saved under their own names with no entry here. One
    that a file lacks takes its default. Cached properties are not saved.

    Attributes
    ----------
    derived : attributes that are not saved, each with the function that rebuilds it on loading.
    """

    derived: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)

    _suffix = "_"

    @cached_property
    def attributes(self) -> Collection[str]:
        fitted = (str(each.attribute) for each in self.declared.values())
        return {*parameter_defaults(self.cls), *fitted, *self.derived, _OUTPUT_CONFIG}

    @cached_property
    def _unfitted(self) -> SavedType:
        return SavedType(self.cls, _ESTIMATOR_FIELDS)

    def take_apart(self, instance: Any) -> Fields:
        cls = type(instance)
        state = {
            name: value
            for name, value in instance.__getstate__().items()
            if not isinstance(inspect.getattr_static(cls, name, None), cached_property)
        }
        fields: Fields = {
            "parameters": {
                name: state[name]
                for name in parameter_defaults(self.cls)
                if name in state and name not in _UNSAVED_PARAMETERS
            }
        }
        if _OUTPUT_CONFIG in state:
            fields["output_config"] = state[_OUTPUT_CONFIG]
        if _REQUESTS in state:
            fields["metadata_requests"] = _requests_by_method(state.pop(_REQUESTS))
        others = {name: value for name, value in state.items() if name not in self.attributes}
        if cls is self.cls:
            refuse_unknown(cls, others)
        else:  # a user's subclass, which needs trust
            fields |= {"subclass": cls, "other_attributes": others}
        return fields | self._fields_of(state)

    def validated(self, fields: Fields) -> Fields:
        common = {name: value for name, value in fields.items() if name in _ESTIMATOR_FIELDS}
        fitted = {name: value for name, value in fields.items() if name not in common}
        return self._unfitted.validated(common) | (fitted and super().validated(fitted))

    def build(self, fields: Fields) -> Any:
        cls = fields.get("subclass", self.cls)
        require(issubclass(cls, self.cls), f"{cls.__name__} is no {self.cls.__name__}")
        for name in fields["other_attributes"]:
            is_free = name not in self.attributes and not is_code(cls, name)
            require(is_free, f"{name!r} is no attribute of {cls.__name__}")
        fitted = {name: value for name, value in fields.items() if name in self.declared}
        state = self._parameters(fields["parameters"], is_fitted=bool(fitted))
        if "output_config" in fields:
            state[_OUTPUT_CONFIG] = fields["output_config"]
        instance: Any = object.__new__(cls)
        instance.__setstate__(state | fields["other_attributes"] | self._attributes_of(fitted))
        if "metadata_requests" in fields:
            setattr(instance, _REQUESTS, _requests(instance, fields["metadata_requests"]))
        if fitted:
            for name, derive in self.derived.items():
                if (value := derive(instance)) is not ABSENT:
                    setattr(instance, name, value)
            self.check(instance)
        return instance

    def check_built(self, instance: Any) -> None:
        """Check and complete an instance that was not built here: a version 1 file's subclass."""
        state = vars(instance)
        for name, default in parameter_defaults(self.cls).items():
            if default is not REQUIRED:
                state.setdefault(name, default)
        if fitted := {
            n: state[f.attribute] for n, f in self.declared.items() if f.attribute in state
        }:
            state |= self._attributes_of(super().validated(fitted))
            self.check(instance)

    def _parameters(self, saved: Fields, is_fitted: bool) -> Fields:
        defaults = parameter_defaults(self.cls)
        rules: dict[str, Any] = {
            name: Field(ANY, default=default) for name, default in defaults.items()
        }
        if is_fitted and "n_jobs" in rules:  # the one parameter that prediction reads
            rules["n_jobs"] = rules["n_jobs"]._replace(allowed=N_JOBS)
        return SavedType(self.cls, rules).validated(saved)


@cache
def parameter_defaults(cls: type) -> dict[str, Any]:
    """Return each parameter of a class with its default, or `REQUIRED`."""
    return {
        name: REQUIRED if each.default is each.empty else each.default
        for name, each in inspect.signature(cls).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def is_code(cls: type, name: str) -> bool:
    """Tell whether an instance's attribute of this name would stand in for a method or property."""
    member = inspect.getattr_static(cls, name, None)
    return name.startswith("__") or hasattr(type(member), "__get__")


def refuse_unknown(cls: Any, attributes: Collection[str]) -> None:
    if attributes:
        raise ModelFileError(
            f"model files have no place for the attribute {min(attributes)!r} of {cls.__name__}. "
            "If you set it, delete it, and keep its value with save(..., metadata=...)"
        )


def _requests_by_method(request: MetadataRequest) -> dict[str, dict[str, Any]]:
    return {
        method: dict(each.requests)
        for method, each in vars(request).items()
        if method != "owner" and getattr(each, "requests", None)
    }


def _requests(owner: Any, by_method: dict[str, dict[str, Any]]) -> MetadataRequest:
    request = MetadataRequest(owner=owner)
    for method, aliases in by_method.items():
        for name, alias in aliases.items():
            vars(request)[method].add_request(param=name, alias=alias)
    return request
