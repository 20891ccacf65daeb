"""Numba's front end, without the work that kernels do not need."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typed_passes import IRLegalization, NopythonRewrites
from numba.core.types.functions import BaseFunction
from numba.core.untyped_passes import InlineClosureLikes, IRProcessing

# The first fuses expressions of whole arrays, which allocate. The second marks where each variable
# dies, for reference counts. Kernels have neither.
_NEVER_NEEDED = NopythonRewrites, IRLegalization

_resolve_call = BaseFunction.get_call_type
_signatures: dict[Any, Any] = {}


def adapt_pipeline(pipeline: Any, code: CodeType) -> None:
    """Change Numba's default passes into those for a kernel or helper with this `code`."""
    has_closures = any(isinstance(constant, CodeType) for constant in code.co_consts)
    skipped = _NEVER_NEEDED if has_closures else (*_NEVER_NEEDED, InlineClosureLikes)
    pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in skipped]
    pipeline.add_pass_after(_FoldStructFlags, IRProcessing)
    pipeline.finalize()


@contextmanager
def reusing_signatures() -> Iterator[None]:
    """A block in which each built-in operation is typed once for each set of argument types.

    Numba tries dozens of templates for every `a[i]` or `a + b`, in each round of type inference and
    again in lowering. The caller must hold the compiler's lock, so that no other code is affected.
    """
    usual = BaseFunction.get_call_type
    BaseFunction.get_call_type = _resolve_call_once
    try:
        yield
    finally:
        BaseFunction.get_call_type = usual


def _resolve_call_once(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    key = function, context, tuple(arguments), tuple(dict(keywords).items())
    if (signature := _signatures.get(key)) is None:
        signature = _resolve_call(function, context, arguments, keywords)
        # An overload in Python has a key of its own: it is compiled with its caller's options.
        if function.get_impl_key(signature) is function.typing_key:
            _signatures[key] = signature
    return signature


@register_pass(mutates_CFG=False, analysis_only=False)
class _FoldStructFlags(FunctionPass):
    """Puts the value of a struct's flag in its place, so that Numba prunes the branches on it."""

    _name = "adastack_fold_struct_flags"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                value = statement.value
                if isinstance(value, ir.Expr) and value.op == "getattr":
                    owner = guard(get_definition, state.func_ir, value.value)
                    kind = state.args[owner.index] if isinstance(owner, ir.Arg) else None
                    if value.attr in (flags := getattr(kind, "struct_flags", {})):
                        statement.value = ir.Const(flags[value.attr], value.loc)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True
