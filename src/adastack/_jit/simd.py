"""Fixed-length vectors for Numba kernels.

They become LLVM's portable vector types, which it splits into whatever registers the CPU has, so
the results are the same on any CPU. The operators listed at the end work lane by lane, and a scalar
on the right stands for all lanes. Positions count through a C-contiguous array as if it were flat.
Like all kernel code, nothing here checks bounds.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

_CACHE_LINE = 64
_INT32 = ir.IntType(32)
_LANE_ORDER = range(8)[:: 1 if sys.byteorder == "little" else -1]  # of eight lanes in an integer


class Vector(types.Type):
    """The Numba type of `lanes` floats, integers or booleans."""

    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _operation(result_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(code, *arguments)`, given its result's type from theirs."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(typing_context: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0])
                code = _Code(context, builder, signature.return_type)
                return emit(code, *zip(values, arguments, strict=True))

            return result_type(*arguments)(types.StarArgTuple(arguments)), generate

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(typer)

    return define


Operand = tuple[ir.Value, Any]  # a value and its Numba type


class _Code:
    """The steps that the operations share in writing their instructions."""

    def __init__(self, context: Any, builder: ir.IRBuilder, result: Any) -> None:
        self.context, self.builder, self.result = context, builder, result

    def cast(self, operand: Operand, to: types.Type) -> ir.Value:
        return self.context.cast(self.builder, *operand, to)

    def spread(self, operand: Operand, vector: Vector) -> ir.Value:
        if isinstance(operand[1], Vector):
            return operand[0]
        empty = self.context.get_value_type(vector)(ir.Undefined)
        first = self.builder.insert_element(empty, self.cast(operand, vector.dtype), _INT32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_INT32, vector.lanes)(None))

    def pointer(self, array: Operand, position: Operand, to: types.Type) -> ir.Value:
        data = self.context.make_array(array[1])(self.context, self.builder, array[0]).data
        element = self.builder.gep(data, [self.cast(position, types.intp)])
        return self.builder.bitcast(element, self.context.get_value_type(to).as_pointer())

    def call(self, name: str, vector: Operand) -> ir.Value:
        """Apply the LLVM intrinsic of this name to a vector."""
        value, kind = vector[0], "f" if isinstance(vector[1].dtype, types.Float) else "i"
        name = f"llvm.{name}.v{vector[1].lanes}{kind}{vector[1].dtype.bitwidth}"
        signature = ir.FunctionType(self.context.get_value_type(self.result), [value.type])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, [value])

    def compare(self, symbol: str, left: Operand, right: Operand) -> ir.Value:
        vector, compare = left[1], self.builder.icmp_unsigned
        if isinstance(vector.dtype, types.Float):
            compare = self.builder.fcmp_ordered
        elif vector.dtype in types.signed_domain:
            compare = self.builder.icmp_signed
        return compare(symbol, left[0], self.spread(right, vector))


@_operation(lambda dtype, size: types.Array(dtype.instance_type, 1, "C"))
def scratch(code: _Code, dtype: Operand, size: Operand) -> ir.Value:
    """An uninitialised array of a constant size on the stack, gone when the function returns."""
    element = code.context.get_data_type(code.result.dtype)
    data = cgutils.alloca_once(code.builder, element, size[1].literal_value)
    data.align = _CACHE_LINE
    array = code.context.make_array(code.result)(code.context, code.builder)
    itemsize = cgutils.intp_t(code.context.get_abi_sizeof(element))
    populate_array(array, data, [code.cast(size, types.intp)], [itemsize], itemsize, None)
    return array._getvalue()


@_operation(lambda address, dtype, position: dtype.instance_type)
def peek(code: _Code, address: Operand, dtype: Operand, position: Operand) -> ir.Value:
    """The number at `position` among those that start at a memory address, aligned or not."""
    start = code.builder.inttoptr(address[0], code.context.get_value_type(code.result).as_pointer())
    return code.builder.load(code.builder.gep(start, [code.cast(position, types.intp)]), align=1)


@_operation(lambda value, lanes: Vector(value, lanes.literal_value))
def fill(code: _Code, value: Operand, lanes: Operand) -> ir.Value:
    """A vector with `value` in every lane."""
    return code.spread(value, code.result)


@_operation(lambda array, position, lanes: Vector(array.dtype, lanes.literal_value))
def load(code: _Code, array: Operand, position: Operand, lanes: Operand) -> ir.Value:
    """The `lanes` elements from `position` on."""
    return code.builder.load(code.pointer(array, position, code.result), align=1)


@_operation(lambda array, position, vector: types.void)
def store(code: _Code, array: Operand, position: Operand, vector: Operand) -> ir.Value:
    """Write a vector from `position` on. A mask takes one bit a lane."""
    code.builder.store(vector[0], code.pointer(array, position, vector[1]), align=1)
    return code.context.get_dummy_value()


@_operation(lambda array, position, vector: types.void)
def add_to(code: _Code, array: Operand, position: Operand, vector: Operand) -> ir.Value:
    """Add a vector of integers to the elements from `position` on."""
    pointer = code.pointer(array, position, vector[1])
    total = code.builder.add(code.builder.load(pointer, align=1), vector[0])
    code.builder.store(total, pointer, align=1)
    return code.context.get_dummy_value()


@_operation(lambda array, position, stride, vector: types.void)
def store_column(
    code: _Code, array: Operand, position: Operand, stride: Operand, vector: Operand
) -> ir.Value:
    """Write a vector's lanes `stride` elements apart, from `position` on."""
    element, step = code.pointer(array, position, vector[1].dtype), code.cast(stride, types.intp)
    for lane in map(_INT32, range(vector[1].lanes)):
        code.builder.store(code.builder.extract_element(vector[0], lane), element)
        element = code.builder.gep(element, [step])
    return code.context.get_dummy_value()


@_operation(lambda table, start, picks, position, lanes: Vector(table.dtype, lanes.literal_value))
def look_up(
    code: _Code, table: Operand, start: Operand, picks: Operand, position: Operand, lanes: Operand
) -> ir.Value:
    """`table[start + picks[position + lane]]` in each lane. The picks are unsigned."""
    builder = code.builder
    entries = code.pointer(table, start, table[1].dtype)
    first_pick = code.pointer(picks, position, picks[1].dtype)
    result = code.context.get_value_type(code.result)(ir.Undefined)
    for lane in map(_INT32, range(code.result.lanes)):  # plain loads beat gather instructions
        pick = builder.zext(builder.load(builder.gep(first_pick, [lane])), cgutils.intp_t)
        result = builder.insert_element(result, builder.load(builder.gep(entries, [pick])), lane)
    return result


def _has_avx512(context: Any) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return "+avx512f" in features


def _has_compress(typing_context: Any) -> Any:
    """Whether the CPU that the kernel is compiled for has `compress`."""

    def generate(context: Any, *unused: Any) -> ir.Value:
        return context.get_constant(types.boolean, _has_avx512(context))

    return types.boolean(), generate


has_compress: Any = intrinsic(_has_compress)


@_operation(lambda mask, vector: vector)
def compress(code: _Code, mask: Operand, vector: Operand) -> ir.Value:
    """The lanes of `mask`, moved to the front of 16 of 32 bits. Only if `has_compress`."""
    kind = vector[0].type
    if not _has_avx512(code.context):
        return kind(ir.Undefined)
    signature, name = ir.FunctionType(kind, [kind, kind, mask[0].type]), "x86.avx512.mask.compress"
    function = cgutils.get_or_insert_function(code.builder.module, signature, f"llvm.{name}.v16i32")
    return code.builder.call(function, [vector[0], vector[0], mask[0]])


@_operation(lambda vector: vector)
def reverse(code: _Code, vector: Operand) -> ir.Value:
    """The lanes from last to first."""
    numbers = ir.VectorType(_INT32, vector[1].lanes)(list(range(vector[1].lanes))[::-1])
    return code.builder.shuffle_vector(vector[0], vector[0], numbers)


@_operation(lambda first, second, *picks: Vector(first.dtype, len(picks)))
def shuffle(code: _Code, first: Operand, second: Operand, *picks: Operand) -> ir.Value:
    """The lanes with these constant numbers, counted through `first` and on through `second`."""
    numbers = ir.VectorType(_INT32, len(picks))([pick[1].literal_value for pick in picks])
    return code.builder.shuffle_vector(first[0], second[0], numbers)


@_operation(lambda vector: vector)
def cumulative_sum(code: _Code, vector: Operand) -> ir.Value:
    """Each lane of integers plus all before it, by Hillis and Steele's doubling steps."""
    result, n_lanes = vector[0], vector[1].lanes
    for step in (1 << power for power in range((n_lanes - 1).bit_length())):
        numbers = ir.VectorType(_INT32, n_lanes)([n_lanes - step + i for i in range(n_lanes)])
        shifted = code.builder.shuffle_vector(result.type(None), result, numbers)
        result = code.builder.add(result, shifted)
    return result


@_operation(lambda vector: vector)
def spread_last(code: _Code, vector: Operand) -> ir.Value:
    """The last lane in every lane."""
    numbers = ir.VectorType(_INT32, vector[1].lanes)([vector[1].lanes - 1] * vector[1].lanes)
    return code.builder.shuffle_vector(vector[0], vector[0], numbers)


@_operation(lambda mask, chosen, other: other)
def where(code: _Code, mask: Operand, chosen: Operand, other: Operand) -> ir.Value:
    """`chosen`, a vector or a scalar, in the lanes of `mask`, and `other` in the rest."""
    return code.builder.select(mask[0], code.spread(chosen, code.result), other[0])


@_operation(lambda vector: Vector(types.uint8, vector.lanes))
def to_bytes(code: _Code, vector: Operand) -> ir.Value:
    """The lowest byte of each lane."""
    return code.builder.trunc(vector[0], code.context.get_value_type(code.result))


@_operation(lambda mask: types.intp)
def count(code: _Code, mask: Operand) -> ir.Value:
    """The number of true lanes."""
    bits = code.builder.bitcast(mask[0], ir.IntType(mask[1].lanes))
    return code.builder.ctpop(code.builder.zext(bits, cgutils.intp_t))


@_operation(lambda mask: types.intp)
def pack_bits(code: _Code, mask: Operand) -> ir.Value:
    """A mask of eight lanes as an integer, with lane 0 in the lowest bit."""
    order = ir.VectorType(_INT32, 8)(list(_LANE_ORDER))
    bits = code.builder.bitcast(code.builder.shuffle_vector(mask[0], mask[0], order), ir.IntType(8))
    return code.builder.zext(bits, cgutils.intp_t)


@_operation(lambda lanes: Vector(types.int64, lanes.literal_value))
def lane_numbers(code: _Code, lanes: Operand) -> ir.Value:
    """0, 1, 2 and so on."""
    return code.context.get_value_type(code.result)(list(range(code.result.lanes)))


@_operation(lambda vector: Vector(types.float64, vector.lanes))
def to_floats(code: _Code, vector: Operand) -> ir.Value:
    """Signed integers as float64."""
    return code.builder.sitofp(vector[0], code.context.get_value_type(code.result))


@_operation(lambda vector: Vector(types.int64, vector.lanes))
def to_bits(code: _Code, vector: Operand) -> ir.Value:
    """The bits of each float64, as an int64."""
    return code.builder.bitcast(vector[0], code.context.get_value_type(code.result))


@_operation(lambda vector: vector)
def absolute(code: _Code, vector: Operand) -> ir.Value:
    """The absolute value of each float."""
    return code.call("fabs", vector)


@_operation(lambda vector: vector)
def sqrt(code: _Code, vector: Operand) -> ir.Value:
    """The square root of each float."""
    return code.call("sqrt", vector)


@_operation(lambda vector, other: vector)
def minimum(code: _Code, vector: Operand, other: Operand) -> ir.Value:
    """The lower of `vector` and `other`, a vector or a scalar, in each lane."""
    is_lower = code.compare("<", vector, other)
    return code.builder.select(is_lower, vector[0], code.spread(other, code.result))


@_operation(lambda vector, other: vector)
def maximum(code: _Code, vector: Operand, other: Operand) -> ir.Value:
    """The higher of `vector` and `other`, a vector or a scalar, in each lane."""
    is_higher = code.compare(">", vector, other)
    return code.builder.select(is_higher, vector[0], code.spread(other, code.result))


@_operation(lambda vector: vector.dtype)
def highest(code: _Code, vector: Operand) -> ir.Value:
    """The highest lane of signed integers."""
    return code.call("vector.reduce.smax", vector)


def _define_operator(function: Any, emit: Callable[..., ir.Value], gives_mask: bool) -> None:
    @type_callable(function)
    def _(typing_context: Any) -> Any:
        def typer(left: Any, right: Any) -> Vector | None:
            if not isinstance(left, Vector):
                return None
            return Vector(types.boolean, left.lanes) if gives_mask else left

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def _(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        code = _Code(context, builder, signature.return_type)
        return emit(code, *zip(values, signature.args, strict=True))


def _define_arithmetic(function: Any, on_integers: str, on_floats: str = "") -> None:
    def emit(code: _Code, left: Operand, right: Operand) -> ir.Value:
        name = on_floats if isinstance(left[1].dtype, types.Float) else on_integers
        return getattr(code.builder, name)(left[0], code.spread(right, left[1]))

    _define_operator(function, emit, gives_mask=False)


def _define_comparison(function: Any, symbol: str) -> None:
    _define_operator(function, lambda code, *sides: code.compare(symbol, *sides), gives_mask=True)


_define_arithmetic(operator.add, "add", "fadd")
_define_arithmetic(operator.sub, "sub", "fsub")
_define_arithmetic(operator.mul, "mul", "fmul")
_define_arithmetic(operator.truediv, "", "fdiv")
_define_arithmetic(operator.or_, "or_")
_define_arithmetic(operator.xor, "xor")
_define_arithmetic(operator.and_, "and_")
_define_arithmetic(operator.lshift, "shl")
_define_arithmetic(operator.rshift, "lshr")  # fills with zeros, whatever the sign
_define_comparison(operator.eq, "==")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
