"""Parallel loops inside kernels, run by the threads of a `ThreadPool` without the GIL.

As in OpenMP, the loop's body is outlined into a function. The calling thread posts its address and
arguments in a *team*, an array that the pool's other threads watch. Every thread then claims tasks
from a counter until none is left. The caller waits only for tasks that were begun, so a thread that
is asleep or has no core delays nothing, and a loop finishes even if no other thread ever comes.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from adastack._jit.decorators import helper, inlined
from adastack._jit.intrinsics import atomic_add, atomic_load, atomic_store, yield_core

Team: TypeAlias = NDArray[np.int64]

# A team's entries. Those that different threads write are far apart, to avoid false sharing.
IS_SHARED, N_TASKS, _BODY, _ARGUMENTS, _N_UNCLAIMED, N_UNFINISHED = 0, 1, 2, 3, 16, 32
_CHUNK_ROWS, _MOST_CHUNKS = 8192, 512
_SPINS_PER_YIELD = 4096
_INT64 = ir.IntType(64)
_BODY_TYPE = ir.FunctionType(ir.VoidType(), [_INT64, _INT64])


def new_team(is_shared: bool) -> Team:
    """A team with no loop posted. If it is not shared, it is never written to."""
    team = np.zeros(48, np.int64)
    team[IS_SHARED] = is_shared
    return team


ALONE = new_team(is_shared=False)


@intrinsic
def for_each_task(typing_context: Any, team: Any, n_tasks: Any, body: Any, arguments: Any) -> Any:
    """Call the helper `body(*arguments, task)` for every task in `range(n_tasks)`."""
    call = body.get_call_type(typing_context, (*arguments, types.int64), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inner, (packed,), task, addresses = _outline(builder, [values[3]])
        _call(
            context, inner, body.dispatcher, call.args, [*cgutils.unpack_tuple(inner, packed), task]
        )
        inner.ret_void()
        _call(context, builder, _run_loop, (team, *[types.int64] * 3), [*values[:2], *addresses])
        return context.get_dummy_value()

    return types.void(team, types.int64, body, arguments), generate


@intrinsic
def for_row_chunks(typing_context: Any, team: Any, n_rows: Any, body: Any, arguments: Any) -> Any:
    """Call the helper `body(*arguments, start, stop)` on chunks of rows, and add up its results.

    It returns a tuple of floats, or nothing. The chunks depend on `n_rows` alone and are added in
    order, so the sums have the same bits on any number of threads.
    """
    call = body.get_call_type(typing_context, (*arguments, types.int64, types.int64), {})
    n_sums = getattr(call.return_type, "count", 0)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(call.return_type)
        results = cgutils.alloca_once(builder, kind, _MOST_CHUNKS)
        n_chunks = _call(context, builder, _count_chunks, (types.int64,), [values[1]])
        shared = [values[3], values[1], n_chunks, results]
        inner, (packed, size, count, own_results), chunk, addresses = _outline(builder, shared)
        span = [inner.sdiv(inner.mul(size, inner.add(chunk, _INT64(end))), count) for end in (0, 1)]
        own = [*cgutils.unpack_tuple(inner, packed), *span]
        result = _call(context, inner, body.dispatcher, call.args, own)
        inner.store(result, inner.gep(own_results, [chunk]))
        inner.ret_void()
        loop = [values[0], n_chunks, *addresses]
        _call(context, builder, _run_loop, (team, *[types.int64] * 3), loop)
        with cgutils.for_range(builder, n_chunks, _INT64(1)) as later:
            for position in range(n_sums):
                total = builder.gep(results, [_INT64(0), _INT64(position)])
                term = builder.load(builder.gep(results, [later.index, _INT64(position)]))
                builder.store(builder.fadd(builder.load(total), term), total)
        return builder.load(results)

    return call.return_type(team, types.int64, body, arguments), generate


def _outline(builder: Any, shared: list[ir.Value]) -> tuple[Any, Any, ir.Value, list[ir.Value]]:
    """Begin a loop's body, which reads the `shared` values from the caller's stack.

    Return the body's builder, its copies of those values and its task's number, then the addresses
    of the body and of the values.
    """
    stored = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, shared))
    body = ir.Function(builder.module, _BODY_TYPE, builder.module.get_unique_name("loop_body"))
    body.linkage = "internal"
    inner = ir.IRBuilder(body.append_basic_block())
    copies = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(body.args[0], stored.type)))
    return inner, copies, body.args[1], [builder.ptrtoint(each, _INT64) for each in (body, stored)]


def _call(context: Any, builder: Any, function: Any, kinds: Any, values: list[ir.Value]) -> Any:
    """Emit a call of a helper, and return its result."""
    function.compile(tuple(kinds))
    compiled = function.overloads[tuple(kinds)]
    context.add_linking_libs([compiled.library])
    return context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, values)[
        1
    ]


@intrinsic
def _run_task(typing_context: Any, body: Any, arguments: Any, task: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _BODY_TYPE.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), generate


@inlined
def _count_chunks(n_rows: int) -> int:
    return min(n_rows // _CHUNK_ROWS + 1, _MOST_CHUNKS)


@helper
def _run_loop(team: Team, n_tasks: int, body: int, arguments: int) -> None:
    """Post a loop, take part in it, and wait for its end. The last two arguments are addresses."""
    if n_tasks < 2 or not team[IS_SHARED]:
        for task in range(n_tasks):
            _run_task(body, arguments, task)
        return
    team[N_TASKS] = team[N_UNFINISHED] = n_tasks
    team[_BODY], team[_ARGUMENTS] = body, arguments
    atomic_store(team, uint64(_N_UNCLAIMED), n_tasks)
    n_spins, idle = 0, 2.0
    while take_part(team):
        n_spins += 1
        idle = pause(n_spins, idle)
    team[_ARGUMENTS] = idle > 0  # or the compiler would drop the pause


@helper
def take_part(team: Team) -> bool:
    """Run tasks of the posted loop while there are any. Return whether a loop was going on."""
    is_going_on = atomic_load(team, uint64(N_UNFINISHED)) > 0
    while atomic_load(team, uint64(_N_UNCLAIMED)) > 0:
        n_unclaimed = atomic_add(team, uint64(_N_UNCLAIMED), -1)
        if n_unclaimed > 0:  # the loop cannot end before this task does, so its entries hold
            _run_task(team[_BODY], team[_ARGUMENTS], team[N_TASKS] - n_unclaimed)
            atomic_add(team, uint64(N_UNFINISHED), -1)
    return is_going_on


@inlined
def pause(n_spins: int, idle: float) -> float:
    """One turn of a busy wait. The result is the next turn's `idle`.

    A slow instruction lets a sibling hyperthread run freely. Now and then the core is given up,
    since the thread that is waited for may need it.
    """
    if n_spins % _SPINS_PER_YIELD == 0:
        yield_core()
    return math.sqrt(idle + 1)
