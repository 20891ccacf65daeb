"""Processor operations that Numba does not expose, in portable LLVM IR."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start fetching `array.flat[index]`, so that reads of scattered rows overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args[0], *arguments)
        address = builder.bitcast(address, cgutils.voidptr_t)
        word = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        builder.call(call, [address, for_reading, keep_close, is_data])

    return types.void(array, types.uint64), generate


@intrinsic
def float_bits(typing_context: Any, value: Any) -> Any:
    """The bits of a float64 as an int64. Positive floats keep their order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    """An acquiring atomic load of `array.flat[index]` (int64), which another thread may write."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args[0], *arguments)
        return builder.load_atomic(address, "acquire", 8)

    return types.int64(array, types.uint64), generate


@intrinsic
def atomic_store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """A releasing atomic store: a thread that loads the value also sees all earlier writes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args[0], *arguments[:2])
        builder.store_atomic(arguments[2], address, "release", 8)

    return types.void(array, types.uint64, types.int64), generate


@intrinsic
def atomic_add(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Add to `array.flat[index]` (int64) atomically, and return what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args[0], *arguments[:2])
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(array, types.uint64, types.int64), generate


@intrinsic
def yield_core(typing_context: Any) -> Any:
    """Let another thread have this core, on systems that have `sched_yield`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if hasattr(os, "sched_yield"):
            kind = ir.FunctionType(ir.IntType(32), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.void(), generate


@intrinsic
def bits_float(typing_context: Any, bits: Any) -> Any:
    """The inverse of `float_bits`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate
