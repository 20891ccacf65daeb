"""The predictors' vector operations, chiefly bit transposes and table lookups inside registers.

The lookups are AVX-512 instructions, several times as fast as loads from memory. They serve tables
of at most `permute_limit()` entries. On a CPU that lacks them they compile, but must not be run.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from adastack._jit.simd import Operand, Vector, _Code, _operation

PERMUTE_ENTRIES = 16  # float64 values in two registers
FLOAT32_ENTRIES = 32  # float32 values in two registers
PLANE_ENTRIES = 128  # bytes in two registers
PLANE_LANES = 64
_REGISTER_BYTES = 64


def permute_limit() -> int:
    """The most entries that `permute`, or else `permute_planes`, can look up on the target CPU."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    if "+avx512f" not in features:
        return 0
    return PLANE_ENTRIES if {"+avx512bw", "+avx512vbmi"} <= set(features) else PERMUTE_ENTRIES


def _of_integers(bits: int, n_bytes: int = _REGISTER_BYTES) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), 8 * n_bytes // bits)


def _shuffle(builder: Any, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
    """The listed lanes of two vectors that are laid end to end."""
    mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _halves(builder: Any, vector: ir.Value) -> list[ir.Value]:
    half = vector.type.count // 2
    return [_shuffle(builder, vector, vector, range(start, start + half)) for start in (0, half)]


def _registers(code: _Code, array: Operand, position: ir.Value, element: ir.VectorType) -> ir.Value:
    """A pointer to registers' worth of an array, from `position` on."""
    start = code.pointer(array, (position, types.intp), array[1].dtype)
    return code.builder.bitcast(start, element.as_pointer())


@_operation(lambda *arguments: types.void)
def store_transposed(code: _Code, array: Operand, position: Operand, *rows: Operand) -> ir.Value:
    """Store eight vectors of bytes end to end, after transposing their bits.

    Bit `b` of a lane of the `k`-th vector stored is bit `k` of that lane in `rows[b]`. So bit
    planes become bytes, and bytes become bit planes. It takes three rounds of swapping blocks.
    """
    builder, n_bytes = code.builder, rows[0][1].lanes
    words = _of_integers(64, n_bytes)
    parts = [builder.bitcast(value, words) for value, _ in rows]
    for distance, byte in (1, 0x55), (2, 0x33), (4, 0x0F):
        shift = words([distance] * words.count)
        kept = words([int.from_bytes(bytes([byte] * 8))] * words.count)
        for low in range(8):
            if not low & distance:
                first, second = parts[low], parts[low + distance]
                parts[low] = _select_bits(builder, kept, first, builder.shl(second, shift))
                parts[low + distance] = _select_bits(
                    builder, kept, builder.lshr(first, shift), second
                )
    target = _registers(code, array, code.cast(position, types.intp), words)
    for number, part in enumerate(parts):
        builder.store(part, builder.gep(target, [cgutils.intp_t(number)]), align=1)
    return code.context.get_dummy_value()


@_operation(lambda vector: Vector(types.uint16, vector.lanes))
def to_uint16(code: _Code, vector: Operand) -> ir.Value:
    """Each byte as a 16-bit integer."""
    return code.builder.zext(vector[0], code.context.get_value_type(code.result))


@_operation(lambda vector: Vector(types.uint32, vector.lanes))
def to_uint32(code: _Code, vector: Operand) -> ir.Value:
    """The low half of each 64-bit integer."""
    return code.builder.trunc(vector[0], code.context.get_value_type(code.result))


@_operation(lambda mask: types.boolean)
def any_lane(code: _Code, mask: Operand) -> ir.Value:
    """Whether a mask, of any length, has a true lane."""
    bits = code.builder.bitcast(mask[0], ir.IntType(mask[1].lanes))
    return code.builder.icmp_unsigned("!=", bits, bits.type(0))


@_operation(lambda vector: Vector(types.float32, vector.lanes))
def to_float32(code: _Code, vector: Operand) -> ir.Value:
    """Each float64, rounded to the nearest float32."""
    return code.builder.fptrunc(vector[0], code.context.get_value_type(code.result))


@_operation(lambda vector: Vector(types.uint32, vector.lanes))
def count_bits(code: _Code, vector: Operand) -> ir.Value:
    """The number of set bits in each byte."""
    value, name = vector[0], f"llvm.ctpop.v{vector[1].lanes}i8"
    signature = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(code.builder.module, signature, name)
    counts = code.builder.call(function, [value])
    return code.builder.zext(counts, code.context.get_value_type(code.result))


@_operation(lambda address: types.void)
def prefetch_address(code: _Code, address: Operand) -> ir.Value:
    """Start fetching any address, valid or not, into the CPU's second cache."""
    word = ir.IntType(32)
    pointer = code.builder.inttoptr(address[0], cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    function = cgutils.get_or_insert_function(code.builder.module, signature, "llvm.prefetch.p0")
    for_reading, second_cache, is_data = word(0), word(2), word(1)
    code.builder.call(function, [pointer, for_reading, second_cache, is_data])
    return code.context.get_dummy_value()


@_operation(lambda *nothing: types.void)
def plain_loop(code: _Code) -> ir.Value:
    """Keep LLVM from vectorizing and unrolling the enclosing loop, where that only takes its time.

    This is empty assembly code that is marked as not to be copied.
    """
    call = code.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    call.attributes.add("convergent")
    return code.context.get_dummy_value()


def _select_bits(builder: Any, mask: ir.Value, chosen: ir.Value, other: ir.Value) -> ir.Value:
    return builder.xor(other, builder.and_(mask, builder.xor(chosen, other)))


def _permute_pair(code: _Code, name: str, pair: Sequence[ir.Value], picks: ir.Value) -> ir.Value:
    """The x86 instruction that picks lanes from two registers, by the low bits of `picks`."""
    signature = ir.FunctionType(pair[0].type, [pair[0].type, picks.type, pair[1].type])
    name = f"llvm.x86.avx512.vpermi2var.{name}.512"
    function = cgutils.get_or_insert_function(code.builder.module, signature, name)
    return code.builder.call(function, [pair[0], picks, pair[1]])


@_operation(lambda table, picks: Vector(types.float64, 8))
def permute(code: _Code, table: Operand, picks: Operand) -> ir.Value:
    """`table[picks[lane]]`, for the bytes of `PERMUTE_ENTRIES` float64 values and 8 picks."""
    builder, words = code.builder, Vector(types.uint64, 8)
    if permute_limit() < PERMUTE_ENTRIES:
        return code.context.get_value_type(code.result)(None)
    # Shifts widen the picks, so that the CPU's few shuffle units have only the lookup to do.
    packed = code.spread((builder.bitcast(picks[0], ir.IntType(64)), types.uint64), words)
    wide = builder.lshr(packed, packed.type(list(range(0, 64, 8))))
    floats = builder.bitcast(table[0], ir.VectorType(ir.DoubleType(), PERMUTE_ENTRIES))
    return _permute_pair(code, "pd", _halves(builder, floats), wide)


@_operation(lambda table, start, picks: Vector(types.float32, picks.lanes))
def permute_float32(code: _Code, table: Operand, start: Operand, picks: Operand) -> ir.Value:
    """`table[start + picks[lane] % FLOAT32_ENTRIES]`, for 16 uint32 picks times a power of two."""
    builder = code.builder
    if permute_limit() < PERMUTE_ENTRIES:
        return code.context.get_value_type(code.result)(None)
    entries = code.pointer(table, start, Vector(types.float32, FLOAT32_ENTRIES))
    pair = _halves(builder, builder.load(entries, align=1))

    def pick(part: ir.Value) -> ir.Value:
        if part.type.count == FLOAT32_ENTRIES // 2:
            return _permute_pair(code, "ps", pair, part)
        low, high = map(pick, _halves(builder, part))
        return _shuffle(builder, low, high, range(part.type.count))

    return pick(picks[0])


@_operation(lambda low, high, picks: Vector(types.int16, PLANE_LANES))
def permute_int16(code: _Code, low: Operand, high: Operand, picks: Operand) -> ir.Value:
    """What `PLANE_LANES` bytes pick from `PLANE_ENTRIES` integers, given as two byte planes."""
    builder, result = code.builder, code.context.get_value_type(code.result)
    if permute_limit() < PLANE_ENTRIES:
        return result(None)
    parts = [
        _permute_pair(code, "qi", _halves(builder, plane), picks[0]) for plane, _ in (low, high)
    ]
    order = [lane + side for lane in range(PLANE_LANES) for side in (0, PLANE_LANES)]
    return builder.bitcast(_shuffle(builder, parts[0], parts[1], order), result)


@_operation(lambda *arguments: types.void)
def add_from_planes(
    code: _Code,
    totals: Operand,
    n_rows: Operand,
    table: Operand,
    start: Operand,
    n_entries: Operand,
    picks: Operand,
) -> ir.Value:
    """Add entry `picks[row]` to `totals[row]`, for `n_rows` rounded up to `PLANE_LANES`.

    The `n_entries` float64 values in the bytes `table[start:]`, at most `PLANE_ENTRIES`, are stored
    as byte planes: first the lowest byte of each, then the next, and so on. One instruction looks
    up one byte for 64 rows, and three rounds of interleaving put the bytes back together.
    """
    builder, register = code.builder, _of_integers(8)
    if permute_limit() < PLANE_ENTRIES:
        return code.context.get_dummy_value()
    position, pairs = code.cast(start, types.intp), []
    for _ in range(8):
        plane = _registers(code, table, position, _of_integers(8, PLANE_ENTRIES))
        pairs.append(_halves(builder, builder.load(plane, align=1)))
        position = builder.add(position, code.cast(n_entries, types.intp))
    # Interleaving stays within each 16 bytes, so the rows are put in the order that it undoes.
    order = [8 * (lane % 16 // 2) + 2 * (lane // 16) + lane % 2 for lane in range(PLANE_LANES)]
    floats = ir.VectorType(ir.DoubleType(), 8)
    span = cgutils.intp_t(0), code.cast(n_rows, types.intp), cgutils.intp_t(PLANE_LANES)
    with cgutils.for_range_slice(builder, *span) as (row, _):
        chosen = builder.load(_registers(code, picks, row, register), align=1)
        chosen = _shuffle(builder, chosen, chosen, order)
        parts = [_permute_pair(code, "qi", pair, chosen) for pair in pairs]
        for width in 1, 2, 4:
            parts = _interleaved(builder, parts, width)
        for number, part in enumerate(parts):
            total = builder.gep(_registers(code, totals, row, floats), [cgutils.intp_t(number)])
            added = builder.fadd(builder.load(total, align=1), builder.bitcast(part, floats))
            builder.store(added, total, align=1)
    return code.context.get_dummy_value()


def _interleaved(builder: Any, parts: list[ir.Value], width: int) -> list[ir.Value]:
    """Join the pieces of `width` bytes in registers `width` apart, as x86's unpacking does."""
    pieces = [builder.bitcast(part, _of_integers(8 * width)) for part in parts]
    lanes, half = _REGISTER_BYTES // width, 8 // width
    low = [lane + side for lane in range(lanes) if not lane & half for side in (0, lanes)]
    return [
        _shuffle(builder, pieces[first], pieces[first + width], [lane + offset for lane in low])
        for first in range(8)
        if not first & width
        for offset in (0, half)
    ]
