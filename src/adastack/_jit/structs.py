"""Named tuples of arrays that kernels take by reference.

Numba passes a tuple by value: it unpacks every array on each call from Python, and hands hundreds
of words from helper to helper, which makes up much of the compile time. A `struct` is one pointer,
to the Python tuple itself. A field is read from the tuple and its array when it is used. That needs
no GIL, since neither changes, and the caller keeps them alive.
"""

import operator
import zlib
from functools import reduce
from typing import Any, TypeVar

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

_Class = TypeVar("_Class", bound=type)
_WORD = tuple.__itemsize__
# Offsets into CPython's and NumPy's objects. An array has its data, its number of axes and a
# pointer to its shape after the header, and a NumPy scalar has its value there.
_ITEMS, _CONTENT = tuple.__basicsize__, object.__basicsize__
_SHAPE = _CONTENT + 2 * _WORD


class Structs(tuple):
    """Structs of one type, which a kernel can index. Their number is no part of that type."""


class _Reference(types.Type):
    """The Numba type of a struct, or of `Structs`, whose one field is the type of each."""

    def __init__(self, name: str, fields: dict[str, types.Type], flags: dict[str, bool]) -> None:
        self.fields, self.struct_flags = fields, flags
        super().__init__(f"{name}_{zlib.crc32(str((fields, flags)).encode()):08x}")


register_model(_Reference)(models.OpaqueModel)


def struct(cls: _Class) -> _Class:
    """Have kernels take a `NamedTuple` by reference.

    Its fields are C-contiguous arrays, NumPy scalars and other structs. A Python `bool` is a
    *flag*: it is part of the type, so code under `if argument.flag` is compiled only where it
    holds. A flag can be read only from a function's own argument.
    """

    @typeof_impl.register(cls)
    def _(value: Any, context: Any) -> _Reference:
        fields = value._asdict()
        flags = {name: field for name, field in fields.items() if isinstance(field, bool)}
        for name, field in fields.items():
            if not (isinstance(field, tuple | bool) or field.flags.c_contiguous):
                raise TypeError(f"{cls.__name__}.{name} is not C-contiguous.")
        return _Reference(cls.__name__, dict(zip(fields, map(typeof, value), strict=True)), flags)

    return cls


def find_flag(arguments: tuple[Any, ...]) -> tuple[int, int] | None:
    """Which of a kernel's arguments has a flag, and at which position. There is one at most."""
    places = [
        (number, position)
        for number, argument in enumerate(arguments)
        if isinstance(argument, tuple)
        for position, field in enumerate(argument)
        if isinstance(field, bool)
    ]
    assert len(places) <= 1
    return places[0] if places else None


@typeof_impl.register(Structs)
def _type_of_structs(value: Structs, context: Any) -> _Reference:
    return _Reference("Structs", {"": typeof(value[0])}, {})


@unbox(_Reference)
def _unbox(reference: _Reference, python_object: ir.Value, unboxer: Any) -> NativeValue:
    return NativeValue(python_object)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> types.Type | None:
        return None if name in reference.struct_flags else reference.fields.get(name)


@type_callable(operator.getitem)
def _type_item(typing_context: Any) -> Any:
    return lambda items, index: items.fields.get("") if isinstance(items, _Reference) else None


@lower_builtin(operator.getitem, _Reference, types.Integer)
def _item(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    offset = builder.mul(arguments[1], arguments[1].type(_WORD))
    return _read(builder, builder.gep(arguments[0], [offset]), _ITEMS, cgutils.voidptr_t)


@lower_getattr_generic(_Reference)
def _field(
    context: Any, builder: ir.IRBuilder, reference: _Reference, address: ir.Value, name: str
) -> ir.Value:
    kind, position = reference.fields[name], list(reference.fields).index(name)
    item = _read(builder, address, _ITEMS + _WORD * position, cgutils.voidptr_t)
    if isinstance(kind, _Reference):
        return item
    if not isinstance(kind, types.Array):
        model = context.data_model_manager[kind]
        return model.from_data(builder, _read(builder, item, _CONTENT, model.get_data_type()))
    model, sizes = context.data_model_manager[kind], _read(builder, item, _SHAPE, item.type)
    shape = [_read(builder, sizes, _WORD * axis, cgutils.intp_t) for axis in range(kind.ndim)]
    strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    members = {
        "nitems": reduce(builder.mul, shape),
        "itemsize": strides[-1],
        "data": _read(builder, item, _CONTENT, context.get_data_type(kind.dtype).as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    array = model.get_value_type()(None)
    for member, value in members.items():
        array = model.set(builder, array, value, member)
    return array


def _read(builder: ir.IRBuilder, address: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
    """Load from memory that never changes, so that LLVM may move the load out of loops."""
    pointer = builder.bitcast(builder.gep(address, [cgutils.intp_t(offset)]), kind.as_pointer())
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
