"""Numba's compiler, changed to compile each piece of a kernel once, and only if it can run.

Numba links and optimizes each function together with all that it calls, and generates machine code
for it. A helper that is five calls deep is thus compiled six times, though only the copy in the
kernel ever runs. Here helpers stay as LLVM IR until a kernel links them.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from adastack._jit.passes import adapt_pipeline, reusing_signatures

_OPTIMIZATION_LEVEL = 3
# LLVM inlines any function that has one caller, and then optimizes it again in each caller above.
# A call costs little beside a helper with more instructions than this, counted before optimizing.
_MOST_INLINED_INSTRUCTIONS = 700


class _HelperLibrary(JITCodeLibrary):
    """IR that is only ever linked into kernels."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            size = sum(len(block.instructions) for block in function.blocks)
            if size > _MOST_INLINED_INSTRUCTIONS and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        for function in self._final_module.functions:  # Numba would do this to a copy
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once finalized, it is asked to bind Python objects to machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _KernelLibrary(JITCodeLibrary):
    """Links a kernel with all the helpers that it reaches, and optimizes them in one go."""

    _optimize_functions = _HelperLibrary._optimize_functions

    def finalize(self) -> None:
        # The linker takes a function only if it is needed already, so callers go before callees.
        self._linking_libraries = list(_callees_first(self, {}))[::-1]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # so that unused arguments are dropped
                function.linkage = Linkage.internal
        # Numba would run two pipelines, the first for reference counts, which kernels do not keep.
        options = create_pipeline_tuning_options(speed_level=_OPTIMIZATION_LEVEL)
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


def _callees_first(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    for callee in library._linking_libraries:
        if callee not in found:
            if isinstance(callee, _HelperLibrary):
                _callees_first(callee, found)
            found[callee] = None
    return found


class HelperCompiler(Compiler):
    """The `pipeline_class` of a function that only kernels call."""

    library_class: type = _HelperLibrary

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        adapt_pipeline(pipeline, self.state.func_id.code)
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        with reusing_signatures():
            return super().compile_extra(function)


class KernelCompiler(HelperCompiler):
    """The `pipeline_class` of a function that Python calls."""

    library_class = _KernelLibrary
